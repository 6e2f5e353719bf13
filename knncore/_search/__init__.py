"""Finds neighbours among rows that do not change."""
