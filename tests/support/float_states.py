"""Floating-point states that a host may set, through the C library."""

import ctypes
import ctypes.util
import platform
import sys
from contextlib import contextmanager

import pytest

from platforms import IS_WINDOWS

LIBM = ctypes.CDLL("ucrtbase" if IS_WINDOWS else ctypes.util.find_library("m"))
# In fenv_t: the word of the control register, its bits that flush to zero, and the modes.
WORD, FLUSH, MODES = {
    "x86_64": (7, 0x8040, (0x400, 0x800, 0xC00)),
    "aarch64": (0, 1 << 24, (0x800000, 0x400000, 0xC00000)),
    "AMD64": (0, 1 << 24, (0x100, 0x200, 0x300)),  # Windows, where the word is that of _control87.
}.get(platform.machine(), (0, 0, ()))
STATES = {"flush to zero": (FLUSH, 0)} | {
    name: (0, mode) for name, mode in zip(["down", "up", "toward zero"], MODES, strict=False)
}
every_float_state = pytest.mark.parametrize("state", [] if sys.platform == "darwin" else STATES)


def environment():
    words = (ctypes.c_uint32 * 16)()
    if IS_WINDOWS:
        words[WORD] = LIBM._control87(0, 0)
    else:
        LIBM.fegetenv(words)
    return words


def set_environment(words):
    LIBM._control87(words[WORD], 0x3000300) if IS_WINDOWS else LIBM.fesetenv(words)


def controls():
    return environment()[WORD] & ~0x3F, LIBM.fegetround()


def set_float_state(name):
    words, (bits, mode) = environment(), STATES[name]
    words[WORD] |= bits
    set_environment(words)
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
        set_environment(before)
    assert found == wanted != usual
