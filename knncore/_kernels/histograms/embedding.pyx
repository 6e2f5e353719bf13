"""Applies a factor of the similarity matrix to dense histograms, an axis at a time."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from ..csrc cimport MeasureKernels, Params, Worker
from ..distances.kernel cimport Kernel, RawKernel
from ..memory.rows cimport address
from ..memory.sizes cimport pieces
from ..threads.team cimport run, team_size
from .likeness cimport CIRCULAR, ORDERED, Grid, Layout, Likeness, raise_to

cdef enum:
    LARGEST_CIRCLE = 4096

MOST_SPREAD_CIRCULAR_BINS = LARGEST_CIRCLE


# In the three that follow, bin i's `inner` values start at f[i * inner].
cdef void along_order(double* f, int64_t n, int64_t inner, double p) noexcept nogil:
    """Column j of L is p^(i - j) from row j on, times the root of 1 - p^2 unless j is 0."""
    cdef double rest = sqrt((1 - p) * (1 + p))
    cdef int64_t i
    for i in range((n - 1) * inner - 1, -1, -1):
        f[i] += p * f[i + inner]
    for i in range(inner, n * inner):
        f[i] *= rest


cdef void round_circle(double* f, int64_t n, int64_t inner, const double* root) noexcept nogil:
    """`root` holds the circulant's first row twice over. Most bins are empty, and cost little."""
    cdef double[LARGEST_CIRCLE] sums
    cdef double x
    cdef int64_t i, j, line
    for line in range(inner):
        for j in range(n):
            sums[j] = 0
        for i in range(n):
            x = f[i * inner + line]
            for j in range(n if x != 0 else 0):
                sums[j] += x * root[n - i + j]
        for j in range(n):
            f[j * inner + line] = sums[j]


cdef void among_categories(double* f, int64_t n, int64_t inner, double p) noexcept nogil:
    """The square root of (1 - p) I + p J has the same form."""
    cdef double total, own = sqrt(1 - p), common = (sqrt(1 - p + n * p) - own) / n
    cdef int64_t i, line
    for line in range(inner):
        total = 0
        for i in range(n):
            total += f[i * inner + line]
        for i in range(n):
            f[i * inner + line] = own * f[i * inner + line] + common * total


cdef void apply_factor(const Grid* grid, double* row, int64_t width) noexcept nogil:
    cdef const Likeness* axis
    cdef int64_t a, outer, inner = width
    cdef double* f
    for a in range(grid.n_axes):
        axis = &grid.axes[a]
        inner //= axis.size
        for outer in range(width // (axis.size * inner) if axis.spread else 0):
            f = row + outer * axis.size * inner
            if axis.spread == 1:
                along_order(f, axis.size, inner, 1)
            elif axis.shape == ORDERED:
                along_order(f, axis.n_related, inner, axis.spread)
            elif axis.shape == CIRCULAR:
                round_circle(f, axis.n_related, inner, axis.by_steps)
            else:
                among_categories(f, axis.n_related, inner, axis.spread)


cdef void scale_to(double wanted, double* row, int64_t width) noexcept nogil:
    cdef double length = 0
    cdef int64_t j
    for j in range(width):
        length += row[j] * row[j]
    length = sqrt(length) / wanted
    for j in range(width if length > 0 else 0):
        row[j] /= length


cdef void embed_joined(const Grid* grid, bint normalizes, double* row) noexcept nogil:
    """The whole is scaled too, since a space that has dropped all records leaves it short."""
    cdef double* part = row
    cdef int64_t j
    while grid:
        raise_to(grid.power, normalizes, part, 1, grid.n_cells, part)
        apply_factor(grid, part, grid.n_cells)
        if normalizes:
            scale_to(grid.length, part, grid.n_cells)
        for j in range(0 if normalizes else grid.n_cells):
            part[j] *= grid.length
        part, grid = part + grid.n_cells, grid.next
    if normalizes:
        scale_to(1, row, part - row)


cdef void prepare(const Params* params, double* row, int64_t width) noexcept nogil:
    cdef const Grid* grid = <const Grid*>params.host
    if grid.length:
        embed_joined(grid, True, row)
    else:
        raise_to(grid.power, True, row, 1, width, row)
        apply_factor(grid, row, width)


# Copies of the kernels that have been asked for, with our `prepare`.
cdef MeasureKernels[16] KERNELS
cdef const MeasureKernels* ORIGINALS[16]


cdef class EmbeddedCosine(Kernel):
    """The cosine distance of the embedded rows; or, of joined spaces, their similarity."""

    cdef Layout axes

    def __init__(self, Layout axes, double cost, bint as_similarity=False):
        name = "inner_product" if as_similarity else "cosine"
        super().__init__(name, cost=cost, larger_is_nearer=as_similarity)
        self.axes = axes
        self.params.host = &axes.grid

    def for_sparse_rows(self):
        return None

    cdef RawKernel values(self) except *:
        cdef RawKernel distance = Kernel.values(self)
        cdef int i = 0
        with cython.critical_section(EmbeddedCosine):  # All instances share the copies.
            while ORIGINALS[i] != NULL and ORIGINALS[i] != distance.dense:
                i += 1
            if ORIGINALS[i] == NULL:
                ORIGINALS[i], KERNELS[i] = distance.dense, distance.dense[0]
                KERNELS[i].prepare = prepare
        distance.dense = &KERNELS[i]
        return distance


cdef struct Embedding:
    const Grid* grid
    double* rows
    int64_t count
    int64_t width
    int64_t per_task
    bint normalizes


cdef void embed_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef const Embedding* job = <Embedding*>context
    cdef double* row
    cdef int64_t i
    for i in range(task * job.per_task, min((task + 1) * job.per_task, job.count)):
        row = job.rows + i * job.width
        if job.grid.length:
            embed_joined(job.grid, job.normalizes, row)
            continue
        raise_to(job.grid.power, job.normalizes, row, 1, job.width, row)
        apply_factor(job.grid, row, job.width)
        if job.normalizes:
            scale_to(1, row, job.width)


def embed_in_place(Layout axes, rows, bint normalizes, threads, report):
    """`rows` is a C-contiguous float64 matrix."""
    cdef Embedding job = Embedding(
        &axes.grid, <double*>address(rows), rows.shape[0], rows.shape[1], 0, normalizes
    )
    job.per_task = pieces(1 << 15, job.width)
    n_tasks = pieces(job.count, job.per_task)
    run(embed_task, &job, n_tasks, team_size(threads, 50.0 * rows.size, n_tasks), report)
