import datetime
import sys
import uuid
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from knncore import Metric, join, pairwise, search
from knncore._join import own_group
from reference import assert_same_bits
from samples import CASES

LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table]
every_library = pytest.mark.parametrize("table", LIBRARIES, ids=["pandas", "polars", "arrow"])
GLOBE = Metric("haversine", degrees=True, radius=6371)


def listed(table):
    columns = nw.from_native(table).to_dict(as_series=False)
    return {name: [None if pd.isna(x) else x for x in values] for name, values in columns.items()}


def rows_with(*values):
    return st.lists(st.tuples(*map(st.sampled_from, values)), max_size=25)


ROWS = rows_with([0.0, 1.0, 2.5, 4.0, None], ["a", "b", "c", None], [1, 2])


@every_library
@given(
    left=ROWS,
    right=ROWS,
    other=st.sampled_from(LIBRARIES),
    k=st.sampled_from([1, 3, 10**12, None]),
    limit=st.sampled_from([0, 1.5, np.inf]),
    by=st.sampled_from([None, "group", ["group", "shelf"]]),
    how=st.sampled_from(["left", "inner"]),
)
def test_a_join_is_what_two_loops_give(table, left, right, other, k, limit, by, how):
    def framed(make, rows, number):
        columns = {name: [row[i] for row in rows] for i, name in enumerate(["x", "group", "shelf"])}
        return make(columns | {number: list(range(len(rows)))})

    equal, expected = slice(1, 1 + len(np.atleast_1d(by or []))), []
    for i, u in enumerate(left):
        near = sorted(
            (abs(u[0] - v[0]), j)
            for j, v in enumerate(right)
            if None not in (u[0], v[0], *u[equal]) and u[equal] == v[equal]
        )
        near = [(i, j, distance) for distance, j in near if distance <= limit][:k]
        expected += near or [(i, None, None)] * (how == "left")
    ours = framed(table, left, "i")
    joined = join(ours, framed(other, right, "j"), "x", k=k, max_distance=limit, by=by, how=how)
    assert type(joined) is type(ours)
    columns = listed(joined)
    assert list(zip(columns["i"], columns["j"], columns["distance"], strict=True)) == expected


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_measure_joins(case):
    def framed(items):
        if isinstance(items, pd.DataFrame):
            return items
        is_matrix = isinstance(items, np.ndarray) and items.ndim < 3
        return pd.DataFrame(items if is_matrix else {"item": list(items)}).add_prefix("of ")

    rows, queries = case.items(60), case.items(9, seed=1)
    rows, queries = (x.toarray() if hasattr(x, "toarray") else x for x in (rows, queries))
    left, right = framed(queries), framed(rows)
    joined = join(left, right.assign(id=range(60)), list(left), metric=case.metric, k=2)
    expected = search(rows, queries, 2, metric=case.metric)
    assert_array_equal(joined["id"], expected.ids.ravel())
    assert_same_bits(joined["distance"].to_numpy(), expected.distances.ravel())


@pytest.mark.parametrize("k", [1, 4, None])
@pytest.mark.parametrize("metric", ["euclidean", "jaro_winkler"])
def test_groups_of_all_sizes_are_searched_in_few_calls(metric, k, monkeypatch):
    rng = np.random.default_rng(0)
    left, right = (
        pd.DataFrame({"x": rng.integers(0, 10**5, n), "group": rng.zipf(1.3, n), "id": range(n)})
        for n in (9000, 30_000)
    )
    if metric != "euclidean":
        left["x"], right["x"] = left["x"].astype(str), right["x"].astype(str)
    limit, built, build = 30 if metric == "euclidean" else 0.1, [], own_group.Searcher.of
    monkeypatch.setattr(own_group.Searcher, "of", lambda *x: built.append(x) or build(*x))
    done = []
    joined = join(
        left, right, "x", metric=metric, k=k, max_distance=limit, by="group", how="inner",
        progress=lambda count, _: done.append(count),
    )  # fmt: skip
    assert 0 < len(built) < 9 < right["group"].nunique() / 100
    assert done == sorted(done)
    for i in range(0, 9000, 97):
        own = right[right["group"] == left["group"][i]]
        distances = pairwise(left[["x"]][i : i + 1], own[["x"]], metric=metric)[0]
        order = distances.argsort(kind="stable")[: (distances <= limit).sum()][:k]
        assert joined["id_right"][joined["id"] == i].tolist() == own["id"].iloc[order].tolist()


