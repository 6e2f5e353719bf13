from libc.stdint cimport int64_t

from .._kernels.csrc cimport Rows
from .._kernels.distances.kernel cimport RawKernel
from .._kernels.histograms.locate cimport Binning
from .._kernels.search.source cimport RawSource
from .forms cimport Form


# Never changes once it is made. A metric, an index and bins each use the fields that they need.
cdef struct Handle:
    void* owner  # The Python object that keeps it, and all that it points to, alive.
    Form form
    RawKernel kernel
    RawSource* sources
    int64_t n_sources
    int64_t size
    const Binning* axes


cdef Handle* handle_of_name(const char* name, int64_t width) except NULL
cdef Handle* handle_of_metric(object metric, int64_t width) except NULL
cdef Handle* handle_of_rows(
    const Handle* metric, const Rows* rows, const int64_t* ids, int threads
) except NULL
cdef Handle* handle_of_index(object index, object threads) except NULL
cdef Handle* handle_of_bins(int64_t n_axes, const int64_t* n_bins, const double* edges) except NULL
cdef void free_handle(Handle* handle) noexcept nogil
