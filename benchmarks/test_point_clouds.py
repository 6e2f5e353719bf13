"""Few dimensions, against cKDTree, pykdtree and pynanoflann. Queries come in random order."""

from functools import partial

import numpy as np
import pynanoflann
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn.neighbors import BallTree, NearestNeighbors

import datasets
import knncore
from timing import fastest_peer

TABLE = "Point clouds and maps"
CLOUD = partial(datasets.uniform, 1_000_000, 3, 200_000)
CASES = {
    "Uniform 1,000,000 × 3, 200,000 queries": (CLOUD, 5),
    "Uniform 1,000,000 × 3, float64": (partial(CLOUD, np.float64), 5),
    "Uniform 200,000 × 8, 20,000 queries": (partial(datasets.uniform, 200_000, 8, 20_000), 3),
    "Stanford bunny, 35,947 queries": (datasets.bunny, None),
}


def nanoflann(rows):
    tree = pynanoflann.KDTree(n_neighbors=10)
    tree.fit(rows)
    return tree


BUILDERS = {
    "cKDTree": partial(cKDTree, balanced_tree=False, compact_nodes=False),
    "pykdtree": KDTree,
    "pynanoflann": nanoflann,
}


@pytest.mark.parametrize("name", CASES)
def test_nearest(name, race, report, threads):
    load, target = CASES[name]
    rows, queries = load()
    index, trees = knncore.Index(rows), {peer: build(rows) for peer, build in BUILDERS.items()}
    best, results = race(
        partial(index.query, queries, 10),
        {
            "cKDTree": partial(trees["cKDTree"].query, queries, 10, workers=threads),
            "pykdtree": partial(trees["pykdtree"].query, queries, 10),
            "pynanoflann": partial(trees["pynanoflann"].kneighbors, queries, n_jobs=threads),
        },
    )
    assert_allclose(results["knncore"].distances, results[fastest_peer(best)][0], rtol=1e-5)
    report(TABLE, name, best, target, algorithm=index.algorithm)


def test_building(race, report):
    rows, _ = CLOUD()
    best, results = race(
        partial(knncore.Index, rows),
        {peer: partial(build, rows) for peer, build in BUILDERS.items()},
    )
    index = results["knncore"]
    assert_allclose(index.query(rows[:99], 5).distances, results["cKDTree"].query(rows[:99], 5)[0])
    report(TABLE, "Building 1,000,000 × 3", best, 1.5, algorithm=index.algorithm)


def test_radius(race, report, threads):
    (rows, queries), radius = CLOUD(), 0.015
    index, scipy_tree, nano_tree = knncore.Index(rows), BUILDERS["cKDTree"](rows), nanoflann(rows)
    best, results = race(
        partial(index.query_radius, queries, radius),
        {
            "cKDTree": partial(scipy_tree.query_ball_point, queries, radius, workers=threads),
            "pynanoflann": partial(nano_tree.radius_neighbors, queries, radius, n_jobs=threads),
        },
    )
    counts = np.diff(results["knncore"].offsets)
    assert counts.tolist() == list(map(len, results["cKDTree"]))
    report(
        TABLE,
        f"Radius search on it, {counts.mean():.0f} hits a query",
        best,
        5,
        algorithm=index.algorithm,
    )


@pytest.mark.parametrize(("width", "radius"), [(1, 0.005), (2, 0.06), (3, 0.14)])
def test_counting_many(width, radius, race, report, threads):
    rows, queries = datasets.uniform(1_000_000, width, 5000, np.float64)
    index, tree = knncore.Index(rows), cKDTree(rows)
    counting = partial(tree.query_ball_point, queries, radius, workers=threads, return_length=True)
    best, results = race(partial(index.count_radius, queries, radius), {"cKDTree": counting})
    assert_array_equal(results["knncore"], results["cKDTree"])
    case = f"count_radius on 1,000,000 × {width}, {results['knncore'].mean():,.0f} hits a query"
    report(TABLE, case, best, 2, algorithm=index.algorithm)


def test_haversine(race, report, threads):
    rows, queries = datasets.cities()
    index, tree = knncore.Index(rows, "haversine"), BallTree(rows, metric="haversine")
    threaded = NearestNeighbors(algorithm="ball_tree", metric="haversine", n_jobs=threads).fit(rows)
    best, results = race(
        partial(index.query, queries, 10),
        {
            "BallTree": partial(tree.query, queries, 10),
            "BallTree with n_jobs": partial(threaded.kneighbors, queries, 10),
        },
    )
    assert_allclose(results["knncore"].distances, results["BallTree"][0], rtol=1e-9)
    report(TABLE, "150,391 towns, haversine, 20,000 queries", best, 20, algorithm=index.algorithm)
