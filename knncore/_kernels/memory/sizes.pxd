from libc.stdint cimport int64_t, uint64_t


cdef inline int64_t pieces(int64_t count, int64_t size) noexcept nogil:
    return (count + size - 1) // size


cdef inline int64_t round_up(int64_t count, int64_t unit) noexcept nogil:
    return pieces(count, unit) * unit


cdef inline int64_t clamp(int64_t value, int64_t low, int64_t high) noexcept nogil:
    return max(low, min(value, high))


cdef inline int64_t scattered(uint64_t seed, int64_t count) noexcept nogil:
    """A number below `count` that follows no pattern in the data, and is the same on every run."""
    seed = (seed + 1) * 0x9E3779B97F4A7C15ULL
    seed = (seed ^ (seed >> 31)) * 0x9E3779B97F4A7C15ULL
    return <int64_t>((seed >> 32) * <uint64_t>min(count, 0x7FFFFFFF) >> 32)
