"""Input as users bring it gives the result of clean input, or an error that names the cause."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from knncore import Index, KNNRegressor, RangeScaler, paired, pairwise, search, top_k
from reference import assert_same_neighbors

CLEAN = np.arange(12.0).reshape(6, 2)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    **{
        dtype: lambda x, t=dtype: x.astype(t)
        for dtype in ["f2", "f4", "g", "i1", "i2", "i4", "i8", "u1", "u2", "u8", ">f8", ">i8", "O"]
    },
    "list": np.ndarray.tolist,
    "tuples": lambda x: tuple(map(tuple, x)),
    "list of arrays": list,
    "fractions": lambda x: [[Fraction(v) for v in row] for row in x],
    "column of vectors": lambda x: pd.Series(list(x)),
    "Fortran": np.asfortranarray,
    "negative strides": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "every other": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "unaligned": unaligned,
    "nothing masked": np.ma.array,
    "pandas": pd.DataFrame,
    "pandas mixed": lambda x: pd.DataFrame(x).astype({0: "int64", 1: "float32"}),
    "pandas nullable": lambda x: pd.DataFrame(x).astype("Int64"),
    "polars": lambda x: pl.DataFrame({"a": x[:, 0].astype(int), "b": x[:, 1]}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_gives_the_clean_result(form):
    expected = search(CLEAN, CLEAN[:3], 3)
    for algorithm in ("auto", "scan", "screen", "kdtree"):
        assert_same_neighbors(search(form(CLEAN), CLEAN[:3], 3, algorithm=algorithm), expected)
    assert_same_neighbors(Index(CLEAN).query(form(CLEAN[:3]), 3), expected)
    assert_array_equal(pairwise(form(CLEAN)), pairwise(CLEAN))
    assert_array_equal(top_k(form(CLEAN), 1, largest=True)[0], CLEAN[:, 1:])
    assert_array_equal(RangeScaler().fit_transform(form(CLEAN)), RangeScaler().fit_transform(CLEAN))


def test_memory_maps_and_booleans(tmp_path):
    np.save(tmp_path / "rows.npy", CLEAN)
    assert search(np.load(tmp_path / "rows.npy", mmap_mode="r"), [4, 5], 1).ids == [2]
    assert pairwise([[True, False]], [[False, True]], metric="manhattan") == 2


def test_queries_are_never_cast_down():
    index = Index(np.array([[0], [1]], np.uint8))
    assert_array_equal(index.query([-300.25], 2).distances, [300.25, 301.25])


def test_one_query_and_none():
    assert search(CLEAN, [4, 5], 2).ids.shape == (2,)
    assert pairwise([4, 5], CLEAN).shape == (6,)
    for nothing in ([], np.empty((0, 2))):
        found = search(CLEAN, nothing, 3, algorithm="screen")
        assert found.ids.shape == found.distances.shape == (0, 3)
        assert pairwise(nothing, CLEAN).shape == (0, 6)
    assert pairwise(CLEAN, np.empty((0, 2))).shape == (6, 0)
    assert paired(np.empty((0, 2)), np.empty((0, 2))).shape == (0,)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([1, 2, 3], ValueError, r"data has shape \(3,\).*reshape"),
        (np.ones((2, 2, 2)), ValueError, "Flatten"),
        (np.ones((2, 0)), ValueError, "no columns"),
        ([[1, 2], [3]], ValueError, "ragged"),
        ([[1j, 2]], TypeError, "complex"),
        ([["1", "2"]], TypeError, "must hold numbers"),
        (np.array([[1, "2"]], object), TypeError, "'2' in row 0, column 1"),
        (pd.DataFrame({"a": [1], "b": ["x"]}), TypeError, "column 'b' of data"),
        ([[1, 2], [3, None]], ValueError, "missing value in row 1, column 1"),
        ([[1, 2], [np.nan, 4]], ValueError, "NaN in row 1, column 0"),
        (np.array([[1, -np.inf]], np.float32), ValueError, "-inf in row 0, column 1"),
        (np.ma.masked_equal(CLEAN, 5), ValueError, "masked value in row 2, column 1"),
        (list(np.ma.masked_equal(CLEAN, 5)), ValueError, "masked value in row 2, column 1"),
        (
            pd.DataFrame({"a": [1, None], "b": 1}, dtype="Int64"),
            ValueError,
            "'a' of data|row 1, column 0",
        ),
        (list(np.ma.masked_equal([[1, 2], [-9, 4]], -9)), ValueError, "masked value in row 1"),
        (pl.LazyFrame({"a": [1]}), TypeError, "collect"),
        ([[0, 2**53 + 1]], ValueError, "9007199254740993 in row 0, column 1"),
        ([[0.5, 2**53 + 1]], ValueError, "9007199254740993 in row 0, column 1"),
        ([[0, 10**400]], ValueError, "float64 cannot hold"),
        (np.array([[0, 2**63 - 1]]), ValueError, "float64 cannot hold"),
        (np.array([[0, 2**64 - 1]], np.uint64), ValueError, "float64 cannot hold"),
        (pd.DataFrame({"a": [0.5], "b": [2**53 + 1]}), ValueError, "float64 cannot hold"),
        (pl.DataFrame({"a": [0.5], "b": [2**53 + 1]}), ValueError, "float64 cannot hold"),
    ],
)
def test_bad_rows_are_refused(data, error, message):
    with pytest.raises(error, match=message):
        Index(data)


def test_large_integers_that_float64_holds_are_fine():
    assert pairwise(np.array([[2**60], [-(2**63)]]))[0, 1] == 2**60 + 2**63


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("place", [(0, 0), (70_001, 4), (199_999, 6)])
def test_nan_is_found_anywhere_with_no_large_temporary(isa, dtype, place):
    rows = np.ones((200_000, 7), dtype)
    rows[place] = np.nan
    tracemalloc.start()
    with pytest.raises(ValueError, match=f"row {place[0]}, column {place[1]},"):
        search(rows, rows[1], 1, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.size / 4


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"k": 0}, ValueError, "k is 0"),
        ({"k": 7}, ValueError, "number of rows is 6"),
        ({"k": 2.5}, TypeError, "k is 2.5"),
        ({"k": True}, TypeError, "k is True"),
        ({"queries": [1, 2, 3]}, ValueError, "queries has 3 columns, but must have 2"),
        ({"algorithm": "brute"}, ValueError, "algorithm is 'brute'"),
        ({"threads": 0}, ValueError, "threads is 0"),
        ({"threads": "2"}, TypeError, "threads is '2'"),
        ({"progress": "yes"}, TypeError, "progress is 'yes'"),
        ({"ids": [0, 1]}, ValueError, "ids has 2 values"),
        ({"ids": [0, 1, 2, 3, 4, 4]}, ValueError, "4 more than once"),
        ({"ids": [0, 1, 2, 3, 4, -1]}, ValueError, "-1 at position 5"),
        ({"ids": np.arange(6, dtype=np.uint64) + 2**63}, ValueError, "ids run from 0"),
        ({"ids": {5, 4, 3, 2, 1, 9}}, TypeError, "no order"),
        ({"ids": np.arange(6) / 2}, TypeError, "ids has dtype float64"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        search(**{"data": CLEAN, "queries": [0, 1], "k": 1, **arguments})


def test_options_take_any_letter_case_and_numpy_integers():
    found = search(CLEAN, [4, 5], np.int32(1), metric="L2", algorithm="Screen", threads=np.int8(2))
    assert found.ids == [2]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_are_matched_by_name(frame):
    data = frame({"a": [0.0, 9.0], "b": [9.0, 0.0]})
    index, model = Index(data), KNNRegressor(1, normalize="range").fit(data, [10, 20])
    for columns in ({"b": [9], "a": [0]}, {"B": [9], "note": ["x"], "a": [0]}):
        queries = frame(columns)
        assert index.query(queries, 1).ids == search(data, queries, 1).ids == [[0]]
        assert model.predict(queries) == [10]
    assert index.query(pd.Series({"b": 9, "a": 0}), 1).ids == [0]
    assert index.query([pd.Series({"b": 9, "a": 0})], 1).ids == [[0]]
    assert pairwise(frame({"b": [9], "a": [0]}), data)[0, 0] == 0
    with pytest.raises(ValueError, match="a has 2 columns and b has 1"):
        paired(data, frame({"b": [9.0, 0.0]}))
    assert index.query([9, 0], 1).ids == [1]
    with pytest.raises(ValueError, match="missing the column 'b'"):
        index.query(frame({"a": [0], "c": [9]}), 1)


def test_numbered_columns_are_names_too():
    with pytest.raises(ValueError, match="missing the column 0"):
        Index(pd.DataFrame(CLEAN)).query(pd.DataFrame(CLEAN, columns=[1, 2]), 1)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="long doubles are doubles here")
def test_long_doubles_are_not_rounded_in_silence():
    with pytest.raises(ValueError, match="position 1, which float64 cannot hold"):
        top_k(1 + np.array([0, 2.0**-60], np.longdouble), 1)


def test_repeated_column_names_are_fine_only_in_their_order():
    data = pd.DataFrame(np.eye(3), columns=["a", "a", "b"])
    assert_array_equal(search(data, data, 1).ids.ravel(), [0, 1, 2])
    with pytest.raises(ValueError, match="more than one column is called 'a'"):
        search(data, data.iloc[:, ::-1], 1)


def test_an_index_shares_nothing_with_its_caller():
    rows, ids = CLEAN.copy(), np.arange(6)
    index = Index(rows, ids=ids)
    rows[:], ids[:], index.ids[:], index.rows([2])[:] = 0, 0, 0, 0
    assert_same_neighbors(index.query([4, 5], 1), (np.zeros(1), np.array([2])))
    assert_array_equal(index.ids, np.arange(6))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_copy_false_reads_in_place(dtype):
    rows = np.ones((100_000, 8), dtype)
    tracemalloc.start()
    Index(rows, algorithm="scan", copy=False).query(rows[:20], 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.size / 4


def test_results_too_large_for_memory_are_refused_quickly():
    rows = np.zeros((5_000_000, 1), np.uint8)
    with pytest.raises(MemoryError, match=r"GiB.*Use search"):
        pairwise(rows)
    with pytest.raises(MemoryError, match=r"GiB.*Lower k"):
        search(rows, rows, len(rows))
