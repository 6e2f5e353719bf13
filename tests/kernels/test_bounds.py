"""The screen's bounds themselves: none may exceed the true distance, for any pair."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import hostile
from bounds import STAGES, build, check_every_pair
from knncore import Metric
from knncore._kernels.geometry.points import PointMap
from knncore._measures.metric import read_first
from knncore._search.principal import mixed, principal_axes
from reference import METRICS


@pytest.mark.parametrize("kind", hostile.KINDS)
@pytest.mark.parametrize("metric", METRICS, ids=repr)
@pytest.mark.parametrize("width", [1, 2, 19, 128, 300])
def test_no_bound_exceeds_the_one_distance(isa, kind, metric, width):
    rows, queries = hostile.rows_and_queries(kind, 300, width, 6)
    check_every_pair(build(rows, metric), rows, queries, metric)


@pytest.mark.parametrize("kind", hostile.KINDS)
@pytest.mark.parametrize("name", ["euclidean", "cosine", "inner_product"])
@pytest.mark.parametrize("skew", [0, 1e-9, 1e-3, 0.03, 2])
def test_the_cascade_holds_for_axes_that_are_not_quite_orthonormal(isa, kind, name, skew):
    rows, queries = hostile.rows_and_queries(kind, 300, 40, 6)
    check_every_pair(build(rows, Metric(name), 7, skew), rows, queries, Metric(name))


@pytest.mark.parametrize("name", ["euclidean", "cosine"])
@pytest.mark.parametrize("width", [64, 65, 200])
def test_int8_rows_serve_as_their_own_fine_codes(isa, name, width):
    rng = np.random.default_rng(0)
    rows, queries = rng.integers(-128, 128, (300, width), np.int8), rng.normal(0, 70, (4, width))
    rows[:3], queries[1:3] = [[-128], [127], [0]], [[-128], [127]]
    screen = build(rows, Metric(name), 7)
    reports = check_every_pair(screen, rows, queries, Metric(name))
    assert "fine" not in screen.arrays
    assert np.median(reports["fine"] / reports["reach"]) > 0.97


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "cosine"])
@given(data=st.data(), d=st.integers(1, 9))
def test_floats_of_any_magnitude(isa, name, data, d):
    points = data.draw(arrays(np.float64, (24, d), elements=st.floats(-1e290, 1e290)))
    n_axes = 0 if name == "manhattan" else data.draw(st.integers(0, d))
    rows, metric = points[4:], Metric(name)
    check_every_pair(build(rows, metric, n_axes), rows, points[:4], metric)


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "cosine", "inner_product"])
@pytest.mark.parametrize("width", [16, 128, 700])
def test_the_bound_is_close_enough_to_be_of_use(isa, name, width):
    rows, queries = hostile.rows_and_queries(hostile.gaussian, 500, width, 1)
    reports = check_every_pair(build(rows, Metric(name)), rows, queries, Metric(name))
    assert (reports["code"] > 0.9 * reports["reach"]).all()


@pytest.mark.parametrize(("width", "n_axes"), [(129, 8), (300, 23), (300, 47)])
def test_a_projection_in_several_blocks(isa, width, n_axes):
    rows, queries = hostile.rows_and_queries(hostile.decaying, 301, width, 2)
    metric = Metric("euclidean")
    check_every_pair(build(rows, metric, n_axes), rows, queries, metric)
    geometry = read_first(metric, "rows", rows)[0].screen
    point_map = PointMap(geometry, width)
    origin, axes = principal_axes(plain := point_map.points(rows), n_axes, None)
    projected = PointMap(geometry, width, 1, origin, axes)
    expected = (plain - origin) @ axes.T
    assert abs(projected.points(rows)[:, :n_axes] - expected).max() < 1e-13 * abs(expected).max()


def test_the_cascade_tightens_from_stage_to_stage(isa):
    rows, queries = hostile.rows_and_queries(hostile.decaying, 2000, 100, 1)
    metric = Metric("euclidean")
    reports = check_every_pair(build(rows, metric, 15), rows, queries, metric)
    block, code, fine = (np.median(reports[stage] / reports["reach"]) for stage in STAGES)
    assert 0.1 < block < code < fine
    assert fine > 0.97


@pytest.mark.parametrize("count", [7, 47, 255])
def test_mixed_axes_span_the_same_subspace(count):
    points = hostile.decaying(np.random.default_rng(0), 900, 400)
    _, axes = principal_axes(points, count, None)
    turned = mixed(axes)
    assert_allclose(turned @ turned.T, np.eye(count), atol=1e-13)
    assert_allclose(turned.T @ turned, axes.T @ axes, atol=1e-12)
    assert (points @ turned.T).std(axis=0).max() < 0.7 * (points @ axes.T).std(axis=0).max()


@pytest.mark.parametrize("n_varying", [1, 5, 16])
def test_axes_are_orthonormal_where_few_columns_vary(n_varying):
    points = np.random.default_rng(0).normal(size=(300, 64)) * (np.arange(64) < n_varying)
    _, axes = principal_axes(points, 31, 1)
    assert abs(axes @ axes.T - np.eye(31)).max() < 1e-12
