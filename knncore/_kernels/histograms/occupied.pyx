"""Compares sparse histograms by their pairs of occupied cells.

A histogram is stored as each cell's bins and then its count. Cells are sorted by the axes that have
no spread, so only those that agree on all of them need to be paired.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from ..csrc cimport Outlet, Params, Rows
from ..distances.kernel cimport Kernel, RawKernel
from ..distances.outlet cimport put
from ..isa cimport current_table
from ..memory.arena cimport Arena, new_arena, release, take, take_doubles
from ..memory.rows cimport position
from .likeness cimport Grid, Layout, alike, raise_to


cdef struct Histogram:
    const double* cells
    int64_t count
    double* masses  # The counts, raised to the power.
    double square  # Its product with itself.


cdef struct Pairing:
    const Grid* grid
    const Outlet* outlet
    int64_t unchecked
    bint stopped


cdef class OccupiedCosine(Kernel):
    """One less the generalised cosine; or the cosine itself, which keeps tiny values apart."""

    cdef Layout axes

    def __init__(self, Layout axes, bint as_similarity):
        super().__init__(
            "", as_similarity, layout="cells", quadratic=True, larger_is_nearer=as_similarity
        )
        self.axes = axes
        self.params.host = &axes.grid

    cdef RawKernel values(self) except *:
        return RawKernel(current_table(), NULL, meet_histograms, self.params)


cdef inline int compare(const Grid* grid, const double* a, const double* b) noexcept nogil:
    cdef int64_t axis
    for axis in range(grid.n_axes):
        if a[axis] != b[axis] and grid.axes[axis].spread == 0:
            return -1 if a[axis] < b[axis] else 1
    return 0


cdef inline double likeness(const Grid* grid, const double* a, const double* b) noexcept nogil:
    cdef int64_t i
    cdef double product = 1
    for i in range(grid.n_axes):
        if grid.axes[i].spread:
            product *= alike(&grid.axes[i], <int64_t>a[i], <int64_t>b[i])
    return product


cdef double product_of(Pairing* pairing, const Histogram* f, const Histogram* g) noexcept nogil:
    cdef const Grid* grid = pairing.grid
    cdef int64_t i, j, start = 0, step = grid.n_axes + 1
    cdef const double* cell
    cdef double total = 0, reached
    for i in range(f.count):
        cell, reached = f.cells + i * step, 0
        while start < g.count and compare(grid, g.cells + start * step, cell) < 0:
            start += 1
        j = start
        while j < g.count and compare(grid, g.cells + j * step, cell) == 0:
            reached += g.masses[j] * likeness(grid, cell, g.cells + j * step)
            j += 1
        total += f.masses[i] * reached
        pairing.unchecked += (j - start + 1) * step
        if pairing.unchecked > 1 << 18:
            pairing.unchecked, pairing.stopped = 0, pairing.outlet.stopped(pairing.outlet.worker)
        if pairing.stopped:
            break
    return total


cdef inline int64_t length_at(const Rows* rows, int64_t i) noexcept nogil:
    return rows.offsets[position(rows, i) + 1] - rows.offsets[position(rows, i)]


cdef Histogram histogram_at(
    Pairing* pairing, const Rows* rows, int64_t i, double* room
) noexcept nogil:
    cdef int64_t step = pairing.grid.n_axes + 1
    cdef Histogram f = Histogram(
        <const double*>rows.values + rows.offsets[position(rows, i)],
        length_at(rows, i) // step, room, 0,
    )
    raise_to(pairing.grid.power, True, f.cells + step - 1, step, f.count, room)
    f.square = product_of(pairing, &f, &f)
    return f


cdef double key_of(
    const Params* params, Pairing* pairing, const Histogram* f, const Histogram* g
) noexcept nogil:
    cdef double cosine = 0
    if f.square and g.square:
        cosine = min(product_of(pairing, f, g) / sqrt(f.square * g.square), 1)
    if params.constants[0]:
        return cosine * params.sign
    return 1 - cosine if f.square or g.square else 0


cdef int64_t meet_histograms(
    const Params* params, const Rows* queries, const Rows* rows, const Outlet* outlet
) noexcept nogil:
    cdef Pairing pairing = Pairing(<const Grid*>params.host, outlet, 0, False)
    cdef int64_t i, query, longest = 0, total = 0, step = pairing.grid.n_axes + 1
    for i in range(rows.count):
        longest = max(longest, length_at(rows, i))
    for i in range(queries.count):
        total += length_at(queries, i)
    cdef Arena arena = new_arena()
    cdef Histogram* of_queries = <Histogram*>take(&arena, queries.count * sizeof(Histogram))
    cdef double* room = take_doubles(&arena, (total + longest) // step)
    cdef Histogram row
    if not arena.failed:
        for query in range(queries.count):
            of_queries[query] = histogram_at(&pairing, queries, query, room)
            room += of_queries[query].count
        for i in range(rows.count):
            row = histogram_at(&pairing, rows, i, room)
            for query in range(0 if pairing.stopped else queries.count):
                put(outlet, query, i, key_of(params, &pairing, &of_queries[query], &row))
    release(&arena)
    return -1 if arena.failed else rows.count
