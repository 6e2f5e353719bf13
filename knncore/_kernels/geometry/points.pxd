from libc.stdint cimport int64_t

from ..csrc cimport CodeKernels, CodeShape, KernelTable, Norm, Rows
from ..distances.kernel cimport RawKernel
from ..memory.arena cimport Arena

cdef enum:
    PIECE = 96  # The most rows that `map_rows` takes at once.
    LEADING_AXES = 16


cdef enum Lift:
    AS_GIVEN
    UNIT_SPHERE  # Cosine.
    HEMISPHERE  # Inner product.
    GLOBE  # Haversine.
    SCALED  # A factor for each column.
    MIXED  # A matrix of factors.
    WRAPPED  # Periodic axes, with gaps that go the shorter way round.
    FOLDED  # Periodic axes, folded in half so that plain gaps are no wider than those.
    LATTICE  # Heights in a periodic cell, as mixed and then wrapped.
    SPIRAL  # Each value as two coordinates; see _measures/families/distributions.py.


cdef struct RawPointMap:
    const KernelTable* table
    const CodeKernels* kernels
    CodeShape shape  # Of the points.
    Lift lift
    Norm norm  # Of gaps between points.
    bint faithful  # Whether gaps order the rows as the measure does, but for rounding.
    bint squared  # Whether the measure is the square of a gap.
    bint angular  # Whether it is the angle of a cosine distance, in half turns.
    double stretch  # No gap exceeds the measure times this.
    double longest  # For HEMISPHERE: no row is longer.
    double gamma  # The relative rounding error of any one sum; see reach.pxd.
    double margin  # MARGIN, or less where that is enough; see reach.pxd.
    double to_radians  # For GLOBE.
    double twist  # For SPIRAL.
    const double* row_periods  # For WRAPPED, FOLDED and LATTICE.
    const double* periods  # Those of the points.
    RawKernel preparing  # Its `dense` is NULL unless the measure prepares its rows.
    const double* scales  # How far a point moves with each column; NULL if as far as it.
    Rows factors  # For MIXED and LATTICE: a row for each coordinate.
    int64_t width
    int64_t lifted
    int64_t lifted_padded
    int64_t coordinates  # Of a point, before its padding.
    int64_t leading  # The coordinates that decide a point's region.
    const double* origin  # Subtracted from lifted rows.
    int64_t n_axes  # 0 if lifted rows are the points.
    const double* axes  # In groups, as a Projection takes them.
    RawKernel dot
    double drift_rate


# What the bounds need to know of a point, beside its coordinates.
cdef struct PointFacts:
    double length  # Of the row, for HEMISPHERE.
    double drift  # How far rounding may have moved the point.
    bint distorted  # Whether it is not faithful to its row.


# Gives each of `count` points the number of its cell and, if `radii` is not NULL, its distance from
# the cell's centre.
ctypedef void (*Locate)(
    const void* cells, const double* points, int64_t count, int64_t* numbers, double* radii
) noexcept nogil


# A division of space into numbered cells, in which near cells have similar numbers.
cdef struct Division:
    const void* cells
    Locate locate
    int64_t n_cells


# One thread's scratch for `map_rows`, which leaves its results here.
cdef struct Mapper:
    const RawPointMap* map
    double* lifted
    double* unmixed  # One row.
    PointFacts* facts


cdef class PointMap:
    cdef RawPointMap map
    cdef tuple arguments
    cdef bint ranked
    cdef object origin
    cdef object axes
    cdef object row_periods
    cdef readonly object periods
    cdef object scales
    cdef object factors
    cdef object prepared_by


cdef int64_t piece_rows(const RawPointMap* map) noexcept nogil
cdef double mapping_work(const RawPointMap* map) noexcept nogil
cdef Mapper new_mapper(const RawPointMap* map, int64_t most_rows, Arena* arena) noexcept nogil
cdef void map_rows(Mapper* mapper, const Rows* rows, bint as_queries, double* points) noexcept nogil
cdef void map_leading(Mapper* mapper, const Rows* rows, double* points) noexcept nogil


cdef inline bint are_points(const RawPointMap* map) noexcept nogil:
    """Whether `map_rows` changes no row, but to clamp it."""
    return map.lift == AS_GIVEN and map.preparing.dense == NULL and map.n_axes == 0
