# A collector takes the entries that come before its limit. Sources know it only by `offer`, by that
# limit, and by the questions below, so a new type needs no change in them.
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from ..memory.arena cimport Arena, take
from .bins cimport Bins
from .ordering cimport Entry, before, insert_sorted, select_first, sort_by_digits

cdef extern from * nogil:
    int64_t __sync_sub_and_fetch(int64_t*, int64_t)
    void __atomic_load(double*, double*, int)
    void __atomic_store(double*, double*, int)
    const int __ATOMIC_RELAXED

cdef enum:
    LARGEST_SORTED_K = 24
    FEW_EXCLUDED = 16
    MOST_SPARE_ENTRIES = 1 << 18


cdef enum CollectorType:
    # The k first. A small k is kept sorted. A large one gathers entries unsorted, and cuts them
    # back to k whenever they fill its room, which costs a constant time for each.
    NEAREST
    # The k first with at most `per_group` of any group, kept sorted. The ids of k more entries
    # are their groups.
    PER_GROUP
    BINNED  # Only their number, or their weight, for each of several radii.
    WITHIN  # All of them, in memory from malloc that grows.
    WITHIN_BY_ID  # The same, in the order of their ids, which are below 2^53.
    COUNT  # Only their number.


cdef struct Collector:
    Entry limit  # Only what comes before this is taken.
    Entry* entries
    int64_t count
    int64_t capacity
    int64_t k  # How many it keeps, if that is fixed. Sources size their lists by it.
    CollectorType type
    int64_t first_skipped  # Ids in this range are left out.
    int64_t last_skipped
    const int64_t* excluded  # So are these, which ascend if there are more than FEW_EXCLUDED.
    int64_t n_excluded
    int64_t own_group  # Sources leave out its rows; -1 for none.
    int64_t per_group
    Bins bins
    double* shared_limit  # The least that any thread has found for this query, or NULL.
    int64_t* budget  # How many more entries the whole search may hold. Negative once it has failed.


cdef inline bint fills_matrix(CollectorType type) noexcept nogil:
    """Whether each query's result has k places. The others' results are flat, with offsets."""
    return type == NEAREST or type == PER_GROUP


cdef inline bint keeps_entries(CollectorType type) noexcept nogil:
    return type != COUNT and type != BINNED


cdef inline bint keeps_k_first(const Collector* best) noexcept nogil:
    """Whether any k rows that it takes bound its limit."""
    return best.type == NEAREST


cdef inline int64_t n_skipped(const Collector* best) noexcept nogil:
    """The most ids that one which keeps the k first leaves out."""
    return (best.last_skipped >= 0) + best.n_excluded


