"""Joins of tables, and the measures that linking records, chemistry and materials need."""

import gzip
import math

import freud
import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import vesin
from numpy.testing import assert_allclose, assert_array_equal
from rapidfuzz import process
from rapidfuzz.distance import DamerauLevenshtein, Indel, JaroWinkler, Levenshtein
from sklearn.neighbors import NearestNeighbors

import knncore
import knncore.sklearn
from datasets import SHARED, existing, words
from knncore import Metric
from timing import shown

LINKING = "Linking records"
STITCHING = "A join beside its search"


def misspellings(count):
    lines = gzip.decompress(existing(SHARED / "misspellings.tsv.gz").read_bytes()).splitlines()
    wrong = [line.decode().split("\t")[0] for line in lines]
    return np.random.default_rng(0).permutation(wrong)[:count].tolist()


def phrases(n_words, count=50_000):
    """Rows of several words, and 1,000 of them with a letter dropped and two swapped."""
    rng = np.random.default_rng(0)
    rows = list(map(" ".join, rng.choice(words()[::20], (count, n_words)).tolist()))
    places = rng.integers(1, 4, 1000).tolist()
    return rows, [x[:i] + x[i + 1 : -2] + x[:-3:-1] for x, i in zip(rows, places, strict=False)]


@pytest.mark.parametrize("where", ["plane", "globe"])
def test_towns_and_their_nearest_city(where, race, report):
    towns = pd.DataFrame(dict(np.load(existing(SHARED / "cities.npz"))))
    cities = towns[towns["population"] >= 100_000]
    left, right = (
        geopandas.GeoDataFrame(x, geometry=geopandas.points_from_xy(x["longitude"], x["latitude"]))
        for x in (towns, cities)
    )
    rivals = {"GeoPandas": lambda: geopandas.sjoin_nearest(left, right, distance_col="distance")}
    metric = Metric("haversine", degrees=True) if where == "globe" else "euclidean"
    best, results = race(
        lambda: knncore.join(towns, cities, ["latitude", "longitude"], metric=metric), rivals
    )
    if where == "plane":  # The peer knows no other.
        theirs = results["GeoPandas"]["distance"].groupby(level=0).first()
        assert_allclose(results["knncore"]["distance"], theirs, atol=1e-12)
    report(LINKING, f"{len(towns):,} towns to {len(cities):,} cities, on the {where}", best, 5)


@pytest.mark.parametrize(
    "library", [pd.DataFrame, pl.DataFrame, pa.table], ids=lambda f: f.__module__
)
@pytest.mark.parametrize("limit", [None, 5e-4])
def test_stitching(library, limit, race, add_row):
    rng, n = np.random.default_rng(0), 1_000_000
    points = rng.random((2, n, 2))
    left, right = (
        library({"x": x.copy(), "y": y.copy(), "id": np.arange(n), "value": rng.random(n)})
        for x, y in points.swapaxes(1, 2)
    )
    best, results = race(
        lambda: knncore.join(left, right, ["x", "y"], max_distance=limit),
        {"search": lambda: knncore.search(points[1], points[0], 1, max_distance=limit)},
    )
    found = np.nan_to_num(np.array(results["knncore"]["id_right"].to_numpy(), float), nan=-1)
    assert_array_equal(found, results["search"].ids.ravel())
    cells = {
        "Library": library.__module__.split(".")[0],
        "Matched": f"{(found >= 0).mean():.0%}",
        "Search": shown(best["search"]),
        "Join": shown(best["knncore"]),
        "Added": f"{best['knncore'] / best['search'] - 1:.0%}",
        "Target": "20%",
    }
    add_row(STITCHING, cells)


@pytest.mark.parametrize("n_groups", [10, 1000, 100_000])
def test_groups(n_groups, race, add_row):
    rng, n = np.random.default_rng(0), 1_000_000
    left, right = (
        pl.DataFrame(
            {"x": rng.random(n), "y": rng.random(n), "group": rng.integers(n_groups, size=n)}
        )
        for _ in range(2)
    )
    best, _ = race(
        lambda: knncore.join(left, right, ["x", "y"], by="group"),
        {"plain": lambda: knncore.join(left, right, ["x", "y"])},
    )
    cells = {"Groups": f"{n_groups:,}", "With by": shown(best["knncore"])}
    add_row("A join by groups", cells | {"Without": shown(best["plain"])})


