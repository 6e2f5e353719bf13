"""An index that changes always answers as a fresh scan of its live rows would."""

import multiprocessing
import pickle
import tempfile
import threading
import tracemalloc
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from numpy.testing import assert_array_equal

from knncore import Index, Metric, pairwise
from knncore._search.planner import Planner
from platforms import IS_WINDOWS, posix_only
from reference import (
    ALGORITHMS,
    assert_same_flat,
    assert_same_neighbors,
    at_most_per_group,
    filtered,
    padded,
)

METRICS = [
    Metric("euclidean"),
    Metric("manhattan"),
    Metric("cosine"),
    Metric("l2", period=[5, None, 3]),
]


class LivingIndexes(RuleBasedStateMachine):
    """One index of each algorithm, beside dicts from id to row, to key and to group."""

    @initialize(
        metric=st.sampled_from(METRICS),
        n=st.sampled_from([0, 3, 2500]),
        seed=st.integers(0, 99),
        dtype=st.sampled_from([np.uint8, np.int8, np.float16]),
        upkeep=st.sampled_from(["auto", "manual"]),
    )
    def start(self, metric, n, seed, dtype, upkeep):
        self.rng, self.metric = np.random.default_rng(seed), metric
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=IS_WINDOWS)
        self.counter, self.saves = count(), count()  # Windows keeps hold of a mapped file.
        self.model, self.key_of, self.group_of, self.next_id = {}, {}, {}, 0
        rows, names = self.points(n).astype(dtype), self.names(n)
        self.indexes = [
            Index(rows, metric, algorithm=a, upkeep=upkeep, **names) for a in ALGORITHMS
        ]
        self.record(range(n), rows.astype(float), **names)
        self.make_filters()

    def teardown(self):
        self.indexes = []
        if hasattr(self, "folder"):
            self.folder.cleanup()

    def points(self, n):
        return self.rng.integers(0, 7, (n, 3)).astype(float)

    def names(self, n):
        keys = [f"key {next(self.counter)}" for _ in range(n)]
        return {"keys": keys, "groups": self.rng.geometric(0.4, n).tolist()}

    def record(self, ids, rows, keys, groups):
        for table, values in [(self.model, rows), (self.key_of, keys), (self.group_of, groups)]:
            table.update(zip(ids, values, strict=True))
        self.next_id = max([self.next_id - 1, *ids]) + 1

    def make_filters(self):
        """These are kept through later updates, each with the rule that it must follow."""
        ids = set(self.some_ids(0.3))
        self.rules_of_filters = [lambda i: self.group_of[i] == 1, lambda i: i not in ids]
        self.filters = [(i.filter(groups=1), i.filter(ids, invert=True)) for i in self.indexes]

    def some_ids(self, share):
        return [i for i in self.model if self.rng.random() < share]

    def expected(self, queries, **options):
        rows = np.reshape(list(self.model.values()), (-1, 3))
        return filtered(rows, queries, self.metric, np.array(list(self.model), np.int64), **options)

    @rule(
        n=st.sampled_from([0, 1, 40, 300]),
        scale=st.sampled_from([1, 0.5, 1e9 + 0.1]),
        own=st.booleans(),
    )
    def add(self, n, scale, own):
        rows, ids = scale * self.points(n), list(range(self.next_id, self.next_id + n))
        if own:
            free = sorted(set(range(self.next_id + 2 * n)) - set(self.model))
            ids = self.rng.permutation(free)[:n].tolist()
        names = self.names(n)
        for index in self.indexes:
            assert index.add(rows, ids if own else None, **names).tolist() == ids
        self.record(ids, rows, **names)

    @rule(share=st.sampled_from([0.001, 0.05, 1]), n_new=st.sampled_from([0, 1, 300]))
    def upsert(self, share, n_new):
        known = self.some_ids(share)
        ids = [*known, *range(self.next_id, self.next_id + n_new)]
        rows, names = self.points(len(ids)), self.names(len(ids))
        names["keys"][: len(known)] = [self.key_of[i] for i in known]
        for index in self.indexes:
            assert index.upsert(rows, **names).tolist() == ids
        self.record(ids, rows, **names)

    @rule()
    def optimize(self):
        for index in self.indexes:
            index.optimize()

    @rule(
        share=st.sampled_from([0.001, 0.05, 0.5, 1]), missing=st.sampled_from(["error", "ignore"])
    )
    def remove(self, share, missing):
        ids = self.some_ids(share) + [self.next_id] * (missing == "ignore")
        for index in self.indexes:
            index.remove(ids, missing=missing)
        self.model = {i: self.model[i] for i in self.model.keys() - ids}

    @precondition(lambda self: self.model)
    @rule()
    def fail_to_update(self):
        known = next(iter(self.model))
        for index in self.indexes:
            with pytest.raises(ValueError, match="in the index already"):
                index.add(self.points(2), [self.next_id, known], **self.names(2))
            with pytest.raises(ValueError, match="more than once"):
                index.upsert(self.points(2), keys=[self.key_of[known]] * 2)
            with pytest.raises(ValueError, match="not an id in the index"):
                index.remove([known, self.next_id])

    @precondition(lambda self: self.model)
    @rule(
        k=st.sampled_from([1, 5, 40]),
        n=st.sampled_from([1, 60]),
        share=st.sampled_from([None, 0.02, 0.9]),
        each=st.booleans(),
    )
    def query(self, k, n, share, each):
        k, queries = min(k, len(self.model)), self.points(n)
        allow = lists = None
        if share:
            lists = [self.some_ids(share) for _ in range(n)] if each else [self.some_ids(share)] * n
            allow = lists if each else lists[0]
        expected = padded(self.expected(queries, allow=lists), k)
        for index in self.indexes:
            assert_same_neighbors(index.query(queries, k, allow=allow), expected)

    @rule(which=st.integers(0, 1), k=st.sampled_from([1, 12]), most=st.sampled_from([None, 2]))
    def query_through_a_kept_filter(self, which, k, most):
        queries, chosen = self.points(20), set(filter(self.rules_of_filters[which], self.model))
        excluded = [self.some_ids(0.02) for _ in queries]
        lists = self.expected(queries, allow=[chosen.difference(some) for some in excluded])
        expected = padded(at_most_per_group(lists, self.group_of, most or k), k)
        for index, filters in zip(self.indexes, self.filters, strict=True):
            options = {"allow": filters[which], "exclude": excluded, "per_group": most}
            assert_same_neighbors(index.query(queries, k, pad=True, **options), expected)

    @rule(radius=st.sampled_from([0, 0.01, 1]))
    def query_radius(self, radius):
        queries = self.points(9)
        expected = self.expected(queries, limit=radius)
        for index in self.indexes:
            assert_same_flat(index.query_radius(queries, radius), expected)
            assert index.count_radius(queries, radius).tolist() == [len(i) for _, i in expected]

    @precondition(lambda self: 3 < len(self.model) < 1500)
    @rule()
    def query_own_rows(self):
        ids = sorted(self.model)
        rows = np.array([self.model[i] for i in ids])
        others = [
            (d[i != own], i[i != own]) for own, (d, i) in zip(ids, self.expected(rows), strict=True)
        ]
        groups = np.array([self.group_of.get(i, 0) for i in range(self.next_id)])
        apart = [
            (d[groups[i] != groups[own]], i[groups[i] != groups[own]])
            for own, (d, i) in zip(ids, others, strict=True)
        ]
        n_pairs = np.triu(pairwise(rows, metric=self.metric) <= 0, 1).sum()
        for index in self.indexes:
            assert_same_neighbors(index.query_self(3), padded(others, 3))
            assert_same_neighbors(index.query_self(3, other_groups=True), padded(apart, 3))
            assert len(index.query_pairs(0).ids) == n_pairs

    @rule(way=st.sampled_from(["load", "mmap", "pickle"]), prepared=st.booleans())
    def store_and_reopen(self, way, prepared):
        for place, index in enumerate(self.indexes):
            path = Path(self.folder.name, str(next(self.saves) if IS_WINDOWS else place))
            index.save(path, prepared=prepared)
            self.indexes[place] = (
                pickle.loads(pickle.dumps(index))
                if way == "pickle"
                else Index.load(path, mmap=way == "mmap")
            )
        self.make_filters()

    @invariant()
    def holds_the_models_rows(self):
        for index in self.indexes:
            assert len(index) == len(self.model)
            ids = sorted(self.model)
            assert index.ids.tolist() == ids
            keys = [self.key_of[i] for i in ids]
            assert (index.keys_of(ids).tolist(), index.ids_of(keys).tolist()) == (keys, ids)
            assert index.groups_of(ids).tolist() == [self.group_of[i] for i in ids]
            assert not index.has_keys([self.key_of[i] for i in self.key_of.keys() - ids]).any()
            assert_array_equal(
                index.rows(list(self.model)), np.reshape(list(self.model.values()), (-1, 3))
            )


