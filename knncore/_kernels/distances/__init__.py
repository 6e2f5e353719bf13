"""Computes the one distance, for pairs and for whole matrices."""
