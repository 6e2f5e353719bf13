from libc.stdint cimport int64_t

cdef extern from * nogil:
    bint unlikely(bint)  # Cython defines it in every module.


cdef struct Entry:
    double key
    int64_t id


cdef inline bint before(Entry a, Entry b) noexcept nogil:
    """By key, then by id. Ties are either rare or usual, so their branch is well predicted."""
    return a.id < b.id if unlikely(a.key == b.key) else a.key < b.key


cdef inline void insert_sorted(Entry* entries, int64_t count, Entry entry) noexcept nogil:
    """Insert among `count` sorted entries, overwriting the one after them."""
    while count > 0 and before(entry, entries[count - 1]):
        entries[count] = entries[count - 1]
        count -= 1
    entries[count] = entry


# If the caller's team is stopped, these leave the entries in any order.
cdef void select_first(Entry* entries, int64_t count, int64_t k) noexcept nogil
cdef void sort_entries(Entry* entries, int64_t count) noexcept nogil
cdef void sort_by_digits(Entry* entries, int64_t count) noexcept nogil
cdef void sort_by_id(Entry* entries, int64_t count, const int64_t* ids) noexcept nogil
