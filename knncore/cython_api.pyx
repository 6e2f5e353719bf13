"""What other compiled code calls. This checks the arguments for `_capi/`.

Each function that compares or computes numbers enters a `DefaultFloatState`, which lasts until it
returns.
"""

from libc.math cimport INFINITY, isnan

from ._base.float_state cimport DefaultFloatState
from ._capi cimport calls
from ._capi.forms cimport Form, is_usable, plain_form, read_rows
from ._capi.handles cimport (
    Handle, free_handle, handle_of_bins, handle_of_index, handle_of_metric, handle_of_name,
    handle_of_rows,
)
from ._kernels.csrc cimport Rows
from ._kernels.distances.matrix cimport fill_alone
from ._kernels.memory.rows cimport row_start, value_at
from ._kernels.selection.top_k cimport select_alone


cdef inline int status_of(bint had_memory) noexcept nogil:
    return OK if had_memory else NO_MEMORY


cdef int read(
    const Form* form, const void* values, int kind, int64_t count, Rows* rows
) noexcept nogil:
    if not read_rows(form, values, kind, count, rows):
        return BAD_ARGUMENT
    return OK if is_usable(form, rows) else BAD_VALUE


cdef int status_of_error(error, int if_refused) noexcept:
    if isinstance(error, MemoryError):
        return NO_MEMORY
    return if_refused if isinstance(error, (TypeError, ValueError)) else FAILED


cdef int api_version() noexcept nogil:
    return API_VERSION


cdef const char* status_message(int status) noexcept nogil:
    if status == OK:
        return "No error."
    if status == BAD_ARGUMENT:
        return "A pointer is null or misaligned, or a type, size, k, radius, id or edge is wrong."
    if status == BAD_VALUE:
        return "A value is NaN, infinite or outside the measure's range."
    if status == BAD_METRIC:
        return (
            "The measure is unknown, lacks a parameter, does not suit the width, or is not one "
            "that is compiled for dense rows or packed bits."
        )
    if status == NO_MEMORY:
        return "Memory ran out."
    if status == NO_ROOM:
        return "There are more neighbours than room for them. The last offset is their number."
    if status == FAILED:
        return "The call was interrupted, or the system refused a thread."
    return "This is no status of knncore's."


cdef int metric_new(const char* name, int64_t width, Metric** metric) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    if name == NULL or width < 1 or metric == NULL:
        return BAD_ARGUMENT
    with gil:
        try:
            metric[0] = <Metric*>handle_of_name(name, width)
        except BaseException as error:
            return status_of_error(error, BAD_METRIC)
    return OK


cdef int metric_from_python(void* python_metric, int64_t width, Metric** metric) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    if python_metric == NULL or width < 1 or metric == NULL:
        return BAD_ARGUMENT
    with gil:
        try:
            metric[0] = <Metric*>handle_of_metric(<object>python_metric, width)
        except BaseException as error:
            return status_of_error(error, BAD_METRIC)
    return OK


cdef void metric_free(Metric* metric) noexcept nogil:
    free_handle(<Handle*>metric)


cdef int measure(
    const Handle* metric, const void* a, int a_type, int64_t n_a, const void* b, int b_type,
    int64_t n_b, bint all_pairs, double* distances,
) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    cdef Rows left, right
    if metric == NULL or (distances == NULL and n_a and n_b):
        return BAD_ARGUMENT
    cdef int status = read(&metric.form, a, a_type, n_a, &left)
    status = status or read(&metric.form, b, b_type, n_b, &right)
    return status or status_of(fill_alone(metric.kernel, left, right, all_pairs, distances))


cdef int pairwise(
    const Metric* metric, const void* a, int a_type, int64_t n_a, const void* b, int b_type,
    int64_t n_b, double* distances,
) noexcept nogil:
    return measure(<Handle*>metric, a, a_type, n_a, b, b_type, n_b, True, distances)


cdef int paired(
    const Metric* metric, const void* a, int a_type, const void* b, int b_type, int64_t count,
    double* distances,
) noexcept nogil:
    return measure(<Handle*>metric, a, a_type, count, b, b_type, count, False, distances)


