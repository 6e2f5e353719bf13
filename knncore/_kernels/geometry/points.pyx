"""Maps rows to points, such that the gap between two points bounds the measure from below.

A row is first prepared, if the measure does that, and then has the very bits that the measure sees.
It is lifted, which turns its measure into a plain distance. The cascade then projects it:
the point is its coordinates along some axes, followed by the length of what those leave out.
reach.pxd proves both steps.
"""

from libc.math cimport INFINITY, cos, fabs, fmod, frexp, ldexp, log, sin, sqrt
from libc.string cimport memcpy, memset

from ..csrc cimport CHEBYSHEV, EUCLIDEAN, FLOAT64, MANHATTAN, Projection, Worker
from ..distances.kernel cimport Kernel
from ..isa cimport current_table
from ..memory.arena cimport new_arena, release, take, take_doubles
from ..memory.rows cimport address, new_doubles, part, rows_of
from ..memory.sizes cimport clamp, pieces, round_up
from ..threads.team cimport run, stopped
from .reach cimport (
    FARTHEST, MARGIN, drift_of_angles, drift_of_factors, drift_of_lattices, drift_of_spirals,
    drift_rate, rounding_of_sums,
)

import numpy as np

from ..memory.copy import aligned_empty
from ..distances.matrix import fill_pairwise

cdef enum:
    FEW_COLUMNS = 4  # A plain loop mixes them quicker than a kernel.

cdef Kernel DOT = Kernel("inner_product")
LIFTS = {
    "as given": AS_GIVEN,
    "unit sphere": UNIT_SPHERE,
    "hemisphere": HEMISPHERE,
    "globe": GLOBE,
    "scaled": SCALED,
    "mixed": MIXED,
    "wrapped": WRAPPED,
    "folded": FOLDED,
    "lattice": LATTICE,
    "spiral": SPIRAL,
}
NORMS = {1: MANHATTAN, 2: EUCLIDEAN, INFINITY: CHEBYSHEV}


cdef class PointMap:
    """`origin` and `axes` are as wide as the result of `points` is without them.

    If the axes are `ranked`, the first few matter most.
    """

    def __init__(
        self, geometry, int64_t width, double longest=1, origin=None, axes=None, bint ranked=True
    ):
        cdef RawPointMap* map = &self.map
        self.arguments = geometry, width, longest
        self.ranked = ranked
        map.table = current_table()
        map.lift = LIFTS[geometry.lift]
        map.norm = NORMS[geometry.norm]
        map.faithful = geometry.faithful
        map.to_radians = geometry.to_radians
        map.twist = geometry.twist
        map.squared = geometry.squared
        map.angular = geometry.angular
        map.stretch = geometry.stretch
        map.dot = DOT.values()
        if geometry.prepared_by is not None:
            self.prepared_by = geometry.prepared_by
            map.preparing = (<Kernel?>self.prepared_by).values()
        self.scales = geometry.factors
        if map.lift == MIXED or map.lift == LATTICE:
            self.factors = geometry.factors
            self.scales = np.hypot.reduce(self.factors, axis=0, initial=0)
            map.factors = rows_of(self.factors)
        map.scales = <const double*>address(self.scales)
        map.kernels = (
            map.table.manhattan_codes if map.norm == MANHATTAN else map.table.euclidean_codes
        )
        map.width = width
        map.lifted = geometry.coordinates(width)
        map.lifted_padded = round_up(map.lifted, 8)
        map.gamma = rounding_of_sums(map.lifted)
        is_linear = map.lift == AS_GIVEN or map.lift == SCALED
        map.margin = 32 * map.gamma if map.faithful and is_linear else MARGIN
        if geometry.periods is not None:
            self.row_periods = geometry.periods
            self.periods = np.concatenate([geometry.periods, np.full(7, np.inf)])
            if map.scales and map.lift != LATTICE:
                self.periods[:width] *= np.where(self.scales > 0, self.scales, np.inf)
            map.row_periods = <const double*>address(self.row_periods)
            map.periods = <const double*>address(self.periods)
        map.longest = longest * (1 + map.gamma)
        map.coordinates = map.lifted if axes is None else len(axes) + 1
        map.kernels.shape(map.coordinates, &map.shape)
        map.leading = map.shape.padded
        if axes is not None and ranked:
            map.leading = min(map.leading, <int64_t>LEADING_AXES)
        self.origin = np.zeros(map.lifted_padded) if origin is None else origin
        map.origin = <const double*>address(self.origin)
        if axes is not None:
            map.n_axes = len(axes)
            self.axes = in_groups(axes, map.lifted_padded)
            map.axes = <const double*>address(self.axes)
            products = np.empty((len(axes), len(axes)))
            fill_pairwise(DOT, axes, axes, products, 1, None)
            skew = sqrt(np.square(products - np.eye(len(axes))).sum())
            map.drift_rate = drift_rate(skew, len(axes), map.gamma)

    @property
    def arrays(self):
        """What a file needs, beside the geometry."""
        arrays = {"longest": np.array([self.arguments[2]], float)}
        if self.map.n_axes:
            axes = self.axes.swapaxes(1, 2).reshape(-1, self.map.lifted_padded)[:self.map.n_axes]
            arrays |= {"origin": self.origin, "axes": axes.copy()}
            arrays["ranked"] = np.array([self.ranked])
        return arrays

    def projected(self, origin, axes, ranked):
        """The same map, followed by a projection."""
        return PointMap(*self.arguments, origin, axes, ranked)

    def points(self, matrix, picks=None, bint as_queries=False):
        cdef Mapping job
        job.rows = rows_of(matrix, picks)
        job.as_queries = as_queries
        points = new_doubles(job.rows.count, self.map.shape.padded)
        job.points = <double*>address(points)
        cdef Arena arena = new_arena()
        try:
            job.mapper = new_mapper(&self.map, job.rows.count, &arena)
            if arena.failed:
                raise MemoryError()
            run(map_task, &job, 1, 1, None)
        finally:
            release(&arena)
        return points