TYPED = pa.table(
    {
        "x": [1.0, 2.0],
        "big": [2**62 + 1, 5],
        "small": pa.array([1, 2], pa.uint8()),
        "single": pa.array([1, 2], pa.float32()),
        "flag": [True, False],
        "text": ["a", None],
        "kind": pa.array(["u", "v"]).dictionary_encode(),
        "when": pa.array([1, 2], pa.timestamp("us", "Europe/Oslo")),
        "span": pa.array([1, 2], pa.duration("ms")),
        "price": [Decimal("1.10"), Decimal("2.25")],
        "tags": [["a"], []],
    }
)


@pytest.mark.parametrize("convert", [pl.from_arrow, pa.table], ids=["polars", "arrow"])
def test_types_survive_a_missing_match(convert):
    left, right = convert(pa.table({"at": [1.0, None]})), convert(TYPED)
    joined = nw.from_native(join(left, right, "at", right_on="x"))
    assert joined.schema == {
        "at": nw.Float64,
        **nw.from_native(right).schema,
        "distance": nw.Float64,
    }
    assert joined.row(0)[1:-1] == nw.from_native(right).row(0)
    assert set(joined.row(1)) == {None}


@pytest.mark.parametrize("right", [TYPED.to_pandas(), TYPED, pl.from_arrow(TYPED)])
def test_pandas_keeps_its_types_and_its_index(right):
    left = pd.DataFrame({"at": [1.0, 9.0], "n": np.int16([1, 2])}, index=["p", "p"])
    types = TYPED.to_pandas().dtypes.astype(str).to_dict()
    if not isinstance(right, pd.DataFrame):  # Lists keep their type only as Arrow's.
        types["tags"] = str(pd.ArrowDtype(nw.from_native(right)["tags"].to_arrow().type))
    types = {"at": "float64", "n": "int16", **types, "distance": "float64"}
    assert join(left, right, "at", right_on="x").dtypes.astype(str).to_dict() == types
    joined = join(left, right, "at", right_on="x", max_distance=1)
    nullable = {"big": "Int64", "small": "UInt8", "flag": "boolean"}
    assert joined.dtypes.astype(str).to_dict() == types | nullable
    assert (joined["big"].iloc[0], joined.index.tolist()) == (2**62 + 1, ["p", "p"])
    assert joined.iloc[1, 2:].isna().all()


def test_large_integers_survive_the_way_to_pandas():
    right = pl.DataFrame({"x": [0, 1], "id": [2**62 + 1, None]})
    assert join(pd.DataFrame({"x": [0]}), right, "x")["id"].tolist() == [2**62 + 1]


def test_the_tables_are_left_as_they_were():
    left, right = (pd.DataFrame({0: [0.0, x], 1: [1, 2]}, index=[5, 3]) for x in (np.nan, 2.0))
    copies = left.copy(), right.copy()
    joined = join(left, right, 0)
    assert list(joined) == [0, 1, "0_right", "1_right", "distance"]
    joined.iloc[0] = 7
    pd.testing.assert_frame_equal(left, copies[0])
    pd.testing.assert_frame_equal(right, copies[1])


@every_library
@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("x a", "x a", "x a x_right a_right distance"),
        ("x", "x distance", "x x_right distance_right distance"),
        ("x distance", "x distance", "x distance x_right distance_right_right distance_right"),
        ("x x_right", "x", "x x_right x_right_right distance"),
        ("x", "x x_right", "x x_right_right x_right distance"),
    ],
)
def test_no_column_is_lost_to_a_clash(table, ours, theirs, expected):
    left, right = (table({name: [i] for i, name in enumerate(x.split())}) for x in (ours, theirs))
    assert list(listed(join(left, right, "x"))) == expected.split()


