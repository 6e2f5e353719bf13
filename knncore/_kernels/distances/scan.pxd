from libc.stdint cimport int64_t

from ..csrc cimport Outlet, Packed, Rows, Worker
from ..memory.arena cimport Arena
from .kernel cimport RawKernel

cdef enum:
    MOST_BLOCK_ROWS = 512

# Receives the distances from one query to a block of at most MOST_BLOCK_ROWS rows.
ctypedef void (*Sink)(
    void* context, int64_t query, const Rows* block, const double* distances
) noexcept nogil


# A sink that writes the row at position j to column j.
cdef struct Matrix:
    double* values
    int64_t stride


cdef struct Scanner:
    RawKernel kernel
    int64_t block_rows
    Packed queries  # Its `values` are NULL if this scanner never packs.
    Packed rows
    double* tile
    double* prepared_queries  # NULL unless the measure prepares its rows.
    double* prepared_rows


cdef int64_t queries_at_once(int64_t width) noexcept nogil
cdef Scanner new_scanner(
    RawKernel kernel, int64_t width, int64_t most_queries, Arena* arena
) noexcept nogil
cdef void store_distances(
    void* matrix, int64_t query, const Rows* block, const double* distances
) noexcept nogil
cdef void measure_rows(
    Scanner* scanner, const double* query, const Rows* rows, double* out
) noexcept nogil
cdef Rows compare(
    const RawKernel* kernel, const Rows* queries, const Rows* rows, Outlet outlet, Worker* worker
) noexcept nogil
cdef void scan(
    Scanner* scanner, const Rows* queries, const Rows* rows, Sink sink, void* context,
    Worker* worker,
) noexcept nogil
