"""Directions, shapes and colours: measures that learn nothing and need little."""

from collections.abc import Callable

from ..._items.rows import ValueRange
from ..._kernels.distances.kernel import Kernel
from ..measure import Geometry, Measure
from .common import range_of_products, range_of_sums, require_columns
from .minkowski import minkowski


def scanned(name: str, cost: float) -> Callable[[int], Measure]:
    """Return the measure of a sum over columns that has no parameter and no bound."""
    return lambda width: Measure(Kernel(name, cost=cost), range_of_sums(name))


def cosine(width: int) -> Measure:
    """Put the rows on the unit sphere."""
    return Measure(Kernel("cosine"), ValueRange(), Geometry("unit sphere"), Geometry("unit sphere"))


def angular(width: int) -> Measure:
    """Take the angle there."""
    sphere = Geometry("unit sphere", angular=True, faithful=False)
    return Measure(Kernel("angular", cost=1 + 100 / width), ValueRange(), sphere, sphere)


def correlation(width: int) -> Measure:
    """Centre the rows, and go on as for the cosine."""
    kernel = Kernel("correlation", cost=1.5)
    sphere = Geometry("unit sphere", prepared_by=kernel)
    return Measure(kernel, range_of_sums("correlation"), sphere, sphere)


def inner_product(width: int) -> Measure:
    """Lift the rows onto a hemisphere, where the longest lies on the rim."""
    kernel = Kernel("inner_product", larger_is_nearer=True)
    return Measure(kernel, range_of_products("inner_product"), Geometry("hemisphere"))


def nan_euclidean(width: int) -> Measure:
    """Let NaN through."""
    value_range = range_of_sums("nan_euclidean")._replace(with_missing=True)
    return Measure(Kernel("nan_euclidean", width, cost=3), value_range)


def cie76(width: int) -> Measure:
    """Take the Euclidean distance."""
    require_columns("cie76", width, "L", "a", "b")
    return minkowski(width, 2)


def colour(name: str, cost: float) -> Callable[..., Measure]:
    """Return the measure of a colour difference, whose kernel takes the parameters in order."""

    def measure(width: int, **tolerances: float) -> Measure:
        require_columns(name, width, "L", "a", "b")
        return Measure(
            Kernel(name, *tolerances.values(), cost=cost), ValueRange(name, largest=1e30)
        )

    return measure
