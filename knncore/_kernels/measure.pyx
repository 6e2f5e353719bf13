"""A measure of csrc/measures.h with its parameters."""

from libc.string cimport strcmp

from .isa cimport current_table
from .rows cimport address

import numpy as np


cdef class Measure:
    def __init__(
        self, str kernel, *, bint larger_is_nearer=False, double p=0, weights=None, periods=None,
        double radius=1, double to_radians=1,
    ):
        self.kernel = kernel.encode()
        self.sign = -1 if larger_is_nearer else 1
        self.weights = None if weights is None else np.concatenate([weights, np.zeros(7)])
        self.periods = None if periods is None else np.concatenate([periods, np.full(7, np.inf)])
        self.params = Params(
            p, <const double*>address(self.weights), <const double*>address(self.periods), radius,
            to_radians, 1,
        )

    cdef Distance values(self) except *:
        """Kernels that give the measure's own values."""
        cdef const KernelTable* table = current_table()
        cdef int i
        for i in range(table.n_measures):
            if strcmp(table.measures[i].name, self.kernel) == 0:
                return Distance(table, &table.measures[i], self.params)
        raise KeyError(self.kernel)

    cdef Distance keys(self) except *:
        """Kernels that give keys: the values times `sign`, so that smaller is nearer."""
        cdef Distance distance = self.values()
        distance.params.sign = self.sign
        return distance
