import boost_histogram as bh
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from knncore import histogramdd


def assert_as_numpy(sample, *args, **options):
    (counts, edges), expected = (f(sample, *args, **options) for f in (histogramdd, np.histogramdd))
    assert_array_equal(counts, expected[0], strict=True)
    for ours, theirs in zip(edges, expected[1], strict=True):
        assert_array_equal(ours, theirs, strict=True)


@given(
    low=st.floats(-1e9, 1e9) | st.sampled_from([0, 1.7e9, 1e-300]),
    size=st.floats(1e-7, 1e9) | st.sampled_from([1, 1e-310]),
    bins=st.integers(1, 300),
    dtype=st.sampled_from(["f8", "f4"]),
)
def test_values_on_and_beside_every_edge(isa, low, size, bins, dtype):
    edges = np.linspace(low, low + size, bins + 1).astype(dtype)
    values = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    assert_as_numpy(np.append(values, [np.inf, -np.inf]).astype(dtype), bins, [(low, low + size)])
    assert_as_numpy(values, bins)
    assert_as_numpy(values, [edges])


@given(
    bins=st.lists(
        st.integers(1, 6)
        | st.lists(
            st.floats(-3, 3, width=16) | st.sampled_from([-np.inf, np.inf]), min_size=2, max_size=9
        ).map(sorted),
        min_size=1,
        max_size=4,
    ),
    n=st.integers(0, 1500),
    dtype=st.sampled_from(["f8", "f4", "f2", ">f8", "i8", "i4", "i1", "u1", "u8"]),
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_any_bins_and_types(isa, bins, n, dtype):
    sample = np.random.default_rng(n).integers(-16 * (dtype[0] != "u"), 16, (n, len(bins))) / 4
    assert_as_numpy(sample.astype(dtype), bins)
    assert_as_numpy(list(sample.astype(dtype).T), bins, [(-1, 2)] + [None] * (len(bins) - 1))


def test_decimal_edges_are_numpys():
    assert histogramdd([0.3, 0.6, 0.7, 1], 10, [(0, 1)])[0].nonzero()[0].tolist() == [2, 5, 6, 9]


@pytest.mark.parametrize("bins", [5, 150])
def test_weighted_sums_do_not_depend_on_the_threads(bins):
    rng = np.random.default_rng(0)
    sample, weights = rng.standard_normal((700_001, 3)), rng.standard_normal(700_001)
    options = {"bins": bins, "range": [(-2, 2)] * 3}
    assert_as_numpy(sample, density=True, **options)
    found = [histogramdd(sample, weights=weights, threads=n, **options)[0] for n in (1, 2, 7)]
    assert_array_equal(found[1:], [found[0]] * 2)
    assert_allclose(found[0], np.histogramdd(sample, weights=weights, **options)[0], atol=1e-11)
    peer = bh.Histogram(*[bh.axis.Regular(bins, -2, 2)] * 3).fill(*sample.T, weight=weights)
    assert_allclose(found[0], peer.view(), atol=1e-11)


def test_any_layout_of_the_sample_and_the_weights(tmp_path):
    table = np.arange(18.0).reshape(6, 3)
    expected = np.histogramdd(table[:, :2], 3, weights=table[:, 2])[0]
    table.tofile(tmp_path / "table")
    unaligned = np.frombuffer(b"\0" + table.tobytes(), offset=1).reshape(6, 3)
    mapped = np.memmap(tmp_path / "table", float, "r", shape=(6, 3))
    for form in (mapped, unaligned, np.asfortranarray(table), table.astype(">f8"), table[::-1]):
        assert_array_equal(histogramdd(form[:, :2], 3, weights=form[:, 2])[0], expected)
    frame = pd.DataFrame(table).astype({0: "int16"})
    assert_array_equal(histogramdd(frame[[0, 1]], 3, weights=frame[2])[0], expected)


@pytest.mark.parametrize("options", [{}, {"range": [(0, 0.5), None]}, {"bins": 2000}])
def test_nan_is_named_even_in_a_row_that_is_left_out(options):
    sample = np.random.default_rng(0).random((600_000, 2))
    sample[555_555] = sample[590_000] = 0.9, np.nan
    with pytest.raises(ValueError, match="NaN in row 555555, column 1"):
        histogramdd(sample, **options)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"bins": 0}, ValueError, "must be positive"),
        ({"bins": 2.5}, TypeError, "must be an integer"),
        ({"bins": [3]}, ValueError, "each of the sample's 20"),
        ({"bins": [[1, 0]] * 20}, ValueError, "increasing"),
        ({"bins": 1, "range": [(0, np.inf)] * 20}, ValueError, "finite"),
        ({"bins": 1, "weights": [1, np.nan, 1]}, ValueError, "NaN at position 1"),
        ({"bins": 1, "weights": [1]}, ValueError, "3 points"),
        ({}, MemoryError, "sparse=True"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        histogramdd(np.ones((3, 20)), **options)


def test_long_double_edges():
    sample = (np.arange(11) / 10).astype(np.longdouble)
    assert_array_equal(histogramdd(sample)[0], np.histogramdd(sample)[0])


@pytest.mark.parametrize("options", [{"range": [(0, 1)] * 2}, {"bins": [4, [0, 0.2, 1]]}])
def test_nan_is_left_out_where_the_range_is_given(isa, options):
    sample = np.random.default_rng(0).random((5000, 2))
    sample[::7, 1] = np.nan
    assert_as_numpy(sample, **options)
    assert_as_numpy(sample.astype(np.float32), density=True, **options)
    missing = pd.DataFrame(sample).astype("Float64")
    assert_array_equal(histogramdd(missing, **options)[0], np.histogramdd(sample, **options)[0])


@pytest.mark.parametrize("start", [np.datetime64("2024-01-01", "ns"), np.timedelta64(10**9, "s")])
def test_times_with_edges(start):
    steps = np.random.default_rng(0).integers(-2, 12, (500, 2))
    sample, edges = start + steps.astype("m8[ns]"), start + np.array([0, 1, 5, 9], "m8[ns]")
    sample[3, 0] = "NaT"
    assert_as_numpy(sample, [edges, edges[1:]])
    mixed, expected = pd.DataFrame({"t": sample[:, 1], "n": steps[:, 0]}), [[0, 1, 5, 9], 3]
    assert_array_equal(
        histogramdd(mixed, [edges, 3])[0], np.histogramdd(steps[:, ::-1], expected)[0]
    )
    for bins, options in [(3, {}), ([[0, 1]] * 2, {}), ([edges] * 2, {"density": True})]:
        with pytest.raises(TypeError, match=r"such edges|volume"):
            histogramdd(sample, bins, **options)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_is_its_array():
    points = np.array([[0.0, 0], [1, 1], [2, 0]])
    assert_array_equal(histogramdd(np.matrix(points), 2)[0], [[1, 0], [1, 1]])
