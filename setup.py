"""Builds the compiled core. Everything else about the package is in pyproject.toml."""

import os
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.modified import newer_group

# Contracting a * b + c to one fused operation would change the bits from one CPU to another.
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-pthread"]
AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi", "-mpopcnt"]
# For the checks in tools/: these come last, and reach the linker too.
EXTRA_FLAGS = os.environ.get("KNNCORE_BUILD_FLAGS", "").split()
# GCC 12 warns about its own AVX-512 header.
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-Wno-uninitialized"]
# The measures unroll their hot loops by hand. -O3 would mostly make more copies of those loops.
MODERATE = ["-O2", "-ftree-vectorize"]
# The bytes in a vector, and the flags.
INSTRUCTION_SETS = {"generic": (16, [])}
if platform.machine().lower() in ("x86_64", "amd64"):
    INSTRUCTION_SETS |= {"avx2": (32, AVX2), "avx512": (64, AVX512)}
if platform.machine().lower() in ("aarch64", "arm64"):
    INSTRUCTION_SETS |= {"neon": (16, ["-DKNNCORE_NEON"])}
CPP_SOURCES = {"isa": ["csrc/runtime/cpu.cpp"], "team": ["csrc/runtime/team.cpp"]}
# Most of a small module is Cython's own code, which is slow to optimise. So only the modules with
# hot loops get -O3, and those with no inner loop get -O1. No level changes a result.
HOT = (
    "binning codes count embedding inverted locate ordering points rescore scan texture top_k tree "
    "visit walk"
)
GLUE = "audit callbacks cython_api find handles isa kernel likeness probe process rows source team"
LEVELS = {stem: ["-O3"] for stem in HOT.split()} | {stem: ["-O1"] for stem in GLUE.split()}
JOBS = min(os.cpu_count() or 1, 8)


@cache
def included_by(source):
    """Return a file and the headers of csrc/ that it includes, directly or not."""
    names = re.findall(r'(?:#include|cdef extern from) "(.+?)"', Path(source).read_text("utf-8"))
    headers = [f"csrc/{name}" for name in names if Path("csrc", name).exists()]
    return {str(source)}.union(*map(included_by, headers))


class BuildKernels(build_ext):
    """Compiles the micro-kernels once for each instruction set, and nothing else with its flags."""

    def build_extension(self, ext):
        if ext.name == "knncore._kernels.isa":
            with ThreadPoolExecutor(JOBS) as pool:
                objects = [
                    pool.submit(self.compile_for, name, f"csrc/tables/{stem}.cpp")
                    for name in INSTRUCTION_SETS
                    for stem in ("measure_table", "item_table", f"isa_{name}")
                ]
            ext.extra_objects = [compiled.result() for compiled in objects]
            ext.depends += ext.extra_objects
        super().build_extension(ext)

    def compile_for(self, name, source):
        size, flags = INSTRUCTION_SETS[name]
        if source.endswith("_table.cpp"):
            flags = [*flags, *MODERATE]
        folder = f"{self.build_temp}/sets/{name}"
        (built,) = self.compiler.object_filenames([source], output_dir=folder)
        if not self.force and not newer_group(["setup.py", *included_by(source)], built):
            return built
        return self.compiler.compile(
            [source],
            folder,
            [("KNNCORE_VECTOR_BYTES", size), ("KNNCORE_NAMED(table)", f"{name}_##table")],
            ["csrc"],
            extra_postargs=[*FLAGS, "-fno-exceptions", *flags, *EXTRA_FLAGS],
        )[0]


def extension(source):
    # Cython tracks its own files. Any module may cimport a header from a .pxd.
    readers = [source, *CPP_SOURCES.get(source.stem, []), *Path("knncore").rglob("*.pxd")]
    headers = {path for reader in readers for path in included_by(reader) if path.endswith(".h")}
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source), *CPP_SOURCES.get(source.stem, [])],
        depends=["setup.py", *sorted(headers)],
        include_dirs=["csrc", np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_22_API_VERSION")],
        extra_compile_args=[*FLAGS, *LEVELS.get(source.stem, MODERATE), *EXTRA_FLAGS],
        extra_link_args=["-pthread", *EXTRA_FLAGS],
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
            "binding": False,  # Plain functions compile a quarter faster.
            "boundscheck": False,
            "cdivision": True,
            "wraparound": False,
        },
    ),
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"parallel": JOBS}},
)