@pytest.mark.parametrize(
    ("metric", "scorer", "options", "n_words", "target"),
    [
        ("jaro_winkler", JaroWinkler.similarity, {}, 1, 3),
        ("jaro_winkler", JaroWinkler.similarity, {}, 3, None),
        ("indel", Indel.distance, {}, 1, None),
        (Metric("edit", normalize=True), Levenshtein.normalized_distance, {}, 1, None),
        (Metric("edit", normalize=True), Levenshtein.normalized_distance, {}, 3, None),
        (Metric("edit", costs=(1, 2, 2)), Levenshtein.distance, {"weights": (1, 2, 2)}, 1, None),
    ],
    ids=["jaro_winkler", "long jaro_winkler", "indel", "normalised", "long normalised", "costs"],
)
def test_closest_names(metric, scorer, options, n_words, target, race, report, threads):
    rows, queries = (words(), misspellings(1000)) if n_words == 1 else phrases(n_words)
    matcher = process.Matcher(rows, scorer=scorer, scorer_kwargs=options)
    best, results = race(
        lambda: knncore.search(rows, queries, 5, metric=metric),
        {"RapidFuzz": lambda: matcher.topk(queries, k=5, workers=threads)},
    )
    scores = results["RapidFuzz"].scores
    scores = 1 - scores if metric == "jaro_winkler" else scores
    assert_allclose(results["knncore"].distances, scores, atol=1e-6)
    what = "the word list" if n_words == 1 else f"{len(rows):,} rows of {n_words} words"
    name = metric if isinstance(metric, str) else f"levenshtein with {next(iter(metric.params))}"
    report(LINKING, f"Top 5 by {name}, 1,000 queries of {what}", best, target)


def test_all_pairs_of_names(race, report, threads):
    rows, queries = words()[::10], misspellings(2000)
    options = {"scorer": JaroWinkler.distance, "dtype": np.float64, "workers": threads}
    best, results = race(
        lambda: knncore.pairwise(queries, rows, metric="jaro_winkler"),
        {"RapidFuzz": lambda: process.cdist(queries, rows, **options)},
    )
    assert_array_equal(results["knncore"], results["RapidFuzz"])
    report(LINKING, f"All of 2,000 × {len(rows):,} pairs by jaro_winkler", best)


@pytest.mark.parametrize("edits", [1, 2])
@pytest.mark.parametrize(
    ("name", "peer"), [("levenshtein", Levenshtein), ("damerau_levenshtein", DamerauLevenshtein)]
)
def test_self_join(name, peer, edits, race, report):
    rows = words()
    best, results = race(
        lambda: knncore.Index(rows, name).query_pairs(edits),
        {"Our scan": lambda: knncore.Index(rows, name, algorithm="scan").query_pairs(edits)},
    )
    distances, ids = results["knncore"]
    assert_array_equal(ids, results["Our scan"].ids)
    assert_array_equal(distances[::99], [peer.distance(rows[i], rows[j]) for i, j in ids[::99]])
    report(LINKING, f"The word list's pairs within {edits} by {name}", best, 5)


@pytest.mark.parametrize(
    ("shape", "cell"),
    [
        ("a tilted", [[1, 0, 0], [0.3, 1, 0], [0.2, -0.4, 1]]),
        ("a dodecahedral", [[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0.5**0.5]]),
        ("a very skewed", [[1, 0, 0], [2.3, 1, 0], [-1.6, 1.4, 1]]),
    ],
    ids=["tilted", "dodecahedral", "skewed"],
)
@pytest.mark.parametrize("n_neighbours", [12, 80])
def test_pair_list(shape, cell, n_neighbours, race, report, threads):
    n = 100_000
    cell = np.array(cell) * (n / np.linalg.det(cell)) ** (1 / 3)
    rows = (np.random.default_rng(0).random((n, 3)) - 0.5) @ cell
    cutoff, box = (n_neighbours * 3 / 4 / math.pi) ** (1 / 3), freud.Box.from_matrix(cell.T)
    freud.parallel.set_num_threads(threads)
    peer = vesin.NeighborList(cutoff=cutoff, full_list=False, n_threads=threads)
    rule = {"r_max": cutoff, "exclude_ii": True}
    best, results = race(
        lambda: knncore.Index(rows, Metric("euclidean", cell=cell)).query_pairs(cutoff),
        {
            "vesin": lambda: peer.compute(rows, cell, True, "ijd", copy=False),
            "freud": lambda: freud.AABBQuery(box, rows).query(rows, rule).toNeighborList(),
        },
    )
    assert_allclose(np.sort(results["knncore"].distances), np.sort(results["vesin"][2]), atol=1e-9)
    case = f"Pairs of 100,000 particles in {shape} cell, {n_neighbours} neighbours each"
    report(LINKING, case, best, 1, freud=best["freud"])


@pytest.mark.parametrize("width", [3, 10])
@pytest.mark.parametrize("fits", [True, False])
def test_a_declared_metric(width, fits, race, report):
    rows, queries = np.split(np.random.default_rng(0).random((10_500, width)), [10_000])

    def manhattan(a, b):
        return np.abs(a - b).sum()

    ours = knncore.sklearn.NearestNeighbors(metric=Metric.from_function(manhattan, is_metric=True))
    theirs = NearestNeighbors(metric=manhattan, algorithm="ball_tree")
    queries = queries[: 500 if width == 3 else 100]
    models = {"knncore": ours.fit(rows), "BallTree": theirs.fit(rows)}

    def call(name):
        return (models[name].fit(rows) if fits else models[name]).kneighbors(queries)

    best, results = race(lambda: call("knncore"), {"BallTree": lambda: call("BallTree")})
    assert_array_equal(results["knncore"][1], results["BallTree"][1])
    case = f"A function on 10,000 × {width}, {'fit and ' * fits}{len(queries)} queries"
    report(LINKING, case, best, 1)
