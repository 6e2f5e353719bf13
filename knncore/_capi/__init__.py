"""What stands behind `knncore.cython_api`."""
