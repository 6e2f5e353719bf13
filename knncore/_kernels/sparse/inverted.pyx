"""Adds up a query's products with sparse rows column by column, and measures those that score well.

Rows and queries are scaled as their geometry says, to a length of at most 1, so a squared gap is
2 - 2 score. Scores are float32: with n terms, whose sizes add up to at most 1, a score is within
(n + 8) 2^-23 of the exact one. That also covers SMALLEST, and the float64 sums of rows with up to
2^28 values, which the map's gamma does not count.
"""

from libc.math cimport copysign, fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..csrc cimport FLOAT32, Rows, Worker
from ..geometry.points cimport HEMISPHERE, PointMap, RawPointMap
from ..geometry.reach cimport reach
from ..memory.arena cimport Arena, take
from ..memory.rows cimport address, picked, position, rows_of
from ..memory.sizes cimport pieces
from ..search.batch cimport Batch, is_wanted, offer_row, scan_for
from ..search.source cimport RawSource, Source, SourceFunctions, Turn, share_of
from ..selection.collector cimport Collector, exchange_limit, tighten
from ..selection.ordering cimport Entry, before, select_first
from ..threads.team cimport run, stopped

import numpy as np

cdef enum:
    BLOCK = 8192  # Rows whose scores stay in the level 1 cache.
    MOST_TERMS = 4096  # A longer query is scanned.
    ROWS_PER_TASK = 256

cdef double SMALLEST = 1e-18  # Of a weight, so that no product underflows to 0.


cdef struct Posting:
    int32_t row
    float weight


cdef struct Postings:
    const RawPointMap* map
    const double* columns  # Those that any row has, ascending.
    int64_t n_columns
    const int64_t* starts  # Of each one's postings, which ascend by row and end with a sentinel.
    Posting* postings
    bint is_signed
    double mean_hits  # The postings that a query like the rows meets.


cdef struct Term:
    const Posting* next
    float weight


# One thread's scratch, and its query.
cdef struct Scorer:
    float[BLOCK] scores
    int32_t[BLOCK] places
    Entry[BLOCK] candidates  # As (minus the score, position).
    int64_t[BLOCK] positions
    Term[MOST_TERMS] terms
    int64_t n_terms
    int64_t query
    double length
    double error
    bint is_signed


cdef inline const double* entries_of(const Rows* rows, int64_t i, int64_t* count) noexcept nogil:
    cdef const int64_t* ends = rows.offsets + position(rows, i)
    count[0] = (ends[1] - ends[0]) // 2
    return <const double*>rows.values + ends[0]


cdef inline double length_of(const double* entries, int64_t count, double* peak) noexcept nogil:
    """In units of the largest value, which is left in `peak`."""
    cdef double squares = 0
    cdef int64_t j
    peak[0] = 0
    for j in range(count):
        peak[0] = max(peak[0], fabs(entries[2 * j + 1]))
    for j in range(count):
        squares += (entries[2 * j + 1] / peak[0]) ** 2
    return sqrt(squares)


cdef inline float as_weight(double value) noexcept nogil:
    return <float>copysign(max(fabs(value), SMALLEST), value)


cdef inline int64_t find_column(const Postings* index, double column) noexcept nogil:
    """Its number, or -1."""
    cdef int64_t half, low = 0, count = index.n_columns
    if column < count and index.columns[<int64_t>column] == column:
        return <int64_t>column
    while count > 1:
        half = count // 2
        low += half * (index.columns[low + half] <= column)
        count -= half
    return low if count and index.columns[low] == column else -1


cdef inline const Posting* first_from(
    const Postings* index, int64_t number, int64_t row
) noexcept nogil:
    cdef const Posting* low = index.postings + index.starts[number]
    cdef int64_t half, count = index.starts[number + 1] - index.starts[number]
    while row and count > 1:
        half = count // 2
        low += half * (low[half - 1].row < row)
        count -= half
    return low


cdef bint start_query(const Postings* index, Scorer* s, Batch* batch, int64_t first) noexcept nogil:
    """False if the query is zero or too long."""
    cdef int64_t j, number, count
    cdef const double* entries = entries_of(&batch.queries, s.query, &count)
    cdef double peak, length = length_of(entries, count, &peak)
    s.n_terms, s.length, s.is_signed = 0, length * peak, index.is_signed
    s.error = (count + 8) / 8388608.0
    if not 0 < count <= MOST_TERMS:
        return False
    for j in range(count):
        number = find_column(index, entries[2 * j])
        if number >= 0:
            s.is_signed |= entries[2 * j + 1] < 0
            s.terms[s.n_terms] = Term(
                first_from(index, number, first), as_weight(entries[2 * j + 1] / peak / length)
            )
            s.n_terms += 1
    return True


cdef inline bint add_scores(Scorer* s, int64_t first, int64_t end) noexcept nogil:
    """Returns whether any of these rows shares a column with the query."""
    cdef const Posting* posting
    cdef bint any_shared = False
    cdef float weight
    cdef int64_t j
    for j in range(s.n_terms):
        posting, weight = s.terms[j].next, s.terms[j].weight
        any_shared |= posting.row < end
        while posting.row < end:
            s.scores[posting.row - first] += weight * posting.weight
            posting += 1
        s.terms[j].next = posting
    return any_shared


cdef inline double least_score(const Postings* index, Scorer* s, Collector* best) noexcept nogil:
    return 1 - reach(index.map, best.limit.key, s.length, 0) ** 2 / 2 - s.error


