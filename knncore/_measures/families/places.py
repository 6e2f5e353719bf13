"""Distances over the globe, along roads, and between dates."""

import math

import numpy as np

from ..._base.types import Floats
from ..._items.rows import ValueRange
from ..._items.times import NANOSECONDS
from ..._kernels.distances.callbacks import RowCallback
from ..._kernels.distances.kernel import Kernel
from ..measure import Geometry, Measure
from ..parameters import Graph
from .common import LARGEST_TO_ADD, require_columns

# WGS84's least radius of curvature, a (1 - f)^2 = 6,335,439.327 m, rounded down.
_TIGHTEST_RADIUS = 6_335_439.0


def haversine(width: int, degrees: bool, radius: float) -> Measure:
    """Measure on a sphere."""
    require_columns("haversine", width, "latitude", "longitude")
    to_radians = math.pi / 180 if degrees else 1.0
    globe = Geometry("globe", stretch=1 / radius, to_radians=to_radians)
    pole = (90 if degrees else math.pi / 2) * (1 + 1e-7)  # float32 rounds pi / 2 up.
    value_range = ValueRange("haversine", largest=LARGEST_TO_ADD, pole=pole)
    return Measure(Kernel("haversine", radius, to_radians, cost=200), value_range, globe, globe)


def geodesic(width: int) -> Measure:
    """Ask pyproj about the rows that a bound on the sphere leaves.

    On the ellipsoid, ds^2 = (M dphi)^2 + (N cos(phi) dlambda)^2, and neither M nor N is below the
    tightest radius. So no path is shorter than its image on a sphere of that radius. Karney's
    method is within 15 nm, and `reach` allows at least 25 nm on the globe.
    """
    require_columns("geodesic", width, "latitude", "longitude")
    try:
        from pyproj import Geod
    except ImportError as error:
        raise ImportError("geodesic needs pyproj. Install it, or use haversine.") from error
    earth = Geod(ellps="WGS84")

    def from_query(query: list[float], rows: Floats) -> Floats:
        latitudes, longitudes = np.array(query)[:, None].repeat(len(rows), axis=1)
        if len(rows) == 1:  # pyproj takes an array of one for a number, and NumPy warns of that.
            return np.array([earth.inv(query[1], query[0], rows[0, 1], rows[0, 0])[2]])
        return np.asarray(earth.inv(longitudes, latitudes, rows[:, 1], rows[:, 0])[2])

    globe = Geometry(
        "globe", stretch=1 / _TIGHTEST_RADIUS, to_radians=math.pi / 180, faithful=False
    )
    value_range = ValueRange("geodesic", largest=LARGEST_TO_ADD, pole=90)
    return Measure(RowCallback(from_query, 700), value_range, globe, globe)


def travel(width: int, graph: Graph | None, directed: bool) -> Measure:
    """Find the shortest paths from each query."""
    from ..._kernels.distances.routes import Routes

    if graph is None:
        raise TypeError("A route needs a graph, as in Metric('travel_time', graph=(edges, times)).")
    n_nodes = int(graph[0].max()) + 1
    return Measure(Routes(n_nodes, *graph, directed), ValueRange("the graph", largest=n_nodes - 1))


def travel_axioms(graph: Graph | None, directed: bool) -> str:
    """Return those that hold on this graph."""
    has_free_edge = graph is not None and not graph[1][graph[0][:, 0] != graph[0][:, 1]].all()
    return "NT" + "S" * (not directed) + "I" * (not has_free_edge)


def date_difference(width: int, unit: str) -> Measure:
    """Put the dates on a line."""
    size = NANOSECONDS[unit]
    line = Geometry("mixed", factors=np.array([[NANOSECONDS["D"] / size, 1 / size]]))
    return Measure(
        Kernel("date_difference", size), ValueRange("date_difference", largest=2**52), line, line
    )
