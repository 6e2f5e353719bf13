import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from knncore import top_k


def check(values, k, largest, threads=None):
    keys = values.astype(float)
    expected = np.argsort(-keys if largest else keys, kind="stable")[..., :k]
    found, positions = top_k(values, k, largest=largest, threads=threads)
    assert_array_equal(positions, expected, strict=True)
    assert_array_equal(found, np.take_along_axis(values, expected, -1), strict=True)


@given(
    data=st.data(),
    shape=array_shapes(max_dims=3, max_side=40),
    dtype=st.sampled_from(["f8", "f4", "f2", "u1", "i1", "i4", "?"]),
    largest=st.booleans(),
)
def test_equals_a_stable_argsort(isa, data, shape, dtype, largest):
    values = data.draw(arrays(dtype, shape, elements={"allow_nan": False}))
    check(values, data.draw(st.integers(1, shape[-1])), largest)


@pytest.mark.parametrize("k", [1, 24, 25, 1000, 30_000])
@pytest.mark.parametrize("largest", [False, True])
def test_long_rows_in_any_order(isa, k, largest):
    rng = np.random.default_rng(0)
    ramp = np.arange(30_000.0)
    rows = [
        rng.random(30_000),
        ramp,
        -ramp,
        ramp % 3,
        0 * ramp,
        np.abs(ramp - 15_000),
        ramp + np.inf,
    ]
    check(np.array(rows * 3), k, largest, threads=3)


@pytest.mark.parametrize("column", [0, 63, 64, 4999])
def test_nan_is_refused_with_its_place(isa, column):
    values = np.zeros((300, 5000), np.float32)
    values[[211, 290], column] = np.nan
    with pytest.raises(ValueError, match=f"NaN in row 211, column {column},"):
        top_k(values, 3, threads=2)


def test_shapes_at_the_edge():
    assert top_k(np.empty((0, 4)), 2)[1].shape == (0, 2)
    with pytest.raises(ValueError, match="k is 3"):
        top_k([1, 2], 3)
    with pytest.raises(ValueError, match="single number"):
        top_k(1.0, 1)
