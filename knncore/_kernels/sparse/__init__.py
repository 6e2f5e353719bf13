"""The inverted index of sparse rows."""
