"""Scores and groups in `select_k`, a measure's parameters, Gaussian weights and rows' labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline

from knncore import KNNClassifier, KNNRegressor, Metric, RangeScaler, search, select_k

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.random((60, 3)), RNG.random(60)
Y = X[:, 0] + RNG.random(60)
LABELS = np.where(Y > 1.2, "high", "low")
GROUPS = np.array(list("abcd"))[RNG.integers(4, size=60)]
KS = [1, 4, 9]


def refitted(model, y, method, groups=None, weights=None):
    cv = LeaveOneOut() if groups is None else LeaveOneGroupOut()
    options = {"cv": cv, "groups": groups, "method": method, "params": {"sample_weight": weights}}
    return [cross_val_predict(model.set_params(k=k), X, y, **options) for k in KS]


@pytest.mark.parametrize("groups", [None, GROUPS])
@pytest.mark.parametrize("weights", [None, WEIGHTS * (WEIGHTS > 0.3)])
@pytest.mark.parametrize(
    ("scoring", "y", "method", "score"),
    [
        (None, LABELS, "predict", metrics.accuracy_score),
        ("R2", Y, "predict", metrics.r2_score),
        ("Balanced_Accuracy", LABELS, "predict", metrics.balanced_accuracy_score),
        (metrics.matthews_corrcoef, LABELS, "predict", metrics.matthews_corrcoef),
        (metrics.make_scorer(metrics.r2_score), Y, "predict", metrics.r2_score),
        ("neg_log_loss", LABELS, "predict_proba", lambda *a, **k: -metrics.log_loss(*a, **k)),
        (
            "roc_auc",
            LABELS,
            "predict_proba",
            lambda y, p, **k: metrics.roc_auc_score(y, p[:, 1], **k),
        ),
        (
            "neg_mean_absolute_error",
            X,
            "predict",
            lambda *a, **k: -metrics.mean_absolute_error(*a, **k),
        ),
    ],
)
def test_scores_are_those_of_refitting(scoring, y, method, score, groups, weights):
    model = (KNNClassifier if y is LABELS else KNNRegressor)(weights="gaussian")
    found = select_k(model, X, y, KS, sample_weight=weights, scoring=scoring, groups=groups)
    each = refitted(model, y, method, groups, weights)
    expected = [score(y, answers, sample_weight=weights) for answers in each]
    assert_allclose(found.scores, expected, rtol=1e-9, atol=1e-12)
    assert found.scores[KS.index(found.best_k)] == found.scores.max()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "best"}, "not a valid scoring"),
        ({"scoring": metrics.roc_auc_score}, "needs probabilities"),
        ({"scoring": 3}, "scoring is 3"),
        ({"scoring": metrics.mean_squared_error}, "higher score must be better"),
        ({"scoring": lambda y, predictions: np.nan}, "NaN for k = 1"),
        ({"groups": GROUPS[:5]}, "groups has"),
        ({"groups": np.arange(60) < 5}, "rows outside the largest group is 5"),
    ],
)
def test_errors(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        select_k(KNNRegressor(), X, Y, KS, **options)


def test_a_grid_search_reaches_the_measure():
    pipeline = make_pipeline(RangeScaler(), KNNRegressor(metric=Metric("minkowski", w=[1, 2, 3])))
    grid = GridSearchCV(pipeline, {"knnregressor__metric__p": [1, 3]}, cv=2).fit(X, Y)
    p = grid.best_params_["knnregressor__metric__p"]
    assert grid.best_estimator_[-1].metric_ == Metric("minkowski", p=p, w=[1, 2, 3])
    assert len(set(grid.cv_results_["mean_test_score"])) == 2
    model = KNNClassifier().set_params(metric__p=3, metric="minkowski")
    assert KNNClassifier(**model.get_params()).metric == Metric("minkowski", p=3)
    with pytest.raises((ValueError, TypeError), match="q"):
        model.set_params(metric__q=1, k=2)
    assert model.k == 5


def test_gaussian_weights():
    distances, ids = search(X, X[:9] + 0.1, 6)
    weights = np.exp(-np.square(distances / distances[:, -1:]) / 2)
    found = KNNRegressor(6, weights="Gaussian").fit(X, Y).predict(X[:9] + 0.1)
    assert_allclose(found, np.average(Y[ids], 1, weights))
    assert KNNRegressor(2, weights="gaussian").fit([[0], [0], [5]], [1, 3, 9]).predict([0]) == 2
    model = KNNRegressor(2, weights="gaussian", metric="nan_euclidean")
    assert model.fit([[1, np.nan], [np.nan, 1]], [4, 8]).predict([0, np.nan]) == 4
    with pytest.raises(ValueError, match="needs a distance"):
        KNNRegressor(weights="gaussian", metric="inner_product").fit(X, Y)


def test_explain_shows_a_frames_own_labels():
    frame = pd.DataFrame({"a": [0.0, 5, 9], "b": 0.0}, index=[70, 50, 60])
    model = KNNRegressor(2, normalize="range").fit(frame, [1, 2, 3])
    assert str(model.explain([8, 0])).splitlines()[1:3] == [
        "  id  label  distance  target  share",
        "   2     60  0.111111       3  50.0%",
    ]
    model.partial_fit(pd.Series({"a": 7.0, "b": 0.0}, name="seven"), 4).partial_fit([[6, 0]], [5])
    model = pickle.loads(pickle.dumps(model.forget([1]))).set_params(k=4)
    assert model.explain([[9, 0]]).labels.tolist() == [[60, "seven", 4, 70]]


@pytest.mark.parametrize(
    "index",
    [
        ["x", "y"],
        pd.to_datetime(["2020-01-01", "2021-01-01"]),
        pd.MultiIndex.from_arrays([[1, 1], [2, 3]]),
    ],
)
def test_labels_of_any_type_pickle_without_pandas(index):
    model = KNNClassifier(2, metric="osa").fit(pd.Series(["cat", "dog"], index), [0, 1])
    assert model.explain("cot").labels.tolist() == list(index)
    assert b"pandas" not in pickle.dumps(model)


def test_an_index_that_only_counts_is_not_shown():
    frame = pd.DataFrame(X)
    reverse = KNNRegressor(1).fit(frame[30:], Y[30:]).partial_fit(frame[:30], Y[:30])
    assert reverse.explain(X).labels.ravel().tolist() == list(range(60))
    why = KNNRegressor().fit(frame[:30], Y[:30]).partial_fit(frame[30:], Y[30:]).explain(X[0])
    assert why.labels is None
    assert_array_equal(str(why), str(KNNRegressor().fit(X, Y).explain(X[0])))
