# Rows counted by their distance, in the bins that a list of radii cuts.
from libc.stdint cimport int64_t


# A number in fixed point, so that sums are the same in any order. A plain count is in `high`.
cdef struct Weight:
    int64_t high
    int64_t low


# Bin i takes the keys up to edges[i] that no earlier bin takes.
cdef struct Bins:
    const double* edges
    int64_t count
    Weight* totals


cdef inline int64_t first_bin(const double* edges, int64_t count, double key) noexcept nogil:
    """The first whose edge is at least `key`, or else the last."""
    cdef int64_t first = 0
    while count > 1:
        first += count // 2 * (edges[first + count // 2 - 1] < key)
        count -= count // 2
    return first


cdef inline void add_weight(Weight* total, Weight weight) noexcept nogil:
    total.high += weight.high
    total.low += weight.low


cdef inline void add_by_key(const Bins* bins, double key, Weight weight) noexcept nogil:
    if key <= bins.edges[bins.count - 1]:
        add_weight(&bins.totals[first_bin(bins.edges, bins.count, key)], weight)