TestLivingIndexes = LivingIndexes.TestCase


def test_our_ids_are_never_reused_but_the_callers_may_be():
    index = Index([[0], [1]])
    index.remove([1])
    assert index.add([5]) == [2]
    assert index.add([[6]], ids=[1]) == [1]
    assert index.query([7], 3).ids.tolist() == [1, 2, 0]
    with pytest.raises(ValueError, match="more than once"):
        index.remove([0, 0])
    index.add([0], ids=2**63 - 1)
    with pytest.raises(ValueError, match="counted ids up to"):
        index.add([0])


def test_storage_widens_only_if_it_must():
    index = Index(np.array([[1], [2]], np.uint8))
    index.add([[3.0]])
    assert index.rows(index.ids).dtype == np.uint8
    index.add([[-0.1]])
    assert index.rows(index.ids).ravel().tolist() == [1, 2, 3, -0.1]


def test_added_rows_are_copied_and_checked():
    index, rows = Index(np.empty((0, 1))), np.ones((300, 1))
    index.add(rows)
    rows[7] = np.nan
    with pytest.raises(ValueError, match="rows has NaN in row 7"):
        index.add(rows)
    assert index.count_radius([1], 0) == len(index) == 300


@pytest.mark.parametrize("algorithm", ["screen", "kdtree"])
def test_an_interrupted_update_changes_nothing(algorithm, monkeypatch):
    index = Index(np.arange(2000.0)[:, None], algorithm=algorithm)
    index.remove([0])

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Planner, "build", interrupt)
        for update in (lambda: index.remove(range(1, 900)), lambda: index.add(np.ones((900, 1)))):
            with pytest.raises(KeyboardInterrupt):
                update()
    index.remove([1999])
    assert_array_equal(index.query([0], 1998).ids, np.arange(1, 1999))
    assert index.add([0]) == [2000]


