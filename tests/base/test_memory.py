"""Memory follows the job: it is given back, no copy is made without need, and limits are heeded."""

import gc
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import knncore
from knncore import Index, KNNClassifier, KNNRegressor, Metric, pairwise, search, top_k
from knncore._base import resources
from platforms import posix_only
from reference import assert_same_bits, assert_same_neighbors
from samples import SPACE

RNG = np.random.default_rng(0)


def traced(call):
    """The result, and the megabytes that are held after the call and at its peak."""
    gc.disable()
    tracemalloc.start()
    try:
        return call(), *(size / 1e6 for size in tracemalloc.get_traced_memory())
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.fixture
def limit_memory(monkeypatch):
    def limit(size):
        for module in knncore._base.arguments, knncore._search.searcher:
            monkeypatch.setattr(module, "memory_limit", lambda: size)

    return limit


MEASURES = {
    "route": lambda: (
        Metric("travel_time", graph=(RNG.integers(0, 99, (10**5, 2)), RNG.random(10**5))),
        [0, 1],
    ),
    "weights": lambda: (Metric("minkowski", w=RNG.random(10**5)), np.ones((2, 10**5))),
    "learned": lambda: ("mahalanobis", RNG.random((400, 300))),
}


@pytest.mark.parametrize("make", MEASURES.values(), ids=MEASURES)
def test_a_deleted_index_takes_its_measure_with_it(make):
    def use():
        metric, rows = make()
        Index(rows, metric).query(rows[:1], 1)

    use()
    assert traced(lambda: [use() for _ in range(4)])[1] < 0.3


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        ({"cgroup": "0::/a/b", "a/memory.max": "5000", "a/b/memory.max": "max"}, 5000),
        ({"cgroup": "3:memory:/a", "memory/a/memory.limit_in_bytes": "7000"}, 7000),
        ({"cgroup": "3:memory:/", "memory/memory.limit_in_bytes": str(2**63 - 4096)}, None),
    ],
)
@posix_only
def test_a_control_groups_limit_is_read(tmp_path, files, limit):
    for name, text in files.items():
        path = tmp_path / ("proc/self" if name == "cgroup" else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert resources.memory_limit(tmp_path) == (
        limit or resources.memory_limit(tmp_path / "no groups")
    )


def test_a_result_beyond_the_limit_is_refused(limit_memory):
    rows = RNG.random((3000, 2))
    limit_memory(50_000_000)
    for call in (pairwise, lambda x: search(x, x, 2000), lambda x: Index(x).query_pairs(2)):
        with pytest.raises(MemoryError):
            call(rows)
    assert pairwise(rows[:2000]).shape == (2000, 2000)


@pytest.mark.parametrize("n_queries", [64, 100_000])
def test_a_radius_search_is_judged_by_its_hits_and_not_by_a_sample(n_queries, limit_memory):
    index, queries = Index(RNG.random((50_000, 2))), RNG.random((n_queries, 2))
    sampled = knncore._search.searcher.sample_positions(n_queries, min(n_queries // 64 + 1, 256))
    limit_memory(40_000_000)
    radii = np.zeros(n_queries)
    radii[sampled[0]] = 2
    assert len(index.query_radius(queries, radii).ids) == 50_000
    radii[:64], radii[sampled] = 2, 0
    with pytest.raises(MemoryError, match="Lower the radius"):
        index.query_radius(queries, radii)


@pytest.mark.parametrize("form", [list, pl.Series, pd.Series])
@pytest.mark.parametrize("n_classes", [5, 20_000])
def test_one_long_label_does_not_widen_the_others(form, n_classes):
    labels, rows = [f"c{i % n_classes}" for i in range(20_000)], np.arange(20_000.0)[:, None]
    labels[7] = "x" * 5000
    y = form(labels)
    predicted, _, peak = traced(lambda: KNNClassifier(1).fit(rows, y).predict(rows))
    assert predicted.tolist() == labels
    assert peak < 20
    groups, _, peak = traced(lambda: SPACE.encode(np.zeros((20_000, 3)), y).groups)
    assert groups.tolist() == sorted(set(labels))
    assert peak < 30


def test_a_long_label_may_come_later():
    model = KNNClassifier(1).fit(np.arange(9000)[:, None], [f"c{i}" for i in range(9000)])
    predicted, _, peak = traced(
        lambda: model.partial_fit([[-5]], ["x" * 5000]).predict([[-5], [3]])
    )
    assert predicted.tolist() == ["x" * 5000, "c3"]
    assert peak < 10


@pytest.mark.parametrize("kind", [KNNClassifier, KNNRegressor])
def test_sparse_targets_stay_sparse(kind):
    rows = np.arange(20_000.0)[:, None]
    y = scipy.sparse.csr_array(scipy.sparse.random(20_000, 1000, 0.004, random_state=RNG) > 0)
    model, _, peak = traced(lambda: pickle.loads(pickle.dumps(kind(1).fit(rows, y))))
    assert_array_equal(model.predict(rows[:50]), y[:50].toarray())
    assert peak < 25


@pytest.mark.parametrize("kind", [KNNClassifier, KNNRegressor])
def test_sparse_targets_give_what_dense_ones_do(kind):
    rows, y = RNG.random((90, 2)), RNG.integers(-1, 3, (90, 4)) * (RNG.random((90, 4)) < 0.3)
    y[:30, 0], y[:, 1] = 5, 0
    options, found = {"class_weight": "balanced"} if kind is KNNClassifier else {}, []
    for form in np.asarray, scipy.sparse.coo_array:
        model = kind(3, weights="distance", **options).fit(rows[:30], form(y[:30]))
        model = pickle.loads(pickle.dumps(model)).partial_fit(rows[30:50], y[30:50])
        model.partial_fit(rows[50:], form(y[50:]), np.arange(40)).forget(range(0, 90, 2))
        model = pickle.loads(pickle.dumps(model.forget([1, 3])))
        why, scores = model.explain(rows), knncore.select_k(model, rows, form(y), [1, 4]).scores
        found.append([why.prediction, why.targets, why.shares, model.score(rows, form(y)), scores])
    for dense, sparse in zip(*found, strict=True):
        assert_array_equal(sparse, dense, strict=True)


@pytest.fixture(scope="module")
def windows():
    return sliding_window_view(RNG.standard_normal(200_000), 256)  # 400 MB as a matrix.


def test_sliding_queries_may_meet_an_iterator_of_ids(windows):
    few = windows[[5, 199_000]]
    assert search(few, windows, 1, ids=iter([7, 3])).ids[[5, 199_000], 0].tolist() == [7, 3]


def test_sliding_windows_are_never_copied_whole(windows):
    few, whole = windows[[5, 150_000, 199_000]], np.array(windows)
    for call in [
        lambda x: search(x, few, 4),
        lambda x: search(few, x, 2),
        lambda x: Index(few).query(x, 2, max_distance=22),
        lambda x: top_k(x, 2),
    ]:
        found, _, peak = traced(lambda call=call: call(windows))
        assert_same_neighbors(found, call(whole))
        assert peak < 150
    for call in [
        lambda x: pairwise(few, x),
        lambda x: pairwise(few[0], x),
        lambda x: pairwise(x, few),
    ]:
        found, _, peak = traced(lambda call=call: call(windows))
        assert_same_bits(found, call(whole))
        assert peak < 150
