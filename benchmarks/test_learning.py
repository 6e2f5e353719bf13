"""A learned distance against gradient boosting: accuracy, time to fit, and coverage."""

from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets as generated
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NeighborhoodComponentsAnalysis

import knncore
from datasets import SHARED, existing
from test_predictors import fashion
from timing import shown, timed


def whole(name):
    data = np.load(existing(SHARED / f"{name}.npz"))
    if "x" in data:
        return data["x"], data["y"]
    return [np.concatenate([data[f"{part}_train"], data[f"{part}_test"]]) for part in "xy"]


def noisy(name):
    x, y = whole(name)
    return np.hstack([x, np.random.default_rng(0).normal(0, 1e4, (len(x), 20))]), y


def adult():
    parts = [pd.read_csv(existing(SHARED / f"adult_{part}.csv.gz")) for part in ("train", "test")]
    table = pd.concat(parts, ignore_index=True)
    text = table.columns.difference(table.select_dtypes("number").columns)
    table = table.astype(dict.fromkeys(text, "category"))  # Boosting takes no text.
    return table, table.pop("income").to_numpy()


SETS = {
    "California housing": (partial(whole, "california_housing"), 10),
    "The same, with 20 columns of noise": (partial(noisy, "california_housing"), 10),
    "Letter": (partial(whole, "letter"), 3),
    "Letter, with 20 columns of noise": (partial(noisy, "letter"), 3),
    "Adult": (adult, 31),
    "Optical digits": (partial(whole, "optdigits"), 3),
    "Pen digits": (partial(whole, "pendigits"), 3),
    "Breast cancer": (partial(generated.load_breast_cancer, return_X_y=True), 5),
    "Diabetes": (partial(generated.load_diabetes, return_X_y=True), 10),
    "Friedman 1": (partial(generated.make_friedman1, 5000, noise=1, random_state=0), 10),
}


def models(x, y, k):
    is_regression, is_table = y.dtype.kind == "f", isinstance(x, pd.DataFrame)
    kind = knncore.KNNRegressor if is_regression else knncore.KNNClassifier
    ours = partial(kind, k, metric="gower" if is_table else "euclidean")
    boosting = HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier
    return {
        "No learning": ours(),
        "Standardised": None if is_table else ours(normalize="standard"),
        '`"weights"`': ours(learn="weights"),
        '`"full"`': None if is_table else ours(learn="full"),
        '`"auto"`': ours(learn="auto"),
        "Boosting": boosting(random_state=0),
    }


@pytest.mark.parametrize("name", SETS)
def test_accuracy(name, add_row):
    load, k = SETS[name]
    (x, y), scores = load(), defaultdict(list)
    for seed in range(5 if len(y) > 1000 else 20):
        x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, random_state=seed)
        for column, model in models(x, y, k).items():
            scores[column] += [model.fit(x_train, y_train).score(x_test, y_test)] if model else []
    cells = {
        column: f"{100 * np.mean(some):.1f}" if some else "" for column, some in scores.items()
    }
    score = "R² × 100" if y.dtype.kind == "f" else "accuracy"
    add_row("Learned distances", {"Data": f"{name}, {score}", "k": k} | cells)


@pytest.mark.parametrize("name", ["California housing", "Letter", "Adult"])
def test_fitting(name, race, report):
    load, k = SETS[name]
    x, _, y, _ = train_test_split(*load(), test_size=0.2, random_state=0)
    *_, ours, boosting = models(x, y, k).values()
    best, _ = race(partial(ours.fit, x, y), {"boosting": partial(boosting.fit, x, y)})
    report("Learning", f'fit with `learn="auto"`, {name}', best, 0.2)


def test_against_nca(race, report):
    x, y = (part[:5000] for part in whole("letter"))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    rivals = {
        "`NeighborhoodComponentsAnalysis`": partial(NeighborhoodComponentsAnalysis().fit, x, y)
    }
    best, _ = race(partial(knncore.KNNClassifier(3, learn="full").fit, x, y), rivals)
    report("Learning", 'fit with `learn="full"`, 5,000 rows of Letter', best, 20)


@pytest.mark.parametrize("learn", ["weights", "full"])
@pytest.mark.parametrize(
    "name", ["California housing", "Letter", "Optical digits", "Fashion-MNIST"]
)
def test_searching(name, learn, race, report):
    x, y = fashion("float32")[:2] if name == "Fashion-MNIST" else SETS[name][0]()
    if name == "California housing":  # Or one column would decide the plain search.
        x = x / x.std(axis=0)
    rows, queries, targets, _ = train_test_split(x, y, test_size=2000, random_state=0)
    model, seconds = timed(partial(models(x, y, 10)[f'`"{learn}"`'].fit, rows, targets))
    ours, plain = (
        partial(knncore.Index(rows, m).query, queries, 10) for m in (model.metric_, "l2")
    )
    best, _ = race(ours, {"Euclidean": plain})
    report("Learning", f'2,000 queries under `"{learn}"`, {name}', best, fit=shown(seconds))


@pytest.mark.parametrize("name", ["California housing", "Letter", "Adult"])
def test_coverage(name, add_row):
    load, k = SETS[name]
    x, x_test, y, y_test = train_test_split(*load(), test_size=0.25, random_state=0)
    model, half = models(x, y, k)['`"auto"`'], len(y) // 2

    def covered(coverage):
        if y.dtype.kind == "f":
            low, high = model.predict_interval(x_test, coverage)
            return np.mean((low <= y_test) & (y_test <= high))
        sets = model.predict_set(x_test, coverage)
        return sets[np.arange(len(y_test)), np.searchsorted(model.classes_, y_test)].mean()

    def add(stage):
        cells = {f"{asked:.0%}": f"{covered(asked):.1%}" for asked in (0.5, 0.8, 0.9, 0.95, 0.99)}
        add_row("Coverage", {"Data": f"{name}, {stage}"} | cells)

    model.fit(x[:half], y[:half])
    add("fitted")
    model.partial_fit(x[half:], y[half:]).forget(np.arange(half // 2))
    add("updated")
