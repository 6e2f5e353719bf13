from libc.stdint cimport int64_t

from ..csrc cimport Hit
from ..search.batch cimport Batch
from .bounds cimport Bound
from .codes cimport Codes
from .query cimport QueryState


cdef inline int64_t list_capacity(int64_t k) noexcept nogil:
    """Of each of a query's two lists of survivors."""
    return min(256 + 8 * k, 1 << 15)


cdef void take_hits(
    Batch* batch, const Codes* codes, QueryState* state, const Bound* bound, int64_t first_slot,
    Hit* hits, int64_t n_hits,
) noexcept nogil
cdef void settle_all(Batch* batch, const Codes* codes, QueryState* state) noexcept nogil
