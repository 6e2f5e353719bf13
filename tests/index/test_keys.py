"""Keys and groups name rows, through updates and storage."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knncore import Index

KEYS = st.text(st.characters()) | st.binary() | st.integers(-(2**63), 2**64 - 1)


def named():
    return Index([[0], [1], [2]], keys=["a", "b", "c"], groups=["x", "y", "x"])


def contents(index):
    ids = index.ids
    parts = ids, index.rows(ids).ravel(), index.keys_of(ids), index.groups_of(ids)
    return list(zip(*(part.tolist() for part in parts), strict=True))


@given(st.lists(KEYS, min_size=2, unique=True))
def test_any_keys_come_back_as_they_were(keys):
    *known, unknown = keys
    index = pickle.loads(pickle.dumps(Index(np.zeros((len(known), 1)), keys=known)))
    assert index.keys_of(index.ids).tolist() == known
    assert index.ids_of(known).tolist() == list(range(len(known)))
    assert index.has_keys(keys).tolist() == [True] * len(known) + [False]
    assert index.has_keys(unknown) is False


@pytest.mark.parametrize("values", [["b", "", "é"], [2**63 + 1, 0, 2**64 - 1], [-1, 0, 7]])
@pytest.mark.parametrize("make", [tuple, iter, np.array, pd.Series, pd.Index, pl.Series, pa.array])
def test_keys_and_groups_from_any_library(values, make):
    def column():
        is_large = values[0] == 2**63 + 1 and make not in (tuple, iter)
        return make(np.array(values, np.uint64) if is_large else values)

    index = Index(np.eye(3), keys=column(), groups=column())
    assert index.keys_of([0, 1, 2]).tolist() == index.groups_of([0, 1, 2]).tolist() == values
    assert index.ids_of(column()).tolist() == [0, 1, 2]


def test_look_ups_keep_their_shape_and_padding_has_no_name():
    index = named()
    found = index.query([[0], [2]], 4, pad=True)
    assert found.distances[:, 3].tolist() == [np.inf, np.inf]
    assert index.keys_of(found.ids).tolist() == [[*"abc", None], [*"cba", None]]
    assert index.groups_of(found.ids).tolist() == [[*"xyx", None], [*"xyx", None]]
    assert index.ids_of([["c"], ["a"]]).tolist() == [[2], [0]]
    assert (index.ids_of("b"), index.keys_of(1), index.groups_of(1)) == (1, "b", "y")
    assert Index(np.empty((0, 1))).query([0], 2, pad=True).ids.tolist() == [-1, -1]


def test_upsert_keeps_what_it_is_not_given():
    index = named()
    assert index.upsert([[7], [8]], keys=["d", "a"], groups="z").tolist() == [3, 0]
    assert index.upsert([9], keys="b").tolist() == [1]
    assert index.upsert([[5]], [2]).tolist() == [2]
    expected = [(0, 8, "a", "z"), (1, 9, "b", "y"), (2, 5, "c", "x"), (3, 7, "d", "z")]
    assert contents(index) == expected


def test_a_removed_key_is_free_again():
    index = named()
    index.remove([1, 1, -1, 99], missing="ignore")
    assert (0 in index, 1 in index, 2**70 in index, index.has_keys("b")) == (True, *[False] * 3)
    assert index.add([5], keys="b", groups="y").tolist() == [3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda i: i.add([[5]], keys=["b"], groups="x"), "'b', which is in the index"),
        (lambda i: i.upsert([[5], [6]], keys=["b", "b"]), "'b' more than once"),
        (lambda i: i.upsert([[5]], [0], keys=["b"]), "'b' for the id 0"),
        (lambda i: i.upsert([[5], [np.nan]], keys=["a", "b"]), "NaN"),
        (lambda i: i.upsert([[5], [6]], keys=["a", "new"]), "Pass groups="),
        (lambda i: i.upsert([[5]]), "needs ids or keys"),
        (lambda i: i.add([[5]], groups="x"), "Pass keys="),
        (lambda i: i.add([[5]], keys=["d", "e"], groups="x"), r"keys has shape \(2,\)"),
        (lambda i: i.add([[5]], keys=[None], groups="x"), "None at position 0"),
        (lambda i: i.add([[5]], keys=[1.5], groups="x"), "1.5 at position 0"),
        (lambda i: i.add([[5]], keys=[2**64], groups="x"), "64 bits"),
        (lambda i: i.add([[5]], keys=["d"], groups=[None]), "missing"),
        (lambda i: i.add([[5], [6]], keys={"d", "e"}, groups="x"), "no order"),
        (lambda i: i.ids_of(["a", "z"]), "'z', which is not a key"),
        (lambda i: i.keys_of([0, 9]), "9, which is not an id"),
        (lambda i: i.remove([0], missing="maybe"), "missing"),
        (lambda i: "a" in i, "has_keys"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(call, message):
    index = named()
    with pytest.raises((ValueError, TypeError), match=message):
        call(index)
    assert contents(index) == contents(named())
    assert index.add([5], keys="d", groups="x").tolist() == [3]


def test_an_index_without_keys_or_groups_says_so():
    index = Index([[0], [1]])
    for call in (
        lambda: index.keys_of([0]),
        lambda: index.add([1], keys="a"),
        lambda: index.filter(groups="a"),
        lambda: index.query([0], 1, per_group=1),
        lambda: index.query_self(1, other_groups=True),
    ):
        with pytest.raises(ValueError, match=r"Build it with (keys|groups)="):
            call()


def test_a_key_costs_its_bytes_and_under_32_more():
    rows, keys = np.zeros((70_000, 1), np.uint8), [f"{i:012}" for i in range(70_000)]
    Index(rows[:9], keys=keys[:9], algorithm="scan")
    tracemalloc.start()
    index = Index(rows, keys=keys, algorithm="scan")
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert index.nbytes == pytest.approx(held, rel=0.02)
    assert held / len(rows) < 1 + 12 + 32
