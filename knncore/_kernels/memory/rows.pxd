from libc.stdint cimport int64_t

from ..csrc cimport FLOAT64, Rows, size_of, widened_value


cdef Rows rows_of(object matrix, object picks=*) except *
cdef void* address(object array) noexcept
cdef object new_doubles(int64_t height, int64_t width)
cdef object new_integers(int64_t height, int64_t width)


cdef inline int64_t item_size(const Rows* rows) noexcept nogil:
    return size_of(rows.dtype)


cdef inline int64_t position(const Rows* rows, int64_t i) noexcept nogil:
    return rows.picks[rows.first + i] if rows.picks else rows.first + i


cdef inline const char* row_start(const Rows* rows, int64_t i) noexcept nogil:
    return <const char*>rows.values + position(rows, i) * rows.width * item_size(rows)


cdef inline double value_at(const Rows* rows, const char* row, int64_t column) noexcept nogil:
    return widened_value(row, rows.dtype, column)


cdef inline Rows part(const Rows* rows, int64_t first, int64_t most) noexcept nogil:
    """Up to `most` rows, from row `first` on."""
    cdef Rows some = rows[0]
    some.first += first
    some.count = min(most, rows.count - first)
    return some


cdef inline Rows picked(const Rows* rows, const int64_t* positions, int64_t count) noexcept nogil:
    cdef Rows some = rows[0]
    some.first = 0
    some.count = count
    some.picks = positions
    return some


cdef inline Rows doubles(const double* values, int64_t count, int64_t width) noexcept nogil:
    return Rows(values, values + count * width, FLOAT64, width, 0, count, NULL, NULL)
