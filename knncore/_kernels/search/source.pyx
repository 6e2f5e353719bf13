"""The two sources that need no structure: a scan of all rows, and of each query's own list."""

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcmp

from ..memory.rows cimport address, rows_of
from ..selection.bins cimport Weight
from ..threads.team cimport stopped
from .batch cimport scan_for

cdef enum:
    MOST_TOGETHER = 256


cdef double scan_work(const RawSource* source, int64_t n_queries) noexcept nogil:
    return (source.segment.rows.width + 8.0) * source.segment.rows.count


cdef bint feed_all(const RawSource* source, void* scratch, Batch* batch, Turn turn) noexcept nogil:
    cdef Rows rows = share_of(&source.segment.rows, turn)
    scan_for(batch, NULL, batch.queries.count, &rows)
    return False


cdef SourceFunctions SCAN = SourceFunctions(True, scan_work, feed_all, NULL, NULL, NULL)


cdef class Source:
    """Scans the rows, or those at the positions `listed`. A subclass sets other functions."""

    def __init__(
        self, rows, ids, structure=None, removed_at=None, uint32_t version=0, groups=None,
        listed=None, allowed=None,
    ):
        self.held = [rows, ids, structure, removed_at, groups, listed, allowed]
        self.raw.functions = &SCAN
        self.raw.batch_factor = 1
        self.raw.segment = RawSegment(
            rows_of(rows, listed), <const int64_t*>address(ids),
            <const uint32_t*>address(removed_at), version, <const uint8_t*>address(allowed),
            <const int32_t*>address(groups), NULL,
        )

    cpdef expect(self, int64_t n_queries):
        """Announces queries, for which a source may prepare."""

    def expect_own_groups(self, int64_t n_queries):
        """Announces queries that each leave out a group."""

    def weigh(self, weights):
        """Before any search, gives each row a `Weight`. No row may be hidden."""
        self.held.append(weights)
        self.raw.segment.weights = <const Weight*>address(weights)

    def inherit(self, wider):
        """Before any search, takes what has been prepared by one that hides no more rows."""

    def __len__(self):
        return self.raw.segment.rows.count


cdef struct Lists:
    const int64_t* spans
    double n_pairs


cdef double list_work(const RawSource* source, int64_t n_queries) noexcept nogil:
    cdef double n_pairs = (<const Lists*>source.structure).n_pairs
    return 4 * (source.segment.rows.width + 8.0) * n_pairs / n_queries


cdef bint feed_own(const RawSource* source, void* scratch, Batch* batch, Turn turn) noexcept nogil:
    cdef const int64_t* spans = (<const Lists*>source.structure).spans
    cdef const int64_t* span
    cdef int64_t[MOST_TOGETHER] together  # Queries that follow one another, and share their list.
    cdef int64_t i, count = 0
    cdef Rows rows
    for i in range(batch.queries.count):
        span = spans + 2 * batch.numbers[i]
        together[count] = i
        count += 1
        if count < MOST_TOGETHER and i + 1 < batch.queries.count:
            if memcmp(span, spans + 2 * batch.numbers[i + 1], 2 * sizeof(int64_t)) == 0:
                continue
        rows = part(&source.segment.rows, span[0], span[1] - span[0])
        scan_for(batch, together, count, &rows)
        if (count > 1 or i % 8 == 7) and stopped(batch.worker):
            break
        count = 0
    return False


cdef SourceFunctions LISTS = SourceFunctions(False, list_work, feed_own, NULL, NULL, NULL)


cdef class ListSource(Source):
    """Query i scans the rows at ``listed[spans[i, 0]:spans[i, 1]]``."""

    cdef Lists lists

    def __init__(self, rows, ids, spans, *others):
        super().__init__(rows, ids, spans, *others)
        self.raw.functions = &LISTS
        self.lists = Lists(<const int64_t*>address(spans), (spans[:, 1] - spans[:, 0]).sum())
        self.raw.structure = &self.lists
