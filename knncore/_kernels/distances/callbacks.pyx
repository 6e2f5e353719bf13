"""Measures that Python computes, called as the compiled ones are."""

from cpython.ref cimport PyObject
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..._base.float_state cimport DefaultFloatState
from ..csrc cimport MeasureKernels, Outlet, Params, Rows
from ..isa cimport current_table
from ..memory.rows cimport address, new_doubles, position
from ..threads.team cimport fail, require_python
from .kernel cimport Kernel, RawKernel
from .outlet cimport put

import numpy as np


cdef class Callback(Kernel):
    cdef object function

    def __init__(self, function, double cost):
        super().__init__("", cost=cost)
        self.function = function
        self.params.host = <void*>function


cdef class RowCallback(Callback):
    """`function(query, rows)` takes float64 arrays, on any thread."""

    cdef RawKernel values(self) except *:
        return RawKernel(current_table(), &ROW_KERNELS, NULL, self.params)


cdef class ObjectCallback(Callback):
    """`function(a, b)` is the user's, and need not be safe on other threads."""

    def __init__(self, function, double cost, bint larger_is_nearer, bint is_metric):
        super().__init__(function, cost)
        self.serial = True
        self.sign = -1 if larger_is_nearer else 1
        self.is_declared_metric = is_metric

    cdef RawKernel values(self) except *:
        return RawKernel(current_table(), NULL, compare_objects, self.params)


cdef object as_array(const Rows* rows):
    array = new_doubles(rows.count, rows.width)
    current_table().widen(rows, <double*>address(array), rows.width)
    return array


cdef void line_of_rows(
    const Params* params, const double* query, const Rows* rows, double* out
) noexcept nogil:
    require_python()
    call_on_rows(params, query, rows, out)


cdef void call_on_rows(
    const Params* params, const double* query, const Rows* rows, double* out
) noexcept with gil:
    cdef int64_t i
    for i in range(rows.count):
        out[i] = INFINITY
    try:
        if rows.count:
            found = (<object>params.host)([query[i] for i in range(rows.width)], as_array(rows))
            found = np.ascontiguousarray(found, np.float64).reshape(rows.count)
            memcpy(out, address(found), rows.count * sizeof(double))
    except BaseException as error:
        fail(error)


cdef MeasureKernels ROW_KERNELS = MeasureKernels(b"", NULL, NULL, NULL, line_of_rows)


cdef inline object object_at(const Rows* rows, int64_t i):
    """Copies a row of an array, since the function may change it."""
    item = <object>(<PyObject**>rows.values)[position(rows, i)]
    return item.copy() if type(item) is np.ndarray and not item.flags.writeable else item


cdef double distance_by(function, a, b) except? -1:
    cdef DefaultFloatState state  # The function may change it.
    state.enter()
    value = function(a, b)
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, (str, bytes, np.complexfloating)) or not hasattr(value, "__float__"):
        raise TypeError(
            f"metric gave {value!r:.80} for {a!r:.80} and {b!r:.80}, but must give a number."
        )
    cdef double distance = float(value)
    if isnan(distance):
        raise ValueError(
            f"metric gave NaN for {a!r:.80} and {b!r:.80}, which has no place in an order. "
            "For items that cannot be compared, give infinity."
        )
    return distance


cdef int64_t compare_objects(
    const Params* params, const Rows* queries, const Rows* rows, const Outlet* outlet
) noexcept nogil:
    require_python()
    return call_on_objects(params, queries, rows, outlet)


cdef int64_t call_on_objects(
    const Params* params, const Rows* queries, const Rows* rows, const Outlet* outlet
) noexcept with gil:
    cdef int64_t query, i
    function = <object>params.host
    try:
        for query in range(queries.count):
            for i in range(rows.count):
                if outlet.stopped(outlet.worker):
                    return rows.count
                a, b = object_at(queries, query), object_at(rows, i)
                put(outlet, query, i, params.sign * distance_by(function, a, b))
    except BaseException as error:
        fail(error)
    return rows.count
