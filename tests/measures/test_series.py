import numpy as np
import pandas as pd
import pytest
from dtaidistance import dtw, dtw_ndim
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from knncore import Index, KNNClassifier, Metric, pairwise
from reference import assert_same_neighbors


def naive_warp(u, v, window=None, squared=True):
    """The distance and the path."""
    u, v = np.reshape(u, (len(u), -1)), np.reshape(v, (len(v), -1))
    n, m, r = len(u), len(v), np.inf if window is None else window
    costs = np.square(u[:, None] - v).cumsum(axis=2)[..., -1]
    costs = (costs if squared else np.sqrt(costs)).tolist()
    best = {(-1, -1): (0, None)}
    for i in range(n):
        for j in range(m):
            if -r - max(0, n - m) <= j - i <= r + max(0, m - n):
                before = [c for c in [(i - 1, j - 1), (i - 1, j), (i, j - 1)] if c in best]
                cell = min(before, key=lambda c: best[c][0])
                best[i, j] = costs[i][j] + best[cell][0], cell
    path = [(n - 1, m - 1)]
    while path[-1] != (0, 0):
        path.append(best[path[-1]][1])
    total = best[n - 1, m - 1][0]
    return np.sqrt(total) if squared else total, path[::-1]


def naive_ctw(u, v, n_components=None, window=None):
    size = max(len(u), len(v))
    path, least = [(t * len(u) // size, t * len(v) // size) for t in range(size)], np.inf
    for _ in range(50):
        white, on_path = [], np.transpose(path)
        for x, listed in zip((u, v), on_path, strict=True):
            x = x - x[listed].mean(axis=0)
            values, axes = np.linalg.eigh(x[listed].T @ x[listed] / len(path))
            kept = values > 1e-10 * values.max()
            white.append(x @ axes[:, kept] / np.sqrt(values[kept]))
        left, _, right = np.linalg.svd(white[0][on_path[0]].T @ white[1][on_path[1]], False)
        projected = white[0] @ left[:, :n_components], white[1] @ right.T[:, :n_components]
        value, new_path = naive_warp(*projected, window)
        least = min(least, value)
        if new_path == path:
            break
        path = new_path
    return least


def walks(rng, count, shortest, longest, channels):
    lengths = rng.integers(shortest, longest + 1, count)
    return [rng.standard_normal((n, channels)).cumsum(axis=0) for n in lengths]


@pytest.mark.parametrize("cost", ["squared", "euclidean"])
@given(
    lengths=st.sampled_from([(1, 3), (1, 14), (12, 12), (9, 11)]),
    channels=st.sampled_from([1, 3]),
    window=st.sampled_from([None, 0, 1, 4]),
    whole=st.booleans(),
    seed=st.integers(0, 999),
)
def test_values_and_pruned_searches(isa, cost, lengths, channels, window, whole, seed):
    rows = walks(np.random.default_rng(seed), 110, *lengths, channels)
    rows = [row.round() for row in rows] if whole else rows
    metric, queries = Metric("dtw", cost=cost, window=window), rows[:6]
    found = pairwise(queries, rows, metric=metric)
    assert found[0, :40].tolist() == [
        naive_warp(rows[0], v, window, cost == "squared")[0] for v in rows[:40]
    ]
    index, order = Index(rows, metric), np.argsort(found, kind="stable")
    assert_same_neighbors(index.query(queries, 3), (np.sort(found)[:, :3], order[:, :3]))
    assert_array_equal(index.count_radius(queries, found[:, 9]), (found <= found[:, [9]]).sum(1))


@pytest.mark.parametrize("window", [None, 0, 5])
def test_values_agree_with_dtaidistance(isa, window):
    rng, theirs = np.random.default_rng(0), {"window": None if window is None else window + 1}
    for channels, peer in [(1, dtw), (3, dtw_ndim)]:
        rows = [row.squeeze() for row in walks(rng, 6, 20, 40, channels)]
        expected = [[peer.distance(u, v, **theirs) for v in rows] for u in rows]
        assert_allclose(pairwise(rows, metric=Metric("dtw", window=window)), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "errors"), [("gunpoint", (13, 14)), ("italypowerdemand", (46, 51))]
)
def test_published_errors_on_the_ucr_sets(isa, shared, name, errors):
    data = np.load(shared / f"ucr_{name}.npz")
    for metric, wrong in zip(["euclidean", "dtw"], errors, strict=True):
        model = KNNClassifier(1, metric=metric).fit(data["x_train"], data["y_train"])
        assert (model.predict(data["x_test"]) != data["y_test"]).sum() == wrong


@pytest.mark.parametrize("params", [{}, {"n_components": 1}, {"window": 2}], ids=str)
def test_canonical_warping_follows_its_steps(isa, params):
    rng = np.random.default_rng(0)
    rows = [walks(rng, 1, 12, 20, channels)[0] for channels in (1, 2, 2, 3, 5)]
    rows.append(np.column_stack([rows[1], 2 * rows[1][:, 0], np.full(len(rows[1]), 0.1)])[2:])
    expected = [[naive_ctw(u, v, **params) for v in rows] for u in rows]
    assert_allclose(pairwise(rows, metric=Metric("ctw", **params)), expected, atol=1e-9)


def test_canonical_warping_is_blind_to_affine_maps(isa):
    rng, ctw = np.random.default_rng(0), Metric("ctw")
    track = walks(rng, 1, 40, 40, 3)[0]
    assert ctw(track, 1e200 * (track @ rng.standard_normal((3, 4)) + 7)) < 1e-9
    assert (ctw([0.1] * 3, [[0.7, 2]] * 5), ctw([0.1] * 3, [1, 2])) == (0, np.inf)
    assert ctw([1, -1, 1, -1], [1, 1, -1, -1]) < np.inf  # They are not correlated at all.


def test_series_as_they_come():
    block = np.random.default_rng(0).integers(0, 9, (4, 5, 2))
    expected = pairwise(list(block.astype(float)), metric="dtw")
    frames = [pd.DataFrame(series, columns=["x", "y"]) for series in block]
    for form in (block, np.asfortranarray(block.astype(">f4")), block.tolist(), frames):
        assert_array_equal(pairwise(form, metric="dtw"), expected)
    assert_array_equal(pairwise([frames[0][["y", "x"]]], frames, metric="dtw"), expected[:1])
    flat = block[..., 0]
    assert_array_equal(pairwise(pd.DataFrame(flat), metric="dtw"), pairwise(flat, metric="dtw"))


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ([1.0, 2.0], "put a single one in a list"),
        (np.ones(3), "put a single one in a list"),
        ([[1], []], r"queries\[1\] has shape \(0,\)"),
        ([[1], [1, 2, np.nan, 4]], r"queries\[1\] has NaN at point 2"),
        ([[[1, 2]]], "2 channels, but must have 1"),
        ([[1e200]], "overflow"),
        ([[1], [0, 1e-200]], r"queries\[1\] .* underflow"),
    ],
)
def test_bad_series(queries, message):
    with pytest.raises(ValueError, match=message):
        Index([[1, 2]], "dtw").query(queries, 1)


@pytest.mark.parametrize("cost", ["squared", "euclidean"])
def test_differences_whose_squares_underflow(isa, cost):
    rows = [[[x * 2.0**-600, 0], [1, 1]] for x in range(20, 0, -1)]
    found = Index(rows, Metric("dtw", cost=cost)).query([[[0, 0], [1, 1]]], 2)
    assert (found.ids.tolist(), found.distances.tolist()) == ([[19, 18]], [[2.0**-600, 2.0**-599]])
