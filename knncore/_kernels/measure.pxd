from .csrc cimport KernelTable, MeasureKernels, Params


cdef struct Distance:
    const KernelTable* table
    const MeasureKernels* kernels
    Params params


cdef class Measure:
    cdef bytes kernel
    cdef Params params
    cdef object weights
    cdef object periods
    cdef readonly double sign

    cdef Distance values(self) except *
    cdef Distance keys(self) except *
