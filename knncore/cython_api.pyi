"""Has no Python names. cython_api.pxd declares its functions."""
