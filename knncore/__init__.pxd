# Lets Cython find cython_api.pxd in an installed package.
