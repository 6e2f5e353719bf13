"""Has no Python names."""
