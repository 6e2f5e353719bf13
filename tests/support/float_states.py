"""Floating-point states that a host may set, through the C library."""

import ctypes
import ctypes.util
import platform
import sys
from contextlib import contextmanager

import pytest

LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
# In Linux's fenv_t: the word of the control register, its bits that flush to zero, and the modes.
WORD, FLUSH, MODES = {
    "x86_64": (7, 0x8040, (0x400, 0x800, 0xC00)),
    "aarch64": (0, 1 << 24, (0x800000, 0x400000, 0xC00000)),
}.get(platform.machine(), (0, 0, ()))
STATES = {"flush to zero": (FLUSH, 0)} | {
    name: (0, mode) for name, mode in zip(["down", "up", "toward zero"], MODES, strict=False)
}
every_float_state = pytest.mark.parametrize("state", STATES if sys.platform == "linux" else [])


def environment():
    words = (ctypes.c_uint32 * 16)()
    LIBM.fegetenv(words)
    return words


def controls():
    return environment()[WORD] & ~0x3F, LIBM.fegetround()


def set_float_state(name):
    words, (bits, mode) = environment(), STATES[name]
    words[WORD] |= bits
    LIBM.fesetenv(words)
    LIBM.fesetround(mode)


@contextmanager
def float_state(name):
    """Also checks that the enclosed calls leave the state as it was set."""
    before, usual = environment(), controls()
    set_float_state(name)
    wanted = controls()
    try:
        yield
        found = controls()
    finally:
        LIBM.fesetenv(before)
    assert found == wanted != usual
