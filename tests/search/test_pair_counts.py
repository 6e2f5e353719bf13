"""Pairs counted and weighed by radius, against the full matrix. test_contract.py has more."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from knncore import Index, Metric, pairwise
from knncore._index.index import store_of
from knncore._search.pair_counts import weights_by_bin
from knncore._search.searcher import Queries

METRICS = [
    Metric("euclidean"),
    Metric("euclidean", period=3.5),
    Metric("chebyshev", period=4),
    Metric("manhattan"),
    Metric("sqeuclidean"),
    Metric("minkowski", p=3),
    Metric("cosine"),
]
ALGORITHMS = ["scan", "screen", "kdtree"]


def points(form, n, width, rng):
    rows = rng.random((n, width)) * 4
    if form == "lattice":
        rows = np.floor(rows * 2) / 10
    if form == "copies":
        rows[: 3 * n // 4] = rows[rng.integers(min(n, 3), size=3 * n // 4)]
    if form == "outliers":
        rows[::7] *= 1e12
    return rng.permutation(rows)


def radii_on_distances(matrix, count, rng):
    """Radii that pairs lie on, and just beside."""
    radii = rng.choice(matrix.ravel(), count)
    return np.concatenate([radii, np.nextafter(radii, 0), [0, np.inf][: rng.integers(3)]])


def within(distances, radii):
    return np.sort(distances, axis=None).searchsorted(radii, "right")


cases = given(
    metric=st.sampled_from(METRICS),
    form=st.sampled_from(["uniform", "lattice", "copies", "outliers"]),
    dtype=st.sampled_from(["float64", "float32"]),
    n=st.sampled_from([1, 2, 33, 300, 1500]),
    width=st.integers(1, 5),
    n_radii=st.sampled_from([1, 3, 25, 3000]),
    seed=st.integers(0, 99),
)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@cases
def test_counts(isa, algorithm, metric, form, dtype, n, width, n_radii, seed):
    rng = np.random.default_rng(seed)
    rows, others = (points(form, size, width, rng).astype(dtype) for size in (n, 70))
    index, matrix = Index(rows, metric, algorithm=algorithm), pairwise(rows, metric=metric)
    radii = radii_on_distances(matrix, n_radii, rng)
    expected = within(matrix[np.triu_indices(n, 1)], radii)
    assert_array_equal(index.count_pairs(radii, threads=1 + seed % 3), expected)
    expected = within(pairwise(others, rows, metric=metric), radii)
    assert_array_equal(index.count_pairs(radii, others), expected)
    assert_array_equal(Index(others, metric).count_pairs(radii, index), expected)

    index.add(others)
    index.remove(np.flatnonzero((rows[:, 0] < 1) | (np.arange(n) % 9 == 0)))
    matrix = pairwise(index.rows(index.ids), metric=metric)
    expected = within(matrix[np.triu_indices(len(index), 1)], radii)
    assert_array_equal(index.count_pairs(radii), expected)


@cases
def test_weights_are_the_same_for_every_algorithm(
    isa, metric, form, dtype, n, width, n_radii, seed
):
    rng = np.random.default_rng(seed)
    rows, queries = (points(form, size, width, rng).astype(dtype) for size in (n, 9))
    weights = rng.choice([0, 1, 1, 1], n) * np.exp(rng.normal(0, [1, 90][seed % 2], n))
    matrix = pairwise(queries, rows, metric=metric)
    edges = np.unique(radii_on_distances(matrix, min(n_radii, 25), rng))
    bins = edges.searchsorted(matrix)
    expected = [[math.fsum(weights[own == i]) for i in range(len(edges))] for own in bins]
    each = []
    for threads, algorithm in enumerate(ALGORITHMS, 1):
        snapshot = store_of(Index(rows, metric, algorithm=algorithm)).latest
        ((_, sums),) = weights_by_bin(snapshot, Queries(queries), edges, weights, threads)
        each.append(sums.tobytes())
        assert_allclose(sums, expected, rtol=1e-13)
    assert len(set(each)) == 1


def test_another_index_is_matched_by_the_names_of_its_columns():
    frame = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=list("abc"))
    assert Index(frame).count_pairs(0, Index(frame[["c", "a", "b"]])) == 60
    assert Index(frame.to_numpy()).count_pairs(0, Index(frame)) == 60
    with pytest.raises(ValueError, match="missing the column 'a'"):
        Index(frame).count_pairs(0, Index(frame.set_axis(list("xyz"), axis=1)))


def test_shapes():
    index = Index([[0], [1], [5]])
    assert index.count_pairs(4) == 2
    assert np.ndim(index.count_pairs(4)) == 0
    assert index.count_pairs([]).shape == (0,)
    assert index.count_pairs((5, 0, 5, 1)).tolist() == [3, 0, 3, 1]
    assert index.count_pairs([9], np.empty((0, 1))).tolist() == [0]
    assert Index(np.empty((0, 1))).count_pairs([9]).tolist() == [0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((-1,), "no distance is negative"),
        (([1, np.nan],), "missing value"),
        (([[1], [2]],), "1-D"),
        ((1, [[1, 2]]), "2 columns"),
        ((1, Index([[1]], "manhattan")), "pass the rows"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        Index([[0], [1]]).count_pairs(*arguments)


@pytest.mark.parametrize("scale", [0, 1])
def test_more_pairs_than_could_be_visited_or_held(scale):
    n = 400_000
    index = Index(scale * np.random.default_rng(0).random((n, 3)))
    tracemalloc.start()
    counts = index.count_pairs([1e-9, 2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts.tolist() == [(1 - scale) * math.comb(n, 2), math.comb(n, 2)]
    assert peak < 60 * n
    index.remove([5])
    assert index.count_pairs(2) == math.comb(n - 1, 2)
