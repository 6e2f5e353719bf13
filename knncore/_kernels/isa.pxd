from .csrc cimport KernelTable


cdef const KernelTable* current_table() noexcept nogil
