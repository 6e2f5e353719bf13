"""Joins any source of candidates to any collector, on a team of threads."""
