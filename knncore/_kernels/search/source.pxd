# A source offers a batch of queries its candidates: the rows of a segment that it cannot rule out.
from libc.stdint cimport int64_t

from ..csrc cimport Rows
from ..geometry.points cimport Division, RawPointMap
from ..memory.arena cimport Arena
from ..memory.rows cimport part
from ..memory.sizes cimport pieces
from .batch cimport Batch, RawSegment


# From afar, all of a segment's rows look equally near. So a source may put off the queries that lie
# outside its rows until other segments have given them a limit.
cdef enum Round:
    ONLY_ROUND
    FIRST_ROUND
    LAST_ROUND


cdef struct Turn:
    Round round
    int64_t share  # Which part of the rows, of `n_shares`.
    int64_t n_shares


cdef inline Rows share_of(const Rows* rows, Turn turn) noexcept nogil:
    cdef int64_t per_share = pieces(rows.count, turn.n_shares)
    return part(rows, turn.share * per_share, per_share)


# All that a search knows of a kind of source.
cdef struct SourceFunctions:
    bint shares_rows  # Whether threads can split its rows. If not, only share 0 is fed.
    # Roughly, in terms of a Euclidean distance.
    double (*work_per_query)(const RawSource*, int64_t n_queries) noexcept nogil
    # Returns whether it put some queries off.
    bint (*feed)(const RawSource*, void* scratch, Batch*, Turn) noexcept nogil
    # The rest are NULL if the source needs no scratch, or no codes beside a query's point.
    int64_t (*scratch_per_query)(const RawSource*, int64_t k) noexcept nogil
    void* (*new_scratch)(const RawSource*, int64_t n_queries, int64_t k, Arena*) noexcept nogil
    void (*encode)(const RawSource*, const double* lifted, char* codes) noexcept nogil


cdef struct RawSource:
    const SourceFunctions* functions
    const void* structure
    RawSegment segment
    const RawPointMap* map  # How it wants queries mapped to points; NULL if it needs none.
    int64_t code_bytes  # What `encode` writes for each.
    int batch_factor  # How many times a scan's batch it wants.
    Division division  # By which to order queries. Its `locate` is NULL if that would not pay.
    const int64_t* query_order  # Or that order itself, if it is made for just these queries.


cdef class Source:
    cdef RawSource raw
    cdef list held

    cpdef expect(self, int64_t n_queries)
