"""`learn=`: what it finds, what it gives, and what it refuses."""

import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, train_test_split
from threadpoolctl import threadpool_limits

import knncore
from knncore import Index, KNNClassifier, KNNRegressor, Metric
from knncore._kernels import isa as instruction_sets
from knncore._learning.distance import descent
from platforms import reads_numpy_2_pickles

RNG = np.random.default_rng(0)
X = RNG.random((1200, 6))
Y = np.sin(5 * X[:, 1]) + 0.3 * X[:, 4]
LABELS = np.where(X[:, 0] + X[:, 2] > 1, "high", "low")
FRAME = pd.DataFrame(X, columns=list("abcdef"))
WAYS = [
    ("euclidean", "weights"),
    ("euclidean", "full"),
    ("euclidean", "auto"),
    ("manhattan", "weights"),
    ("manhattan", "auto"),
    ("gower", "weights"),
    ("gower", "auto"),
]


def held_out_score(model, x, y, seed=0):
    x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, random_state=seed)
    return model.fit(x_train, y_train).score(x_test, y_test)


@pytest.mark.parametrize(("metric", "learn"), WAYS)
def test_it_finds_the_columns_that_matter(metric, learn):
    units = FRAME * [1e-9, 1e-3, 1, 1e12, 5, 1e4] + [0, 1e6, 0, 0, 0, 0]
    regressor = KNNRegressor(metric=metric, learn=learn)
    assert held_out_score(regressor, units, Y) > 0.99
    weights = regressor.feature_weights_
    assert list(weights) == list("abcdef")
    assert weights["b"] > weights["e"] > max(weights[name] for name in "acdf")
    assert np.asarray(weights).sum() == pytest.approx(1)
    classifier = KNNClassifier(metric=metric, learn=learn.upper())
    assert held_out_score(classifier, units, LABELS) > 0.96
    assert classifier.feature_weights_["a"] + classifier.feature_weights_["c"] > 0.7


@pytest.mark.parametrize(("metric", "learn"), WAYS)
@pytest.mark.parametrize("normalize", [None, "range"])
def test_the_result_is_an_ordinary_metric(metric, learn, normalize):
    normalize = None if metric == "gower" else normalize
    model = KNNRegressor(3, metric=metric, learn=learn, normalize=normalize).fit(FRAME * 9, Y)
    queries = FRAME[:20] * 8
    found, why = (
        Index(FRAME[list("fedcba")] * 9, model.metric_).query(queries, 3),
        model.explain(queries),
    )
    assert_array_equal(found, (why.distances, why.ids))
    again = pickle.loads(pickle.dumps(model))
    assert (again.metric_, again.feature_weights_) == (model.metric_, model.feature_weights_)
    assert_array_equal(again.predict(queries[list("fedcba")]), why.prediction)
    assert_array_equal(again.predict_interval(queries), model.predict_interval(queries))
    model.partial_fit(queries, np.full(20, 7.0)).forget([0, 1])
    assert model.metric_ == again.metric_
    assert (model.set_params(k=1).predict(queries) == 7).all()


@pytest.mark.parametrize(("metric", "learn"), WAYS)
def test_threads_and_instruction_sets_change_nothing(metric, learn):
    before, each = instruction_sets.current(), set()
    try:
        for threads, name in enumerate(instruction_sets.available() * 2, 1):
            instruction_sets.select(name)
            model = KNNClassifier(metric=metric, learn=learn, rank=3, threads=threads)
            each.add(model.fit(X[:700], LABELS[:700]).metric_)
    finally:
        instruction_sets.select(before)
    assert len(each) == 1


