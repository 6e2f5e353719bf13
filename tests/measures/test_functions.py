"""Functions that are declared to be similarities or metrics."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.neighbors import BallTree

from knncore import Index, Metric, search
from knncore.sklearn import DBSCAN, KNeighborsClassifier, NearestNeighbors
from reference import assert_same_neighbors, sorted_pairwise

ROWS = np.random.default_rng(0).random((3000, 3))
METRIC = Metric.from_function(math.dist, is_metric=True)


class Counted:
    calls = 0

    def __call__(self, a, b):
        Counted.calls += 1
        return math.dist(a, b)


def calls_of(work):
    Counted.calls = 0
    return work(), Counted.calls


def in_float32(a, b):
    return np.abs(np.float32(a) - np.float32(b)).sum()


def on_islands(a, b):
    return abs(a[0] - b[0]) if (a[1] > 0.5) == (b[1] > 0.5) else math.inf


@pytest.mark.parametrize("function", [math.dist, in_float32, on_islands])
@given(n=st.integers(1, 150), levels=st.sampled_from([1, 4, 1000]), k=st.integers(1, 40))
def test_the_tree_finds_what_a_scan_does(function, n, levels, k):
    rows, k = np.floor(ROWS[: n + 4, :2] * levels) / levels * 0.9, min(k, n)
    metric = Metric.from_function(function, is_metric=True)
    found = search(rows[:n], rows[n:], k, metric=metric, algorithm="vptree")
    assert_same_neighbors(found, sorted_pairwise(rows[:n], rows[n:], k, metric))


def test_a_metric_needs_fewer_calls_than_a_ball_tree():
    metric, queries = Metric.from_function(Counted(), is_metric=True), ROWS[:50] + 0.01
    index, building = calls_of(lambda: Index(ROWS, metric))
    found, querying = calls_of(lambda: index.query(queries, 5))
    tree, their_building = calls_of(lambda: BallTree(ROWS, metric=Counted()))
    (_, ids), their_querying = calls_of(lambda: tree.query(queries, 5))
    assert index.algorithm == "vptree"
    assert_array_equal(found.ids, ids)
    assert 3 * querying < their_querying
    assert building + querying < their_building + their_querying
    model = NearestNeighbors(metric=metric).fit(ROWS)
    assert calls_of(lambda: model.kneighbors(queries))[1] == querying


def test_nothing_is_skipped_for_an_undeclared_function():
    for metric in (Counted(), Metric.from_function(Counted())):
        assert calls_of(lambda: Index(ROWS, metric).query(ROWS[:2], 1))[1] == 6000  # noqa: B023
        with pytest.raises(ValueError, match="cannot serve"):
            Index(ROWS, metric, algorithm="vptree")


def test_one_query_builds_no_tree():
    metric = Metric.from_function(Counted(), is_metric=True)
    assert calls_of(lambda: search(ROWS, ROWS[:1], 1, metric=metric))[1] == 3000


def test_the_drop_ins_take_a_declared_metric():
    rows, labels = ROWS[:400], ROWS[:400, 0] > 0.5
    for make in (
        KNeighborsClassifier,
        lambda **x: KNeighborsClassifier(algorithm="ball_tree", **x),
    ):
        ours, plain = (make(**x).fit(rows, labels) for x in ({"metric": METRIC}, {}))
        assert_array_equal(ours.predict(ROWS[400:450]), plain.predict(ROWS[400:450]))
        assert_array_equal(ours.kneighbors(ROWS[400:450])[1], plain.kneighbors(ROWS[400:450])[1])
    assert_array_equal(
        DBSCAN(0.12, metric=METRIC).fit_predict(rows), DBSCAN(0.12).fit_predict(rows)
    )


def test_an_error_in_the_tree_ends_the_call_and_loses_nothing():
    index = Index(ROWS[:500], METRIC)
    with pytest.raises(ValueError, match="same number of dimensions"):
        index.query([[1, 2]], 1)
    with pytest.raises(ValueError, match="same number of dimensions"):
        index.add(ROWS[:900, :2])
    assert (len(index), index.query(ROWS[7:8], 1).ids.item()) == (500, 7)


def test_declarations_are_part_of_the_measure():
    similar = Metric.from_function(math.dist, larger_is_nearer=True)
    assert len({METRIC, similar, Metric(math.dist), Metric.from_function(math.dist)}) == 3
    assert (len(METRIC.axioms), similar.axioms, similar.larger_is_nearer) == (4, set(), True)
    for metric in (METRIC, similar):
        copy = pickle.loads(pickle.dumps(metric))
        assert (copy, copy.axioms, repr(copy)) == (metric, metric.axioms, repr(metric))
    assert repr(METRIC).endswith("is_metric=True)")


def test_bad_declarations_are_refused():
    with pytest.raises(ValueError, match="A similarity is no metric"):
        Metric.from_function(math.dist, larger_is_nearer=True, is_metric=True)
    with pytest.raises(TypeError, match="must be callable"):
        Metric.from_function("cosine")
    with pytest.raises(TypeError, match="is_metric is 'no'"):
        Metric.from_function(math.dist, is_metric="no")
