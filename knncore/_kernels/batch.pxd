# A batch of queries on their way through the rows: what every source of candidates feeds.
from libc.stdint cimport int32_t, int64_t

from .collector cimport Collector, offer
from .csrc cimport Rows, Worker
from .rows cimport picked, position
from .scan cimport MOST_BLOCK_ROWS, Scanner, scan


cdef struct Batch:
    Rows queries  # As float64.
    Collector* collectors
    Rows rows
    const int64_t* ids  # Of the rows, by position; NULL if ids are positions.
    Scanner scanner
    Worker* worker
    const int64_t* scanning  # The queries of the scan in progress; NULL for all.


cdef inline void offer_row(
    const Batch* batch, Collector* best, double key, int64_t position
) noexcept nogil:
    if key <= best.limit.key:
        offer(best, key, batch.ids[position] if batch.ids else position)


cdef inline void offer_block(
    void* context, int64_t query, const Rows* block, const double* keys
) noexcept nogil:
    cdef Batch* batch = <Batch*>context
    cdef Collector* best = &batch.collectors[batch.scanning[query] if batch.scanning else query]
    cdef int32_t[MOST_BLOCK_ROWS] places
    cdef int64_t i, found = batch.scanner.distance.table.within(
        keys, batch.queries.dtype, block.count, 1, best.limit.key, places
    )
    for i in range(found):
        offer_row(batch, best, keys[places[i]], position(block, places[i]))


cdef inline void scan_for(
    Batch* batch, const int64_t* queries, int64_t n_queries, const Rows* rows
) noexcept nogil:
    """Offer all of `rows` to the listed queries or, if the list is NULL, to the first n_queries."""
    cdef Rows chosen = picked(&batch.queries, queries, n_queries)
    batch.scanning = queries
    scan(&batch.scanner, &chosen, rows, offer_block, batch, batch.worker)
