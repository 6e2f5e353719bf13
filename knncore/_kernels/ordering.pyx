"""Selection and sorting by (key, id). Ids are distinct, so ties cannot slow a partition."""

from .sizes cimport scattered
from .team cimport stopped

cdef enum:
    FEW = 12
    LONG_ENOUGH_TO_INTERRUPT = 1 << 16


cdef inline void insertion_sort(Entry* entries, int64_t count) noexcept nogil:
    cdef int64_t i
    for i in range(1, count):
        insert_sorted(entries, i, entries[i])


cdef int64_t partition(Entry* entries, int64_t count) noexcept nogil:
    """Put a pivot in its sorted place, with the entries that come before it in front."""
    cdef int64_t third = count // 3
    cdef int64_t a = scattered(count, third), b = a + third, c = b + third
    cdef bint a_before_b = before(entries[a], entries[b])
    cdef int64_t middle = (
        b if a_before_b == before(entries[b], entries[c])
        else c if a_before_b == before(entries[a], entries[c])
        else a
    )
    cdef Entry entry, pivot = entries[middle]
    cdef int64_t i, front = 0
    entries[middle] = entries[count - 1]
    # Always swapping costs less than a branch that goes either way half the time.
    for i in range(count - 1):
        entry = entries[i]
        entries[i] = entries[front]
        entries[front] = entry
        front += before(entry, pivot)
    entries[count - 1] = entries[front]
    entries[front] = pivot
    return front


cdef void select_first(Entry* entries, int64_t count, int64_t k) noexcept nogil:
    """Move the first k entries to the front, with the k-th in its sorted place."""
    cdef int64_t pivot
    while count > FEW:
        pivot = partition(entries, count)
        if pivot == k - 1:
            return
        if pivot >= k:
            count = pivot
        else:
            entries += pivot + 1
            count -= pivot + 1
            k -= pivot + 1
    insertion_sort(entries, count)


cdef void sort_entries(Entry* entries, int64_t count, Worker* worker) noexcept nogil:
    cdef int64_t pivot
    while count > FEW:
        if count > LONG_ENOUGH_TO_INTERRUPT and stopped(worker):
            return
        pivot = partition(entries, count)
        # Recursing into the shorter side keeps the stack shallow.
        if pivot < count // 2:
            sort_entries(entries, pivot, worker)
            entries += pivot + 1
            count -= pivot + 1
        else:
            sort_entries(entries + pivot + 1, count - pivot - 1, worker)
            count = pivot
    insertion_sort(entries, count)
