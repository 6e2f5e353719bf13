"""The bridge from NumPy arrays to plain structs. No other compiled module uses NumPy's C API."""

cimport numpy as cnp

from .csrc cimport UINT8

cnp.import_array()


def is_stored_form(array):
    """Whether the kernels can read this object as it is."""
    if not cnp.PyArray_CheckExact(array):
        return False
    cdef int kind = cnp.PyArray_TYPE(array)
    return cnp.PyArray_ISCARRAY_RO(array) and (
        kind == cnp.NPY_FLOAT64 or kind == cnp.NPY_FLOAT32 or kind == cnp.NPY_UINT8
    )


cdef Rows rows_of(object matrix, object picks=None) except *:
    """A matrix's rows, or those at the int64 positions `picks`. The caller keeps both alive."""
    if not is_stored_form(matrix) or cnp.PyArray_NDIM(matrix) != 2:
        raise TypeError("the kernels read only C-contiguous float64, float32 or uint8 matrices")
    cdef int kind = cnp.PyArray_TYPE(matrix)
    cdef Rows rows
    rows.values = cnp.PyArray_DATA(matrix)
    rows.end = cnp.PyArray_BYTES(matrix) + cnp.PyArray_NBYTES(matrix)
    rows.dtype = (
        FLOAT64 if kind == cnp.NPY_FLOAT64 else FLOAT32 if kind == cnp.NPY_FLOAT32 else UINT8
    )
    rows.width = cnp.PyArray_DIM(matrix, 1)
    rows.first = 0
    rows.count = cnp.PyArray_DIM(matrix if picks is None else picks, 0)
    rows.picks = <const int64_t*>address(picks)
    return rows


cdef void* address(object array) noexcept:
    """The data of a contiguous array, or NULL for None."""
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef object new_matrix(int64_t height, int64_t width, int kind):
    cdef cnp.npy_intp[2] shape = [height, width]
    return cnp.PyArray_EMPTY(2, shape, kind, False)


cdef object new_doubles(int64_t height, int64_t width):
    return new_matrix(height, width, cnp.NPY_FLOAT64)


cdef object new_integers(int64_t height, int64_t width):
    return new_matrix(height, width, cnp.NPY_INT64)
