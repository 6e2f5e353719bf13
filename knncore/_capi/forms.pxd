# Checks the rows that compiled callers pass, as _items/ checks arrays.
from libc.math cimport fabs
from libc.stdint cimport INT64_MAX, int64_t, uintptr_t

from .._kernels.csrc cimport OPAQUE, Dtype, Rows
from .._kernels.memory.rows cimport item_size, row_start, value_at
from .._kernels.memory.value_checks cimport first_fault_in


cdef extern from "dtypes.h" namespace "knncore" nogil:
    const Dtype FLOAT64, FLOAT32, UINT8, FLOAT16, BFLOAT16, INT8


cdef inline Dtype storage_type(int public) noexcept nogil:
    """For a type of cython_api.pxd, whose numbers never change. OPAQUE if there is none."""
    cdef Dtype[6] types = [FLOAT64, FLOAT32, UINT8, FLOAT16, BFLOAT16, INT8]
    return types[public] if 0 <= public < 6 else OPAQUE


cdef struct Form:
    int64_t width
    double smallest  # These five are a ValueRange, with an infinite pole for none.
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
    cdef Dtype dtype = storage_type(kind)
    if dtype == OPAQUE or (form.is_packed and dtype != UINT8):
        return False
    if not 0 <= count <= INT64_MAX // 8 // form.width or (values == NULL and count):
        return False
    rows[0] = Rows(values, NULL, dtype, form.width, 0, count, NULL, NULL)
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
