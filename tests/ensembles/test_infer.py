"""From a raw table to labelled histograms."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from knncore import ensembles
from knncore.ensembles import Categories, Edges, Joined, Regular, Space, mdl_edges

every_library = pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, dict])


def charges(n=4000):
    rng = np.random.default_rng(0)
    return {
        "account": rng.integers(5, size=n),
        "amount": rng.lognormal(3, 1, n),
        "when": np.datetime64("2025-01-01", "us") + rng.integers(365 * 86400, size=n) * 10**6,
        "shop": [f"shop {min(i, 30)}" for i in rng.geometric(0.3, n)],
    }


@every_library
def test_each_column_gets_its_kind_of_axis(library):
    table = library(charges())
    space = Space.infer(table, ["amount", "WHEN", "shop"])
    assert space == Space.infer(charges(), ["amount", "WHEN", "shop"])
    assert space.shape == (8, 8, 8)
    assert space.axes["shop"] == Categories([f"shop {i}" for i in range(1, 8)], outside="bin")
    counts = space.encode(table).counts.reshape(space.shape)
    assert_allclose(counts.sum(axis=(1, 2)), 500, rtol=0.11)
    assert_allclose(counts.sum(axis=(0, 2)), 500, rtol=0.11)
    assert all(len(f"{edge:g}") <= 5 for edge in space.axes["amount"].edges)
    assert (space.axes["WHEN"].edges.astype("M8[D]") == space.axes["WHEN"].edges).all()


@pytest.mark.parametrize("n", [30, 4000])
@pytest.mark.parametrize("show", [str, repr])
def test_it_prints_as_code(n, show):
    table = charges(n) | {"wait": np.arange(n).astype("m8[m]"), "paid": np.arange(n) % 2 == 0}
    space = Space.infer(table)
    assert eval(show(space), vars(ensembles) | {"datetime": datetime}) == space


def test_labels_choose_the_cuts():
    table = charges()
    table["large"] = np.digitize(table["amount"], [10, 50])
    space = Space.infer(table, labels="large", bins=5)
    assert "large" not in space.axes
    assert space.axes["when"].n_bins == 1
    assert_allclose(
        space.axes["amount"].edges[1:-1],
        mdl_edges(table["amount"], table["large"])[1:-1],
        rtol=1e-3,
    )
    assert_array_equal(space.locate(table)[:, 1], table["large"])
    assert Space.infer(table, "amount", labels=table["large"], bins=2).shape == (2,)


@pytest.mark.parametrize("n", [1, 10, 300, 100_000])
@pytest.mark.parametrize("width", [1, 3, 6, 40])
def test_the_cells_are_in_proportion_to_the_data(n, width):
    rows = np.random.default_rng(0).random((n, width))
    space = Space.infer(rows)
    assert list(space.axes) == list(range(width))
    assert space.n_cells <= max(min(n // 2, 1 << 14), 16 * width)
    assert isinstance(space, Joined) == (3**width > max(min(n // 2, 1 << 14), 16) and n > 1)
    assert space.encode(rows).counts.sum() == n * len(getattr(space, "spaces", [space]))


@given(st.lists(st.floats(allow_nan=True), min_size=1, max_size=40), st.integers(1, 9))
def test_any_numbers_get_an_axis_that_takes_all(values, bins):
    values = [*values, 0.5]
    space = Space.infer({"x": values}, bins=bins)
    counts = space.encode({"x": values}).counts[0]
    assert space.axes["x"].n_bins <= bins
    assert counts.sum() == len(values)
    assert counts[: space.axes["x"].n_bins].all()
    assert space.encode({"x": [-1e308, 1e308]}).counts.sum() == 2


@pytest.mark.parametrize(
    "value", [0, 7.5, -1e300, "a", True, datetime.date(2020, 1, 1), np.timedelta64(0, "s")]
)
def test_a_constant_column_has_one_bin(value):
    space = Space.infer({"x": [value] * 3})
    assert space.axes["x"].n_bins == 1
    assert space.encode({"x": [value]}).counts[0, 0] == 1


def test_few_values_keep_a_bin_each_and_their_order():
    sizes = pd.Categorical(["s"] * 90 + ["l", "m"], ["s", "m", "l", "xl"], ordered=True)
    space = Space.infer({"size": sizes, "n": [1] * 90 + [2, 3]}, bins=3)
    assert space.axes["size"].values == ("s", "m", "l")
    assert space.axes["n"].n_bins == 3
    assert Space.infer({"x": [1.0, None, 2.0]}).missing == "bin"


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        (pd.DataFrame({"x": []}), {}, "records is empty"),
        ([], {}, "records is empty"),
        (pd.DataFrame(), {}, "records is empty"),
        ({"x": [np.nan]}, {}, "column 'x' of records has no value"),
        ({"x": [None]}, {}, "column 'x' of records has no value"),
        ({"x": [1]}, {"columns": ["y"]}, "missing the column 'y'"),
        ({"x": [1]}, {"labels": "y"}, "missing the column 'y'"),
        ({"x": [1]}, {"labels": [1, 2]}, "labels has shape"),
        ({"x": [1]}, {"bins": 0}, "bins is 0"),
    ],
)
def test_bad_tables_are_refused(records, options, message):
    with pytest.raises(ValueError, match=message):
        Space.infer(records, **options)


SPACE = Space({"x": Regular(2, 0, 2)})
DAYS = [datetime.date(2025, 2, 1), datetime.date(2025, 1, 1)]
TABLE = {"x": [0, 1, 1, 0], "who": ["b", "a", "b", "b"], "day": [DAYS[i] for i in (0, 0, 1, 0)]}


@every_library
@pytest.mark.parametrize("sparse", [False, True])
def test_groups_come_from_several_columns(library, sparse):
    found = SPACE.encode(library(TABLE), by=["who", "Day"], sparse=sparse)
    assert [(who, day.month) for who, day in found.groups] == [("a", 2), ("b", 1), ("b", 2)]
    twice = pickle.loads(pickle.dumps(found + found))
    for day in (DAYS[0], np.datetime64("2025-02"), pd.Timestamp("2025-02-01")):
        counts = twice.counts_of(("b", day))
        assert (counts.toarray()[0] if sparse else counts).tolist() == [4, 0]
    with pytest.raises(ValueError, match=r"No group has the label 'b'\. The labels are like \('a'"):
        found.counts_of("b")
    for name in ("pandas", "polars", "pyarrow"):
        frame = pa.table(twice.to_frame(name))
        assert frame.column_names == ["who", "Day", "x", "count"]
        assert pa.types.is_timestamp(frame["Day"].type)
        assert frame.select(["who", "x", "count"]).to_pylist()[2] == {
            "who": "b",
            "x": "0 to 1",
            "count": 4,
        }


@given(st.lists(st.tuples(st.integers(0, 1), *[st.integers(-2, 2)] * 3), max_size=30))
def test_groups_are_those_of_pandas(rows):
    table = pd.DataFrame(rows, columns=list("xabc"), dtype=int)
    found, expected = SPACE.encode(table, by=list("cab")), table.groupby(list("cab"))["x"].sum()
    assert found.groups.tolist() == expected.index.tolist()
    assert found.counts[:, 1].tolist() == expected.tolist()


def test_by_goes_with_order_and_not_with_groups():
    order = [("b", DAYS[0]), ("c", DAYS[0]), ("b", DAYS[1]), ("a", DAYS[0])]
    assert SPACE.encode(TABLE, by=["who", "day"], order=order).counts.sum(1).tolist() == [
        2,
        0,
        1,
        1,
    ]
    assert SPACE.encode(TABLE, by=["who"]).counts_of("a").tolist() == [0, 1]
    with pytest.raises(TypeError, match="groups or by"):
        SPACE.encode(TABLE, "who", by="who")
    with pytest.raises(ValueError, match="missing the column 'where'"):
        SPACE.encode(TABLE, by=["who", "where"])
    with pytest.raises(ValueError, match="missing value at position 1"):
        SPACE.encode(TABLE | {"who": ["a", None, "a", "a"]}, by=["who", "day"])


def test_a_frame_keeps_columns_whose_names_clash():
    space = Space({"count": Regular(2, 0, 2)})
    frame = space.encode({"count": [0, 1, 1]}, by="count").to_frame()
    assert frame.to_dict("list") == {
        "count": [0, 1],
        "count_": ["0 to 1", "1 to 2"],
        "count__": [1, 2],
    }


def test_a_weight_of_zero_counts_for_nothing():
    arguments = {"records": [0, 1, np.nan, 1], "groups": list("aabc"), "weights": [2, 0, 0, 0]}
    assert SPACE.encode(**arguments).counts.tolist() == [[2, 0], [0, 0], [0, 0]]
    assert SPACE.encode(**arguments, sparse=True).counts.nnz == 1


def test_bytes_are_binned_as_their_values():
    values = np.random.default_rng(0).integers(0, 256, 9000, np.uint8)
    space = Space({"x": Edges([3, 7.5, 100, 200], outside="bin")}, "bin")
    assert_array_equal(space.encode(values).counts, space.encode(values * 1.0).counts)


@pytest.mark.parametrize(
    ("edges", "digits", "expected"),
    [
        ([1 / 3, 1234.5678], None, "0.333333 to 1234.5678"),
        ([1 / 3, 1234.5678], 3, "0.333 to 1230"),
        ([1000.12345, 1000.12399], 3, "1000.1235 to 1000.124"),
        ([-np.inf, 2 / 3], 2, "below 0.67"),
        (["2025-01-01T03:17:45", "2025-03-01T22:01"], 3, "2025-01-01 to 2025-03-02"),
        (["2025-01-01T03:17:45", "2025-01-01T09:01"], 3, "2025-01-01T03:18 to 2025-01-01T09:01"),
    ],
)
def test_descriptions_are_rounded_on_request(edges, digits, expected):
    assert Space({"x": Edges(edges)}).describe(0, digits=digits) == f"x {expected}"


@pytest.mark.parametrize(("columns", "by"), [([2, 1, 0], None), ([2, 1], None), ([0, 1], [2])])
def test_numbers_choose_the_same_columns_of_an_array_as_of_a_frame(columns, by):
    rows = np.array([[0, 100, 7], [1, 101, 8]] * 20)
    space = Space.infer(rows, columns)
    found = space.encode(rows, by=by).counts
    assert_array_equal(found, space.encode(pd.DataFrame(rows), by=by).counts)
    assert np.count_nonzero(found) == 2


def test_labels_in_another_letter_case_get_no_axis():
    assert list(Space.infer({"x": [1, 2], "Kind": ["a", "b"]}, labels="kind").axes) == ["x"]


def test_the_pooled_bin_is_told_from_a_category_of_its_name():
    shops = {"shop": ["other"] * 5 + ["a"] * 4 + ["b", "c"]}
    found = Space.infer(shops, bins=3).encode(shops).to_frame()
    assert found[["shop", "count"]].values.tolist() == [["a", 4], ["other", 5], ["(other)", 2]]


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_labels_that_a_library_lacks_become_text(library):
    months = pd.DataFrame({"x": [0, 1], "month": pd.period_range("2020-01", periods=2, freq="M")})
    found = Space({"x": Regular(2, 0, 2)}).encode(months, by="month").to_frame(library)
    assert pl.DataFrame(found)["month"].to_list() == ["2020-01", "2020-02"]


def test_an_array_orders_the_groups_of_several_columns():
    table, order = {"x": [0, 1], "g": [0, 1], "h": [5, 6]}, np.array([[1, 6], [0, 5]])
    found = Space({"x": Regular(2, 0, 2)}).encode(table, by=["g", "h"], order=order)
    assert_array_equal(found.counts, [[0, 1], [1, 0]])


def test_a_missing_label_is_named_by_its_column():
    with pytest.raises(ValueError, match="Column 'h' has a missing value at position 1"):
        Space({"x": Regular(2, 0, 2)}).encode(
            {"x": [0, 1], "g": [1, 2], "h": ["u", None]}, by=["g", "h"]
        )