cdef object in_groups(axes, int64_t width):
    groups = np.pad(axes, ((0, round_up(len(axes), 8) - len(axes)), (0, 0))).reshape(-1, 8, width)
    aligned = aligned_empty((len(groups), width, 8), np.float64)
    aligned[...] = groups.swapaxes(1, 2)
    return aligned


cdef struct Mapping:
    Mapper mapper
    Rows rows
    bint as_queries
    double* points


cdef void map_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Mapping* job = <Mapping*>context
    cdef const RawPointMap* map = job.mapper.map
    cdef Rows piece
    cdef int64_t first = 0
    while first < job.rows.count and not stopped(worker):
        piece = part(&job.rows, first, piece_rows(map))
        map_rows(&job.mapper, &piece, job.as_queries, job.points + first * map.shape.padded)
        first += piece.count


cdef int64_t piece_rows(const RawPointMap* map) noexcept nogil:
    """How many rows to give `map_rows` at once."""
    return clamp((1 << (17 if map.n_axes else 12)) // map.lifted_padded, 8, PIECE)


cdef double mapping_work(const RawPointMap* map) noexcept nogil:
    """For one row, in terms of a Euclidean distance."""
    return (8.0 + map.n_axes + map.factors.count) * map.lifted_padded + 200


cdef Mapper new_mapper(const RawPointMap* map, int64_t most_rows, Arena* arena) noexcept nogil:
    cdef Mapper mapper
    most_rows = min(most_rows, piece_rows(map))
    mapper.map = map
    mapper.facts = <PointFacts*>take(arena, most_rows * sizeof(PointFacts))
    if map.factors.count:
        mapper.unmixed = take_doubles(arena, map.width)
    if map.n_axes:
        mapper.lifted = take_doubles(arena, most_rows * map.lifted_padded)
    return mapper


cdef double inverse_length(const RawPointMap* map, double* row) noexcept nogil:
    """0 for a zero row. Scales the row by a power of two if its squares would not fit."""
    cdef double peak = 0, scale, squares = map.table.sum_squares(row, map.lifted_padded)
    cdef int64_t j
    cdef int exponent
    if not 1e-200 < squares < 1e200:
        for j in range(map.width):
            peak = max(peak, fabs(row[j]))
        if peak == 0:
            return 0
        frexp(peak, &exponent)
        scale = ldexp(1, -max(exponent, -1000))
        for j in range(map.width):
            row[j] *= scale
        squares = map.table.sum_squares(row, map.lifted_padded)
    return 1 / sqrt(squares)


cdef double wrap(const RawPointMap* map, double* row) noexcept nogil:
    """Brings periodic coordinates into [0, period], and returns the drift."""
    cdef double period, size = 0
    cdef int64_t j
    for j in range(map.width):
        period = map.row_periods[j]
        if period < INFINITY:
            size += (fabs(row[j]) + period) * (map.scales[j] if map.scales else 1)
            if not -period < row[j] <= period:
                row[j] = fmod(row[j], period)
            row[j] += period * (row[j] < 0)
            if map.lift == FOLDED:
                row[j] = min(row[j], period - row[j])
    return drift_of_angles(size)


cdef double put_on_globe(const RawPointMap* map, double* row) noexcept nogil:
    """Turns latitude and longitude into a unit vector, and returns the drift."""
    cdef double latitude = row[0] * map.to_radians, longitude = row[1] * map.to_radians
    row[0] = cos(latitude) * cos(longitude)
    row[1] = cos(latitude) * sin(longitude)
    row[2] = sin(latitude)
    return drift_of_angles(fabs(latitude) + fabs(longitude) + 2)


cdef double put_on_spiral(const RawPointMap* map, double* row) noexcept nogil:
    """Turns each value into two coordinates, and returns the drift."""
    cdef double radius, angle, total = 0
    cdef int64_t j
    for j in range(map.width - 1, -1, -1):
        total += row[j]
        radius = sqrt(row[j])
        angle = map.twist * log(radius) if radius > 0 else 0
        row[2 * j], row[2 * j + 1] = radius * cos(angle), radius * sin(angle)
    return drift_of_spirals(sqrt(total))


cdef void apply_factors(Mapper* mapper, double* row, PointFacts* facts) noexcept nogil:
    cdef const RawPointMap* map = mapper.map
    cdef double size = 0
    cdef int64_t i, j
    for j in range(map.width):
        size += fabs(row[j]) * map.scales[j]
    if map.factors.count == 0:
        for j in range(map.width):
            row[j] *= map.scales[j]
    else:
        memcpy(mapper.unmixed, row, map.width * sizeof(double))
        memset(row, 0, map.width * sizeof(double))
        if map.width > FEW_COLUMNS:
            map.dot.dense.line(&map.dot.params, mapper.unmixed, &map.factors, row)
        for i in range(map.factors.count if map.width <= FEW_COLUMNS else 0):
            for j in range(map.width):
                row[i] += (<const double*>map.factors.values)[i * map.width + j] * mapper.unmixed[j]
    facts.distorted |= size > FARTHEST / 2
    facts.drift += drift_of_factors(size, map.width if map.factors.count else 1)
    if map.lift == LATTICE:
        facts.drift += drift_of_lattices(size) + 4 * wrap(map, row)


cdef void lift(Mapper* mapper, double* row, bint as_query, PointFacts* facts) noexcept nogil:
    """Lifts a widened row in place."""
    cdef const RawPointMap* map = mapper.map
    cdef double factor = 1, length = 0
    if map.preparing.dense:
        map.preparing.dense.prepare(&map.preparing.params, row, map.width)
    if map.lift == UNIT_SPHERE:
        factor = inverse_length(map, row)
        facts.distorted |= factor == 0
    elif map.lift == HEMISPHERE:
        length = sqrt(map.table.sum_squares(row, map.lifted_padded))
        if as_query:
            factor = 1 / length if length > 0 else 0
        else:
            row[map.width] = sqrt(max((map.longest - length) * (map.longest + length), 0))
            factor = 1 / map.longest
    elif map.lift == GLOBE:
        facts.drift = put_on_globe(map, row)
    elif map.lift == SPIRAL:
        facts.drift = put_on_spiral(map, row)
    elif map.periods and map.lift != LATTICE:
        facts.drift = wrap(map, row)
    if map.scales:
        apply_factors(mapper, row, facts)
    if factor != 1 or map.n_axes or facts.distorted:
        map.table.rescale(row, map.lifted_padded, factor, FARTHEST, map.origin)
    facts.length = length


cdef void lift_rows(Mapper* mapper, const Rows* rows, bint as_queries, double* out) noexcept nogil:
    cdef const RawPointMap* map = mapper.map
    cdef int64_t i
    map.table.widen(rows, out, map.lifted_padded)
    cdef bint is_clamped = rows.dtype == FLOAT64 and 0 <= map.table.first_beyond(
        out, FLOAT64, rows.count * map.lifted_padded, FARTHEST
    )
    for i in range(rows.count):
        mapper.facts[i] = PointFacts(0, 0, is_clamped)
        lift(mapper, out + i * map.lifted_padded, as_queries, &mapper.facts[i])


cdef void project(Mapper* mapper, int64_t count, int64_t n_axes, double* points) noexcept nogil:
    cdef const RawPointMap* map = mapper.map
    cdef Projection job = Projection(
        mapper.lifted, count, map.lifted_padded, map.axes, pieces(n_axes, 8), points,
        map.shape.padded,
    )
    map.table.project(&job)


cdef void map_rows(
    Mapper* mapper, const Rows* rows, bint as_queries, double* points
) noexcept nogil:
    cdef const RawPointMap* map = mapper.map
    if map.n_axes == 0:
        lift_rows(mapper, rows, as_queries, points)
        return
    lift_rows(mapper, rows, as_queries, mapper.lifted)
    project(mapper, rows.count, map.n_axes, points)
    cdef int64_t i, padded = map.shape.padded
    cdef double whole, along_axes
    for i in range(rows.count):
        whole = map.table.sum_squares(mapper.lifted + i * map.lifted_padded, map.lifted_padded)
        along_axes = map.table.sum_squares(points + i * padded, padded)
        points[i * padded + map.n_axes] = sqrt(max(whole - along_axes, 0))
        mapper.facts[i].drift += map.drift_rate * sqrt(whole)


cdef void map_leading(Mapper* mapper, const Rows* rows, double* points) noexcept nogil:
    """Like `map_rows` for stored rows, but gives only the leading coordinates."""
    if mapper.map.n_axes < mapper.map.leading:
        map_rows(mapper, rows, False, points)
    else:
        lift_rows(mapper, rows, False, mapper.lifted)
        project(mapper, rows.count, mapper.map.leading, points)
