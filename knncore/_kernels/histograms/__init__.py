"""Binning records, and comparing the histograms."""
