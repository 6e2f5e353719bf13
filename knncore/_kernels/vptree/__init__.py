"""The vantage-point tree."""
