"""Measures the planner's figures on this machine: python benchmarks/measure_costs.py

It times each algorithm on one thread over a grid of shapes, and fits the figures of
knncore/_search/costs.py to the times. Only ratios steer a plan, so look for a figure that is out
of line with the others. Those of the cascade, of sparse rows and of other instruction sets are
not fitted.
"""

import time
from itertools import product

import numpy as np
from scipy.optimize import least_squares

from knncore._items.ids import IdTable
from knncore._measures.metric import read_first
from knncore._search.algorithms import INT16_SCREEN
from knncore._search.costs import NANOSECONDS, merge_cost
from knncore._search.planner import Planner
from knncore._search.searcher import Queries, Searcher
from knncore._search.segment import Segment, merged

N_QUERIES = 300
ROWS, WIDTHS, KS = (1000, 10_000, 100_000), (2, 4, 8, 32, 128), (1, 10, 100)


def nanoseconds(call, *arguments):
    times = []
    for _ in range(3):
        start = time.thread_time_ns()
        call(*arguments)
        times.append(time.thread_time_ns() - start)
    return min(times)


def observations(rows, queries):
    """Yields a time, with the function and the arguments that should predict it."""
    measure, (n_rows, width) = read_first("euclidean", "rows", rows)[0], rows.shape
    for name in ("scan", "screen", "kdtree")[: 2 + (width <= 8)]:
        planner = Planner(measure, name)
        searcher = Searcher.of(planner, rows, None, 1, 1, 1)
        algorithm = searcher.segments[0].algorithm
        if name != "scan":
            yield nanoseconds(planner.build, rows, None, 1, 1, 1), algorithm.build_cost, *rows.shape
        for k in KS:
            spent = nanoseconds(searcher.nearest, Queries(queries), k, 1) / N_QUERIES
            yield spent, planner.query_cost, algorithm, n_rows, k
    if width >= 32:
        planner = Planner(measure, "auto")
        screen = INT16_SCREEN.build(measure, rows, None, 1, 1, None)
        searcher = Searcher(planner, (Segment(rows, IdTable(None, n_rows), screen, True),))
        spent = nanoseconds(searcher.nearest, Queries(queries), 10, 1) / N_QUERIES
        yield spent, planner.query_cost, INT16_SCREEN, n_rows, 10
    segment = Segment(rows, IdTable(None, n_rows))
    yield nanoseconds(merged, [segment, segment]), merge_cost, 2 * n_rows, width


def main():
    rng, seen = np.random.default_rng(0), []
    for n_rows, width in product(ROWS, WIDTHS):
        rows, queries = (rng.random((n, width), np.float32) for n in (n_rows, N_QUERIES))
        seen += observations(rows, queries)
    table = dict(NANOSECONDS)

    def errors(scales):
        NANOSECONDS.update(zip(table, np.exp(scales) * [*table.values()], strict=True))
        misfits = [np.log(predict(*arguments) / spent) for spent, predict, *arguments in seen]
        return np.append(misfits, 0.1 * scales)  # A figure that no time depends on stays.

    fit = least_squares(errors, np.zeros(len(table)))
    print(f"{'Figure':32}{'In the table':>14}{'Measured':>12}{'Ratio':>8}")
    for (name, figure), scale, slopes in zip(table.items(), fit.x, fit.jac.T, strict=True):
        if slopes[: len(seen)].any():
            print(f"{name:32}{figure:14.3g}{figure * np.exp(scale):12.3g}{np.exp(scale):8.2f}")
    for label, scales in (("table", 0 * fit.x), ("measured figures", fit.x)):
        misfits = errors(scales)[: len(seen)]
        print(f"With the {label}, ratios of costs are off by {np.exp(misfits.std()):.2f} times.")


if __name__ == "__main__":
    main()
