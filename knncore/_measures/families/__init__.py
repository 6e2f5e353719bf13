"""How each family of measures is put to the kernels, and what it learns from the data."""
