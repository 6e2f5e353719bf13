"""Weights, several targets, updates, explanations and the choice of k."""

import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics, neighbors
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from knncore import KNNClassifier, KNNRegressor, Metric, RangeScaler, select_k

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((120, 3)) * [1, 10, 100], RNG.random((30, 3)) * [1, 10, 100]
LABELS, VALUES = (X[:, 0] * 2 + RNG.random(120)).astype(int), RNG.random((120, 2))
FALLOFFS = {"uniform": lambda d: np.ones(len(d)), "distance": lambda d: 1 / d}


def naive_shares(x, y, priors, query, k, weights, n_classes):
    distances = np.abs(x - query).sum(axis=1)
    order = np.argsort(distances, kind="stable")
    near = order[:k] if priors[order[:k]].any() else order[priors[order] > 0][:k]
    near = near[priors[near] > 0]
    exact = weights == "distance" and distances[near].min() == 0
    votes = priors[near] * (distances[near] == 0 if exact else FALLOFFS[weights](distances[near]))
    return np.bincount(y[near], votes, n_classes) / votes.sum()


@given(
    seed=st.integers(0, 10**6),
    k=st.integers(1, 6),
    weights=st.sampled_from(list(FALLOFFS)),
    balanced=st.booleans(),
)
def test_a_model_that_was_updated_votes_as_a_naive_one(seed, k, weights, balanced):
    rng = np.random.default_rng(seed)
    x, y, priors = rng.integers(4, size=(60, 2)), rng.integers(4, size=60), rng.integers(3, size=60)
    priors[-1], live = 1, np.arange(60)
    model = KNNClassifier(
        k, metric="l1", weights=weights, class_weight="balanced" * balanced or None
    )
    for part in np.split(np.arange(60), np.sort(rng.choice(range(1, 60), 5, replace=False))):
        model.partial_fit(
            x[part], y[part], priors[part], classes=[0, 1, 2, 3] * int(part[-1] == 59)
        )
    for _ in range(rng.integers(4)):
        gone = rng.choice(live[:-1], 15, replace=False)
        model, live = model.forget(gone), np.setdiff1d(live, gone)
    model = pickle.loads(pickle.dumps(model)) if seed % 2 else model
    assert_array_equal(model.ids_, live)
    x, y, priors, queries = x[live], y[live], priors[live] * 1.0, rng.integers(4, size=(9, 2))
    if balanced:
        priors /= np.maximum(np.bincount(y[priors > 0], minlength=4), 1)[y]
    shares = model.predict_proba(queries)
    assert_allclose(shares, [naive_shares(x, y, priors, q, k, weights, 4) for q in queries])
    assert_array_equal(shares[range(9), model.predict(queries)], shares.max(axis=1))


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: np.exp(-d)])
def test_several_targets_agree_with_scikit_learn(weights):
    scaler, labels = StandardScaler().fit(X), np.column_stack([LABELS, VALUES[:, 0] > 0.5])
    rows, queries, some = scaler.transform(X), scaler.transform(QUERIES), VALUES[:30, 0]
    for kind, options, peer, y in [
        (KNNRegressor, {}, neighbors.KNeighborsRegressor, VALUES),
        (KNNClassifier, {"ties": "lowest"}, neighbors.KNeighborsClassifier, labels),
    ]:
        ours = kind(weights=weights, normalize="standard", **options).fit(X, y)
        theirs = peer(weights=weights).fit(rows, y)
        assert_allclose(ours.predict(QUERIES), theirs.predict(queries), rtol=1e-12)
        if kind is KNNRegressor:
            assert_allclose(ours.score(QUERIES, y[:30], some), theirs.score(queries, y[:30], some))
    for mine, other in zip(ours.predict_proba(QUERIES), theirs.predict_proba(queries), strict=True):
        assert_allclose(mine, other, rtol=1e-12)
    assert ours.score(QUERIES, y[:30]) == (ours.predict(QUERIES) == y[:30]).all(axis=1).mean()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_targets_in_a_table_keep_their_types_and_are_matched_by_name(frame):
    model = KNNClassifier(1).fit([[0], [1]], frame({"size": [1, 2], "name": ["a", "b"]}))
    model.partial_fit([[2]], frame({"name": ["c"], "size": [3]})).partial_fit([3], [0, "d"])
    assert model.predict([[0], [2], [3]]).tolist() == [[1, "a"], [3, "c"], [0, "d"]]
    assert [classes.tolist() for classes in model.classes_] == [[0, 1, 2, 3], [*"abcd"]]
    assert "[3, c]" in str(model.explain([2]))


