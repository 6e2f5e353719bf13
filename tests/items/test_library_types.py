"""What only some libraries have: zones, vector columns, lazy frames and proxies."""

import datetime
import subprocess
import sys
from collections import deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import knncore
from knncore import Index, KNNClassifier, KNNRegressor, Metric, ensembles, pairwise

POINTS = np.array([[1.0, 2], [3, 5], [0, 7], [4, 4]])
FRAME = pd.DataFrame(POINTS, columns=["a", "b"])
LINE = ensembles.Space({"x": ensembles.Regular(1, 0, 1)})
LARGE = 2**60 + 1
# The clocks go back between the last two.
HOURS = pd.Series(pd.date_range("2020-10-25", periods=4, freq="h", tz="Europe/Paris"))
TICKS = pd.Series(np.array([-1, 0, 1, 1000], "M8[ns]"))
TIMES = {
    "fold": HOURS,
    "zoned nanoseconds": TICKS.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata"),
    "nanoseconds": TICKS,
    "durations": TICKS - TICKS[1],
}
COLUMNS = {
    "pandas": pd.Series,
    "pandas on Arrow": lambda times: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(times))),
    "Polars": pl.from_pandas,
    "Arrow": pa.array,
    "Arrow dictionary": lambda times: pa.array(times).dictionary_encode(),
}


@pytest.mark.parametrize("library", COLUMNS)
@pytest.mark.parametrize("sort", TIMES)
def test_times_are_told_apart_by_their_instants(library, sort):
    times, column = TIMES[sort], COLUMNS[library](TIMES[sort])
    model = KNNClassifier(1).fit(POINTS, column)
    assert_array_equal(model.predict_proba(POINTS), np.eye(4))
    assert model.score(POINTS, times) == 1
    assert len(model.partial_fit(POINTS, times).classes_) == 4
    ours, pandas = (LINE.encode([0] * 4, y, weights=[1, 2, 3, 4]) for y in (column, times))
    assert_array_equal((ours + pandas).counts.ravel(), [2, 4, 6, 8])
    assert_array_equal(LINE.encode([0] * 4, times, order=column).counts.ravel(), [1] * 4)
    space = ensembles.Space({"t": ensembles.Categories(column)})
    index = Index({"t": column}, Metric("gower", categorical=["t"]))
    for row in range(4):
        for one in {"t": column[row : row + 1]}, {"t": times[row : row + 1]}:
            assert space.locate(one) == row
            assert index.query_radius(one, 0).ids.tolist() == [row]


def test_pythons_own_times_in_a_fold_are_two_labels():
    listed = pl.from_pandas(HOURS).to_list()
    assert len(KNNClassifier(1).fit(POINTS, listed).classes_) == 4
    assert len(LINE.encode([0] * 4, listed)) == 4


def test_classes_without_a_zone_are_in_utc():
    zoned = pl.from_pandas(HOURS)
    model = KNNClassifier(1).fit(POINTS[1:], zoned[1:].to_numpy())  # As older pickles have them.
    assert model.score(POINTS[1:], zoned[1:]) == 1
    assert_array_equal(model.partial_fit(POINTS, zoned).predict_proba(POINTS), np.eye(4))


def test_durations_in_months_are_labels():
    months = np.arange(4).astype("m8[M]")
    assert_array_equal(KNNClassifier(1).fit(POINTS, months).predict(POINTS), months)
    assert ensembles.Space({"t": ensembles.Categories(months)}).locate(months[2:3]) == 2


def arrow_lists(rows):
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


VECTORS = {
    "Polars array": pl.Series,
    "Polars list": lambda rows: pl.Series(rows).arr.to_list(),
    "Arrow fixed list": arrow_lists,
    "Arrow chunks": lambda rows: pa.chunked_array([pa.array(list(rows))] * 2)[len(rows) :],
    "Arrow tensor": pa.FixedShapeTensorArray.from_numpy_ndarray,
    "pandas on Arrow": lambda rows: pd.Series(pd.arrays.ArrowExtensionArray(arrow_lists(rows))),
}


@pytest.mark.parametrize("library", VECTORS)
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_vectors_keep_their_type(library, dtype):
    rows = POINTS.astype(dtype)
    column = VECTORS[library](rows)
    index = Index(column[1:])
    assert_array_equal(index.rows([0, 1, 2]), Index(rows).rows([1, 2, 3]), strict=True)
    for empty in column[:0], {"v": column[:0]}, pd.DataFrame({"v": list(rows)})[:0]:
        assert index.query(empty, 1).ids.shape == (0, 1)
    if rows.dtype.kind != "f":
        words = Metric("hamming", packed="words")
        assert_array_equal(pairwise(column, metric=words), pairwise(rows, metric=words))


