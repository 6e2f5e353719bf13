from ..search.batch cimport Batch
from .walk cimport LiveTree


cdef void bin_rows(const LiveTree* tree, Batch* batch) noexcept nogil
