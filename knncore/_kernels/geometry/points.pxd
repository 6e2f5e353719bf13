from libc.stdint cimport int64_t

from ..memory.arena cimport Arena
from ..csrc cimport CodeKernels, CodeShape, KernelTable, Norm, Rows
from ..distances.kernel cimport Distance

cdef enum:
    PIECE = 96  # The most rows that `place` takes at once.


cdef enum Lift:
    AS_GIVEN
    UNIT_SPHERE  # Cosine.
    HEMISPHERE  # Inner product.
    GLOBE  # Haversine.
    SCALED  # A factor for each column.
    MIXED  # A matrix of factors.
    WRAPPED  # Periodic axes, with gaps that go the shorter way round.
    FOLDED  # Periodic axes, folded in half so that plain gaps are no wider than those.


cdef struct Map:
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
    double to_radians  # For GLOBE.
    const double* periods  # For WRAPPED and FOLDED.
    Distance preparing  # Its `kernels` are NULL unless the measure prepares its rows.
    const double* scales  # For SCALED and MIXED: how far a point moves with each column.
    Rows factors  # For MIXED: a row for each coordinate.
    int64_t width
    int64_t lifted
    int64_t lifted_padded
    int64_t leading  # The coordinates that decide a point's region.
    const double* origin  # Subtracted from lifted rows.
    int64_t n_axes  # 0 if lifted rows are the points.
    const double* axes  # In groups, as a Projection takes them.
    Distance dot
    double drift_rate


# One thread's scratch for `place`, which leaves its results here.
cdef struct Placer:
    const Map* map
    double* lifted
    double* unmixed  # One row.
    double* lengths  # Of the rows, for HEMISPHERE.
    double* drifts  # How far rounding may have moved each point.
    bint distorted  # Whether some row's point is not faithful to it.


cdef class Space:
    cdef Map map
    cdef object origin
    cdef object axes
    cdef object periods
    cdef object scales
    cdef object factors
    cdef object prepared_by


cdef int64_t piece_rows(const Map* map) noexcept nogil
cdef double placing_work(const Map* map) noexcept nogil
cdef Placer new_placer(const Map* map, int64_t most_rows, Arena* arena) noexcept nogil
cdef void place(Placer* placer, const Rows* rows, bint as_queries, double* points) noexcept nogil
cdef void place_roughly(
    Placer* placer, const Rows* rows, bint as_queries, double* points
) noexcept nogil


cdef inline bint are_points(const Map* map) noexcept nogil:
    """Whether `place` changes no row, but to clamp it."""
    return map.lift == AS_GIVEN and map.preparing.kernels == NULL and map.n_axes == 0
