# Scratch memory that is freed all at once. Take all that is needed, then check `failed` once.
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc

cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #endif
    static inline void ask_for_huge_pages(void* start, size_t size) {
    #ifdef MADV_HUGEPAGE
      madvise((char*)start + -(size_t)start % 4096, size - 4096, MADV_HUGEPAGE);
    #endif
    }
    """
    void ask_for_huge_pages(void* start, size_t size)

cdef enum:
    FEWEST_IN_HUGE_PAGES = 4 << 20  # Bytes. Small pages take longer to get than to fill.
    SMALLEST_ALLOCATION = 1 << 15  # A small call then needs just one or two.


cdef struct Arena:
    void* last  # Each allocation starts with a pointer to the one before.
    char* next
    int64_t room
    bint failed


cdef inline Arena new_arena() noexcept nogil:
    return Arena(NULL, NULL, -1, False)


cdef inline void* take(Arena* arena, int64_t size) noexcept nogil:
    """Whole cache lines."""
    cdef void** allocation
    cdef int64_t room
    size = (size + 63) // 64 * 64
    if size > arena.room:
        room = max(size, <int64_t>SMALLEST_ALLOCATION)
        allocation = <void**>malloc(room + 72)
        if allocation == NULL:
            arena.failed = True
            return NULL
        if room >= FEWEST_IN_HUGE_PAGES:
            ask_for_huge_pages(allocation, room)
        allocation[0] = arena.last
        arena.last = allocation
        arena.next = <char*>((<uintptr_t>allocation + 71) // 64 * 64)
        arena.room = room
    arena.next += size
    arena.room -= size
    return arena.next - size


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
