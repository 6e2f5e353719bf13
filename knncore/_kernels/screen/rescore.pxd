from libc.stdint cimport int64_t

from ..csrc cimport Hit
from ..geometry.points cimport RawPointMap
from ..search.batch cimport Batch
from ..selection.ordering cimport Entry
from .bounds cimport Bound
from .codes cimport Codes
from .query cimport QueryState


cdef inline int64_t list_capacity(int64_t k) noexcept nogil:
    """Of each of a query's two lists of survivors."""
    return min(256 + 8 * k, 1 << 15)


cdef inline void start_lists(
    QueryState* state, Batch* batch, int64_t query, Entry* lists
) noexcept nogil:
    """`lists` has room for those of the whole batch."""
    state.query = query
    state.best = &batch.collectors[query]
    state.promising = lists + query * 2 * list_capacity(state.best.k)
    state.waiting = state.promising + list_capacity(state.best.k)
    state.n_waiting = state.n_promising = state.measured = state.slack = 0


cdef void add_survivors(
    Batch* batch, const RawPointMap* map, QueryState* state, const Entry* entries, int64_t count
) noexcept nogil
cdef void take_hits(
    Batch* batch, const Codes* codes, QueryState* state, const Bound* bound, int64_t first_slot,
    Hit* hits, int64_t n_hits,
) noexcept nogil
cdef void settle(Batch* batch, const RawPointMap* map, QueryState* state) noexcept nogil
cdef void settle_all(Batch* batch, const RawPointMap* map, QueryState* state) noexcept nogil
