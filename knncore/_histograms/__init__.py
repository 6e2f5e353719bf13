"""Counts points in a grid of bins."""