@every_library
def test_columns_are_found_in_any_case_and_by_their_meaning(table):
    paris = table({"Lon": [2.35], "Lat": [48.86]})
    for names, options in [
        (("lat", "lon"), {"on": ["lon", "lat"]}),
        (("y", "x"), {"on": ["lon", "lat"], "right_on": ["x", "y"]}),
        (("latitude", "lng"), {"on": ["lat", "lon"], "right_on": ["lng", "latitude"]}),
    ]:
        london = table(dict(zip(names, [[51.51], [-0.13]], strict=True)))
        (distance,) = listed(join(paris, london, metric=GLOBE, **options))["distance"]
        assert distance == GLOBE([48.86, 2.35], [51.51, -0.13])


@every_library
def test_a_missing_name_matches_nothing(table):
    left, right = table({"name": ["Ann", None, "Zed"]}), table({"name": [None, "anne"]})
    joined = join(
        left, right, "name", metric=Metric("edit", normalize=True, fold=True), min_similarity=0.75
    )
    assert listed(joined) == {
        "name": ["Ann", None, "Zed"],
        "name_right": ["anne", None, None],
        "distance": [0.25, None, None],
    }


@every_library
def test_gower_compares_the_columns_that_are_there(table):
    left = table({"age": [None, None, 30.0], "town": ["Elm", None, None]})
    right = table({"years": [None, 20.0, 40.0], "place": [None, "Ash", "Elm"]})
    metric = Metric("gower", weights={"age": 2})
    joined = join(left, right, ["age", "town"], right_on=["years", "place"], metric=metric)
    assert listed(joined)["distance"] == [0, None, 0.5]


@every_library
def test_each_row_may_have_its_own_limit(table):
    left, right = table({"x": [np.nan, 1.0, 1.0]}), table({"x": [3.0]})
    assert listed(join(left, right, "x", max_distance=[9, 1, 2]))["distance"] == [None, None, 2]


@every_library
def test_vectors_and_sets_in_one_column(table):
    left, right = table({"v": [[1, 0], None]}), table({"v": [None, [0, 1], [2, 0]]})
    joined = nw.from_native(join(left, right, "v", metric="cosine"))
    assert listed(joined.select("distance")) == {"distance": [0, None]}
    left, right = table({"tags": [["a", "b"]]}), table({"tags": [["c"], ["b"]]})
    assert nw.from_native(join(left, right, "tags", metric="jaccard"))["distance"].item() == 0.5


def test_by_takes_equal_values_of_other_types():
    days = [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)]
    left = pd.DataFrame({"x": [0, 0], "n": [2.0, 1.0], "day": pd.to_datetime(days[::-1])})
    left["kind"] = pd.Categorical(["b", "a"])
    right = pl.DataFrame({"x": [5, 7], "n": [1, 2], "day": days, "kind": ["a", "b"]})
    joined = join(left, right, "x", by=["n", "day", "kind"])
    assert joined["distance"].tolist() == [7, 5]
    assert list(joined) == [*left, "x_right", "distance"]


NAIVE = datetime.datetime(2020, 1, 1)