def test_new_classes_of_other_types_and_lengths():
    model = KNNClassifier(1).fit([[0]], ["b"]).partial_fit([1], "a longer one").partial_fit([2], 7)
    assert model.predict([[0], [1], [2]]).tolist() == ["b", "a longer one", 7]


def test_the_scaling_stays_as_first_fitted():
    model = KNNRegressor(1, normalize="range").fit([[0], [10]], [0, 1]).partial_fit([[1000]], [2])
    assert model.forget([0, 1]).explain([990]).distances.tolist() == [1]


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_standard_scaling_with_constants_and_gaps(scale):
    x = np.array([[1, 0.1, 5], [3, 0.1, np.nan], [2, 0.1, 7]]) * scale
    model = KNNRegressor(1, metric="nan_euclidean", normalize="standard").fit(x, [0, 1, 2])
    assert_allclose(model.explain(np.array([1, 9, 4.5]) * scale).distances, [0.5])


@pytest.mark.parametrize("metric", ["haversine", "ciede2000", "levenshtein", "jaccard"])
def test_only_plain_numbers_are_scaled(metric):
    with pytest.raises(ValueError, match="normalize=None"):
        KNNRegressor(1, metric=metric, normalize="range").fit([[0, 1]], [0])


def test_a_failed_update_changes_nothing():
    model = KNNClassifier(1).fit([[0], [1]], ["a", "b"])
    before = pickle.dumps(model)
    for update, message in [
        (lambda: model.partial_fit([[5], [np.nan]], ["c", "d"]), "NaN"),
        (lambda: model.partial_fit([[5], [6]], ["c"]), "each of 2 rows"),
        (lambda: model.partial_fit([[5], [6]], [["c", "d"]] * 2), "2 columns"),
        (lambda: model.partial_fit([[5]], ["c"], [-1]), "sample_weight has -1"),
        (lambda: model.forget([0, 7]), "ids has 7"),
        (lambda: model.forget([0, 0]), "more than once"),
    ]:
        with pytest.raises(ValueError, match=message):
            update()
    assert pickle.dumps(model) == before


def test_a_sliding_window_stays_small_and_forgets_for_good():
    model = KNNRegressor(1).fit([[0]], [0.123])
    for step in range(1, 300):
        model.partial_fit([step], step).forget(step - 1)
    assert len(model._training.target_set.table.ids) < 10
    assert np.float64(0.123).tobytes() not in pickle.dumps(model)
    with pytest.raises(ValueError, match="number of training rows is 0"):
        model.forget(model.ids_).predict([0])
    assert model.partial_fit([3], 4, 2).predict([0]) == 4


def test_predicting_while_another_thread_updates():
    model, done = KNNClassifier(1).fit([[0]], [0]), threading.Event()

    def update():
        for step in range(1, 400):
            model.partial_fit([step], -step).forget(step - 1)
        done.set()

    thread = threading.Thread(target=update)
    thread.start()
    while not done.wait(1e-4) and thread.is_alive():
        why = model.explain([0])
        assert why.prediction == -why.ids[0] == -why.distances[0]
    thread.join()
    assert model.predict([0]) == -399


@pytest.mark.parametrize(
    ("options", "weights", "message"),
    [
        ({}, [0, 0], "weight of zero"),
        ({}, [1, np.nan], "position 1"),
        ({}, [1], "each of 2 rows"),
        ({"class_weight": "even"}, None, "balanced"),
        ({"class_weight": {"0": 2}}, None, "label '0'"),
        ({"class_weight": {0: -2}}, None, "class_weight has -2"),
        ({"class_weight": [1, 2]}, None, "a dict"),
        ({"weights": lambda d: d[:, 0]}, None, "a weight for each distance"),
        ({"weights": lambda d: -d}, None, "0 or more"),
        ({"weights": lambda d: 0 * d}, None, "none has a vote"),
    ],
)
def test_bad_weights(options, weights, message):
    with pytest.raises(ValueError, match=message):
        KNNClassifier(2, **options).fit([[0], [1]], [0, 1], weights).predict([5])


def test_infinite_weights_share_the_vote():
    model = KNNRegressor(3, weights=lambda d: 1 / d).fit([[0], [0], [1]], [2, 4, 90], [1, 3, 5])
    assert model.predict([0]) == 3.5


