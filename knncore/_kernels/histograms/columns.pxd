# A column of records, read where it lies.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..csrc cimport prefetch
from ..memory.rows cimport address

cdef enum:
    BLOCK = 512  # Records. Their values and cells stay in the level 1 cache.


cdef enum Type:
    DOUBLE
    FLOAT
    LONG
    INT
    BYTE


cdef struct Column:
    const char* start  # NULL for no column.
    int64_t stride
    Type type


ctypedef fused Number:
    double
    float
    int64_t
    int32_t
    uint8_t


cdef inline Column column_of(array) except *:
    """The array is 1-D, aligned, and of one of those types. The caller keeps it alive."""
    if array is None:
        return Column(NULL, 0, DOUBLE)
    kind = ["float64", "float32", "int64", "int32", "uint8"].index(array.dtype.name)
    return Column(<const char*>address(array), array.strides[0], <Type><int>kind)


cdef inline void widen(
    const Number* start, int64_t stride, int64_t count, double* out
) noexcept nogil:
    cdef int64_t i
    for i in range(count):
        out[i] = (<const Number*>(<const char*>start + i * stride))[0]


cdef inline Column as_doubles(
    const Column* column, int64_t first, int64_t count, double* room
) noexcept nogil:
    """A block of the column: where it lies if it is float64, or else in `room`."""
    cdef const char* start = column.start + first * column.stride
    if column.type == DOUBLE:
        return Column(start, column.stride, DOUBLE)
    if column.type == FLOAT:
        widen(<const float*>start, column.stride, count, room)
    elif column.type == LONG:
        widen(<const int64_t*>start, column.stride, count, room)
    elif column.type == INT:
        widen(<const int32_t*>start, column.stride, count, room)
    else:
        widen(<const uint8_t*>start, column.stride, count, room)
    return Column(<const char*>room, sizeof(double), DOUBLE)


cdef inline void clip(
    const Number* start, int64_t stride, int64_t count, uint64_t last, int64_t* slots
) noexcept nogil:
    cdef int64_t i
    for i in range(count):
        prefetch(<const char*>start + (count + i) * stride)
        slots[i] = min(<uint64_t>(<const Number*>(<const char*>start + i * stride))[0], last)


cdef inline void as_slots(
    Column integers, int64_t first, int64_t count, uint64_t last, int64_t* slots
) noexcept nogil:
    """A block of the column, with `last` for each value that is negative or larger."""
    cdef const char* start = integers.start + first * integers.stride
    if integers.type == LONG:
        clip(<const int64_t*>start, integers.stride, count, last, slots)
    elif integers.type == INT:
        clip(<const int32_t*>start, integers.stride, count, last, slots)
    else:
        clip(<const uint8_t*>start, integers.stride, count, last, slots)


cdef inline double at(Column doubles, int64_t i) noexcept nogil:
    return (<const double*>(doubles.start + i * doubles.stride))[0]