@every_library
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"on": "height"}, ValueError, "left has no column 'height'"),
        ({"on": "x", "right_on": "height"}, ValueError, "right has no column 'height'"),
        ({"on": "x", "by": "height"}, ValueError, "left has no column 'height'"),
        ({"on": "zip"}, TypeError, r"left\['zip'\] holds text, but right\['zip'\] holds numbers"),
        ({"on": "x", "by": "zip"}, TypeError, r"left\['zip'\] holds text"),
        ({"on": "x", "by": "day"}, TypeError, "holds dates with a time zone"),
        ({"on": "x", "metric": "jaro"}, TypeError, r"right\['x'\] has 1 at position 0"),
        ({"on": "name"}, TypeError, "levenshtein"),
        ({"on": []}, ValueError, "at least one"),
        ({"on": ["x", "x"]}, ValueError, "each column once"),
        ({"on": "x", "right_on": ["x", "zip"]}, ValueError, "equally many"),
        ({"on": "x", "how": "outer"}, ValueError, "'left', 'inner'"),
        ({"on": "x", "k": 0}, ValueError, "k is 0"),
        ({"on": "x", "k": None}, ValueError, "max_distance or min_similarity"),
        ({"on": "x", "max_distance": 1, "min_similarity": 1}, TypeError, "exactly one"),
        ({"on": "x", "min_similarity": 0.5}, ValueError, "one less a similarity"),
        ({"on": "x", "suffix": ""}, ValueError, "two columns 'x'"),
        ({"on": "x", "suffix": None}, TypeError, "suffix is None"),
    ],
)
def test_errors_name_their_cause(table, arguments, error, message):
    left = table({"x": [1, 2], "name": ["a", "b"], "zip": [None, "01"], "day": [NAIVE] * 2})
    zoned = NAIVE.replace(tzinfo=datetime.timezone.utc)
    right = table({"x": [1], "name": ["a"], "zip": [1], "day": [zoned]})
    with pytest.raises(error, match=message):
        join(left, right, **arguments)


def test_other_things_are_no_tables(monkeypatch):
    frame = pl.DataFrame({"x": [1]})
    with pytest.raises(TypeError, match=r"right is a LazyFrame.*collect"):
        join(frame, frame.lazy(), "x")
    with pytest.raises(TypeError, match="left is a ndarray"):
        join(np.eye(2), frame, "x")
    monkeypatch.setitem(sys.modules, "narwhals", None)
    with pytest.raises(ImportError, match=r"knncore\[join\]"):
        join(frame, frame, "x")


def test_names_that_are_no_text_clash_as_text():
    joined = join(pl.DataFrame({"0": [7.0]}), pd.DataFrame([[7.5]]), "0")
    assert listed(joined) == {"0": [7], "0_right": [7.5], "distance": [0.5]}


def test_odd_columns_reach_another_library_whole_or_not_at_all():
    left = pd.DataFrame({"x": [0]})
    columns = {"x": [0], "^a$": [1], "ids": [[2**60 + 1, None]]}
    right = pl.DataFrame(columns | {"tags": pl.Series([{1}], dtype=pl.Object)})
    assert join(left, right, "x").iloc[0, 2:5].tolist() == [1, [2**60 + 1, None], {1}]
    assert join(pl.DataFrame(left), right, "x")["^a$"].item() == 1
    with pytest.raises(TypeError, match=r"right\['thing'\] has values that the left's library"):
        join(pa.table(left), left.assign(thing=[object()]), "x")


def test_arrow_views_can_be_taken():
    table = pa.table(pl.DataFrame({"name": ["a", None], "tags": [["b"], []]}))
    joined = join(table, table, "name", metric="edit", how="inner")
    assert joined.select(["name_right", "tags_right"]).to_pylist() == [
        {"name_right": "a", "tags_right": ["b"]}
    ]


def test_keys_of_any_unlike_types_are_refused():
    left = pd.DataFrame({"x": [1.0], "key": [uuid.UUID(int=1)]})
    assert join(left, left, "x", by="key")["distance"].tolist() == [0]
    with pytest.raises(TypeError, match="holds UUID values, but"):
        join(left, left.astype({"key": str}), "x", by="key")


@pytest.mark.parametrize("limits", [{}, {"k": None, "max_distance": np.inf}])
def test_rows_that_cannot_be_compared_do_not_match(limits):
    left, right = pd.DataFrame({"x": [1], "y": [np.nan]}), pd.DataFrame({"x": [np.nan], "y": [1]})
    joined = join(left, right, ["x", "y"], metric="nan_euclidean", **limits)
    assert joined[["y_right", "distance"]].isna().all(axis=None)
