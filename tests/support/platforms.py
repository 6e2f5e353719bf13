"""Marks for the tests that only some systems can run."""

import sys

import numpy as np
import pytest

IS_WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(
    IS_WINDOWS, reason="needs fork, file owners or another part of POSIX"
)
windows_only = pytest.mark.skipif(not IS_WINDOWS, reason="is about Windows")
reads_numpy_2_pickles = pytest.mark.skipif(np.__version__ == "1.26.0", reason="needs NumPy 1.26.1")
