"""A package that stands for another library, and is built against the installed knncore."""

from Cython.Build import cythonize
from setuptools import Extension, setup

import knncore

options = {"extra_compile_args": ["-O0", "-g0"]}
strict = ["-O0", "-std=c99", "-Wall", "-Werror"]
setup(
    name="outside",
    ext_modules=[
        *cythonize(Extension("*", ["*.pyx"], **options), language_level=3),
        Extension(
            "from_c", ["from_c.c"], include_dirs=[knncore.get_include()], extra_compile_args=strict
        ),
    ],
)
