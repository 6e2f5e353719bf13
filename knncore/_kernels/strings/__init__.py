"""The letter index of strings."""
