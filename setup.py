"""Builds the compiled core. Everything else about the package is in pyproject.toml."""

import os
import re
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.modified import newer_group

# Contracting a * b + c to one fused operation would change the bits from one CPU to another.
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi", "-mpopcnt"]
# For the checks in tools/: these come last, and reach the linker too.
EXTRA_FLAGS = os.environ.get("KNNCORE_BUILD_FLAGS", "").split()
# GCC 12 warns about its own AVX-512 header.
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-Wno-uninitialized"]
# The measures unroll their hot loops by hand. -O3 would mostly make more copies of those loops.
MODERATE = ["-O2", "-ftree-vectorize"]
# The compiler's macro for the architecture, the bytes in a vector, and the flags.
INSTRUCTION_SETS = {
    "generic": ("1", 16, []),
    "avx2": ("__x86_64__", 32, AVX2),
    "avx512": ("__x86_64__", 64, AVX512),
    "neon": ("__aarch64__", 16, ["-DKNNCORE_NEON"]),
}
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
OPTIONS = {"parallel": JOBS}

if sysconfig.get_platform() == "win-amd64":
    # Clang, with MinGW-w64's headers. The modules then need only the DLLs that Python needs.
    os.environ.setdefault("CC", "clang")
    os.environ.setdefault("CXX", "clang++")
    TARGET = "--target=x86_64-w64-mingw32"
    FLAGS += [TARGET, "-DMS_WIN64", "-DNDEBUG", "-D_USE_MATH_DEFINES", "-Qunused-arguments"]
    FLAGS += ["-fno-builtin-sin"]  # Or Clang calls MinGW's sincos, which loses digits near pi.
    LINK_FLAGS = [TARGET, "-fuse-ld=lld", "-static", "-lntdll"]
    OPTIONS |= {"compiler": "mingw32"} if sys.platform == "win32" else {}
else:
    FLAGS += ["-pthread"]
    LINK_FLAGS = ["-pthread"]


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
            targets = self.architectures()
            with ThreadPoolExecutor(JOBS) as pool:
                objects = [
                    pool.submit(self.compile_for, name, f"csrc/tables/{stem}.cpp", len(targets) > 1)
                    for name, (macro, *_) in INSTRUCTION_SETS.items()
                    if name == "generic" or macro in targets
                    for stem in ("measure_table", "item_table", f"isa_{name}")
                ]
            ext.extra_objects = [compiled.result() for compiled in objects]
            ext.depends += ext.extra_objects
        super().build_extension(ext)

    def architectures(self):
        """Return the macro of each architecture that the compiler builds for."""
        flags = [*FLAGS, *EXTRA_FLAGS, "-fno-lto"]
        source = "csrc/tables/architectures.cpp"
        (built,) = self.compiler.compile([source], self.build_temp, extra_postargs=flags)
        return set(re.findall(r"compiled for (\w+)", Path(built).read_text("latin-1"), re.ASCII))

    def compile_for(self, name, source, is_universal):
        macro, size, flags = INSTRUCTION_SETS[name]
        if is_universal and macro == "__x86_64__":  # The compiler for ARM would refuse these.
            flags = [part for flag in flags for part in ("-Xarch_x86_64", flag)]
        if source.endswith("_table.cpp"):
            flags = [*flags, *MODERATE]
        folder = f"{self.build_temp}/sets/{name}"
        (built,) = self.compiler.object_filenames([source], output_dir=folder)
        if not self.force and not newer_group(["setup.py", *included_by(source)], built):
            return built
        return self.compiler.compile(
            [source],
            folder,
            [
                ("KNNCORE_ARCHITECTURE", macro),
                ("KNNCORE_VECTOR_BYTES", size),
                ("KNNCORE_NAMED(table)", f"{name}_##table"),
            ],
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
        extra_link_args=[*LINK_FLAGS, *EXTRA_FLAGS],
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
            "freethreading_compatible": True,
            "wraparound": False,
        },
    ),
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": OPTIONS},
)
