from libc.stdint cimport int64_t

from ..memory.arena cimport Arena
from .batch cimport Batch
from ..csrc cimport Rows, Worker
from ..distances.kernel cimport RawKernel
from ..selection.results cimport Found, Results, EntryBuffer
from .source cimport Scratch, RawSource

cdef enum:
    FEW_QUERIES = 32  # With fewer for each thread, the threads share the rows instead.


cdef struct Workspace:
    Arena arena
    Batch batch
    Scratch* scratch  # For each way.
    double* queries
    int64_t* numbers  # Of the batch's queries, among all.
    int64_t* positions
    EntryBuffer buffer


cdef struct Search:
    RawKernel kernel
    RawSource* ways
    int64_t n_ways
    Rows queries
    const int64_t* order  # In which to take the queries; NULL for as they are.
    const double* limits  # For each query, or NULL if they share `limit`.
    double limit
    const int64_t* own_ids  # For each query, an id to leave out; or NULL.
    bint above_own  # Whether to leave out all lower ids too.
    bint counts_only
    int64_t budget  # How many more entries a search within a limit may hold.
    int64_t batch_size
    int64_t n_shares
    Found* found  # For each query and share; NULL if results are written at once.
    Results results
    Workspace* workspaces
    int n_workspaces  # That are open.


cdef Search new_search(
    RawKernel kernel, RawSource* ways, int64_t n_ways, Rows queries, int64_t k
) noexcept nogil
cdef int64_t divisible_rows(const Search* job) noexcept nogil
cdef int split_work(Search* job, int team, int64_t most_queries) noexcept nogil
cdef bint open_search(Search* job, int team, Arena* arena) noexcept nogil
cdef void close_search(Search* job) noexcept nogil
cdef bint ran_out_of_memory(const Search* job) noexcept nogil
cdef void count_found(const Search* job, int64_t* offsets) noexcept nogil
cdef void search_task(void* context, int64_t task, Worker* worker) noexcept nogil
cdef void write_task(void* context, int64_t task, Worker* worker) noexcept nogil
