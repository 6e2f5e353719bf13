"""Reads what users bring into the stored items that the kernels take."""
