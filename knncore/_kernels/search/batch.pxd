# A batch of queries on their way through the rows: what every source of candidates feeds.
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint32_t

from ..csrc cimport FLOAT64, Outlet, Rows, Worker
from ..distances.scan cimport MOST_BLOCK_ROWS, Scanner, compare, measure_rows, scan
from ..geometry.points cimport Mapper, PointFacts
from ..memory.rows cimport address, doubles, part, picked, position
from ..memory.sizes cimport pieces
from ..selection.bins cimport Weight, add_by_key
from ..selection.collector cimport (
    BINNED, PER_GROUP, Collector, is_excluded, n_skipped, offer, offer_counted, offer_in_group,
    only_counts, tighten,
)
from ..selection.ordering cimport Entry, before, select_first, sort_entries

cdef enum:
    MOST_RESCORED = 256
    STRIP = 32  # Rows.
    MOST_STRIPS = MOST_BLOCK_ROWS // STRIP


# The rows of one segment, as one query sees them.
cdef struct RawSegment:
    Rows rows
    const int64_t* ids  # By position; NULL if ids are positions.
    const uint32_t* removed_at  # The version that removed each row, or 0; NULL if none did.
    uint32_t version
    const uint8_t* allowed  # A bit for each row; NULL if all are.
    const int32_t* groups  # Of each row, or NULL.
    const Weight* weights  # Likewise.


# Long runs of identical rows, which a structure leaves out. See _search/copies.py.
cdef struct Runs:
    int64_t count
    const int64_t* starts
    const int64_t* positions


# A batch's queries as one source's points, with their facts and any codes. See queries.pxd.
cdef struct MappedQueries:
    Mapper mapper
    double* points
    PointFacts* facts
    char* codes


cdef struct Batch:
    Rows queries  # As float64, if the measure has kernels for dense rows.
    const int64_t* numbers  # Of those, among all queries.
    Collector* collectors
    RawSegment segment  # These two are of the source whose turn it is.
    const MappedQueries* mapped
    Scanner scanner
    Worker* worker
    const int64_t* scanning  # The queries of the scan in progress; NULL for all.
    const Rows* scanned  # Its rows.
    int64_t crowded  # The start of its latest crowded block, where many rows tie, or -1.
    int64_t[MOST_STRIPS] least_ids  # Of each strip of that block.


cdef inline bint hides_rows(const RawSegment* segment) noexcept nogil:
    return segment.removed_at != NULL or segment.allowed != NULL


cdef inline bint is_live(const RawSegment* segment, int64_t row) noexcept nogil:
    """Whether it is allowed, and has not been removed."""
    if segment.allowed and not segment.allowed[row >> 3] >> (row & 7) & 1:
        return False
    return segment.removed_at == NULL or <uint32_t>(segment.removed_at[row] - 1) >= segment.version


cdef inline bint is_wanted(const Batch* batch, const Collector* best, int64_t row) noexcept nogil:
    """Whether it is live, and not of a group that the query leaves out."""
    if best.own_group >= 0 and batch.segment.groups[row] == best.own_group:
        return False
    return is_live(&batch.segment, row)


cdef inline bint wants_all_rows(const Batch* batch, const Collector* best) noexcept nogil:
    """Whether `is_wanted` holds for every row of the segment."""
    return best.own_group < 0 and not hides_rows(&batch.segment)


cdef inline int64_t id_at(const RawSegment* segment, int64_t row) noexcept nogil:
    return segment.ids[row] if segment.ids else row


cdef inline bint offer_row(
    const Batch* batch, Collector* best, double key, int64_t row
) noexcept nogil:
    """Offers a wanted row. Returns whether it was taken."""
    cdef const RawSegment* segment = &batch.segment
    cdef int64_t id = id_at(segment, row)
    if best.type != PER_GROUP and best.type != BINNED:
        return offer(best, key, id)
    if best.type == PER_GROUP:
        return offer_in_group(best, key, id, segment.groups[row])
    if is_excluded(best, id):
        return False
    add_by_key(&best.bins, key, segment.weights[row] if segment.weights else Weight(1, 0))
    return True


cdef inline void note_crowded(Batch* batch, const Rows* block) noexcept nogil:
    cdef int64_t i, strip, least
    for strip in range(pieces(block.count, STRIP)):
        least = INT64_MAX
        for i in range(strip * STRIP, min((strip + 1) * STRIP, block.count)):
            least = min(least, id_at(&batch.segment, position(block, i)))
        batch.least_ids[strip] = least
    batch.crowded = block.first