@pytest.mark.parametrize("is_category", [None, np.arange(6) == 1])
@pytest.mark.parametrize("are_labels", [False, True])
def test_the_gradient_is_that_of_the_loss(is_category, are_labels, monkeypatch):
    monkeypatch.setattr(descent, "_decay", lambda x: np.exp(-x))
    points, priors = X[:50].astype(np.float32), 0.5 + X[:50, 5]
    targets = (X[:50, :2] * 3).astype(int) if are_labels else X[:50, :2]
    if is_category is not None:
        points[:, 1], points[::4, 2] = np.floor(4 * points[:, 1]), np.nan
    power = 2 if is_category is None else 1
    examples = descent.Examples(points, power, is_category, targets, are_labels, priors, 5, 1)
    rows, neighbours = np.arange(10), 10 + np.arange(80).reshape(10, 8) % 40

    def loss(weights):
        terms = abs(points[neighbours] - points[rows, None]).astype(float) ** power
        if is_category is not None:
            terms[..., 1] = terms[..., 1] > 0
        distances = np.nansum(terms * weights, axis=2)
        distances /= 1 if is_category is None else ~np.isnan(terms) @ weights
        shares = np.exp(-6 * distances / distances.mean(1, keepdims=True)) * priors[neighbours]
        shares = (shares / shares.sum(1, keepdims=True))[..., None]
        theirs, own = targets[neighbours], targets[rows, None]
        if are_labels:
            return -priors[rows] @ np.log((shares * (theirs == own)).sum(1) + 0.02).sum(1)
        return priors[rows] @ np.square((shares * (theirs - own)).sum(1)).sum(1) / 2

    steps, weights = descent._Descent(examples), 0.2 + X[0]
    pulls, differences = partial(steps.pulls, rows, neighbours), steps.differences(rows, neighbours)
    found = 6 * descent._gradient(examples, pulls, abs(differences), weights)
    expected = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in 1e-6 * np.eye(6)]
    assert_allclose(found, expected, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize(
    ("width", "rank", "expected"), [(12, 1, 1), (12, 2, 2), (12, 99, 12), (90, None, 32)]
)
def test_a_matrix_finds_a_slanting_direction(width, rank, expected):
    x = np.random.default_rng(0).normal(size=(3000, width))
    y, model = x[:, :8].sum(axis=1), KNNRegressor(learn="full", rank=rank)
    assert held_out_score(model, x, y) > 0.9 > held_out_score(KNNRegressor(learn="weights"), x, y)
    assert np.linalg.matrix_rank(model.metric_.params["VI"]) <= expected


@pytest.mark.parametrize("load", [load_iris, load_digits])
def test_auto_keeps_a_distance_that_is_good_already(load):
    model = KNNClassifier(3, learn="auto").fit(*load(return_X_y=True))
    assert model.metric_ == Metric("euclidean")


def test_rows_count_as_much_as_they_weigh():
    y = np.where(np.arange(1200) % 2, X[:, 0], X[:, 3])
    for weights, column in [([1, 0.01], 3), ([0.01, 1], 0)]:
        model = KNNRegressor(learn="weights").fit(X, y, np.tile(weights, 600))
        assert model.feature_weights_[column] > 0.5
    weighted = KNNRegressor(learn="full").fit(X, y, np.tile([2, 0], 600))
    assert weighted.metric_ == KNNRegressor(learn="full").fit(X[::2], y[::2]).metric_


def test_a_mixed_table_with_missing_values():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "town": rng.choice(["Ash", "Elm", None], 1200),
            "day": np.datetime64("2020-01-01") + rng.integers(0, 900, 1200),
            "size": np.where(X[:, 0] < 0.1, np.nan, X[:, 1]),
            "kind": rng.choice(list("pqrs"), 1200),
            "same": 4,
            "never": None,
            "ignored": LABELS,
        }
    )
    y = (table["kind"] < "r") ^ (table["day"] > "2021-03-01")
    metric = Metric("gower", weights={"ignored": 0})
    model = KNNClassifier(9, metric=metric, learn="auto")
    assert held_out_score(model, table, y) > 0.985
    weights = model.feature_weights_
    assert weights["kind"] + weights["day"] > 0.9
    assert weights["same"] == weights["never"] == weights["ignored"] == 0