@pytest.mark.parametrize("make", [pl.Series, arrow_lists])
def test_an_empty_column_of_fixed_vectors_has_their_width(make):
    index = Index(make(POINTS)[:0])
    index.add(POINTS)
    assert_array_equal(index.rows(range(4)), POINTS)


@pytest.mark.parametrize("make", [pl.Series, pa.array])
def test_faults_in_vectors_are_named(make):
    for rows, complaint in [
        ([[1], [2, 3], [4, 5, 6]], "ragged"),
        ([[1, 2], None], "no vector in row 1"),
        ([[1, 2], [3, None]], "missing value in row 1, column 1"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            Index(make(rows))


def test_gower_says_what_to_do_with_vectors():
    for table in pd.DataFrame({"v": list(POINTS)}), pl.DataFrame({"v": POINTS}):
        with pytest.raises(TypeError, match=r"column 'v' of a holds vectors.*column of its own"):
            pairwise(table, metric="gower")


def test_a_polars_struct_is_a_matrix():
    assert_array_equal(pairwise(pl.from_pandas(FRAME).to_struct()), pairwise(POINTS))


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (TICKS, pd.Timestamp),
        (TIMES["durations"], pd.Timedelta),
        (pd.DatetimeIndex(TICKS), pd.Timestamp),
        (pl.from_pandas(HOURS), datetime.datetime),
        (pl.Series(POINTS.tolist()), list),
        (pa.array(POINTS.tolist()), list),
    ],
)
def test_a_callable_gets_the_librarys_own_values(column, kind):
    assert pairwise(column, metric=lambda a, b: float(type(a) is type(b) is kind)).all()


class Proxy:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.inner)

    def __len__(self):
        return len(self.inner)


def dask_frame(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, 2)


@pytest.mark.parametrize("make", [Proxy, dask_frame])
def test_other_frames_are_read_by_name(make):
    swapped = make(FRAME[["b", "a"]])
    for metric in "euclidean", "gower":
        assert_array_equal(Index(FRAME, metric).query(swapped, 1).distances, np.zeros((4, 1)))
    assert_array_equal(pairwise(make(FRAME[["a"]])), pairwise(POINTS[:, :1]))
    for model in KNNRegressor(1), KNNClassifier(1):
        assert_array_equal(model.fit(POINTS, make(FRAME)).predict(POINTS), POINTS)
        assert model.score(POINTS, swapped) == 1
        assert_array_equal(model.fit(POINTS, make(FRAME["a"])).predict(POINTS), POINTS[:, 0])
    assert len(LINE.encode([0] * 4, make(FRAME["a"]))) == 4
    assert_array_equal(pairwise({"a": make(FRAME["a"])}), pairwise(POINTS[:, :1]))


def test_a_proxy_of_a_row_is_read_by_name():
    assert Index(FRAME).query(Proxy(FRAME[["b", "a"]].iloc[2]), 1).distances == 0


@pytest.mark.parametrize(
    "rows",
    [
        [pl.Series([LARGE, None])],
        [pa.array([LARGE, None]), [0.5, 0.5]],
        [pd.Series([LARGE, None], dtype="Int64")],
        deque([[LARGE, 0.5]]),
        {"a": pd.arrays.SparseArray(np.array([LARGE, np.nan], object))},
        [[Decimal(LARGE)]],
        [[Fraction(LARGE)]],
        pl.DataFrame({"a": [LARGE], "b": [0.5]}).to_struct(),
    ],
)
def test_large_integers_are_refused_in_any_container(rows):
    with pytest.raises(ValueError, match=f"{LARGE}.*cannot hold exactly"):
        pairwise(rows, metric="nan_euclidean")


def test_other_decimals_are_rounded():
    assert pairwise([[Decimal("0.1")]], [[0]]) == 0.1
    assert pairwise([[Decimal(2**60)]], [[0]]) == 2**60


def test_text_is_a_plain_type_error():
    for call in lambda: knncore.top_k(["a"], 1), lambda: Index([["a"]]):
        with pytest.raises(TypeError, match="Encode it first") as caught:
            call()
        assert caught.type is TypeError


def test_reading_items_does_not_import_decimal():
    code = "import sys, knncore._items.tables; assert 'decimal' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
