"""Intervals and sets cover as often as is asked."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs

from knncore import KNNClassifier, KNNRegressor

COVERAGES = [0.5, 0.8, 0.9, 0.98]
RNG = np.random.default_rng(0)
X = RNG.random((16_000, 2))
Y = RNG.normal(np.sin(6 * X[:, 1]), X[:, 0])
LABELS = np.digitize(Y, [-0.5, 0.5])


def covered(model, x, y, coverage):
    if isinstance(model, KNNRegressor):
        low, high = model.predict_interval(x, coverage)
        return (low <= y) & (y <= high)
    return model.predict_set(x, coverage)[np.arange(len(y)), np.searchsorted(model.classes_, y)]


def assert_covers(model, x, y, coverages=COVERAGES):
    found = [covered(model, x, y, coverage).mean() for coverage in coverages]
    assert found == pytest.approx(coverages, abs=0.02)


@pytest.mark.parametrize(("kind", "y"), [(KNNRegressor, Y), (KNNClassifier, LABELS)])
@pytest.mark.parametrize(
    "options",
    [
        {"k": 1},
        {"k": 40, "weights": "gaussian"},
        {"weights": "distance", "normalize": "standard"},
        {"metric": "inner_product"},
    ],
)
def test_coverage(kind, y, options):
    assert_covers(kind(**options).fit(X[:8000], y[:8000]), X[8000:], y[8000:])


def test_sets_where_neighbours_are_nearly_always_unanimous():
    x, y = make_blobs(16_000, centers=[[0, 0], [7, 0]], random_state=0)
    assert_covers(KNNClassifier(3).fit(x[:8000], y[:8000]), x[8000:], y[8000:])


def test_intervals_follow_the_noise():
    model = KNNRegressor(30).fit(X, Y)
    (low, high), predictions = model.predict_interval(X[:3000]), model.predict(X[:3000])
    assert ((low < predictions) & (predictions < high)).all()
    assert np.corrcoef(high - low, X[:3000, 0])[0, 1] > 0.75


def test_sets_are_nested_and_start_with_the_likeliest_class():
    model = KNNClassifier(9, class_weight="balanced").fit(X, LABELS)
    small, large = (model.predict_set(X[:2000], coverage) for coverage in (0.7, 0.95))
    assert (small <= large).all()
    shares = model.predict_proba(X[:2000])
    assert (np.where(large, shares, 1).min(axis=1) >= np.where(large, 0, shares).max(axis=1)).all()


@pytest.mark.parametrize(("kind", "y"), [(KNNRegressor, Y), (KNNClassifier, LABELS)])
def test_calibration_follows_updates_and_parameters(kind, y):
    model = kind().fit(X[:300], y[300:600])  # These rows are all noise.
    covered(model, X[:9], y[:9], 0.9)
    model.partial_fit(X[300:8000], y[300:8000])
    covered(model, X[:9], y[:9], 0.9)
    assert_covers(model.forget(np.arange(300)), X[8000:], y[8000:])
    fresh = kind(12).fit(X[300:8000], y[300:8000])
    assert_array_equal(
        *(covered(m, X[8000:], y[8000:], 0.8) for m in (model.set_params(k=12), fresh))
    )


def test_rows_count_as_much_as_they_weigh():
    is_wild = np.arange(8000) % 2 == 0
    y = np.where(is_wild, 50 * Y[:8000], Y[:8000])
    for weight in (0, 1e-9):
        model = KNNRegressor(20).fit(X[:8000], y, np.where(is_wild, weight, 1))
        assert_covers(model, X[8000:], Y[8000:])


def test_rows_that_taught_the_distance_do_not_vouch_for_it():
    shares = []
    for seed in range(12):
        x = np.random.default_rng(seed).normal(size=(1300, 40))
        y = x[:, :39].sum(axis=1) + np.random.default_rng(seed + 99).normal(size=1300)
        model = KNNRegressor(10, learn="full").fit(x[:300], y[:300])
        shares.append(covered(model, x[300:], y[300:], 0.9).mean())
    assert np.mean(shares) == pytest.approx(0.9, abs=0.03)


def test_sets_after_learning_from_noisy_labels():
    shares = []
    for seed in range(10):
        x = np.random.default_rng(seed).normal(size=(4000, 11))
        x, y = x[:, :10], x[:, 0] + 2 * x[:, 10] > 0
        model = KNNClassifier(learn="weights").fit(x[:1000], y[:1000])
        shares.append(covered(model, x[1000:], y[1000:], 0.8).mean())
    assert np.mean(shares) == pytest.approx(0.8, abs=0.02)


def test_shapes():
    low, high = KNNRegressor().fit(X, np.c_[Y, 100 * Y, 0 * Y]).predict_interval(X[:4])
    assert low.shape == high.shape == (4, 3)
    assert (high - low)[:, 1] == pytest.approx(100 * (high - low)[:, 0])
    assert not high[:, 2].any()
    regressor, classifier = KNNRegressor().fit(X, Y), KNNClassifier().fit(X, np.c_[LABELS, Y > 0])
    assert np.shape(regressor.predict_interval(X[0])) == (2,)
    assert np.shape(regressor.predict_interval(X[:0])) == (2, 0)
    assert [each.shape for each in classifier.predict_set(X[:4])] == [(4, 3), (4, 2)]
    assert [each.shape for each in classifier.predict_set(X[0])] == [(3,), (2,)]


@pytest.mark.parametrize(
    ("n_rows", "coverage", "message"),
    [
        (99, 90, "between 0 and 1"),
        (99, np.nan, "between 0 and 1"),
        (99, "0.9", "must be a number"),
        (8, 0.9, "too few training rows"),
        (5, 0.5, "more training rows than k"),
    ],
)
def test_errors(n_rows, coverage, message):
    with pytest.raises((ValueError, TypeError), match=message):
        KNNRegressor().fit(X[:n_rows], Y[:n_rows]).predict_interval(X[:2], coverage)


def test_the_fewest_rows_that_will_do():
    assert np.isfinite(KNNRegressor().fit(X[:9], Y[:9]).predict_interval(X[:2], 0.9)).all()


@pytest.mark.parametrize("name", ["housing", "letter", "adult"])
@pytest.mark.parametrize("learn", [None, "auto"])
def test_real_data_through_updates(shared, name, learn):
    if name == "housing":
        data = np.load(shared / "california_housing.npz")
        x, y, model = data["x"], data["y"], KNNRegressor(10, normalize="standard")
    elif name == "letter":
        data = np.load(shared / "letter.npz")
        x, y = (np.concatenate([data[f"{v}_train"], data[f"{v}_test"]]) for v in "xy")
        model = KNNClassifier(3)
    else:
        x = pd.read_csv(shared / "adult_train.csv.gz")
        y, model = x.pop("income").to_numpy(), KNNClassifier(31, metric="gower")
    order = np.random.default_rng(0).permutation(len(y))
    (first, more, test) = (
        (x.take(part, axis=0), y[part]) for part in np.split(order[:20_000], [9000, 14_000])
    )
    assert_covers(model.set_params(learn=learn).fit(*first), *test, [0.8, 0.9, 0.95])
    assert_covers(model.partial_fit(*more).forget(np.arange(3000)), *test, [0.8, 0.9, 0.95])
