"""Pairs at the edges of what float64 can tell apart."""

import math
from decimal import Decimal

import numpy as np
import pytest

from knncore import Index, Metric, pairwise, search
from reference import ALGORITHMS, assert_same_neighbors, sorted_pairwise

COINCIDING = [
    [[10, 180], [10, -180]],
    [[-33, 0], [-33, 360]],
    [[5, -90], [5, 270]],
    [[90, 12], [90, -77]],
    [[-90, 0], [-90, 1e-200]],
]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("pair", COINCIDING)
def test_places_that_coincide_are_at_zero(algorithm, pair):
    for metric, rows in [
        (Metric("haversine", degrees=True), np.float32(pair)),
        (Metric("haversine", degrees=True), pair),
        ("haversine", np.radians(pair)),
        ("geodesic", pair),
    ]:
        assert Index(rows, metric, algorithm=algorithm).query_pairs(0).ids.tolist() == [[0, 1]]


def test_places_that_nearly_coincide_are_not():
    degrees = Metric("haversine", degrees=True)
    assert degrees([0, 1e-20], [0, 360]) > 0
    assert degrees([math.nextafter(90, 0), 0], [math.nextafter(90, 0), 180]) > 0


@pytest.mark.parametrize("gap", [1e-160, 1e-170, 1e-300, 1e-320])
@pytest.mark.parametrize(
    ("metric", "pair"),
    [
        *(
            (metric, lambda gap: ([0, 0], [gap, 0]))
            for metric in [
                *map(Metric, ["haversine", "euclidean", "manhattan", "nan_euclidean"]),
                *(Metric("minkowski", p=p) for p in (0.1, 0.3, 0.7, 1.5, 3, 40)),
                Metric("euclidean", period=7),
                Metric("seuclidean", V=[1, 1]),
                Metric("mahalanobis", VI=np.eye(2)),
            ]
        ),
        (Metric("haversine"), lambda gap: ([math.pi / 3, 0], [math.pi / 3, 2 * gap])),
        (Metric("dtw"), lambda gap: ([1, 0], [1, gap])),
        (Metric("dtw", cost="euclidean"), lambda gap: ([[1, 0]] * 3, [[1, 0], [1, 0], [1, gap]])),
    ],
)
def test_a_gap_whose_square_underflows_is_kept(isa, metric, pair, gap):
    assert metric(*pair(gap)) == pytest.approx(gap, rel=1e-12, abs=0)


@pytest.mark.parametrize("p", [1e17, 1e300, 1.3e308, 1.7e308])
def test_a_huge_p_gives_the_largest_gap(isa, p):
    found = pairwise(
        [[0, 0]], [[3, 4], [1, 3.5], [1, 0.5], [1e-9, 0]], metric=Metric("minkowski", p=p)
    )
    assert found.tolist() == [[4, 3.5, 1, 1e-9]]


@pytest.mark.parametrize("p", [1e-4, 1e-10, 1e-17, 5e-324])
def test_a_tiny_p_gives_the_one_gap_or_is_refused(isa, p):
    assert Metric("minkowski", p=p)([0], [5]) == 5
    assert Metric("minkowski", p=p, w=[0, 1])([0, 0], [9, 5]) == 5
    with pytest.raises(ValueError, match="could overflow"):
        Metric("minkowski", p=p)([0, 0], [9, 5])


@pytest.mark.parametrize("p", [0.01, 0.3, 1.5, 7, 1000])
def test_the_error_for_general_p_is_within_what_the_bound_allows(isa, p):
    rows = np.random.default_rng(0).random((30, 3)) * np.logspace(-200, 200, 30)[:, None]
    found = pairwise([0, 0, 0], rows, metric=Metric("minkowski", p=p))
    exact = [float(sum(Decimal(x) ** Decimal(p) for x in row) ** (1 / Decimal(p))) for row in rows]
    np.testing.assert_allclose(found, exact, rtol=1e-11 / min(p, 1))


RNG = np.random.default_rng(0)
NEAR_THE_POLE = np.float32([math.pi / 2, 0] + RNG.random((300, 2)) * [-3e-7, 6])


@pytest.mark.parametrize("algorithm", ["kdtree", "screen"])
@pytest.mark.parametrize(
    ("metric", "rows"),
    [
        (Metric("haversine"), NEAR_THE_POLE),
        (Metric("seuclidean", V=[1e-20, 1]), np.float32(RNG.standard_normal((300, 2)) * 1e29)),
        (Metric("euclidean", period=0.1), np.float32(RNG.standard_normal((300, 2)) * 1e-9)),
    ],
    ids=["beyond the pole", "points beyond float32", "points that round past the period"],
)
def test_the_bounds_hold_at_their_edges(isa, algorithm, metric, rows):
    found = search(rows, rows, 5, metric=metric, algorithm=algorithm)
    assert_same_neighbors(found, sorted_pairwise(rows, rows, 5, metric))


def test_hellinger_on_float32_under_a_tree():
    index = Index(np.float32([[1, 3], [3, 1], [100, 100]]), "hellinger", algorithm="kdtree")
    assert index.query_radius([1, 1], 0.5).ids.tolist() == [2, 0, 1]


@pytest.mark.parametrize("scale", [1, 1e-155, 1e-140, 1e-300, 1e139, 1e154, 1e280])
@pytest.mark.parametrize("share_missing", [0, 0.1, 0.7])
def test_no_bound_loses_a_row_with_missing_values(isa, scale, share_missing):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2500, 13)) * scale
    rows[rng.random(rows.shape) < share_missing] = np.nan
    matrix, index = pairwise(rows[:40], rows, metric="nan_euclidean"), Index(rows, "nan_euclidean")
    order = matrix.argsort(kind="stable")
    radii = np.take_along_axis(matrix, order, 1)[:, 9]
    for k in (5, 900):
        assert np.array_equal(index.query(rows[:40], k).ids, order[:, :k])
    assert np.array_equal(index.count_radius(rows[:40], radii), (matrix <= radii[:, None]).sum(1))


@pytest.mark.parametrize("scale", [1, 1e-90, 1e99])
@pytest.mark.parametrize("share_missing", [0, 0.1, 0.7])
@pytest.mark.parametrize("spread", [0, 1, 55])
def test_no_bound_loses_a_row_of_a_table(isa, scale, share_missing, spread):
    rng = np.random.default_rng(0)
    rows = np.hstack([rng.normal(size=(2500, 7)) * scale, rng.integers(0, 4, (2500, 4))])
    rows[:, 0] = 1
    rows[rng.random(rows.shape) < share_missing] = np.nan
    weights = 10 ** rng.uniform(-spread, spread, 11) * (np.arange(11) != 3)
    index = Index(rows, Metric("gower", weights=weights, categorical=[7, 8, 9]))
    matrix = pairwise(rows[:40], rows, metric=index.metric)
    order = matrix.argsort(kind="stable")
    radii = np.take_along_axis(matrix, order, 1)[:, 9]
    assert np.array_equal(index.query(rows[:40], 5).ids, order[:, :5])
    assert np.array_equal(index.count_radius(rows[:40], radii), (matrix <= radii[:, None]).sum(1))