@pytest.mark.parametrize("learn", ["weights", "full", "auto"])
def test_odd_columns_and_several_targets(learn):
    x = np.column_stack([X, np.ones(1200), np.arange(1200) == 7, X[:, 1]])
    x[3, 1] = x[3, 8] = 1e30
    y = np.column_stack([1e150 * X[:, 1], 1e-9 * X[:, 4], np.zeros(1200)])
    model = KNNRegressor(learn=learn).fit(x[:1000], y[:1000])
    assert model.score(x[1000:], y[1000:]) > 0.98
    assert model.feature_weights_[6] == 0
    assert KNNRegressor(learn=learn).fit(0 * X, Y).metric_ == Metric("euclidean")
    coded = np.where((np.arange(1200) % 50 == 0)[:, None] & (np.arange(6) == 1), -99999, X)
    assert held_out_score(KNNRegressor(learn=learn), coded, Y) > 0.93
    copies = np.repeat(X[:2], 200, axis=0)
    assert KNNClassifier(learn=learn).fit(copies, np.arange(400) // 200).predict(X[1]) == 1


@pytest.mark.parametrize("form", [pl.DataFrame, np.asfortranarray, lambda x: iter(x.tolist())])
def test_forms_of_input(form):
    found, expected = (KNNRegressor(learn="weights").fit(x, Y) for x in (form(X), X))
    assert_array_equal(found.feature_weights_, expected.feature_weights_)


def test_progress():
    seen = []
    KNNRegressor(learn="auto").fit(X, Y, progress=lambda *counts: seen.append(counts))
    assert seen == sorted(seen)
    assert len(set(seen)) > 20
    assert seen[-1] == (1200, 1200)


def test_in_a_grid_search():
    grid = {"learn": [None, "weights"], "rank": [None, 2]}
    assert GridSearchCV(KNNRegressor(), grid, cv=2).fit(X, Y).best_params_["learn"] == "weights"


@pytest.mark.parametrize(
    ("options", "x", "y", "message"),
    [
        ({}, X[:19], LABELS[:19], "too few rows"),
        ({"k": 30}, X[:30], LABELS[:30], "too few rows"),
        ({}, X, np.zeros(1200), "only one class"),
        ({}, 1e-60 * X, LABELS, "Rescale"),
        ({}, scipy.sparse.csr_array(X), LABELS, "dense rows"),
        ({"metric": "cosine"}, X, LABELS, "cannot learn"),
        ({"metric": Metric("euclidean", period=1)}, X, LABELS, "cannot learn"),
        ({"metric": "levenshtein"}, ["a"] * 1200, LABELS, "cannot learn"),
        ({"metric": "gower", "learn": "full"}, X, LABELS, "cannot learn a full matrix"),
        ({"learn": "weight"}, X, LABELS, "Did you mean 'weights'"),
        ({"learn": True}, X, LABELS, "must be None"),
        ({"rank": 0}, X, LABELS, "rank is 0"),
    ],
)
def test_errors(options, x, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        KNNClassifier(**{"learn": "auto"} | options).fit(x, y)


def test_without_learning():
    model = KNNRegressor(metric="manhattan").fit(X, Y)
    assert model.metric_ == Metric("manhattan")
    assert not hasattr(model, "feature_weights_")
    with pytest.raises(ValueError, match="learn=None"):
        knncore.plot.feature_weights(model)


def test_the_plot_shows_names_as_text():
    model = KNNRegressor(learn="weights").fit(FRAME.rename(columns={"b": r"$\oops$"}), Y)
    ax = knncore.plot.feature_weights(model.feature_weights_, top=2)
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"$\oops$", "e"]
    assert ax.patches[1].get_width() == model.feature_weights_["e"]


@reads_numpy_2_pickles
def test_a_stored_model_opens():
    path = Path(__file__).parents[1] / "stored/format2_learned.pickle"
    model = pickle.loads(path.read_bytes())
    assert model.feature_weights_["signal"] > 0.9
    why = model.explain({"signal": [10.1], "noise": [7.0]})
    assert (why.prediction.tolist(), why.labels.tolist()) == ([10], [["row 10"]])
    assert model.predict_interval([10.1, 7], 0.8) == pytest.approx((7.38, 12.62), abs=0.01)


@pytest.mark.parametrize("seed", range(2))
def test_housing(shared, seed):
    data = np.load(shared / "california_housing.npz")
    x, y, model = data["x"], data["y"], KNNRegressor(10, learn="auto")
    score = held_out_score(model, x, y, seed)
    with threadpool_limits(1, "openmp"):  # Its threads spin, which is slow beside other tests.
        assert score > held_out_score(HistGradientBoostingRegressor(random_state=0), x, y, seed)
    noisy = np.hstack([x, np.random.default_rng(0).normal(0, 1e4, (len(x), 20))])
    assert held_out_score(model, noisy, y, seed) > score - 0.02


def test_letter(shared):
    data = np.load(shared / "letter.npz")
    for n_noise in (0, 20):
        train, test = (
            np.hstack([data[part], RNG.normal(0, 1e4, (len(data[part]), n_noise))])
            for part in ("x_train", "x_test")
        )
        model = KNNClassifier(3, learn="auto").fit(train, data["y_train"])
        assert model.score(test, data["y_test"]) > 0.965


def test_adult(shared):
    train, test = (pd.read_csv(shared / f"adult_{part}.csv.gz") for part in ("train", "test"))
    model = KNNClassifier(31, metric="gower", learn="auto").fit(train, train.pop("income"))
    assert model.score(test, test.pop("income")) > 0.86
