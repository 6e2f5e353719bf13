"""Gower's distance for tables in which some columns are compared by measures of strings.

_items/kinds/text_tables.py lays out the rows. For each query, the distances of its texts stand in
for the rows' own values of those columns, and 0 for its own. Gower's kernel does the rest.
"""

from libc.math cimport isnan
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from ..csrc cimport Outlet, Params, Rows
from ..memory.arena cimport Arena, new_arena, release, take_doubles, take_integers
from ..memory.rows cimport address, doubles, part, position
from .kernel cimport Kernel, RawKernel
from .outlet cimport put

import numpy as np

cdef enum:
    BLOCK = 512  # Rows.


cdef struct TextColumn:
    int64_t place
    RawKernel kernel


cdef struct Columns:
    RawKernel gower
    const TextColumn* texts  # From left to right.
    int64_t n_texts
    int64_t width


# Some rows, taken apart.
cdef struct Parts:
    double* numbers
    int64_t* ends  # For each text column, each row's start and end among the values.


cdef class GowerWithText(Kernel):
    cdef Columns columns
    cdef tuple held

    def __init__(self, Kernel gower, int64_t width, dict kernels):
        super().__init__("", layout="tables with text", cost=5)
        room = np.empty(len(kernels) * sizeof(TextColumn), np.uint8)
        cdef TextColumn* texts = <TextColumn*>address(room)
        for i, place in enumerate(sorted(kernels)):
            texts[i] = TextColumn(place, (<Kernel?>kernels[place]).values())
        self.held = gower, kernels, room
        self.columns = Columns(gower.values(), texts, len(kernels), width)
        self.params.host = &self.columns

    cdef RawKernel values(self) except *:
        return RawKernel(self.columns.gower.table, NULL, compare_tables, self.params)


cdef Parts new_parts(const Columns* columns, int64_t count, Arena* arena) noexcept nogil:
    return Parts(
        take_doubles(arena, count * columns.width),
        take_integers(arena, 2 * count * columns.n_texts),
    )


cdef void take_apart(const Columns* columns, const Rows* rows, Parts parts) noexcept nogil:
    cdef double* numbers
    cdef double* length
    cdef int64_t i, t, at
    for i in range(rows.count):
        at, numbers = rows.offsets[position(rows, i)], parts.numbers + i * columns.width
        memcpy(numbers, <const uint32_t*>rows.values + at, columns.width * sizeof(double))
        at += 2 * columns.width
        for t in range(columns.n_texts):
            length = numbers + columns.texts[t].place
            parts.ends[2 * (t * rows.count + i)] = at
            if not isnan(length[0]):
                at += <int64_t>length[0]
                length[0] = 0
            parts.ends[2 * (t * rows.count + i) + 1] = at


cdef inline Rows texts_of(
    const Rows* rows, Parts parts, int64_t column, const int64_t* evens
) noexcept nogil:
    cdef const int64_t* ends = parts.ends + 2 * column * rows.count
    return Rows(rows.values, rows.end, rows.dtype, rows.width, 0, rows.count, evens, ends)


cdef int64_t compare_tables(
    const Params* params, const Rows* queries, const Rows* rows, const Outlet* outlet
) noexcept nogil:
    cdef const Columns* columns = <const Columns*>params.host
    cdef const RawKernel* kernel
    cdef int64_t i, t, query, first = 0, size = min(rows.count, <int64_t>BLOCK)
    cdef Arena arena = new_arena()
    cdef Parts asked = new_parts(columns, queries.count, &arena)
    cdef Parts stored = new_parts(columns, size, &arena)
    cdef int64_t* evens = take_integers(&arena, max(queries.count, size))
    cdef double* found = take_doubles(&arena, columns.n_texts * queries.count * size)
    cdef double* value
    cdef double[BLOCK] distances
    cdef Rows block, ours, theirs
    cdef Outlet matrix = Outlet(NULL, size, NULL, NULL, NULL, outlet.stopped, outlet.worker)
    if not arena.failed:
        take_apart(columns, queries, asked)
        for i in range(max(queries.count, size)):
            evens[i] = 2 * i
    while first < rows.count and not arena.failed and not outlet.stopped(outlet.worker):
        block = part(rows, first, size)
        take_apart(columns, &block, stored)
        for t in range(columns.n_texts):
            kernel, matrix.matrix = &columns.texts[t].kernel, found + t * queries.count * size
            ours, theirs = texts_of(queries, asked, t, evens), texts_of(&block, stored, t, evens)
            arena.failed |= kernel.compare(&kernel.params, &ours, &theirs, &matrix) < 0
        if arena.failed or outlet.stopped(outlet.worker):
            break
        kernel, block = &columns.gower, doubles(stored.numbers, block.count, columns.width)
        for query in range(queries.count):
            for t in range(columns.n_texts):
                for i in range(block.count):
                    value = stored.numbers + i * columns.width + columns.texts[t].place
                    if not isnan(value[0]):
                        value[0] = found[(t * queries.count + query) * size + i]
            value = asked.numbers + query * columns.width
            kernel.dense.line(&kernel.params, value, &block, distances)
            for i in range(block.count):
                put(outlet, query, first + i, distances[i])
        first += size
    release(&arena)
    return -1 if arena.failed else rows.count
