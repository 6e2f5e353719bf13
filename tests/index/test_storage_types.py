"""float16, bfloat16 and int8 are stored as they are, and `dtype=` rounds on purpose."""

import pickle

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from answers import check_through_updates
from knncore import Index, pairwise, search
from reference import ALGORITHMS, assert_same_bits, assert_same_neighbors, sorted_pairwise

COMPACT = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "int8": np.int8}
compact = pytest.mark.parametrize("name", COMPACT)


def rows_of(name, n_rows=3000, width=40, seed=0):
    return (20 * np.random.default_rng(seed).standard_normal((n_rows, width))).astype(COMPACT[name])


@compact
@pytest.mark.parametrize("width", [1, 19])
@pytest.mark.parametrize("metric", ["inner_product", "chebyshev"])
def test_every_value_is_widened_exactly(isa, name, width, metric):
    size = np.dtype(COMPACT[name]).itemsize
    values = np.arange(256**size).astype(f"u{size}").view(COMPACT[name])
    with np.errstate(invalid="ignore"):
        values = values[np.isfinite(values)]
    rows = np.zeros((len(values), width), values.dtype)
    rows[np.arange(len(rows)), np.arange(len(rows)) % width] = values
    query = np.full((1, width), float(metric == "inner_product"))
    found = Index(rows, metric, algorithm="scan").query(query, len(rows))
    assert_same_neighbors(found, sorted_pairwise(rows.astype(float), query, len(rows), metric))


@compact
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("width", [5, 260])
def test_answers_are_those_of_the_float64_copy(isa, name, algorithm, width):
    rows, queries = rows_of(name, width=width), rows_of(name, 40, width, seed=1)
    index = Index(rows, algorithm=algorithm)
    expected = sorted_pairwise(rows.astype(float), queries.astype(float), 7)
    assert_same_neighbors(index.query(queries, 7), expected)
    assert_same_neighbors(search(rows, queries, 7, algorithm=algorithm), expected)
    check_through_updates(index, queries)
    assert index.dtype == name
    assert_array_equal(index.rows(index.ids), rows.astype(np.float32), strict=True)


@compact
def test_tensors_and_other_layouts(name):
    torch = pytest.importorskip("torch")
    rows = rows_of(name, 300)
    tensor = torch.from_numpy(rows.astype(np.float32)).to(getattr(torch, name))
    learned = tensor.clone().requires_grad_(name != "int8")
    spaced = np.repeat(rows, 2, axis=1)[:, ::2]
    for data in (tensor, learned, tensor.T.contiguous().T, np.asfortranarray(rows), spaced):
        index = Index(data)
        assert index.dtype == name
        assert_same_neighbors(index.query(data[:9], 3), Index(rows).query(rows[:9], 3))
    assert (
        Index([[1.0]], dtype=tensor.dtype).dtype == Index([[1.0]], dtype=rows.dtype).dtype == name
    )


@compact
@pytest.mark.parametrize("mmap", [False, True])
def test_files_and_pickles_are_the_size_of_the_input(name, mmap, tmp_path):
    rows = rows_of(name, width=384)
    index = Index(rows, "cosine")
    index.save(tmp_path / "index")
    pickled = pickle.dumps(index)
    assert max((tmp_path / "index").stat().st_size, len(pickled)) < 1.03 * rows.nbytes
    for loaded in (Index.load(tmp_path / "index", mmap=mmap), pickle.loads(pickled)):
        assert loaded.dtype == name
        assert_same_neighbors(loaded.query(rows[:50], 5), index.query(rows[:50], 5))


@compact
def test_rows_are_read_in_place_only_if_dtype_names_their_type(name):
    rows = np.ones((3, 2), COMPACT[name])
    copied, borrowed = Index(rows, copy=False), Index(rows, copy=False, dtype=name)
    rows[0] = 5
    assert (copied.rows(0).tolist(), borrowed.rows(0).tolist()) == ([1, 1], [5, 5])


@compact
def test_without_dtype_an_added_row_keeps_every_bit(name):
    index = Index(np.ones((2, 1), COMPACT[name]))
    index.add([[2.0]])
    assert index.dtype == name
    index.add([[0.1]])
    index.optimize()
    assert (index.dtype, index.rows(index.ids).ravel().tolist()) == ("float64", [1, 1, 2, 0.1])


def test_two_compact_types_widen_to_one_that_holds_both():
    index = Index(np.int8([[-128]]))
    index.add(np.uint8([[255]]))
    index.add(np.array([[2.0**100]], ml_dtypes.bfloat16))
    index.add(np.float16([[1 + 2**-10]]))
    index.optimize()
    assert index.rows(index.ids).ravel().tolist() == [-128, 255, 2**100, 1 + 2**-10]


@given(st.floats(-6e4, 6e4), st.sampled_from(["float16", "float32"]))
def test_dtype_rounds_first_and_added_rows_alike(value, name):
    index = pickle.loads(pickle.dumps(Index(pd.DataFrame({"x": [value]}), dtype=name.upper())))
    index.add([[value]])
    assert index.dtype == name
    assert_same_bits(index.query([0], 2).distances, np.abs([value] * 2).astype(name).astype(float))


def test_bfloat16_is_rounded_once():
    # Through float32, the first would become a tie, and go down to the even neighbour.
    values = [1 + 2**-8 + 2**-40, 1 + 2**-8, 1 + 3 * 2**-8, 1 + 3 * 2**-8 - 2**-40]
    index = Index(np.array([values, np.negative(values)]), dtype="bfloat16")
    nearest = np.array([1 + 2**-7, 1, 1 + 2**-6, 1 + 2**-7])
    assert_array_equal(index.rows([0, 1]), [nearest, -nearest])
    singles = np.random.default_rng(0).standard_normal((1, 9999), np.float32)
    rounded = Index(singles, dtype="bfloat16").rows([0])
    assert_array_equal(rounded, singles.astype(ml_dtypes.bfloat16).astype(np.float32))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("float16", 65520),
        ("bfloat16", 3.4e38),
        ("float32", 1e39),
        ("int8", 128),
        ("int8", 0.5),
        ("uint8", -1),
        *((name, np.nan) for name in COMPACT),
    ],
)
def test_a_value_that_the_type_cannot_hold_is_refused(name, value):
    with pytest.raises(ValueError, match="row 1, column 0"):
        Index([[1], [value]], dtype=name)
    index = Index([[1]], dtype=name)
    with pytest.raises(ValueError, match="row 1, column 0"):
        index.add([[1], [value]])
    assert len(index) == 1


def test_dtype_is_for_numbers():
    with pytest.raises(ValueError, match="dtype"):
        Index([[1]], dtype="int32")
    with pytest.raises(TypeError, match="dense rows of numbers"):
        Index(["a"], "levenshtein", dtype="int8")


def test_bfloat16_is_numbers_in_any_byte_order_and_in_a_table():
    rows = np.array([[0, 0], [1, 1], [10, 10]], ml_dtypes.bfloat16)
    swapped = rows.astype(rows.dtype.newbyteorder("S"))
    for data in rows, swapped:
        assert Index(data).rows([2]).tolist() == [[10, 10]]
        assert pairwise(data, metric="manhattan")[0].tolist() == [0, 2, 20]
        assert pairwise(data, metric="gower")[0].tolist() == [0, 0.1, 1]
