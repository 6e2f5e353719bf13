"""Rows that change, and are saved and pickled."""
