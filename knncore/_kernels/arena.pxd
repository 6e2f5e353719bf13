# Scratch memory that is freed all at once. Take all that is needed, then check `failed` once.
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc


cdef struct Arena:
    void* last  # Each allocation starts with a pointer to the one before.
    bint failed


cdef inline Arena new_arena() noexcept nogil:
    return Arena(NULL, False)


cdef inline void* take(Arena* arena, int64_t size) noexcept nogil:
    """Memory that starts on a cache line and shares none with other allocations."""
    cdef void** allocation = <void**>malloc(size + 136)
    if allocation == NULL:
        arena.failed = True
        return NULL
    allocation[0] = arena.last
    arena.last = allocation
    return <void*>((<uintptr_t>allocation + 71) // 64 * 64)


cdef inline double* take_doubles(Arena* arena, int64_t count) noexcept nogil:
    return <double*>take(arena, count * sizeof(double))


cdef inline int64_t* take_integers(Arena* arena, int64_t count) noexcept nogil:
    return <int64_t*>take(arena, count * sizeof(int64_t))


cdef inline void release(Arena* arena) noexcept nogil:
    cdef void* allocation
    while arena.last != NULL:
        allocation = arena.last
        arena.last = (<void**>allocation)[0]
        free(allocation)
