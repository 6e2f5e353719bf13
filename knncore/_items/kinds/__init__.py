"""Each kind of input: how it is read, how it is stored, and how it is given back."""
