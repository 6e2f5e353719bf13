# knncore's compiled API. docs/compiled-api.md is its manual, and include/knncore.h its twin for C.
#
# It only ever grows: no released name, number or signature changes.
#
# Any thread may call any function, with or without the GIL. Those that make or free a handle take
# the GIL themselves; the others never do. Any number of threads may use one handle at once.
# Matrices are C-contiguous. Functions that return an int return a status.
from libc.stdint cimport int64_t

cdef enum:
    API_VERSION = 1

# Statuses.
cdef enum:
    OK = 0
    BAD_ARGUMENT = 1
    BAD_VALUE = 2
    BAD_METRIC = 3
    NO_MEMORY = 4
    NO_ROOM = 5
    FAILED = 6

# The types of values. Points for bins have one of the first three.
cdef enum:
    FLOAT64 = 0
    FLOAT32 = 1
    UINT8 = 2
    FLOAT16 = 3
    BFLOAT16 = 4
    INT8 = 5

# Opaque handles. Without a field, Cython would not declare them to the C compiler.
cdef struct Metric:
    char unused
cdef struct Index:
    char unused
cdef struct Bins:
    char unused


cdef int api_version() noexcept nogil
cdef const char* status_message(int status) noexcept nogil

# A measure for rows of `width` values: by its name, or from a knncore.Metric.
cdef int metric_new(const char* name, int64_t width, Metric** metric) noexcept nogil
cdef int metric_from_python(void* python_metric, int64_t width, Metric** metric) noexcept nogil
cdef void metric_free(Metric* metric) noexcept nogil

# `distances` gets n_a × n_b values, or `count`.
cdef int pairwise(
    const Metric* metric, const void* a, int a_type, int64_t n_a, const void* b, int b_type,
    int64_t n_b, double* distances,
) noexcept nogil
cdef int paired(
    const Metric* metric, const void* a, int a_type, const void* b, int b_type, int64_t count,
    double* distances,
) noexcept nogil

# `selected` and `positions` get n_rows × k values.
cdef int top_k(
    const void* values, int value_type, int64_t n_rows, int64_t width, int64_t k, int largest,
    double* selected, int64_t* positions,
) noexcept nogil

# `edges` has n_bins[j] + 1 values for each axis j in turn. Cells are numbered in C order.
cdef int bins_new(
    int64_t n_axes, const int64_t* n_bins, const double* edges, Bins** bins
) noexcept nogil
cdef void bins_free(Bins* bins) noexcept nogil
# A point outside the edges has the cell -1.
cdef int bins_locate(
    const Bins* bins, const void* points, int point_type, int64_t count, int64_t* cells
) noexcept nogil
# Adds to `counts`. `weights` may be NULL.
cdef int bins_count(
    const Bins* bins, const void* points, int point_type, int64_t count, const double* weights,
    double* counts,
) noexcept nogil

# Copies the rows. `ids` may be NULL, and `threads` 0 for the default.
cdef int index_new(
    const Metric* metric, const void* rows, int row_type, int64_t count, const int64_t* ids,
    int threads, Index** index,
) noexcept nogil
# A knncore.Index as it is now. Later updates do not reach the handle.
cdef int index_from_python(void* python_index, Index** index) noexcept nogil
cdef void index_free(Index* index) noexcept nogil
cdef int64_t index_size(const Index* index) noexcept nogil
cdef int64_t index_width(const Index* index) noexcept nogil

# `distances` and `ids` get count × k values.
cdef int index_query(
    const Index* index, const void* queries, int query_type, int64_t count, int64_t k,
    double* distances, int64_t* ids,
) noexcept nogil
cdef int index_count_radius(
    const Index* index, const void* queries, int query_type, int64_t count, double radius,
    int64_t* counts,
) noexcept nogil
# `offsets` gets count + 1 values. If the last is above `room`, the status is NO_ROOM, and only they
# are set.
cdef int index_query_radius(
    const Index* index, const void* queries, int query_type, int64_t count, double radius,
    int64_t room, double* distances, int64_t* ids, int64_t* offsets,
) noexcept nogil
