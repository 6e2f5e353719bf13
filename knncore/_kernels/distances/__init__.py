"""Computes distances, for pairs and for whole matrices."""
