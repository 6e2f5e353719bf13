"""The compiled core. It trusts its arguments: the modules above check them."""
