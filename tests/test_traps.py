"""Faults that users of other libraries have met, each for every algorithm."""

from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from knncore import Index, KNNRegressor, Metric, search
from reference import ALGORITHMS

pytestmark = pytest.mark.parametrize("algorithm", ALGORITHMS)
BOUNDED = ("screen", "kdtree")


def column(values, dtype=float):
    return np.array(values, dtype).reshape(-1, 1)


def expect(found, ids, distances):
    assert found.ids.tolist() == ids
    assert found.distances.tolist() == distances


def test_timestamps_stay_apart(isa, algorithm):
    expect(search(1.7e9 + column(range(6)), [1.7e9 + 5], 2, algorithm=algorithm), [5, 4], [0, 1])


@pytest.mark.parametrize("batch", [1, 1000])
def test_batch_size_changes_nothing(isa, algorithm, batch):
    rows = np.full((3, 128), 4096, np.float32)
    rows[:, 0] += [2, 1, 0]
    found = search(rows, rows[[2] * batch], 2, algorithm=algorithm)
    expect(found, [[2, 1]] * batch, [[0, 1]] * batch)


@pytest.mark.parametrize("values", [[3e200, 1e200], [3e-200, 1e-200]])
def test_squares_out_of_range(isa, algorithm, values):
    expect(search(column(values), [0], 2, algorithm=algorithm), [1, 0], values[::-1])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_bytes_do_not_wrap(isa, algorithm, metric):
    rows, query = column([250], np.uint8), np.array([3], np.uint8)
    expect(search(rows, query, 1, metric=metric, algorithm=algorithm), [0], [247])


def test_integers_are_not_rounded_in_silence(algorithm):
    with pytest.raises(ValueError, match="row 1"):
        search(column([2**53, 2**53 + 1], np.int64), [2**53 + 1], 1, algorithm=algorithm)


@pytest.mark.parametrize("k", [1, 2, 3, 50])
def test_ties_go_to_the_lower_id(isa, algorithm, k):
    expect(search(column([1, -1] * 40), [0], k, algorithm=algorithm), list(range(k)), [1] * k)


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_do_not_change_a_prediction(algorithm, threads):
    model = KNNRegressor(2, algorithm=algorithm, threads=threads)
    assert model.fit(column([1] * 599 + [0]), range(600)).predict([0]) == 299.5


def test_a_duplicate_is_not_its_own_neighbour(algorithm):
    found = Index(column([7, 7, 7, 7, 9]), algorithm=algorithm).query_self(2)
    assert found.ids.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]


@pytest.mark.parametrize("weights", ["distance", "inverse_square"])
def test_exact_matches_share_all_the_weight(algorithm, weights):
    model = KNNRegressor(3, weights=weights, algorithm=algorithm)
    assert model.fit(column([1e8, 1e8, 1e8 + 1]), [2, 4, 90]).predict([1e8]) == 3


def test_cosine_of_zero_vectors(isa, algorithm):
    found = search([[0, 0], [1, 2]], [0, 0], 2, metric="cosine", algorithm=algorithm)
    expect(found, [0, 1], [0, 1])


def test_k_above_the_number_of_rows(algorithm):
    with pytest.raises(ValueError, match="k is 3"):
        search(column([0, 1]), [0], 3, algorithm=algorithm)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_without_order_are_named(algorithm, bad):
    with pytest.raises(ValueError, match=r"data has .* row 1"):
        search(column([0, bad, 2]), [0], 3, algorithm=algorithm)
    with pytest.raises(ValueError, match=r"queries has .* row 0"):
        search(column([0, 1, 2]), [bad], 3, algorithm=algorithm)


def test_the_caller_may_change_its_array(algorithm):
    rows = column([0, 10])
    index = Index(rows, algorithm=algorithm)
    rows[0] = 99
    expect(index.query([1], 1), [0], [1])


def test_long_runs_of_one_value(algorithm):
    rows = column([1] * 150_000 + [2] * 150_000)
    expect(search(rows, [2], 2, algorithm=algorithm), [150_000, 150_001], [0, 0])


def test_large_ids_come_back_unchanged(algorithm):
    ids = [2**31, 2**40, 2**63 - 1]
    assert_array_equal(search(column([0, 1, 2]), [0], 3, ids=ids, algorithm=algorithm).ids, ids)


