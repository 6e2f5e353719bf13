import datetime
import enum

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import MinMaxScaler

from knncore import KNNClassifier, KNNRegressor, RangeScaler

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((400, 5)) * [1, 10, 100, 1, 1], RNG.random((90, 5)) * [1, 10, 100, 1, 1]
PEER_WEIGHTS = {"uniform": "uniform", "distance": "distance", "inverse_square": lambda d: d**-2}
Colour = enum.Enum("Colour", "RED BLUE")


@pytest.mark.parametrize("weights", PEER_WEIGHTS)
@pytest.mark.parametrize("k", [1, 4, 30])
def test_classifier_agrees_with_scikit_learn(weights, k):
    y = np.random.default_rng(k).integers(4, size=400)
    ours = KNNClassifier(k, weights=weights, ties="lowest").fit(X, y)
    peer = KNeighborsClassifier(k, weights=PEER_WEIGHTS[weights]).fit(X, y)
    assert_array_equal(ours.predict(QUERIES), peer.predict(QUERIES))
    assert_allclose(ours.predict_proba(QUERIES), peer.predict_proba(QUERIES), rtol=1e-12)
    assert ours.score(QUERIES, y[:90]) == peer.score(QUERIES, y[:90])


@pytest.mark.parametrize("weights", PEER_WEIGHTS)
@pytest.mark.parametrize("normalize", ["range", (-1, 3)])
def test_regressor_agrees_with_scikit_learn(weights, normalize):
    scaler = MinMaxScaler().fit(X)
    ours = KNNRegressor(7, weights=weights, normalize=normalize).fit(X, X.sum(axis=1))
    peer = KNeighborsRegressor(7, weights=PEER_WEIGHTS[weights])
    peer.fit(scaler.transform(X), X.sum(axis=1))
    scaled, truth = scaler.transform(QUERIES), QUERIES.sum(axis=1)
    assert_allclose(ours.predict(QUERIES), peer.predict(scaled), rtol=1e-12)
    assert ours.score(QUERIES, truth) == pytest.approx(peer.score(scaled, truth), rel=1e-12)


def test_tied_votes():
    x, y = [[1], [2], [3], [4], [5]], ["c", "z", "a", "a", "z"]
    assert KNNClassifier(5).fit(x, y).predict([0]) == "z"
    assert KNNClassifier(5, ties="lowest").fit(x, y).predict([0]) == "a"


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a"],
        [True, False],
        [0.5, -1.5],
        [2**62 + 1, 2**62],
        [2**63 + 1, -1],
        [1, "1"],
        [(1, 2), (0, 1)],
        [Colour.RED, Colour.BLUE],
        [datetime.date(2020, 1, 2), datetime.date(2020, 1, 1)],
        pd.Series(["b", "a"], dtype="category"),
    ],
    ids=repr,
)
def test_labels_of_any_type_come_back_as_they_are(labels):
    model = KNNClassifier(1).fit([[0], [1]], labels)
    assert model.predict([[0], [1]]).tolist() == list(labels)
    assert model.classes_[model.predict_proba([1]).argmax()] == list(labels)[1]
    assert model.score([[0], [0]], labels) == 0.5


@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e200])
def test_weights_neither_overflow_nor_vanish(scale):
    model = KNNRegressor(2, weights="inverse_square").fit([[scale], [2 * scale]], [0, 10])
    assert model.predict([0]) == pytest.approx(2)


def test_one_row_and_none():
    model = KNNClassifier(1).fit([[0, 0], [1, 1]], ["a", "b"])
    assert model.predict([1, 1]) == "b"
    assert model.predict_proba([1, 1]).tolist() == [0, 1]
    assert model.predict(np.empty((0, 2))).shape == (0,)
    assert model.predict_proba(np.empty((0, 2))).shape == (0, 2)
    assert KNNRegressor(1).fit([[0]], [[3]]).predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (KNNClassifier(3), [0, 1], "k is 3"),
        (KNNClassifier(1), [0], "one value for each of 2 rows"),
        (KNNClassifier(1), [0, np.nan], "row 1"),
        (KNNClassifier(1), ["a", None], "row 1"),
        (KNNClassifier(1), pd.Series(["a", None], dtype="string"), "row 1"),
        (KNNClassifier(1, ties="random"), [0, 1], "ties is 'random'"),
        (KNNRegressor(1), [np.inf, 1], "row 0"),
        (KNNRegressor(1, weights="gauss"), [0, 1], "weights is 'gauss'"),
        (KNNRegressor(1, weights="distance", metric="inner_product"), [0, 1], "similarity"),
        (KNNRegressor(1, normalize=True), [0, 1], "normalize is True"),
        (KNNRegressor(1, normalize=(1, 0)), [0, 1], "ascend"),
    ],
)
def test_bad_fits_are_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1]], y)
    with pytest.raises(ValueError, match="not fitted"):
        model.predict([[0]])


def test_a_failed_fit_leaves_the_model_as_it_was():
    y = np.array([1.0, 2.0])
    model = KNNRegressor(1, normalize="range").fit([[0], [1]], y)
    y[:] = 0
    with pytest.raises(ValueError, match="x has NaN"):
        model.fit([[5], [np.nan]], [7, 8])
    assert model.predict([[0], [1]]).tolist() == [1, 2]


def test_range_scaler():
    scaler = RangeScaler(-1, 1).fit(np.array([[0, 7], [200, 7]], np.uint8))
    assert scaler.transform([[100, 7], [400, 9], [-200, 0]]).tolist() == [
        [0, -1],
        [3, -1],
        [-3, -1],
    ]
    assert scaler.inverse_transform([0.5, -1]).tolist() == [150, 7]
    assert_allclose(RangeScaler().fit_transform(X), MinMaxScaler().fit_transform(X), atol=1e-15)
    with pytest.raises(ValueError, match="overflows"):
        RangeScaler().fit([[0], [1e-300]]).transform([[1e100]])
    with pytest.raises(ValueError, match="not fitted"):
        RangeScaler().transform([[1]])


def test_the_ends_of_a_range_map_exactly():
    assert RangeScaler(-1, 0.3).fit_transform([[3], [7]]).ravel().tolist() == [-1, 0.3]


def test_the_mean_of_equal_targets_is_that_target():
    assert KNNRegressor(3).fit(X, [0.1] * 400).score(X, [0.1] * 400) == 1


def test_scoring_text_against_numbers_is_refused():
    with pytest.raises(TypeError, match="labels like"):
        KNNClassifier(1).fit([[0], [1]], [0, 1]).score([[0], [1]], ["0", "1"])


def test_predictions_in_several_batches():
    rng = np.random.default_rng(0)
    x, y, queries = rng.random((600, 2)), rng.random(600), rng.random((5000, 2))
    expected = KNeighborsRegressor(500).fit(x, y).predict(queries)
    assert_allclose(KNNRegressor(500).fit(x, y).predict(queries), expected, rtol=1e-12)
