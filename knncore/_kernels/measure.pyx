"""A measure of csrc/measures.h with its parameters."""

from libc.string cimport strcmp

from .isa cimport current_table
from .rows cimport address

import numpy as np


cdef class Measure:
    def __init__(self, str kernel, *, bint larger_is_nearer=False, double p=0, weights=None):
        self.kernel = kernel.encode()
        self.sign = -1 if larger_is_nearer else 1
        self.p = p
        if weights is not None:
            self.weights = np.pad(np.asarray(weights, np.float64), (0, 7))

    cdef Distance values(self) except *:
        """Kernels that give the measure's own values."""
        cdef const KernelTable* table = current_table()
        cdef int i
        for i in range(table.n_measures):
            if strcmp(table.measures[i].name, self.kernel) == 0:
                params = Params(self.p, <const double*>address(self.weights), 1)
                return Distance(table, &table.measures[i], params)
        raise KeyError(self.kernel)

    cdef Distance keys(self) except *:
        """Kernels that give keys: the values times `sign`, so that smaller is nearer."""
        cdef Distance distance = self.values()
        distance.params.sign = self.sign
        return distance