cdef inline int64_t capacity_for(int64_t k) noexcept nogil:
    return k if k <= LARGEST_SORTED_K else k + max(min(k, <int64_t>MOST_SPARE_ENTRIES), k // 8)


cdef inline Collector empty_collector(
    CollectorType type, Entry* entries, int64_t capacity, int64_t k, int64_t* budget
) noexcept nogil:
    cdef Entry limit = Entry(INFINITY, INT64_MAX)
    return Collector(
        limit, entries, 0, capacity, k, type, 0, -1, NULL, 0, -1, 0, Bins(NULL, 0, NULL), NULL,
        budget,
    )


cdef inline Collector nearest_collector(Entry* entries, int64_t k) noexcept nogil:
    """`entries` has room for `capacity_for(k)`."""
    return empty_collector(NEAREST, entries, capacity_for(k), k, NULL)


cdef inline Collector new_collector(
    CollectorType type, int64_t k, int64_t* budget, Arena* arena
) noexcept nogil:
    cdef int64_t capacity = capacity_for(k) if type == NEAREST else 2 * k
    if not fills_matrix(type):
        return empty_collector(type, NULL, 0, 0, budget)
    return empty_collector(type, <Entry*>take(arena, capacity * sizeof(Entry)), capacity, k, NULL)


cdef inline void close_collector(Collector* best) noexcept nogil:
    if not fills_matrix(best.type):
        free(best.entries)


cdef inline void restart(Collector* best, double limit) noexcept nogil:
    """Empties it for another query, whose keys may be `limit` or less."""
    best.limit = Entry(limit, INT64_MAX)
    best.count = 0


cdef inline bint is_sorted(const Collector* best) noexcept nogil:
    return best.type == NEAREST and best.k <= LARGEST_SORTED_K


cdef inline void tighten(Collector* best) noexcept nogil:
    """Makes the limit as low as the entries so far allow."""
    if best.type == NEAREST and not is_sorted(best) and best.count >= best.k:
        select_first(best.entries, best.count, best.k)
        best.count = best.k
        best.limit = best.entries[best.k - 1]


cdef inline bint exchange_limit(Collector* best) noexcept nogil:
    """Any thread's k-th key bounds that of all, so a lost update is harmless. True if it fell."""
    cdef double shared
    if best.shared_limit == NULL:
        return False
    __atomic_load(best.shared_limit, &shared, __ATOMIC_RELAXED)
    if best.limit.key < shared:
        __atomic_store(best.shared_limit, &best.limit.key, __ATOMIC_RELAXED)
    if shared >= best.limit.key:
        return False
    best.limit = Entry(shared, INT64_MAX)
    return True


# What a collector held at some moment.
cdef struct Mark:
    Entry limit
    int64_t count
    Entry* entries  # Room for 2 k.


cdef inline void set_mark(const Collector* best, Mark* mark) noexcept nogil:
    mark.limit, mark.count = best.limit, best.count
    if fills_matrix(best.type) and best.count:
        memcpy(mark.entries, best.entries, best.capacity * sizeof(Entry))


cdef inline void rewind(Collector* best, const Mark* mark) noexcept nogil:
    best.limit, best.count = mark.limit, mark.count
    if fills_matrix(best.type) and best.count:
        memcpy(best.entries, mark.entries, best.capacity * sizeof(Entry))


cdef inline bint spend(const Collector* best, int64_t n_entries) noexcept nogil:
    """False if the budget is overdrawn. malloc would go on until the process was killed."""
    return best.budget == NULL or __sync_sub_and_fetch(best.budget, n_entries) >= 0


cdef inline bint grow(Collector* best) noexcept nogil:
    cdef int64_t capacity = best.capacity + best.capacity // 2 + 32
    cdef Entry* entries = NULL
    if best.budget[0] >= 0 and spend(best, capacity - best.capacity):
        entries = <Entry*>realloc(best.entries, capacity * sizeof(Entry))
    if entries == NULL:
        best.budget[0] = -1
        return False
    best.entries = entries
    best.capacity = capacity
    return True


cdef inline bint is_excluded(const Collector* best, int64_t id) noexcept nogil:
    cdef const int64_t* ids = best.excluded
    cdef int64_t i, count = best.n_excluded
    while count > FEW_EXCLUDED:
        ids += count // 2 * (ids[count // 2] <= id)
        count -= count // 2
    for i in range(count):
        if ids[i] == id:
            return True
    return best.first_skipped <= id <= best.last_skipped


cdef inline bint offer_in_group(
    Collector* best, double key, int64_t id, int64_t group
) noexcept nogil:
    """Stands for `offer` if the type is PER_GROUP. The entry may push out its group's last."""
    cdef Entry entry = Entry(key, id)
    cdef Entry* groups = best.entries + best.k
    cdef int64_t i, place = 0, members = 0
    if not before(entry, best.limit) or is_excluded(best, id):
        return False
    for i in range(best.count):
        if groups[i].id == group:
            place, members = i, members + 1
    if members < best.per_group:
        best.count += best.count < best.k
        place = best.count - 1
    elif not before(entry, best.entries[place]):
        return False
    while place and before(entry, best.entries[place - 1]):
        best.entries[place], groups[place].id = best.entries[place - 1], groups[place - 1].id
        place -= 1
    best.entries[place], groups[place].id = entry, group
    if best.count == best.k:
        best.limit = best.entries[best.k - 1]
    return True


cdef inline bint offer(Collector* best, double key, int64_t id) noexcept nogil:
    """Returns whether it took the entry."""
    cdef Entry entry = Entry(key, id)
    if not before(entry, best.limit) or is_excluded(best, id):
        return False
    if is_sorted(best):
        best.count += best.count < best.k
        insert_sorted(best.entries, best.count - 1, entry)
        if best.count == best.k:
            best.limit = best.entries[best.k - 1]
    elif best.type == NEAREST:
        best.entries[best.count] = entry
        best.count += 1
        if best.count == best.capacity:
            tighten(best)
    elif best.type == COUNT:
        best.count += 1
    elif best.count < best.capacity or grow(best):
        best.entries[best.count] = entry
        best.count += 1
    return True


cdef inline bint only_counts(const Collector* best) noexcept nogil:
    """Whether `offer_counted` may stand for offers of rows within its limit."""
    return best.type == COUNT and n_skipped(best) == 0 and best.own_group < 0


cdef inline void offer_counted(Collector* best, int64_t n_rows) noexcept nogil:
    best.count += n_rows


cdef inline void swap_fields(Entry* entries, int64_t count, bint back) noexcept nogil:
    cdef int64_t i, id
    for i in range(count):
        id = <int64_t>entries[i].key if back else entries[i].id
        if back:
            memcpy(&entries[i].key, &entries[i].id, sizeof(double))
            entries[i].id = id
        else:
            memcpy(&entries[i].id, &entries[i].key, sizeof(double))
            entries[i].key = id


cdef inline void finish(Collector* best) noexcept nogil:
    """Leaves the entries sorted, and no more than k."""
    tighten(best)
    if not keeps_entries(best.type) or is_sorted(best) or best.type == PER_GROUP:
        return
    if best.type == WITHIN_BY_ID:
        swap_fields(best.entries, best.count, False)
    sort_by_digits(best.entries, best.count)
    if best.type == WITHIN_BY_ID:
        swap_fields(best.entries, best.count, True)
