"""Joins two tables on their nearest rows."""
