"""The same bits under any rounding mode and flush-to-zero setting, which is left as it was."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import knncore
from float_states import controls, every_float_state, float_state, set_float_state
from knncore import Index, KNNClassifier, KNNRegressor, Metric, diagnostics, pairwise, search
from knncore.sklearn import KNeighborsRegressor
from reference import assert_same_bits, assert_same_neighbors
from samples import CASES, SPACE

RNG = np.random.default_rng(0)
ROWS, TARGETS = RNG.random((400, 3)) * 3, RNG.random(400)
TINY = (RNG.random((3000, 3)) * 1e-40).astype(np.float32)
LABELS = TARGETS > 0.5


def updated():
    index = Index(TINY[:300])
    index.add(ROWS)  # Widens the subnormal rows.
    return index.rows(index.ids)


def in_chunks():
    rows = da.from_array(ROWS, 100)
    found = knncore.dask.search(rows, ROWS[:9], 3, metric="seuclidean")
    counts, edges = knncore.dask.histogramdd(rows, 3, density=True, weights=TARGETS)
    return dask.compute(*found, counts, *edges, scheduler="synchronous")


def summed():
    chunks = [SPACE.encode(ROWS[i::9], i + LABELS[i::9], weights=TARGETS[i::9]) for i in range(9)]
    return sum(chunks).counts


CALLS = {
    "add": updated,
    "top_k": lambda: knncore.top_k(TINY, 2),
    "merge": lambda: knncore.merge([(TINY[:9, :1], np.full((9, 1), i)) for i in (3, 2)], 1),
    "histogramdd": lambda: knncore.histogramdd(TINY, 3, weights=TARGETS.repeat(8)[:3000])[0],
    "scaler": lambda: knncore.RangeScaler().fit_transform(ROWS),
    "regressor": lambda: KNNRegressor(normalize="standard").fit(ROWS, TARGETS).predict(ROWS),
    "classifier": lambda: KNNClassifier(weights=np.exp).fit(ROWS, LABELS).predict_proba(ROWS),
    "select_k": lambda: knncore.select_k(KNNRegressor(), ROWS, TARGETS, [1, 3]).scores,
    "drop-in": lambda: (
        KNeighborsRegressor(weights="distance").fit(TINY[:400], TARGETS).predict(TINY)
    ),
    "novelty": lambda: diagnostics.novelty(ROWS, ROWS[:9]).distances,
    "embed": lambda: SPACE.embed(SPACE.encode(ROWS, LABELS, weights=TARGETS), power=0.5),
    "sum": summed,
    "edges": lambda: knncore.ensembles.Regular(7, 0.1, 0.8).edges,
    "dask": in_chunks,
}
ROWS[:, 2] = np.floor(ROWS[:, 2])  # The space's categories.


@every_float_state
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_kind_of_call(state, call):
    expected = pickle.dumps(call())
    with float_state(state):
        found = call()
    assert pickle.dumps(found) == expected


@every_float_state
@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_measure(state, case):
    rows, queries = case.items(60), case.items(9, seed=1)
    expected = search(rows, queries, 5, metric=case.metric)
    with float_state(state):
        found = Index(rows, pickle.loads(pickle.dumps(case.metric))).query(queries, 5)
    assert_same_neighbors(found, expected)


@every_float_state
@pytest.mark.parametrize("algorithm", ["scan", "screen", "kdtree"])
def test_subnormal_rows_whenever_the_state_is_set(isa, state, algorithm):
    before, expected = Index(TINY, algorithm=algorithm), search(TINY, TINY, 4, algorithm="scan")
    with float_state(state):
        during = Index(TINY, algorithm=algorithm, threads=2)
        found = before.query(TINY, 4, threads=2)
        far = pairwise([[1, 0]], [[1e308, 0]], metric="cosine")
    assert_same_neighbors(found, expected)
    assert_same_neighbors(during.query(TINY, 4), expected)
    assert_array_equal(far, [[0]])


@every_float_state
def test_the_state_is_restored_after_an_error(state):
    with float_state(state), pytest.raises(ValueError, match="NaN"):
        Index([[np.nan]])


@every_float_state
def test_a_callback_that_changes_the_state_changes_no_result(state):
    def gap(a, b):
        distance = float(abs(a - b).sum())
        set_float_state(state)
        return distance

    usual, metric = controls(), Metric("minkowski", p=2.5)
    found = pairwise(
        TINY[:2000], metric=metric, threads=1, progress=lambda *_: set_float_state(state)
    )
    assert_same_bits(found, pairwise(TINY[:2000], metric=metric))
    assert_same_bits(pairwise(ROWS[:9], metric=gap), abs(ROWS[:9, None] - ROWS[:9]).sum(axis=2))
    assert controls() == usual
