"""Rows as the kernels read them, and scratch memory."""
