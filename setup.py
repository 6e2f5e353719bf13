"""Builds the compiled core. Everything else about the package is in pyproject.toml."""

import os
import platform
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Contracting a * b + c to one fused operation would change the bits from one CPU to another.
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-pthread"]
AVX2 = ["-mavx2", "-mbmi"]
# GCC 12 warns about its own AVX-512 header.
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-Wno-uninitialized"]
X86_SETS = {"csrc/isa_avx2.cpp": AVX2, "csrc/isa_avx512.cpp": AVX512}
INSTRUCTION_SETS = X86_SETS if platform.machine().lower() in ("x86_64", "amd64") else {}
CPP_SOURCES = {"isa": ["csrc/cpu.cpp", "csrc/isa_generic.cpp"], "team": ["csrc/team.cpp"]}


class BuildKernels(build_ext):
    """Compiles each instruction set's file, and no other, with that set's flags."""

    def build_extension(self, ext):
        if ext.name == "knncore._kernels.isa":
            ext.extra_objects = [
                self.compiler.compile([source], self.build_temp, extra_postargs=FLAGS + flags)[0]
                for source, flags in INSTRUCTION_SETS.items()
            ]
        super().build_extension(ext)


def extension(source):
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source), *CPP_SOURCES.get(source.stem, [])],
        depends=[str(path) for path in Path("csrc").iterdir()],
        include_dirs=["csrc", np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_22_API_VERSION")],
        extra_compile_args=FLAGS,
        extra_link_args=["-pthread"],
        language="c++",
    )


# The slowest module goes first, so that the others are compiled beside it.
sources = sorted(Path("knncore").rglob("*.pyx"), key=lambda source: (source.stem != "isa", source))
setup(
    ext_modules=cythonize(
        [extension(source) for source in sources],
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "boundscheck": False,
            "cdivision": True,
            "wraparound": False,
        },
    ),
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"parallel": min(os.cpu_count() or 1, 8)}},
)