def test_an_explanation_adds_up_to_the_prediction():
    model = KNNRegressor(20, weights="distance").fit(X, VALUES, VALUES[:, 0]).forget([3, 4])
    why = model.explain(QUERIES)
    assert_array_equal(why.prediction, model.predict(QUERIES))
    assert_array_equal(why.targets, VALUES[why.ids])
    assert_allclose(why.distances, np.linalg.norm(X[why.ids] - QUERIES[:, None], axis=2))
    assert_allclose(np.einsum("qk,qkt->qt", why.shares, why.targets), why.prediction)
    assert str(why).endswith("and 25 more")


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_select_k_equals_refitting_without_each_row(weights):
    x, ks = X[:40].round(), [4, 1, 9, 39]  # Rounding makes ties.
    for model, y, score in [
        (KNNClassifier(weights=weights), LABELS[:40], metrics.accuracy_score),
        (KNNRegressor(weights=weights), VALUES[:40], metrics.r2_score),
    ]:
        refits = [cross_val_predict(model.set_params(k=k), x, y, cv=LeaveOneOut()) for k in ks]
        assert_allclose(select_k(model, x, y, ks).scores, [score(y, some) for some in refits])
        assert not hasattr(model, "ids_")


def test_of_equal_scores_the_smallest_odd_k_wins():
    x, y = np.r_[:9, 100:109][:, None], [0] * 9 + [1] * 9
    assert select_k(KNNClassifier(), x, y, [6, 5, 2, 3]).best_k == 3
    assert select_k(KNNClassifier(), x, y, [6, 2]).best_k == 2
    for ks, error in [([], ValueError), ([18], ValueError), ([1.5], TypeError), (5, TypeError)]:
        with pytest.raises(error, match=r"^ks? is"):
            select_k(KNNClassifier(), x, y, ks)


def test_with_scikit_learns_tools():
    assert is_classifier(KNNClassifier())
    assert is_regressor(KNNRegressor())
    pipeline = make_pipeline(RangeScaler(), KNNClassifier(metric=Metric("l1"), ties="lowest"))
    grid = GridSearchCV(clone(pipeline), {"knnclassifier__k": [1, 7]}, scoring="roc_auc_ovr")
    assert grid.fit(X, LABELS).best_score_ > 0.8
    assert grid.predict(QUERIES).shape == (30,)
    assert BaggingClassifier(KNNClassifier(1), random_state=0).fit(X, LABELS).score(X, LABELS) > 0.9
    with pytest.raises(ValueError, match="no parameter 'n_neighbors'"):
        KNNClassifier().set_params(n_neighbors=3)


@pytest.mark.parametrize("form", [pd.Series, dict])
def test_the_targets_of_one_row_are_matched_by_name(form):
    model = KNNRegressor(1).fit([[0], [1]], pd.DataFrame({"u": [1, 2], "v": [3, 4]}))
    assert model.partial_fit([9], form({"v": 400, "u": 1})).predict([9]).tolist() == [1, 400]


@pytest.mark.parametrize("label", [(1, 2), frozenset("ab")])
def test_one_row_whose_label_is_a_collection(label):
    model = KNNClassifier(1).partial_fit([[0]], ["a"], classes={"a", "b"})
    assert model.partial_fit([9], label).predict([8]) == label
    with pytest.raises(ValueError, match="class_weight"):
        KNNClassifier(1, class_weight="x").partial_fit([[0]], ["a"])


@given(
    st.lists(st.one_of(st.integers(0, 40), st.none()), min_size=1, max_size=60),
    st.sampled_from([int, str]),
)
def test_classes_that_come_one_at_a_time_vote_as_after_one_fit(steps, label):
    """None reads the classes, which applies the changes that were waiting."""
    y = [label(10 * i) for i in range(30)]
    model = KNNClassifier(9, ties="lowest", class_weight="balanced").fit(np.arange(30)[:, None], y)
    for step in steps:
        if step is None:
            assert model.classes_.tolist() == sorted(set(y))
        else:
            y.append(label(step))
            model.partial_fit([len(y) - 1], y[-1])
    x = np.arange(len(y))[:, None]
    assert_array_equal(model.predict_proba(x), clone(model).fit(x, y).predict_proba(x))
    assert_array_equal(model.predict(x), clone(model).fit(x, y).predict(x), strict=True)


def test_rows_with_weight_are_found_again_after_each_change():
    x, y = np.arange(900)[:, None], np.arange(900) // 300
    model = KNNClassifier(1).fit(x, y, x[:, 0] >= 300)
    assert model.explain([0]).ids == [300]
    assert model.forget([300]).explain([0]).ids == [301]
    assert model.set_params(class_weight={1: 0}).explain([0]).ids == [600]
    assert model.partial_fit([[50]], [2]).explain([0]).ids == [900]
