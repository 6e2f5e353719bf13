"""A measure of csrc/ with its parameters."""

cimport cython
from libc.string cimport strcmp

from ..csrc cimport ItemKernel
from ..isa cimport current_table
from ..memory.rows cimport address

import numpy as np


cdef const ItemKernel* item_kernel(const KernelTable* table, str layout, str name) except? NULL:
    cdef bytes own_layout = layout.encode(), own_name = name.encode()
    cdef const ItemKernel* item
    cdef int i
    for i in range(table.items.count):
        item = &table.items.kernels[i]
        if strcmp(item.name, own_name) == 0 and strcmp(item.layout, own_layout) == 0:
            return item
    return NULL


cdef class Kernel:
    """A kernel, by its name and the layout of the items that it reads.

    `cost` is how many Euclidean terms each value of a row is worth; if `quadratic`, that times the
    length of the query.
    """

    def __init__(
        self, str name, *constants, str layout="rows", bint larger_is_nearer=False, weights=None,
        spans=None, double cost=1, bint quadratic=False,
    ):
        self.name = name
        self.layout = layout
        self.sign = -1 if larger_is_nearer else 1
        self.cost = cost
        self.quadratic = quadratic
        self.weights = None if weights is None else np.append(weights, np.zeros(7))
        self.spans = None if spans is None else np.append(spans, np.full(7, np.inf))
        self.params.constants = (*constants, 0, 0, 0)[:3]
        self.params.weights = <const double*>address(self.weights)
        self.params.spans = <const double*>address(self.spans)
        self.params.sign = 1

    def for_sparse_rows(self):
        """The same measure on sparse rows, or None if it cannot skip their zeros."""
        cdef Kernel sparse = Kernel(self.name, layout="sparse", cost=20 * self.cost)
        sparse.sign, sparse.params, sparse.weights = self.sign, self.params, self.weights
        return sparse if sparse.values().compare != NULL else None

    @property
    def lists_candidates(self):
        """Whether a letter index serves it."""
        return self.layout == "strings" and self.candidate_lister() != NULL

    cdef ListCandidates candidate_lister(self) except *:
        cdef const ItemKernel* item = item_kernel(current_table(), self.layout, self.name)
        return item.list_candidates if item else NULL

    cdef RawKernel values(self) except *:
        """Kernels that give the measure's own values."""
        cdef const KernelTable* table = current_table()
        with cython.critical_section(self):
            if self.found.table == table:
                return self.found
        cdef RawKernel kernel = RawKernel(table, NULL, NULL, self.params)
        cdef int i
        for i in range(table.measures.count if self.layout == "rows" else 0):
            if table.measures.kernels[i].name.decode() == self.name:
                kernel.dense = &table.measures.kernels[i]
        cdef const ItemKernel* item = item_kernel(table, self.layout, self.name)
        kernel.compare = item.compare if item else NULL
        if kernel.dense == NULL and kernel.compare == NULL and self.layout != "sparse":
            raise KeyError(self.name)
        with cython.critical_section(self):
            self.found = kernel
        return kernel

    cdef RawKernel keys(self) except *:
        """Kernels that give keys: the values times `sign`, so that smaller is nearer."""
        cdef RawKernel kernel = self.values()
        kernel.params.sign = self.sign
        return kernel
