"""Filters, exclusions and groups leave just the rows that a naive search of all would."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from knncore import Index, Metric
from reference import (
    ALGORITHMS,
    assert_same_flat,
    assert_same_neighbors,
    at_most_per_group,
    filtered,
    padded,
)

N_ROWS, N_QUERIES = 9000, 40


class Sample:
    """Rows with many ties and copies, in groups of very different sizes."""

    def __init__(self, algorithm, width, metric="euclidean"):
        rng = self.rng = np.random.default_rng(0)
        self.rows = rng.integers(0, 12, (N_ROWS, width)).astype(np.float32)
        self.rows[::7] = self.rows[0]
        self.ids, self.metric = 2 * rng.permutation(N_ROWS), metric
        self.groups = np.where(self.rows[:, 0] < 2, 99, rng.geometric(0.3, N_ROWS))
        self.index = Index(self.rows, metric, algorithm=algorithm, ids=self.ids, groups=self.groups)
        self.queries = self.rows[:N_QUERIES]

    def update(self):
        moved = slice(5, 500)
        self.rows[moved], self.groups[moved] = self.rows[moved][::-1], self.groups[moved] % 3
        self.index.upsert(self.rows[moved], self.ids[moved], groups=self.groups[moved])

    def lists(self, allowed, limit=None):
        return filtered(self.rows, self.queries, self.metric, self.ids, limit, allowed)

    def check(self, allowed, **options):
        """`allowed` has the ids that the options leave for each query."""
        lists = self.lists(allowed)
        for k in (1, 10, 90):
            assert_same_neighbors(self.index.query(self.queries, k, **options), padded(lists, k))
        radii = self.index.query(self.queries, 30).distances[:, -1]
        near = self.lists(allowed, radii)
        assert_same_flat(self.index.query_radius(self.queries, radii, **options), near)
        counts = self.index.count_radius(self.queries, radii, **options)
        assert counts.tolist() == [len(ids) for _, ids in near]
        own = self.ids[:N_QUERIES]
        others = [(d[i != one], i[i != one]) for one, (d, i) in zip(own, lists, strict=True)]
        assert_same_neighbors(self.index.query_self(5, of=own, **options), padded(others, 5))


@pytest.fixture(params=[(a, w) for a in ALGORITHMS[:3] for w in (3, 24)], ids=str)
def sample(request):
    return Sample(*request.param)


@pytest.mark.parametrize("chosen", [[1], [99], [12], [1, 2, 3, 99], [1000]], ids=str)
def test_a_filter_of_groups_stays_right(sample, chosen):
    inside = sample.index.filter(groups=chosen)
    outside = sample.index.filter(groups=chosen, invert=True)
    for _ in range(2):
        is_in = np.isin(sample.groups, chosen)
        sample.check([sample.ids[is_in]] * N_QUERIES, allow=inside)
        sample.check([sample.ids[is_in]] * N_QUERIES, exclude=outside)
        sample.check([sample.ids[~is_in]] * N_QUERIES, exclude=inside)
        sample.update()


def test_a_filter_that_is_used_often_gets_a_structure_and_stays_right(isa, sample):
    chosen = sample.index.filter(mask=sample.index.ids % 6 == 0)
    for _ in range(3):
        sample.index.query(sample.rows, 10, allow=chosen)
    for _ in range(2):
        sample.check([sample.ids[sample.ids % 6 == 0]] * N_QUERIES, allow=chosen)
        sample.update()


@pytest.mark.parametrize("count", [1, 17, 300])
def test_excluding_the_nearest(sample, count):
    sample.update()
    nearest = sample.index.query(sample.queries, count).ids
    sample.check([np.setdiff1d(sample.ids, some) for some in nearest], exclude=nearest)
    sample.check([np.setdiff1d(sample.ids, nearest[0])] * N_QUERIES, exclude=nearest[0])


def test_each_query_may_have_its_own_filter_or_ids(sample):
    index, ids, groups = sample.index, sample.ids, sample.groups
    kinds = [
        (index.filter(groups=1), ids[groups == 1]),
        (index.filter(ids[:4000], invert=True), ids[4000:]),
        (ids[::3].tolist(), ids[::3]),
        ([], ids[:0]),
    ]
    first, second = ([kinds[i] for i in sample.rng.integers(4, size=N_QUERIES)] for _ in range(2))
    allowed = [np.setdiff1d(a, b) for (_, a), (_, b) in zip(first, second, strict=True)]
    sample.check(allowed, allow=[a for a, _ in first], exclude=[b for b, _ in second])


@pytest.mark.parametrize(("k", "most"), [(5, 1), (10, 3), (100, 2), (100, 40), (4, 9)])
def test_the_best_rows_of_each_group(isa, sample, k, most):
    for allowed in (sample.ids, sample.ids[::3]):
        group_of = dict(zip(sample.ids.tolist(), sample.groups.tolist(), strict=True))
        lists = at_most_per_group(sample.lists([allowed] * N_QUERIES), group_of, most)
        found = sample.index.query(sample.queries, k, per_group=most, allow=allowed, threads=2)
        assert_same_neighbors(found, padded(lists, k))
        sample.update()


def test_one_query_that_two_threads_share_counts_each_group_once():
    rng = np.random.default_rng(0)
    rows, groups = rng.random((200_000, 16), np.float32), rng.integers(30, size=200_000)
    lists = at_most_per_group(filtered(rows, rows[:1]), groups, 2)
    for algorithm in ("scan", "screen"):
        found = Index(rows, algorithm=algorithm, groups=groups).query(rows[:1], 50, per_group=2)
        assert_same_neighbors(found, padded(lists, 50))


def test_neighbours_from_other_groups(isa, sample):
    sample.update()
    others = [sample.ids[sample.groups != group] for group in sample.groups[:N_QUERIES]]
    found = sample.index.query_self(
        6, of=sample.ids[:N_QUERIES], other_groups=True, max_distance=19
    )
    assert_same_neighbors(found, padded(sample.lists(others, 19), 6))


def test_padding_is_farthest_where_larger_is_nearer():
    index = Index([[1], [2], [3]], Metric("inner_product"), groups=[0, 1, 1])
    found = index.query([1], 4, per_group=1, pad=True)
    assert_array_equal(found, [[3, 1, -np.inf, -np.inf], [2, 0, -1, -1]])


@pytest.mark.parametrize("make", [list, np.array, pd.Series, np.uint8])
def test_a_mask_follows_the_ids_at_that_time(make):
    index = Index([[0], [1], [2]], ids=[30, 10, 20])
    chosen = index.filter(mask=make([True, False, True]))
    index.remove([10])
    index.add([[3], [4]], [5, 10])
    assert index.query([0], 3, allow=chosen).ids.tolist() == [30, 10, -1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda i: i.filter(mask=[True]), r"mask has shape \(1,\), .* 2 rows"),
        (lambda i: i.filter(mask=[0, 7]), "True or False"),
        (lambda i: i.filter([True, False]), "ids"),
        (lambda i: i.filter(), "exactly one"),
        (lambda i: i.filter([0], groups="a"), "exactly one"),
        (lambda i: i.filter(groups=1), "groups are text"),
        (lambda i: i.query([0], 1, allow=Index([[0]]).filter([0])), "allow .* another index"),
        (lambda i: i.query([0], 1, exclude=[Index([[0]]).filter([0])]), "exclude .* another"),
        (lambda i: i.query([0], 1, allow=[i.filter([0])] * 2), "2 collections"),
        (lambda i: i.query([0], 1, per_group=0), "per_group"),
        (lambda i: pickle.dumps(i.filter([0])), "cannot be pickled"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(Index([[0], [1]], groups=["a", "b"]))


@pytest.mark.parametrize("form", [int, np.int64, lambda i: [i], np.atleast_1d, np.atleast_2d])
@pytest.mark.parametrize("query", [[1, 0], [0, 0]])
def test_one_query_excludes_one_id(form, query):
    index = Index([[1, 0], [1, 1], [0, 1]], "cosine", algorithm="screen")
    assert index.query(query, 3, exclude=form(0)).ids.tolist() == [1, 2, -1]
    assert index.query(query, 2, exclude=form(0), allow=[0, 2]).ids.tolist() == [2, -1]


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_kept_filter_shares_the_axes_of_a_cascade(isa, dtype):
    rng = np.random.default_rng(0)
    rows = np.rint(5 * rng.normal(size=(20_000, 9)) @ rng.normal(size=(9, 200))).clip(-128, 127)
    index = Index(rows, algorithm="screen", dtype=dtype)
    chosen, expected = index.filter(index.ids[::3]), Index(rows[::3], ids=index.ids[::3])
    for _ in range(8):
        found = index.query(rows[:2000], 3, allow=chosen)
        assert_same_neighbors(found, expected.query(rows[:2000], 3))
    snapshot = index._store.latest
    subset = chosen._inside.selection.subset(snapshot.segments[0], snapshot.labels)
    assert subset._structure.point_map is snapshot.segments[0].structure.point_map


@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
@pytest.mark.parametrize("n_groups", [300, 700, 4000])
def test_very_many_rows_per_group(metric, n_groups):
    rng = np.random.default_rng(0)
    rows, groups = rng.integers(9, size=(5000, 3)), rng.integers(n_groups, size=5000)
    index, options = Index(rows, metric, groups=groups), {"exclude": [[0], [1, 2], []]}
    for limit in None, [3, 40, 90]:
        distances, ids = index.query(rows[:3], 5000, max_distance=limit, **options)
        lists = [(d[i >= 0], i[i >= 0]) for d, i in zip(distances, ids, strict=True)]
        expected = padded(at_most_per_group(lists, groups, 2), 1000, metric == "inner_product")
        found = index.query(rows[:3], 1000, per_group=2, max_distance=limit, **options)
        assert_same_neighbors(found, expected)


def test_a_tuple_is_one_label_among_tuples():
    index = Index([[0], [1], [2]], groups=[(1, 1), (1, 2), (2, 1)])
    assert index.query([2], 1, allow=index.filter(groups=index.groups_of(0))).ids.tolist() == [0]
    assert index.query([0], 1, exclude=index.filter(groups=((1, 1), (1, 2)))).ids.tolist() == [2]
    assert index.groups_of(index.add([[3], [4]], groups=(1, 2))).tolist() == [(1, 2), (1, 2)]
    with pytest.raises(TypeError, match="groups are tuples"):
        index.add([5], groups="1")


def test_filters_that_were_looked_up():
    index = Index([[0], [1]], groups=["a", "b"])
    filters = pd.Series(["b", "a"]).map({group: index.filter(groups=group) for group in "ab"})
    assert index.query([[0], [0]], 1, allow=filters).ids.tolist() == [[1], [0]]
    for each in [filters[0], None], [None, None], [[0], None]:
        with pytest.raises(TypeError, match="allow has None"):
            index.query([[0], [0]], 1, allow=each)
