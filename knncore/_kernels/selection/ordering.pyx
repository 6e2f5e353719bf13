"""Selection and sorting by (key, id). Ids are distinct, so ties cannot slow a partition."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memmove, memset

from ..csrc cimport KeyAndId, kMostRanked
from ..isa cimport current_table
from ..memory.sizes cimport scattered
from ..threads.team cimport own_team_stopped

cdef enum:
    FEW = 12
    MANY = 200
    DIGIT_BITS = 11
    MOST_BY_DIGITS = 1 << 20
    ENTRIES_PER_CHECK = 1 << 16  # Between checks for Ctrl-C.


cdef inline void insertion_sort(Entry* entries, int64_t count) noexcept nogil:
    cdef int64_t i
    for i in range(1, count):
        insert_sorted(entries, i, entries[i])


cdef inline int64_t median_of_three(const Entry* entries, int64_t count) noexcept nogil:
    cdef int64_t third = count // 3
    cdef int64_t a = scattered(count, third), b = a + third, c = b + third
    cdef bint a_before_b = before(entries[a], entries[b])
    if a_before_b == before(entries[b], entries[c]):
        return b
    return c if a_before_b == before(entries[a], entries[c]) else a


cdef int64_t near_kth(Entry* entries, int64_t count, int64_t k) noexcept nogil:
    """An entry from a sample that is near the k-th, and a little towards the median.

    Selection then takes about 1.6 passes over the entries, where a median of three takes 2.75.
    """
    cdef int64_t i, j, size = <int64_t>sqrt(count), interval = count // size
    for i in range(size):
        j = i * interval + scattered(i, interval)
        entries[i], entries[j] = entries[j], entries[i]
    cdef double share = <double>k / count
    cdef int64_t rank = <int64_t>(share * size + (0.5 - share) * sqrt(size)) + 1
    select_first(entries, size, rank)
    return rank - 1


cdef int64_t partition(Entry* entries, int64_t count, int64_t middle) noexcept nogil:
    """Put the entry at `middle` in its sorted place, with those that come before it in front.

    Returns that place, or -1 if it was stopped.
    """
    cdef Entry entry, pivot = entries[middle]
    cdef int64_t i, end, first = 0, front = 0
    cdef uint64_t goes_in_front
    entries[middle], entries[count - 1] = entries[count - 1], pivot
    # Comparing a block first, then always swapping, leaves no branch to mispredict and no store
    # whose address waits for a comparison.
    while first < count - 1:
        end = min(first + 64, count - 1)
        goes_in_front = 0
        for i in range(end - 1, first - 1, -1):
            goes_in_front = 2 * goes_in_front + before(entries[i], pivot)
        for i in range(first, end):
            memcpy(&entry, &entries[i], sizeof(Entry))
            memmove(&entries[i], &entries[front], sizeof(Entry))
            memcpy(&entries[front], &entry, sizeof(Entry))
            front += goes_in_front & 1
            goes_in_front >>= 1
        first = end
        if first % ENTRIES_PER_CHECK == 0 and own_team_stopped():
            return -1
    entries[count - 1] = entries[front]
    entries[front] = pivot
    return front


cdef void select_first(Entry* entries, int64_t count, int64_t k) noexcept nogil:
    """Move the first k entries to the front, with the k-th in its sorted place."""
    cdef int64_t pivot
    while count > FEW:
        pivot = near_kth(entries, count, k) if count > MANY else median_of_three(entries, count)
        pivot = partition(entries, count, pivot)
        if pivot == k - 1 or pivot < 0:
            return
        if pivot >= k:
            count = pivot
        else:
            entries += pivot + 1
            count -= pivot + 1
            k -= pivot + 1
    insertion_sort(entries, count)


cdef void sort_entries(Entry* entries, int64_t count) noexcept nogil:
    cdef int64_t pivot
    while count > FEW:
        pivot = partition(entries, count, median_of_three(entries, count))
        if pivot < 0:
            return
        # Recursing into the shorter side keeps the stack shallow.
        if pivot < count // 2:
            sort_entries(entries, pivot)
            entries += pivot + 1
            count -= pivot + 1
        else:
            sort_entries(entries + pivot + 1, count - pivot - 1)
            count = pivot
    insertion_sort(entries, count)


cdef void sort_by_digits(Entry* entries, int64_t count) noexcept nogil:
    """Like `sort_entries`, but quicker. For many, it borrows as much memory again.

    There, two counting sorts order the keys by their place in their range. Few are left to compare.
    """
    if count <= kMostRanked:
        if count > 1:
            current_table().sort_few(<KeyAndId*>entries, count)
        return
    cdef int[2][1 << DIGIT_BITS] starts
    cdef bint repays = count <= MOST_BY_DIGITS
    cdef Entry* room = <Entry*>malloc(count * sizeof(Entry)) if repays else NULL
    cdef int64_t i, first = 0
    cdef int place, low = 0, high = 0
    cdef int bits = DIGIT_BITS if count > 8192 else 9 if count > 512 else 7
    cdef int mask = (1 << bits) - 1
    cdef double least = INFINITY, greatest = -INFINITY
    for i in range(count if room else 0):
        least, greatest = min(least, entries[i].key), max(greatest, entries[i].key)
    cdef double scale = ((1 << 2 * bits) - 1) / (greatest - least)
    if not 0 < scale < INFINITY:
        free(room)
        sort_entries(entries, count)
        return
    memset(starts[0], 0, (mask + 1) * sizeof(int))
    memset(starts[1], 0, (mask + 1) * sizeof(int))
    for i in range(count):
        place = <int>((entries[i].key - least) * scale)
        starts[0][place & mask] += 1
        starts[1][place >> bits] += 1
    for i in range(mask + 1):
        starts[0][i], low = low, low + starts[0][i]
        starts[1][i], high = high, high + starts[1][i]
    for i in range(count):
        place = <int>((entries[i].key - least) * scale) & mask
        room[starts[0][place]] = entries[i]
        starts[0][place] += 1
    for i in range(count):
        place = <int>((room[i].key - least) * scale) >> bits
        entries[starts[1][place]] = room[i]
        starts[1][place] += 1
    free(room)
    low = 0
    for i in range(1, count + 1):
        place = <int>((entries[i].key - least) * scale) if i < count else -1
        if place != low:
            if i - first > 1:
                sort_entries(entries + first, i - first)
            first, low = i, place


cdef void sort_by_id(Entry* entries, int64_t count, const int64_t* ids) noexcept nogil:
    """Sorts entries whose `id` is a position, by ids[position]; by position if `ids` is NULL."""
    cdef int64_t i, id
    # A key holds 52 bits of an id exactly. The other 11 go above the position, which is below 2^51.
    for i in range(count):
        id = ids[entries[i].id] if ids else entries[i].id
        entries[i] = Entry(id >> 11, (id & 2047) << 51 | entries[i].id)
    sort_entries(entries, count)
    for i in range(count):
        entries[i].id &= (<int64_t>1 << 51) - 1