def test_adding_rebuilds_each_row_only_a_few_times(monkeypatch):
    rows, built = np.random.default_rng(0).random((30_000, 2)), []
    build = Planner.build
    monkeypatch.setattr(
        Planner,
        "build",
        lambda self, some, *a, **k: built.append(len(some)) or build(self, some, *a, **k),
    )
    index = Index(np.empty((0, 2)), algorithm="kdtree")
    for some in np.split(rows, 3000):
        index.add(some)
    assert len(rows) < sum(built) < 8 * len(rows)
    assert len(built) < 40
    index.query(rows, 1)  # Many queries make it worth indexing the newest rows too.
    assert all(len(s) < 256 or s.structure for s in index._store.latest.segments)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_memory_comes_back(algorithm):
    rows = np.random.default_rng(0).random((50_000, 16))
    tracemalloc.start()
    index = Index(rows, algorithm=algorithm)
    full = tracemalloc.get_traced_memory()[0]
    for some in np.split(np.arange(45_000), 45):
        index.remove(some)
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert left < 0.2 * full


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_query_beside_updates_sees_all_of_one_or_none(algorithm):
    rng = np.random.default_rng(0)
    rows, queries = rng.random((4000, 3)), rng.random((300, 3))
    index, extra = Index(rows, algorithm=algorithm), 10_000 + np.arange(300)
    before, stop = index.query(queries, 1).ids.ravel(), threading.Event()

    def churn():
        while not stop.is_set():
            index.remove(index.add(queries, extra))

    writer, seen = threading.Thread(target=churn), set()
    writer.start()
    try:
        seen = {tuple(index.query(queries, 1).ids.ravel()) for _ in range(100)}
    finally:
        stop.set()
        writer.join()
    assert seen <= {tuple(before), tuple(extra)}


def test_threads_that_add_get_distinct_ids():
    index = Index(np.empty((0, 1)))
    writers = [
        threading.Thread(target=lambda: [index.add([1]) for _ in range(300)]) for _ in range(4)
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert_array_equal(index.ids, np.arange(1200))


@pytest.mark.filterwarnings("ignore:.*fork")
@posix_only
def test_a_child_forked_during_an_update_can_update(monkeypatch):
    index = Index(np.arange(2000.0)[:, None])
    index.remove([0])
    build, midway, forked = Planner.build, threading.Event(), threading.Event()

    def pause(*args, **kwargs):
        midway.set()
        forked.wait()
        return build(*args, **kwargs)

    def in_child():
        index.remove([1999])
        assert_array_equal(index.ids, np.arange(1, 1999))

    monkeypatch.setattr(Planner, "build", pause)
    writer = threading.Thread(target=index.remove, args=(range(1, 900),))
    writer.start()
    midway.wait()
    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    forked.set()
    writer.join()
    child.join(30)
    assert child.exitcode == 0
