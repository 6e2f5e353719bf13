"""Every measure, on its own kind of items, under the one contract."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from knncore import Index, KNNClassifier, KNNRegressor, check_axioms, paired, pairwise, search
from knncore._kernels import isa as instruction_sets
from reference import assert_same_bits, assert_same_flat, assert_same_neighbors, padded, ranked
from samples import CASES, taken

every_case = pytest.mark.parametrize("case", CASES, ids=str)


@every_case
def test_every_route_gives_the_same_bits(isa, case):
    rows, queries = case.items(300), case.items(20, seed=1)
    metric = case.metric.fit(rows)
    found = pairwise(queries, rows, metric=case.metric, threads=2)
    assert_same_bits(pairwise(taken(queries, [3, 7]), rows, metric=metric), found[[3, 7]])
    assert_same_bits(paired(queries, taken(rows, range(20)), metric=metric), found.diagonal())
    index = Index(rows, metric)
    assert metric(index.rows(5), index.rows(9)) == pairwise(rows, metric=metric)[5, 9]
    instruction_sets.select("generic")
    assert_same_bits(pairwise(queries, rows, metric=metric, threads=1), found)


@every_case
def test_updates_radius_filters_and_storage(case, tmp_path):
    items, queries = case.items(420), case.items(9, seed=1)
    index = Index(taken(items, range(300)), case.metric)
    for first in range(300, 420, 40):
        index.add(taken(items, range(first, first + 40)))
    index.remove(np.arange(0, 420, 7))
    live, metric = index.ids, index.metric
    copies = [index, pickle.loads(pickle.dumps(index))]
    assert b"knncore._" not in pickle.dumps(index)
    if metric.name != "callable":
        index.save(tmp_path / "index")
        copies += [Index.load(tmp_path / "index", mmap=mmap) for mmap in (False, True)]
    distances, ids = ranked(pairwise(queries, taken(items, live), metric=metric), metric, live)
    among = pairwise(taken(items, live), metric=metric)
    radius, lists = distances[:, 10], [row[i::3] for i, row in enumerate(ids)]
    inside = (
        distances >= radius[:, None] if metric.larger_is_nearer else distances <= radius[:, None]
    )
    for copy in copies:
        assert copy.metric == metric
        assert_same_neighbors(copy.query(queries, 4), (distances[:, :4], ids[:, :4]))
        within = [(d[keep], i[keep]) for d, i, keep in zip(distances, ids, inside, strict=True)]
        assert_same_flat(copy.query_radius(queries, radius), within)
        allowed = [(distances[i, i::3], lists[i]) for i in range(9)]
        assert_same_neighbors(copy.query(queries, 2, allow=lists), padded(allowed, 2))
        assert_same_bits(pairwise(copy.rows(live[:30]), copy.rows(live), metric=metric), among[:30])
    own_distances, own_ids = ranked(among, metric, live)
    others = own_ids != live[:, None]
    expected = [part[others].reshape(len(live), -1)[:, :3] for part in (own_distances, own_ids)]
    assert_same_neighbors(index.query_self(3), expected)
    assert_array_equal(copies[-1].add(taken(items, [0])), [420])


@every_case
def test_an_empty_index_fills_and_no_queries_give_no_results(case, tmp_path):
    rows = case.items(30)
    metric, none = case.metric.fit(rows), taken(rows, np.arange(0))
    index = Index(none, metric)
    if metric.name != "callable":
        index.save(tmp_path / "empty")
        index = Index.load(tmp_path / "empty")
    index.add(rows)
    assert_same_neighbors(index.query(rows, 2), search(rows, rows, 2, metric=metric))
    assert index.query(none, 2).ids.shape == (0, 2)
    assert pairwise(none, rows, metric=metric).shape == (0, 30)


@every_case
def test_both_predictors(case):
    rows, queries = case.items(90), case.items(7, seed=1)
    distances, ids = search(rows, queries, 1, metric=case.metric)
    queries, nearest = taken(queries, np.flatnonzero(distances < np.inf)), ids[distances < np.inf]
    for model in (KNNClassifier(1, metric=case.metric), KNNRegressor(1, metric=case.metric)):
        model = pickle.loads(pickle.dumps(model.fit(rows, np.arange(90))))
        assert_array_equal(model.predict(queries), nearest)


@every_case
def test_declared_axioms_hold(case):
    for seed in range(3):
        sample = case.items(70, seed)
        metric = case.metric.fit(sample)
        report = check_axioms(metric, sample)
        assert metric.axioms <= report.axioms, str(report)
