# Checks the rows that compiled callers pass, as _rows.py and _kinds/ check arrays.
from libc.math cimport fabs
from libc.stdint cimport INT64_MAX, int64_t, uintptr_t

from .._kernels.csrc cimport FLOAT32, FLOAT64, UINT8, Dtype, Rows
from .._kernels.memory.rows cimport item_size, row_start, value_at
from .._kernels.memory.value_checks cimport first_fault_in


cdef struct Form:
    int64_t width
    double smallest  # These five are the ValueRange of _items/rows.py, with an infinite pole for none.
    double largest
    double pole
    bint not_negative
    bint with_missing
    bint is_packed
    unsigned char spare_bits  # Of a packed row's last byte.


cdef inline Form plain_form(int64_t width, double largest) noexcept nogil:
    return Form(width, 0, largest, largest, False, False, False, 0)


cdef inline bint read_rows(
    const Form* form, const void* values, int kind, int64_t count, Rows* rows
) noexcept nogil:
    """False if the arguments describe no matrix."""
    if kind != UINT8 and (form.is_packed or (kind != FLOAT64 and kind != FLOAT32)):
        return False
    if not 0 <= count <= INT64_MAX // 8 // form.width or (values == NULL and count):
        return False
    rows[0] = Rows(values, NULL, <Dtype>kind, form.width, 0, count, NULL, NULL)
    rows.end = row_start(rows, count)
    return <uintptr_t>values % item_size(rows) == 0


cdef inline bint is_usable(const Form* form, const Rows* rows) noexcept nogil:
    cdef const char* row
    cdef int64_t i, j
    cdef double x
    if form.is_packed:
        for i in range(rows.count if form.spare_bits else 0):
            if row_start(rows, i)[form.width - 1] & form.spare_bits:
                return False
        return True
    if not form.with_missing and first_fault_in(rows, form.smallest, form.largest) >= 0:
        return False
    if form.with_missing or form.not_negative or form.pole < form.largest:
        for i in range(rows.count):
            row = row_start(rows, i)
            for j in range(form.width):
                x = value_at(rows, row, j)
                if fabs(x) > (form.largest if j else min(form.pole, form.largest)):
                    return False
                if x < 0 and form.not_negative:
                    return False
    return True
