"""Chooses the instruction set: the widest that the CPU has, unless KNNCORE_ISA names another."""

import os

from .csrc cimport compiler_name, supported_table

cdef const KernelTable* table = NULL


cdef const KernelTable* current_table() noexcept nogil:
    return table


def available():
    """The instruction sets that this CPU can run, slowest first."""
    names = []
    while supported_table(len(names)):
        names.append(supported_table(len(names)).isa.decode())
    return names


def current():
    return table.isa.decode()


def screen_instruction():
    """What the Euclidean screen multiplies with."""
    return table.euclidean_codes.instruction.decode()


def compiler():
    return compiler_name().decode().strip()


def select(str name):
    """Switch sets. What was built under another set keeps using it."""
    global table
    names = available()
    if name not in names:
        raise ValueError(
            f"KNNCORE_ISA asks for {name!r}, which this CPU cannot run or knncore does not have. "
            f"Choose one of {', '.join(names)}, or unset the variable."
        )
    table = supported_table(names.index(name))


select(os.environ.get("KNNCORE_ISA", "").strip().lower() or available().pop())
