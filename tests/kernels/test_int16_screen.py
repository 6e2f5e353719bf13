"""The screen of 16-bit codes, made on the way or stored."""

import numpy as np
import pytest

import hostile
from answers import check_every_query, check_through_updates, shuffled_ids
from knncore import Index, Metric, search
from knncore._index.index import store_of
from knncore._search.algorithms import INT16_SCREEN
from knncore._search.planner import Planner
from reference import assert_same_neighbors

NAMES = "euclidean sqeuclidean cosine correlation inner_product seuclidean chebyshev"


@pytest.fixture(params=["on the way", "stored"])
def forced(request, monkeypatch):
    def build(planner, rows, ids, *_, **__):
        screen = INT16_SCREEN.build(planner.measure, rows, ids, 1, 2, None)
        if request.param == "stored":
            screen.store(rows, 2, None)
        return screen

    monkeypatch.setattr(Planner, "build", build)


@pytest.mark.parametrize("kind", hostile.KINDS)
def test_hostile_data(isa, forced, kind):
    for width, n_queries, dtype in [(1, 5, float), (13, 50, np.float32), (523, 17, float)]:
        rows, queries = hostile.rows_and_queries(kind, 300, width, n_queries)
        rows = rows if kind in (hostile.huge, hostile.tiny) else rows.astype(dtype)
        for name in NAMES.split():
            check_every_query(Index(rows, name), queries, ks=[3])


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_updates_and_shared_rows(isa, forced, dtype):
    rows, queries = hostile.rows_and_queries(hostile.gaussian, 9000, 37, 20)
    rows, queries = (30 * abs(rows)).astype(dtype), 30 * abs(queries)
    check_through_updates(Index(rows, ids=shuffled_ids(9000)), queries)


def test_rounding_errors_that_all_point_one_way(isa, forced):
    """Rows are opposite in pairs, so their centre is near 0, and every code errs alike."""
    lengths = np.random.default_rng(0).uniform(1, 1.001, (400, 1))
    for width in range(500, 520):
        rows = np.ones(width) * lengths * (-1) ** np.arange(400)[:, None]
        check_every_query(Index(rows), rows[:8] * 1.0001, ks=[2])


def test_clusters_that_it_cannot_resolve_are_scanned(isa, forced):
    rows, queries = hostile.rows_and_queries(hostile.far_clusters, 30_000, 9, 8)
    rows[::2] = rows[0] + 1e-3 * hostile.gaussian(np.random.default_rng(0), 15_000, 9)
    check_every_query(Index(rows), rows[:16:2] + 1e-4, ks=[1], threads=1)
    check_every_query(Index(rows), queries, ks=[1], threads=1)


@pytest.mark.parametrize("metric", [Metric("euclidean"), Metric("cosine")], ids=repr)
def test_very_wide_rows_get_it_by_themselves(metric):
    rows, queries = hostile.rows_and_queries(hostile.gaussian, 600, 12_000, 9)
    index = Index(rows.astype(np.float32), metric, algorithm="screen")
    assert store_of(index).latest.segments[0].algorithm is INT16_SCREEN
    check_every_query(index, queries, ks=[5])


def test_a_few_queries_get_it_by_themselves():
    rows, queries = hostile.rows_and_queries(hostile.gaussian, 20_000, 64, 30)
    planner = store_of(Index(rows[:1])).planner
    assert planner.cheapest(len(rows), 30)[1] is INT16_SCREEN
    assert_same_neighbors(search(rows, queries, 9), search(rows, queries, 9, algorithm="scan"))
