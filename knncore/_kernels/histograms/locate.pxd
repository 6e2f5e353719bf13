from libc.stdint cimport int64_t

from ..csrc cimport EvenBins
from .columns cimport Column


# A value's slot is 0 below the edges, 1 to n in the n bins, n + 1 above, and n + 2 for NaN. Without
# edges, the column holds the slots themselves, as integers.
cdef struct Binning:
    Column column
    const int64_t* offsets  # What each slot adds to a record's cell.
    const double* edges  # The last is moved up, so that its bin is closed.
    int64_t n_bins
    EvenBins even  # Its `scale` is 0 if the edges are too uneven.
    double period  # 0 unless values go round.


cdef class Binned:
    cdef Binning binning
    cdef list held


cdef void add_offsets(
    const Binning* axis, int64_t first, int64_t count, int64_t* cells
) noexcept nogil
