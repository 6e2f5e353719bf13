"""The k-d tree: for points in few dimensions."""
