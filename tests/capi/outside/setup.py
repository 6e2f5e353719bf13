"""A package that stands for another library, and is built against the installed knncore."""

import os
import re
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

import knncore

manual = Path(os.environ["MANUAL"]).read_text("utf-8")
Path("from_manual.pyx").write_text(re.search("```cython(.*?)```", manual, re.S)[1])
options = {"extra_compile_args": ["-O0", "-g0", "-Werror=incompatible-pointer-types"]}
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
