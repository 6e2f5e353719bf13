"""Gower's distance."""

import datetime
import pickle

import gower
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from knncore import Index, KNNClassifier, Metric, pairwise

DAY = datetime.date
COLUMNS = {
    "age": [30, 40, None, 70],
    "town": ["Ash", None, "Ash", "Elm"],
    "member": [True, False, None, True],
    "joined": [DAY(2020, 1, 1), DAY(2020, 1, 3), DAY(2020, 1, 5), None],
}
FROM_FIRST = [0, (0.25 + 1 + 0.5) / 3, 0.5, 2 / 3]


def frames():
    plain = pd.DataFrame(COLUMNS)
    dated = plain.assign(joined=pd.to_datetime(plain["joined"]))
    polars = pl.DataFrame(COLUMNS)
    return [
        COLUMNS,
        plain,
        dated.convert_dtypes(),
        dated.astype({"town": "category", "member": "boolean", "age": "Int64"}),
        dated.assign(joined=dated["joined"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        polars,
        polars.to_arrow(),
        [
            dict(zip(map(case, COLUMNS), row, strict=True))
            for case, row in zip([str, str.upper] * 2, polars.rows(), strict=True)
        ],
        polars.cast({"town": pl.Categorical, "joined": pl.Datetime}),
        {name: np.array(values) for name, values in COLUMNS.items()},
        dated.to_dict("records"),
        dated.to_records(index=False),
        plain.to_numpy(),
        list(zip(*COLUMNS.values(), strict=True)),
    ]


@pytest.mark.parametrize("form", range(len(frames())))
def test_tables_as_they_come(form):
    table = frames()[form]
    assert_allclose(pairwise(table, metric="gower")[0], FROM_FIRST, rtol=1e-15)
    for other in frames():
        assert_array_equal(
            pairwise(other, table, metric="gower"), pairwise(COLUMNS, metric="gower")
        )


@given(seed=st.integers(0, 999), width=st.integers(1, 19))
def test_values_agree_with_the_formula(isa, seed, width):
    rng = np.random.default_rng(seed)
    rows = np.where(rng.random((20, width)) < 0.4, np.nan, rng.integers(-3, 3, (20, width)))
    rows[0], weights = 1, rng.random(width) + 0.1
    is_category = rng.random(width) < 0.5
    gaps = np.abs(rows[:, None] - rows)
    ranges = np.nanmax(gaps, axis=(0, 1))
    terms = np.where(is_category, np.sign(gaps), gaps / np.where(ranges > 0, ranges, np.inf))
    shared, is_empty = ~np.isnan(gaps) @ weights, np.isnan(rows).all(axis=1)
    expected = np.nan_to_num(terms) @ weights / np.maximum(shared, 1e-9)
    expected[shared == 0] = ~(is_empty[:, None] & is_empty)[shared == 0]
    metric = Metric("gower", weights=weights, categorical=np.flatnonzero(is_category))
    assert_allclose(pairwise(rows, metric=metric), expected, rtol=1e-14)
    assert_array_equal(pairwise(rows[1], rows, metric=metric), pairwise(rows, metric=metric)[1])


def test_adult_agrees_with_the_gower_package_and_beats_the_published_error(shared):
    train, test = (pd.read_csv(shared / f"adult_{part}.csv.gz") for part in ("train", "test"))
    labels, truth = train.pop("income"), test.pop("income")
    some = train.dropna()[:300]
    is_text = [not pd.api.types.is_numeric_dtype(dtype) for dtype in some.dtypes]
    expected = gower.gower_matrix(some.to_numpy(object), cat_features=is_text)
    assert_allclose(pairwise(some, metric="gower"), expected, atol=1e-6)
    assert 1 - KNNClassifier(3, metric="gower").fit(train, labels).score(test, truth) < 0.2035


def test_ranges_are_frozen_and_new_categories_are_told_apart(tmp_path):
    index = Index({"x": [0, 10], "kind": ["a", "b"], "flat": [5, 5]}, "gower")
    assert index.metric.params["ranges"] == (10, None, 0)
    index.add({"KIND": ["c", "d"], "x": [40, 40], "flat": [5, 9], "other": [1, 2]})
    index.save(tmp_path / "table")
    for copy in (index, Index.load(tmp_path / "table"), pickle.loads(pickle.dumps(index))):
        found = copy.query({"x": 40, "flat": 0, "kind": "d"}, 4)
        assert found.ids.tolist() == [3, 2, 1, 0]
        assert_allclose(found.distances, [0, 1 / 3, 4 / 3, 5 / 3])
        assert copy.query(pd.Series({"kind": "e", "x": 40, "flat": 0}), 1).distances == [1 / 3]
        assert copy.rows(3) == {"x": 40, "kind": "d", "flat": 9}


def test_parameters_by_name():
    table = {"zip": [1000, 1001, 9000], "x": [0.0, 1, 2]}
    metric = Metric("gower", categorical="ZIP", weights={"x": 3}, ranges={"x": 4})
    assert pickle.loads(pickle.dumps(metric)) == metric
    assert pairwise(table, metric=metric)[0].tolist() == [0, 1.75 / 4, 2.5 / 4]
    assert len(Index({"zip": [], "x": []}, metric)) == 0
    with pytest.raises(ValueError, match="weights names 'y'"):
        Index(table, Metric("gower", weights={"y": 1}))
    with pytest.raises(ValueError, match=r"metric\.fit"):
        Index({"x": []}, "gower")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"age": ["old"]}, "column 'age' of queries"),
        ({"age": [np.inf]}, "column 'age' of queries has inf"),
        ({"town": [3]}, "Give both one type"),
        ({"town": [["Ash"]]}, "plain values"),
        ({"joined": [20200101]}, "must hold dates"),
        ({"joined": [datetime.timedelta(1)]}, "must hold a date"),
        ({"age": [1, 2]}, "as long as the first"),
    ],
)
def test_bad_columns(changes, message):
    first = {name: values[:1] for name, values in COLUMNS.items()}
    with pytest.raises((TypeError, ValueError), match=message):
        Index(COLUMNS, "gower").query(first | changes, 1)


