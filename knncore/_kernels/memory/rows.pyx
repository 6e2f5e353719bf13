"""The bridge from NumPy arrays to plain structs. No other compiled module uses NumPy's C API."""

cimport numpy as cnp

from ..csrc cimport OPAQUE, Dtype, name_of

import numpy as np

cnp.import_array()
if np.dtype(int).itemsize != 8:  # Positions would reach the kernels at half their size.
    raise ImportError(
        f"The default integer of NumPy {np.__version__} has 32 bits here, but knncore needs 64. "
        "On Windows, install NumPy 2 or later."
    )

# NumPy has no bfloat16. As a record of its bits, it cannot be taken for a number by mistake.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
cdef list NAMES = [name_of(<Dtype>i).decode() for i in range(<int>OPAQUE)]
STORAGE_TYPES = {name: BFLOAT16 if name == "bfloat16" else np.dtype(name) for name in NAMES}
# Any rows may have these. Only the rows that are searched keep one of the others.
GENERAL_TYPES = tuple([STORAGE_TYPES[name] for name in ("uint8", "float32", "float64")])
cdef dict DTYPES = {dtype.num: i for i, dtype in enumerate(STORAGE_TYPES.values())}
cdef set GENERAL = {dtype.num for dtype in GENERAL_TYPES}


def is_stored_form(array):
    """Whether this object is an array of a general type that the kernels can read as it is."""
    if not cnp.PyArray_CheckExact(array):
        return False
    return cnp.PyArray_ISCARRAY_RO(array) and cnp.PyArray_TYPE(array) in GENERAL


cdef Rows rows_of(object stored, object picks=None) except *:
    """All stored rows, or those at the int64 positions `picks`. The caller keeps both alive."""
    cdef Rows rows
    cdef bint ragged = not cnp.PyArray_Check(stored)
    values = stored.values if ragged else stored
    if not cnp.PyArray_ISCARRAY_RO(<cnp.ndarray?>values) or cnp.PyArray_NDIM(values) != 2 - ragged:
        raise TypeError("the kernels read only C-contiguous matrices and ragged rows")
    rows.values = cnp.PyArray_DATA(values)
    rows.end = cnp.PyArray_BYTES(values) + cnp.PyArray_NBYTES(values)
    rows.dtype = DTYPES.get(cnp.PyArray_TYPE(values), OPAQUE)
    if rows.dtype == OPAQUE and not (ragged or cnp.PyArray_TYPE(values) == cnp.NPY_OBJECT):
        raise TypeError("the kernels do not read this type")
    rows.width = stored.mean_length if ragged else cnp.PyArray_DIM(values, 1)
    rows.first = 0
    rows.count = len(stored if picks is None else picks)
    rows.picks = <const int64_t*>address(picks)
    rows.offsets = <const int64_t*>address(stored.offsets if ragged else None)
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
