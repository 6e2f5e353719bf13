"""Fitting and predicting through the drop-in, choosing k, and learning one more row."""

import gzip
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV

import knncore
from datasets import FASHION, SHARED, existing, fashion_mnist, uniform
from knncore import sklearn as drop_in

TABLE = "Predictors"


def letter(dtype):
    data = np.load(existing(SHARED / "letter.npz"))
    return data["x_train"].astype(dtype), data["y_train"], data["x_test"].astype(dtype)


def housing(dtype):
    data = np.load(existing(SHARED / "california_housing.npz"))
    order = np.random.default_rng(0).permutation(len(data["y"]))
    x = ((data["x"] - data["x"].mean(axis=0)) / data["x"].std(axis=0))[order].astype(dtype)
    return x[4128:], data["y"][order[4128:]], x[:4128]


def fashion(dtype):
    labels = gzip.decompress(existing(FASHION / "train-labels-idx1-ubyte.gz").read_bytes())
    rows, queries = fashion_mnist(10_000, dtype)
    return rows, np.frombuffer(labels, np.uint8, offset=8), queries


@pytest.mark.parametrize(
    ("case", "load", "dtype", "target"),
    [
        ("Letter", letter, "uint8", 3),
        ("Letter", letter, "float64", 3),
        ("California housing, standardised", housing, "float64", 3),
        ("Fashion-MNIST", fashion, "uint8", 10),
        ("Fashion-MNIST", fashion, "float32", 10),
        ("Fashion-MNIST", fashion, "float64", 10),
    ],
)
def test_fit_and_predict(case, load, dtype, target, race, report):
    x, y, queries = load(dtype)
    name = "KNeighborsRegressor" if load is housing else "KNeighborsClassifier"
    best, results = race(
        lambda: getattr(drop_in, name)().fit(x, y).predict(queries),
        {"scikit-learn": lambda: getattr(neighbors, name)().fit(x, y).predict(queries)},
    )
    distances = knncore.search(x, queries, 6).distances
    untied = distances[:, 4] < distances[:, 5]
    assert_allclose(results["knncore"][untied], results["scikit-learn"][untied], rtol=1e-12)
    report(TABLE, f"fit and predict, {case}, {dtype}", best, target)


@pytest.mark.parametrize("with_distances", [True, False])
@pytest.mark.parametrize(("width", "radius"), [(3, 0.2), (32, 1.85)])
def test_large_radius_results(width, radius, with_distances, race, report, threads):
    rows, queries = uniform(100_000, width, 2000, np.float64)
    ours, theirs = (
        module.NearestNeighbors(radius=radius, n_jobs=threads).fit(rows).radius_neighbors
        for module in (drop_in, neighbors)
    )
    best, results = race(
        partial(ours, queries, return_distance=with_distances),
        {"scikit-learn": partial(theirs, queries, return_distance=with_distances)},
    )
    found, expected = (
        results[n][1] if with_distances else results[n] for n in ("knncore", "scikit-learn")
    )
    assert_array_equal(found[0], np.sort(expected[0]))
    what = f"{np.mean([*map(len, found)]):,.0f} hits a query" + ", no distances" * (
        not with_distances
    )
    report(TABLE, f"radius_neighbors on 100,000 × {width}, {what}", best, 1.5)


def test_select_k(race, report):
    (x, y, _), ks = letter("float64"), range(1, 31)
    grid = GridSearchCV(neighbors.KNeighborsClassifier(), {"n_neighbors": ks}, refit=False)
    best, results = race(
        lambda: knncore.select_k(knncore.KNNClassifier(ties="lowest"), x, y, ks).scores,
        {"GridSearchCV": lambda: grid.fit(x, y).cv_results_["mean_test_score"]},
    )
    # Five folds train on a fifth fewer rows.
    assert_allclose(results["knncore"], results["GridSearchCV"], atol=0.025)
    report(TABLE, "select_k from 1 to 30, Letter", best, 20)
