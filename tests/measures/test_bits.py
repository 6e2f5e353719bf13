import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from knncore import Index, Metric, pairwise, search
from reference import assert_same_bits, assert_same_neighbors, sorted_pairwise
from samples import BOOLEAN

NAMES = ["hamming", *BOOLEAN.split()]


def naive(name, u, v):
    u, v = u.astype(float), v.astype(float)
    a, b, c, d = u @ v.T, u @ (1 - v.T), (1 - u) @ v.T, (1 - u) @ (1 - v.T)
    r, n = b + c, a + b + c + d
    part, whole = {
        "hamming": (r, n),
        "matching": (r, n),
        "jaccard": (r, a + r),
        "dice": (r, 2 * a + r),
        "rogerstanimoto": (2 * r, a + d + 2 * r),
        "russellrao": (n - a, n),
        "sokalsneath": (2 * r, a + 2 * r),
        "yule": (2 * b * c, a * d + b * c),
    }[name]
    return part / np.where(part > 0, whole, 1)


@pytest.mark.parametrize("name", NAMES)
@given(
    width=st.integers(1, 140) | st.sampled_from([512, 1023, 2048]),
    n_queries=st.sampled_from([1, 11]),
    n_rows=st.integers(5, 1100),
    seed=st.integers(0, 99),
)
def test_values_and_searches(isa, name, width, n_queries, n_rows, seed):
    rng = np.random.default_rng(seed)
    density = rng.choice([0, 0.02, 0.5, 0.9, 1], (n_queries + n_rows, 1))
    queries, rows = np.split(rng.random((len(density), width)) < density, [n_queries])
    expected = naive(name, queries, rows)
    assert_same_bits(pairwise(queries, rows, metric=name), expected)
    nearest = sorted_pairwise(rows, queries, 5, name)
    assert_same_neighbors(search(rows, queries, 5, metric=name), nearest)
    packed = Metric(name, packed=True, n_bits=width)
    found = search(np.packbits(rows, axis=1), np.packbits(queries, axis=1), 5, metric=packed)
    assert_same_neighbors(found, nearest)


@pytest.mark.parametrize("name", NAMES)
def test_values_agree_with_scipy(isa, name):
    rows = np.random.default_rng(0).random((300, 77)) < 0.3
    expected = cdist(rows, rows, name.replace("matching", "hamming"))
    assert_allclose(pairwise(rows, metric=name), expected, rtol=1e-14)


def test_rows_too_long_for_16_bit_counts(isa):
    rows = np.random.default_rng(0).random((300, 70_000)) < 0.97
    assert_same_bits(pairwise(rows[:9], rows, metric="dice"), naive("dice", rows[:9], rows))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("odd_row", [0, 9, 400, 899])
def test_hamming_compares_other_values_by_value(isa, dtype, odd_row):
    rows = (np.random.default_rng(0).random((900, 70)) < 0.5).astype(dtype)
    rows[odd_row] *= 2
    counts = Metric("hamming", normalize=False)
    assert_array_equal(pairwise(rows[:10], rows, metric=counts), (rows[:10, None] != rows).sum(2))
    expected = sorted_pairwise(rows, rows[1:20], 900, counts)
    assert_same_neighbors(search(rows, rows[1:20], 900, metric=counts), expected)


def test_what_is_not_zero_is_true_and_rows_come_back_as_given():
    assert Metric("jaccard")([-2, 0.5, 0], [7, 0, 0]) == 0.5
    assert_array_equal(Index([[0, 3, 1]], "dice").rows(0), [False, True, True], strict=True)
    given = np.array([[200, 1]], np.uint8)
    index = Index(given, Metric("hamming", packed=True))
    given[:] = 0
    assert index.rows(0).tolist() == [200, 1]
    assert index.query([200, 0], 1).distances == [1 / 16]


@pytest.mark.parametrize(
    ("rows", "n_bits", "message"),
    [
        ([[256]], None, "bytes from 0 to 255"),
        ([[0.5]], None, "bytes from 0 to 255"),
        (np.ones((1, 8), bool), None, "is boolean"),
        ([[True, False]], None, "is boolean"),
        ([[1]], 7, "true bit after the first 7"),
        ([[0]], 9, "1 columns, but must have 2"),
    ],
)
def test_what_is_not_packed_is_refused(rows, n_bits, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Index(rows, Metric("jaccard", packed=True, n_bits=n_bits))