cdef void measure(const Postings* index, Scorer* s, Batch* batch, int64_t count) noexcept nogil:
    """The best candidates first, since they raise the score that the others need."""
    cdef Collector* best = &batch.collectors[s.query]
    cdef Entry* candidates = s.candidates
    cdef int64_t i, kept, some = best.k + 1 if best.k else count
    cdef double least
    cdef Rows rows
    while count:
        some = min(some, count)
        if some < count:
            select_first(candidates, count, some)
        for i in range(some):
            s.positions[i] = candidates[i].id
        rows = picked(&batch.segment.rows, s.positions, some)
        scan_for(batch, &s.query, 1, &rows)
        tighten(best)
        kept, least = 0, least_score(index, s, best)
        for i in range(some, count):
            candidates[kept] = candidates[i]
            kept += -candidates[i].key >= least
        count, some = kept, 4 * some


cdef void search_block(
    const Postings* index, Scorer* s, Batch* batch, int64_t first, int64_t count
) noexcept nogil:
    cdef Collector* best = &batch.collectors[s.query]
    cdef bint any_shared = add_scores(s, first, first + count)
    cdef double least = least_score(index, s, best)
    if not any_shared and least > 0:
        return
    cdef int64_t i, row, n_candidates = 0
    # Without negative values, a score of 0 means that no column is shared.
    cdef double bar = least if s.is_signed else max(least, SMALLEST ** 2 / 2)
    for i in range(index.map.table.within(s.scores, FLOAT32, count, -1, -bar, s.places)):
        s.candidates[n_candidates] = Entry(-s.scores[s.places[i]], first + s.places[i])
        n_candidates += is_wanted(batch, best, first + s.places[i])
    measure(index, s, batch, n_candidates)
    cdef double key = -0.0 if index.map.lift == HEMISPHERE else 0.5 if index.map.angular else 1
    for row in range(first, first if s.is_signed or key > best.limit.key else first + count):
        if batch.segment.ids == NULL and not before(Entry(key, row), best.limit):
            break  # Later rows lose too.
        if s.scores[row - first] == 0 and is_wanted(batch, best, row):
            offer_row(batch, best, key, row)
    memset(s.scores, 0, count * sizeof(float))


cdef bint feed(const RawSource* source, void* scratch, Batch* batch, Turn turn) noexcept nogil:
    cdef const Postings* index = <const Postings*>source.structure
    cdef Scorer* s = <Scorer*>scratch
    cdef Rows rows = share_of(&source.segment.rows, turn)
    cdef int64_t query, block, count
    for query in range(batch.queries.count):
        s.query = query
        if not start_query(index, s, batch, rows.first):
            scan_for(batch, &s.query, 1, &rows)
            continue
        for block in range(pieces(rows.count, BLOCK)):
            if block % 16 == 0 and stopped(batch.worker):
                return False
            exchange_limit(&batch.collectors[query])
            count = min(rows.count - block * BLOCK, <int64_t>BLOCK)
            search_block(index, s, batch, rows.first + block * BLOCK, count)
    return False


cdef void* new_scorer(const RawSource* source, int64_t n, int64_t k, Arena* arena) noexcept nogil:
    cdef Scorer* scorer = <Scorer*>take(arena, sizeof(Scorer))
    if scorer:
        memset(scorer.scores, 0, sizeof(scorer.scores))
    return scorer


cdef double scoring_work(const RawSource* source, int64_t n_queries) noexcept nogil:
    """The caller multiplies it by the high cost of a sparse value."""
    return ((<const Postings*>source.structure).mean_hits * 6 + source.segment.rows.count) / 20


cdef SourceFunctions FUNCTIONS = SourceFunctions(True, scoring_work, feed, NULL, new_scorer, NULL)


cdef struct Filling:
    Postings* index
    Rows rows
    int64_t* ends  # Of each column's postings so far.


cdef void fill_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    """The tasks run in order, on one thread."""
    cdef Filling* job = <Filling*>context
    cdef Postings* index = job.index
    cdef int64_t row, j, count, number
    cdef const double* entries
    cdef double peak, length
    for row in range(task * ROWS_PER_TASK, min((task + 1) * ROWS_PER_TASK, job.rows.count)):
        entries = entries_of(&job.rows, row, &count)
        length = length_of(entries, count, &peak)
        if index.map.lift == HEMISPHERE:
            peak, length = index.map.longest, 1
        for j in range(count):
            number = find_column(index, entries[2 * j])
            index.is_signed |= entries[2 * j + 1] < 0
            index.postings[job.ends[number]] = Posting(
                row, as_weight(entries[2 * j + 1] / peak / length)
            )
            job.ends[number] += 1


cdef class InvertedIndex:
    """`columns` are those that the rows have, and `counts` how many rows have each."""
    cdef Postings index
    cdef PointMap point_map
    cdef readonly dict arrays

    def __init__(self, PointMap point_map, matrix, columns, counts, report):
        cdef Postings* index = &self.index
        starts = np.append(0, np.cumsum(counts + 1))
        postings, ends = np.empty(starts[len(counts)], np.int64), starts.copy()
        self.point_map = point_map
        self.arrays = {"columns": columns, "starts": starts, "postings": postings}
        index[0] = Postings(
            &point_map.map, <const double*>address(columns), len(columns),
            <const int64_t*>address(starts), <Posting*>address(postings), False,
            np.square(counts, dtype=float).sum() / len(matrix),
        )
        cdef Filling job = Filling(index, rows_of(matrix), <int64_t*>address(ends))
        run(fill_task, &job, pieces(job.rows.count, ROWS_PER_TASK), 1, report)
        postings.view(np.int32)[2 * ends[:len(counts)]] = len(matrix)


cdef class InvertedSource(Source):
    def __init__(self, rows, ids, InvertedIndex inverted, *others):
        super().__init__(rows, ids, inverted, *others)
        self.raw.functions = &FUNCTIONS
        self.raw.structure = &inverted.index
