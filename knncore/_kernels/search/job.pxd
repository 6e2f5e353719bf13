from libc.stdint cimport int32_t, int64_t

from ..csrc cimport Rows
from ..distances.kernel cimport RawKernel
from ..memory.arena cimport Arena
from ..selection.bins cimport Bins
from ..selection.collector cimport CollectorType
from ..selection.results cimport EntryBuffer, Found, Results
from ..threads.team cimport Host
from .batch cimport Batch, MappedQueries
from .source cimport RawSource


# One thread's state for one source.
cdef struct SourceState:
    MappedQueries mapped
    void* scratch
    bint put_some_off


cdef struct Workspace:
    Arena arena
    Batch batch
    SourceState* states
    double* queries
    int64_t* numbers  # Of the batch's queries, among all.
    int64_t* positions
    EntryBuffer buffer


# The queries that are being searched now. There is just one window, unless records would fill it.
cdef struct Window:
    int64_t first
    int64_t count
    # These are NULL unless the queries are put in the spatial order of the first source.
    char* records
    int64_t* cells
    int64_t* cell_ends
    int64_t* order


cdef struct Search:
    # What the caller may set, after `new_search`.
    RawKernel kernel
    const RawSource* sources
    int64_t n_sources
    Rows queries
    CollectorType collector
    Results results
    const double* limits  # For each query, or NULL if they share `limit`.
    double limit
    const int64_t* own_ids  # For each query, an id to leave out; or NULL.
    bint above_own  # Whether to leave out all lower ids too.
    const int64_t* excluded  # More ids to leave out, or NULL.
    const int64_t* spans  # For each query, the start and the end of its own among those.
    const int32_t* own_groups  # For each query, a group to leave out; or NULL.
    int64_t per_group
    Bins bins  # With totals for each query if the rows have weights, and else for each thread.
    int64_t bins_stride
    int64_t budget  # How many more entries it may hold, if their number is not fixed.
    int64_t largest_batch
    int team  # The most threads to use.
    # The search sets the rest.
    Arena arena
    Window window
    int64_t batch_size
    int64_t n_shares
    Found* found  # For each query and share; NULL if results are written at once.
    double* shared_limits  # For each query, if there are several shares.
    Workspace* workspaces
    int n_workspaces  # Those that are open.


cdef inline bint has_weights(const Search* job) noexcept nogil:
    return job.n_sources and job.sources.segment.weights != NULL


cdef Search new_search(
    RawKernel kernel, const RawSource* sources, int64_t n_sources, Rows queries,
    CollectorType collector, int64_t k,
) noexcept nogil
cdef int64_t shared_rows(const Search* job) noexcept nogil
# These two return False if they were stopped, or if memory ran out.
cdef bint collect(Search* job, Host* host) noexcept nogil
cdef bint write_results(Search* job, Host* host) noexcept nogil
cdef void fill_offsets(const Search* job, int64_t* offsets) noexcept nogil
cdef void close_search(Search* job) noexcept nogil
