"""Jobs whose cost could outgrow them, at one size and at ten times that."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view

import knncore
from knncore import Index, KNNClassifier, Metric, ensembles
from timing import shown

TABLE = "Ten times the size"
RNG = np.random.default_rng(0)


def sum_of_chunks(n):
    space = ensembles.Space({"x": ensembles.Regular(64, 0, 1)})
    chunks = [space.encode(RNG.random(50), np.arange(50) + 50 * i) for i in range(n)]
    return lambda: sum(chunks).counts


def new_classes(n):
    def job():
        model = KNNClassifier(1).fit([[0.0]], ["first"])
        for i in range(n):
            model.partial_fit([[i]], [f"class {i}"])
        return model.predict([[0]])

    return job


def named_weights(n):
    table = {f"column {j}": [0.0, 1.0] for j in range(n)}
    return lambda: Metric("gower", weights=dict.fromkeys(table, 2)).fit(table)


def gower_adds(n):
    index, labels = Index({"name": list(map(str, range(n)))}, "gower"), iter(range(n, 10**9))
    return lambda: [index.add({"name": str(next(labels))}) for _ in range(200)]


def weightless_rows(n):
    rows = RNG.random((n, 2))
    model = KNNClassifier().fit(rows, np.arange(n) % 2, rows[:, 0] > 0.5)
    model.predict([0, 0])  # The first finds the rows that have weight.
    return lambda: [model.predict([0.45, y]) for y in np.linspace(0, 1, 200)]


def one_long_label(n):
    rows, labels = RNG.random((n, 2)), ["x" * 5000, *(f"c{i}" for i in range(1, n))]
    return lambda: KNNClassifier().fit(rows, labels)


def sparse_labels(n):
    rows, y = RNG.random((n, 2)), scipy.sparse.random_array((n, n // 20), density=80 / n, rng=0) > 0
    return lambda: KNNClassifier().fit(rows, y)


def sliding_windows(n):
    windows = sliding_window_view(RNG.standard_normal(n), 256)
    return lambda: knncore.search(windows, windows[:4], 3)


def peak(job):
    tracemalloc.start()
    job()
    size = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{size / 1e6:.1f} MB"


@pytest.mark.parametrize(
    ("what", "make", "size", "due"),
    [
        ("`sum` of {} chunks with new groups", sum_of_chunks, 200, 10),
        ("`partial_fit` with a new class, {} times", new_classes, 2000, 10),
        ("Gower weights by name, for {} columns", named_weights, 500, 10),
        ("200 Gower adds beside {} categories", gower_adds, 20_000, 1),
        ("200 predictions among {} rows, half of weight 0", weightless_rows, 50_000, 1),
        ("`fit` to {} labels, one of 5,000 letters", one_long_label, 20_000, 10),
        (
            "`fit` to sparse labels: {} rows, and a twentieth as many labels",
            sparse_labels,
            20_000,
            10,
        ),
        ("`search` of the windows of 256 in {} values", sliding_windows, 100_000, 10),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_growth(what, make, size, due, race, add_row):
    small, large = make(size), make(10 * size)
    best, _ = race(large, {"small": small})
    row = {
        "Job": what.format(f"{size:,}"),
        "Time": shown(best["small"]),
        "At ten times that, times as long": f"{best['knncore'] / best['small']:.1f}",
        "Due": due,
        "Peak memory at each size": f"{peak(small)}, {peak(large)}",
    }
    add_row(TABLE, row)
