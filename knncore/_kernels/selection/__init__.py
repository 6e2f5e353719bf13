"""Keeps, sorts and merges neighbours in the one order."""