def test_a_failed_addition_leaves_no_category_behind():
    index = Index({"x": [1, 2], "c": [None, None]}, "gower")
    before = pickle.dumps(index)
    with pytest.raises(ValueError, match="inf"):
        index.add({"x": [np.inf], "c": [5]})
    assert pickle.dumps(index) == before
    assert index.rows(index.add({"x": [1], "c": ["a"]}))["c"] == ["a"]


def test_durations_intervals_and_days_as_categories(tmp_path):
    frame = pd.DataFrame(
        {
            "wait": pd.to_timedelta([1, 3], "D"),
            "band": pd.cut([1, 9], 2),
            "day": COLUMNS["joined"][:2],
        }
    )
    metric = Metric("gower", categorical="day").fit(frame)
    index = Index([], metric)
    index.add(frame)
    index.save(tmp_path / "index")
    found = Index.load(tmp_path / "index").query(frame.astype({"day": "M8[s]"}), 2)
    assert found.distances.tolist() == [[0, 1], [0, 1]]
    assert metric(frame[:1], frame[1:]) == 1
    assert index.query([{"wait": datetime.timedelta(2)}], 1).distances == [[0.5]]


def test_text_among_numbers_is_not_taken_for_categories():
    with pytest.raises(TypeError, match="numbers beside the text '\\?'"):
        Index({"x": [1, 2, "?"]}, "gower")


@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[ns]"])
def test_categories_of_nanoseconds_stay_apart_in_a_file(dtype, tmp_path):
    table = {"when": np.array([1001, 1002, 2000]).astype(dtype)}
    Index(table, Metric("gower", categorical=["when"])).save(tmp_path / "times.knn")
    found = Index.load(tmp_path / "times.knn").query(table, 2)
    assert found.ids[:, 0].tolist() == [0, 1, 2]
    assert found.distances.tolist() == [[0, 1]] * 3