def test_a_radius_is_inclusive(isa, algorithm):
    index = Index([[1, 1, 1]], algorithm=algorithm)
    assert index.query_radius([0, 0, 0], index.query([0, 0, 0], 1).distances).ids == [0]
    index = Index([[2]], algorithm=algorithm)
    assert index.count_radius([0], 2) == 1
    expect(index.query([0], 1, max_distance=2), [0], [2])


def test_haversine_between_antipodes(algorithm):
    metric = Metric("haversine", degrees=True)
    found = search([[-3, 180]], [3, 0], 1, metric=metric, algorithm=algorithm)
    assert found.distances[0] == pytest.approx(np.pi, abs=1e-15)


def test_a_row_just_outside_a_periodic_box(isa, algorithm):
    metric = Metric("euclidean", period=10)
    expect(
        search(column([-1e-20, 4]), [9.5], 2, metric=metric, algorithm=algorithm),
        [0, 1],
        [0.5, 4.5],
    )


def test_a_filter_that_leaves_fewer_than_k(algorithm):
    expect(
        Index(column([0, 1]), algorithm=algorithm).query([0], 2, allow=[1]), [1, -1], [1, np.inf]
    )


def test_removing_renumbers_nothing(algorithm):
    index = Index(column([0, 10, 20]), algorithm=algorithm)
    index.remove(0)
    expect(index.query([20], 1), [2], [0])


def scanned_only(algorithm):
    """The measures below have no bound, and say so."""
    return (
        pytest.raises(ValueError, match="cannot serve") if algorithm in BOUNDED else nullcontext()
    )


def test_proportional_distributions(isa, algorithm):
    found = search([[0.3, 0.6, 2.1]], [0.1, 0.2, 0.7], 1, metric="js", algorithm=algorithm)
    assert 0 <= found.distances[0] < 1e-15


def test_variances_never_come_from_the_queries(isa, algorithm):
    options = {"metric": "seuclidean", "algorithm": algorithm}
    for queries in ([[0, 0]], [[0, 0], [90, 0]]):
        found = search([[0, 2], [4, 0], [6, 4]], queries, 1, **options)
        assert (found.ids[0, 0], found.distances[0, 0]) == (0, 1)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(column([-4, -2, 0]), 0.5), ([[1, np.nan], [3, 5], [2, 7]], 1), (column([1, 3], int), 1)],
)
def test_gower_on_negative_missing_and_integer_values(isa, algorithm, rows, expected):
    with scanned_only(algorithm):
        index = Index(rows, "gower", algorithm=algorithm)
        assert index.query(rows[0], 1, allow=[1]).distances == [expected]


def test_a_row_that_shares_no_feature_has_no_vote(isa, algorithm):
    rows, query = [[np.nan, 1], [4, np.nan], [1, np.nan]], [0, np.nan]
    with scanned_only(algorithm):
        found = search(rows, query, 3, metric="nan_euclidean", algorithm=algorithm)
        expect(found, [2, 1, 0], [2**0.5, 32**0.5, np.inf])
        model = KNNRegressor(3, metric="nan_euclidean", algorithm=algorithm)
        assert model.fit(rows, [900, 2, 4]).predict(query) == 3


def test_no_tree_prunes_on_a_triangle_that_fails(isa, algorithm):
    rows = [[7, 8], [2, 6], [2, 6], [9, 6]]
    with scanned_only(algorithm):
        expect(search(rows, [3, 8], 1, metric="braycurtis", algorithm=algorithm), [0], [2 / 13])


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("a\U0001f600", "a\U0001f601", 1),
        ("\u00e9", "e\u0301", 2),
        (64 * "a" + "\u0100", 65 * "a", 1),
        (300 * "a", "b", 300),
    ],
    ids=["astral", "accent", "wide", "long"],
)
@pytest.mark.parametrize("copies", [1, 20])
def test_strings_are_code_points(isa, algorithm, a, b, expected, copies):
    with scanned_only(algorithm):
        found = search([b] * copies, [a] * copies, 1, metric="edit", algorithm=algorithm)
        assert (found.distances == expected).all()


def test_pruning_keeps_a_warp_that_equals_its_bound(isa, algorithm):
    with scanned_only(algorithm):
        index = Index([[1, 1, 1]], "dtw", algorithm=algorithm)
        expect(index.query([[0, 0, 0]], 1, max_distance=3**0.5), [[0]], [[3**0.5]])
