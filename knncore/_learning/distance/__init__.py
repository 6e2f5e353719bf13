"""Learns a distance from the training rows' targets."""
