"""Builds screens, and checks their bounds against every distance."""

import numpy as np

from knncore import pairwise
from knncore._kernels.geometry.points import PointMap
from knncore._kernels.screen.audit import audit
from knncore._kernels.screen.codes import Screen
from knncore._kernels.screen.visit import ScreenSource
from knncore._measures.metric import read_first
from knncore._search.cascade import longest_row
from knncore._search.principal import principal_axes, through_zero

STAGES = ["block", "code", "fine"]


def build(rows, metric, n_axes=0, skew=0.0):
    geometry, width = read_first(metric, "rows", rows)[0].screen, rows.shape[1]
    longest = longest_row(rows, None) if geometry.lift == "hemisphere" else 1
    point_map = PointMap(geometry, width, longest)
    if n_axes:
        origin, axes = principal_axes(point_map.points(rows), n_axes, None)
        if rows.dtype == np.int8:
            origin, axes = through_zero(origin, axes)
        axes += skew * (axes + np.roll(axes, 1, axis=0))
        point_map = PointMap(geometry, width, longest, origin, axes)
    return Screen(point_map, rows, fine=True, region_rows=100, block_rows=64)


def check_every_pair(screen, rows, queries, metric):
    """Returns the reports of the first query."""
    everything, source = [], ScreenSource(rows, None, screen)
    for query in queries:
        distances = pairwise(query, rows, metric=metric)
        reports = audit(source, query[None], -distances if metric.larger_is_nearer else distances)
        assert (reports["kept"] == 1).all()
        for stage in STAGES:
            assert (reports[stage] <= reports["reach"]).all(), stage
            if metric.name in ("euclidean", "manhattan"):
                assert (reports[stage] - reports["drift"] <= distances).all(), stage
        everything.append(reports)
    return everything[0]