cdef int top_k(
    const void* values, int value_type, int64_t n_rows, int64_t width, int64_t k, int largest,
    double* selected, int64_t* positions,
) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    cdef Form form = plain_form(width, INFINITY)
    cdef Rows rows
    cdef int64_t i, first_nan
    if not (1 <= k <= width and read_rows(&form, values, value_type, n_rows, &rows)):
        return BAD_ARGUMENT
    if n_rows and (selected == NULL or positions == NULL):
        return BAD_ARGUMENT
    if not select_alone(rows, k, largest != 0, positions, &first_nan):
        return NO_MEMORY
    if first_nan >= 0:
        return BAD_VALUE
    for i in range(n_rows * k):
        selected[i] = value_at(&rows, row_start(&rows, i // k), positions[i])
    return OK


cdef int bins_new(
    int64_t n_axes, const int64_t* n_bins, const double* edges, Bins** bins
) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    if n_bins == NULL or edges == NULL or bins == NULL:
        return BAD_ARGUMENT
    with gil:
        try:
            bins[0] = <Bins*>handle_of_bins(n_axes, n_bins, edges)
        except BaseException as error:
            return status_of_error(error, BAD_ARGUMENT)
    return OK


cdef void bins_free(Bins* bins) noexcept nogil:
    free_handle(<Handle*>bins)


cdef int bins_locate(
    const Bins* bins, const void* points, int point_type, int64_t count, int64_t* cells
) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    cdef Rows rows
    if bins == NULL or (cells == NULL and count):
        return BAD_ARGUMENT
    cdef int status = read(&(<Handle*>bins).form, points, point_type, count, &rows)
    if status == OK:
        calls.locate((<Handle*>bins).axes, &rows, cells)
    return status


cdef int bins_count(
    const Bins* bins, const void* points, int point_type, int64_t count, const double* weights,
    double* counts,
) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    cdef Form of_weights = plain_form(1, INFINITY)
    cdef Rows rows, masses
    if bins == NULL or counts == NULL:
        return BAD_ARGUMENT
    cdef int status = read(&(<Handle*>bins).form, points, point_type, count, &rows)
    if weights:
        status = status or read(&of_weights, weights, FLOAT64, count, &masses)
    if status == OK:
        calls.count((<Handle*>bins).axes, &rows, weights, counts)
    return status


cdef int index_new(
    const Metric* metric, const void* rows, int row_type, int64_t count, const int64_t* ids,
    int threads, Index** index,
) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    cdef Rows given
    if metric == NULL or threads < 0 or index == NULL:
        return BAD_ARGUMENT
    cdef int status = read(&(<Handle*>metric).form, rows, row_type, count, &given)
    if status != OK:
        return status
    with gil:
        try:
            index[0] = <Index*>handle_of_rows(<Handle*>metric, &given, ids, threads)
        except BaseException as error:
            return status_of_error(error, BAD_ARGUMENT)
    return OK


cdef int index_from_python(void* python_index, Index** index) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    if python_index == NULL or index == NULL:
        return BAD_ARGUMENT
    with gil:
        try:
            from . import Index as PythonIndex

            if not isinstance(<object>python_index, PythonIndex):
                return BAD_ARGUMENT
            index[0] = <Index*>handle_of_index(<object>python_index, None)
        except BaseException as error:
            return status_of_error(error, BAD_METRIC if isinstance(error, TypeError) else BAD_VALUE)
    return OK


cdef void index_free(Index* index) noexcept nogil:
    free_handle(<Handle*>index)


cdef int64_t index_size(const Index* index) noexcept nogil:
    return (<Handle*>index).size if index else -1


cdef int64_t index_width(const Index* index) noexcept nogil:
    return (<Handle*>index).form.width if index else -1


cdef int index_query(
    const Index* index, const void* queries, int query_type, int64_t count, int64_t k,
    double* distances, int64_t* ids,
) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    cdef const Handle* handle = <Handle*>index
    cdef Rows rows
    if not 1 <= k <= index_size(index) or (count and (distances == NULL or ids == NULL)):
        return BAD_ARGUMENT
    cdef int status = read(&handle.form, queries, query_type, count, &rows)
    return status or status_of(calls.nearest(handle, rows, k, distances, ids))


cdef int read_with_radius(
    const Handle* index, const void* queries, int kind, int64_t count, double radius, Rows* rows
) noexcept nogil:
    if index == NULL or isnan(radius) or (radius < 0 and index.kernel.params.sign > 0):
        return BAD_ARGUMENT
    return read(&index.form, queries, kind, count, rows)


cdef int index_count_radius(
    const Index* index, const void* queries, int query_type, int64_t count, double radius,
    int64_t* counts,
) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    cdef Rows rows
    if counts == NULL and count:
        return BAD_ARGUMENT
    cdef int status = read_with_radius(<Handle*>index, queries, query_type, count, radius, &rows)
    return status or status_of(calls.count_within(<Handle*>index, rows, radius, counts))


cdef int index_query_radius(
    const Index* index, const void* queries, int query_type, int64_t count, double radius,
    int64_t room, double* distances, int64_t* ids, int64_t* offsets,
) noexcept nogil:
    cdef DefaultFloatState state
    state.enter()
    cdef Rows rows
    if room < 0 or offsets == NULL or (room and (distances == NULL or ids == NULL)):
        return BAD_ARGUMENT
    cdef int status = read_with_radius(<Handle*>index, queries, query_type, count, radius, &rows)
    status = status or status_of(
        calls.within(<Handle*>index, rows, radius, room, distances, ids, offsets)
    )
    return NO_ROOM if status == OK and offsets[count] > room else status