cdef inline int64_t end_of_losers(
    const Batch* batch, const Collector* best, int64_t first, int64_t end
) noexcept nogil:
    """From `first` to here, a crowded block's ids are above the limit's, so they lose every tie."""
    while first < end and batch.least_ids[first // STRIP] > best.limit.id:
        first += STRIP - first % STRIP
    return min(first, end)


cdef inline void offer_block(
    void* context, int64_t query, const Rows* block, const double* keys
) noexcept nogil:
    cdef Batch* batch = <Batch*>context
    cdef Collector* best = &batch.collectors[batch.scanning[query] if batch.scanning else query]
    cdef int32_t[MOST_BLOCK_ROWS] places
    cdef int64_t i, row, count, passed, first = 0
    cdef double largest
    while first < block.count:
        count, largest = block.count - first, best.limit.key
        if largest == INFINITY:  # With no limit yet, every row would pass. Get one from a few rows.
            count = min(count, 48 + best.k)
        elif batch.crowded == block.first:
            count = end_of_losers(batch, best, first, block.count) - first
            if count:
                largest = nextafter(largest, -INFINITY)
            else:
                count = min(block.count - first, STRIP - first % STRIP)
        passed = batch.scanner.kernel.table.within(
            keys + first, FLOAT64, count, 1, largest, places
        )
        if 2 * passed > count and best.limit.id != INT64_MAX and batch.crowded != block.first:
            note_crowded(batch, block)
            continue
        for i in range(passed):
            row = first + places[i]
            if keys[row] <= best.limit.key and is_wanted(batch, best, position(block, row)):
                offer_row(batch, best, keys[row], position(block, row))
        first += count


cdef inline void offer_one(void* context, int64_t query, int64_t row, double key) noexcept nogil:
    cdef Batch* batch = <Batch*>context
    cdef Collector* best = &batch.collectors[batch.scanning[query] if batch.scanning else query]
    row = position(batch.scanned, row)
    if is_wanted(batch, best, row):
        offer_row(batch, best, key, row)


cdef inline void scan_for(
    Batch* batch, const int64_t* queries, int64_t n_queries, const Rows* rows
) noexcept nogil:
    """Offer all of `rows` to the listed queries or, if the list is NULL, to the first n_queries.

    A measure that has its own loop takes only queries that are consecutive.
    """
    cdef int64_t first = queries[0] if queries else 0
    cdef Rows chosen = part(&batch.queries, first, n_queries)
    cdef int64_t i
    for i in range(1, n_queries if queries else 0):
        if queries[i] != first + i:
            chosen = picked(&batch.queries, queries, n_queries)
            break
    batch.scanning = queries
    batch.scanned = rows
    batch.crowded = -1
    cdef Outlet outlet = Outlet(
        NULL, sizeof(Collector) // sizeof(double), &batch.collectors[first].limit.key, offer_one,
        batch, NULL, NULL,
    )
    cdef Rows rest = compare(&batch.scanner.kernel, &chosen, rows, outlet, batch.worker)
    scan(&batch.scanner, &chosen, &rest, offer_block, batch, batch.worker)


cdef inline void keys_of(
    Batch* batch, int64_t query, const int64_t* positions, int64_t count, double* keys,
    const double* copies=NULL,
) noexcept nogil:
    """`copies` has the values of those rows, if the source has them nearer at hand."""
    cdef Rows rows = picked(&batch.segment.rows, positions, count)
    if copies:
        rows = doubles(copies, count, rows.width)
    cdef const double* values = <const double*>batch.queries.values + query * rows.width
    measure_rows(&batch.scanner, values, &rows, keys)


cdef inline int64_t offer_rows(
    Batch* batch, int64_t query, const int64_t* positions, int64_t count, const double* copies=NULL
) noexcept nogil:
    """Measures at most MOST_RESCORED wanted rows, and offers them. Returns how many were taken."""
    cdef Collector* best = &batch.collectors[query]
    cdef double[MOST_RESCORED] keys
    cdef int64_t i, taken = 0
    keys_of(batch, query, positions, count, keys, copies)
    for i in range(count):
        if keys[i] <= best.limit.key:
            taken += offer_row(batch, best, keys[i], positions[i])
    return taken


cdef inline int64_t offer_run(
    Batch* batch, Collector* best, double key, const int64_t* positions, int64_t count
) noexcept nogil:
    """Offers rows that share a key, in the order of their ids. Returns how many it looked at."""
    cdef int64_t i
    if only_counts(best) and not hides_rows(&batch.segment):
        offer_counted(best, count if key <= best.limit.key else 0)
        return 0
    if best.type == BINNED and not (
        n_skipped(best) or hides_rows(&batch.segment) or batch.segment.weights
    ):
        add_by_key(&best.bins, key, Weight(count, 0))
        return 0
    for i in range(count):
        if not before(Entry(key, id_at(&batch.segment, positions[i])), best.limit):
            return i
        if is_wanted(batch, best, positions[i]):
            offer_row(batch, best, key, positions[i])
    return count


cdef inline Runs runs_of(copies):
    """`copies` is a `Copies`, or None."""
    if copies is None:
        return Runs(0, NULL, NULL)
    starts = <const int64_t*>address(copies.starts)
    return Runs(len(copies.starts) - 1, starts, <const int64_t*>address(copies.positions))


cdef inline void offer_runs(Batch* batch, int64_t query, const Runs* runs) noexcept nogil:
    """Each for the price of one distance."""
    cdef Collector* best = &batch.collectors[query]
    cdef int64_t[MOST_RESCORED] firsts
    cdef double[MOST_RESCORED] keys
    cdef Entry[MOST_RESCORED] order
    cdef const int64_t* starts
    cdef const int64_t* run
    cdef int64_t i, piece, count, nearest
    for piece in range(pieces(runs.count, MOST_RESCORED)):
        starts = runs.starts + piece * MOST_RESCORED
        count = min(runs.starts + runs.count - starts, <int64_t>MOST_RESCORED)
        for i in range(count):
            firsts[i] = runs.positions[starts[i]]
        keys_of(batch, query, firsts, count, keys)
        # The nearest go first, or each might push k rows out of the collector.
        for i in range(count):
            order[i] = Entry(keys[i], i)
        nearest = min(count, 2 + best.k // 16)
        select_first(order, count, nearest)
        sort_entries(order, nearest)
        for i in range(count):
            if order[i].key <= best.limit.key:
                run = starts + order[i].id
                offer_run(batch, best, order[i].key, runs.positions + run[0], run[1] - run[0])
                tighten(best)
