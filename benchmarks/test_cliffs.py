"""Odd data against clean data of the same shape, and "auto" against each algorithm."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import datasets
import knncore
from knncore import Metric
from timing import shown, timed

K = 10


def changed(rows, where, value):
    rows = rows.copy()
    rows[where] = value
    return rows


def share_of(rows, share):
    return np.random.default_rng(1).random(len(rows)) < share


def weighted(p, weights):
    return lambda x, q: (x, q, Metric("minkowski", p=p, w=weights(x.shape[1])))


def uneven(width):
    return np.geomspace(1e-3, 1e3, width)


def partly_zero(width):
    return np.arange(width) % 3 > 0


BOX = Metric("euclidean", period=1.0)
# The measure of the clean data, and what becomes of the rows, the queries and the measure.
CLIFFS = {
    "One row at 1e9, seuclidean": (
        "seuclidean",
        lambda x, q: (changed(x, 7, 1e9), q, "seuclidean"),
    ),
    "One row at 1e20, periodic box": (BOX, lambda x, q: (changed(x % 1, 7, 1e20), q % 1, BOX)),
    "Uneven weights": ("euclidean", weighted(2, uneven)),
    "Some weights zero": ("euclidean", weighted(2, partly_zero)),
    "Uneven weights, p = 1": ("manhattan", weighted(1, uneven)),
    "A tenth of the rows zero": (
        "cosine",
        lambda x, q: (changed(x, share_of(x, 0.1), 0), q, "cosine"),
    ),
    "Half of the rows zero": (
        "cosine",
        lambda x, q: (changed(x, share_of(x, 0.5), 0), q, "cosine"),
    ),
    "Zero queries": ("cosine", lambda x, q: (x, 0 * q, "cosine")),
    "90% of the rows identical": (
        "euclidean",
        lambda x, q: (
            changed(x, share_of(x, 0.9), q[0]),
            changed(q, share_of(q, 0.9), q[0]),
            "euclidean",
        ),
    ),
    "20 distinct rows": ("euclidean", lambda x, q: (x[np.arange(len(x)) % 20], q, "euclidean")),
}


def search_of(rows, queries, metric, algorithm="auto", k=K):
    return partial(knncore.Index(rows, metric, algorithm=algorithm).query, queries, k)


@pytest.mark.parametrize("width", [3, 64])
@pytest.mark.parametrize("name", CLIFFS)
def test_odd_against_clean(name, width, race, add_row):
    rows, queries = datasets.gaussian(100_000, width, 20_000 // width)
    metric, spoil = CLIFFS[name]
    odd = spoil(rows, queries)
    clean = (rows % 1, queries % 1) if metric is BOX else (rows, queries)
    best, results = race(search_of(*odd), {"clean": search_of(*clean, metric)}, repeats=3)
    assert_array_equal(
        results["knncore"].ids[:50], search_of(odd[0], odd[1][:50], odd[2], "scan")().ids
    )
    cells = {"Case": f"{name}, {width} columns", "Time": shown(best["knncore"])}
    add_row(
        "Odd data", cells | {"Over clean data's (≤ 2)": f"{best['knncore'] / best['clean']:.2f}"}
    )


@pytest.mark.parametrize("n_queries", [1, 500])
@pytest.mark.parametrize("width", [3, 64])
def test_far_queries(width, n_queries, race, report):
    rows, queries = datasets.gaussian(100_000, width, n_queries, np.float64)
    case = rows, queries + 1e9, "euclidean"
    best, results = race(search_of(*case), {"scan": search_of(*case, "scan")}, 1 + 20 // n_queries)
    assert_array_equal(results["knncore"].ids, results["scan"].ids)
    report("Against the scan", f"{n_queries} queries 1e9 away, {width} columns", best, 0.67)


@pytest.mark.parametrize("metric", ["jensenshannon", "chi2"])
@pytest.mark.parametrize(("width", "concentration"), [(8, 1), (64, 0.3), (64, 5), (256, 1)])
def test_distributions(metric, width, concentration, race, report):
    shares = np.random.default_rng(0).dirichlet(np.full(width, concentration), 50_200)
    case = *datasets.split(shares, 200), metric
    best, results = race(search_of(*case), {"scan": search_of(*case, "scan")})
    assert_array_equal(results["knncore"].ids, results["scan"].ids)
    report("Against the scan", f"{metric}, Dirichlet({concentration}) × {width}", best, 5)


def odd_points(rng, count, width):
    """Some points, and words for what was done to them."""
    points = rng.standard_normal((count, width))
    some = rng.random(count) < rng.choice([3 / count, 0.01, 0.3, 0.9])
    changes = {
        "flat": lambda x: x[:, : 1 + width // 8] @ rng.standard_normal((1 + width // 8, width)),
        "clustered": lambda x: x + 10 ** rng.uniform(0, 5) * x[rng.integers(30, size=count)],
        "skewed": lambda x: np.exp(2 * np.tanh(x / 5) * 5),
        "mixed scales": lambda x: x * 10 ** rng.uniform(-4, 4, width),
        "mixed lengths": lambda x: x * 10 ** rng.uniform(-3, 3, (count, 1)),
        "whole": np.round,
        "mostly zero": lambda x: x * (rng.random(x.shape) < 0.1),
        "shifted": lambda x: x + 10 ** rng.uniform(1, 7),
        "outliers": lambda x: np.where(some[:, None], x * 10 ** rng.uniform(3, 12), x),
        "zero rows": lambda x: x * ~some[:, None],
        "copies": lambda x: x[rng.integers(int(count ** rng.uniform(0.1, 0.9)), size=count)],
    }
    names = rng.choice([*changes], rng.integers(1, 4), replace=False)
    for name in names:
        points = changes[name](points)
    return points.astype(rng.choice([np.float32, np.float64])), ", ".join(names)


def drawn_case(seed):
    rng = np.random.default_rng(seed)
    count, width = int(10 ** rng.uniform(3.7, 5)), int(2 ** rng.uniform(0.5, 8))
    points, words = odd_points(rng, count + 300, width)
    name = rng.choice(
        ["euclidean"] * 3 + ["cosine", "manhattan", "chebyshev", "seuclidean", "inner_product"]
    )
    k = int(rng.choice([1, 10, 10, 100]))
    label = f"Seed {seed}: {name}, {count:,} × {width} {points.dtype}, k = {k}; {words}"
    return label, points[300:], points[:300], str(name), k


def times_of(rows, queries, metric, k):
    searches = {}
    for algorithm in ("auto", "scan", "screen", "kdtree"):
        if algorithm != "kdtree" or metric != "inner_product":
            searches[algorithm] = search_of(rows, queries, metric, algorithm, k)
    laps = [{name: timed(search) for name, search in searches.items()} for _ in range(3)]
    for found, _ in laps[0].values():
        assert_array_equal(found.ids, laps[0]["scan"][0].ids)
    return {name: min(lap[name][1] for lap in laps) for name in searches}


def test_random_odd_data(benchmark, add_row):
    def ratios():
        for label, *case in map(drawn_case, range(150)):
            times = times_of(*case)
            auto = times.pop("auto")
            yield label, auto / min(times.values()), auto / times["scan"]

    labels, to_best, to_scan = zip(*benchmark.pedantic(lambda: [*ratios()]), strict=True)
    for what, values in {"the best algorithm": to_best, "the scan (≤ 1.5)": to_scan}.items():
        cells = {"Time of auto over that of": what, "Median": f"{np.median(values):.2f}"}
        worst = {"Worst": f"{max(values):.2f}", "Which is": labels[np.argmax(values)]}
        add_row("150 draws of odd data", cells | worst)


@pytest.mark.parametrize("name", ["fashion_mnist", "minilm", "gaussian", "bunny"])
def test_second_thread(name, benchmark, add_row):
    rows, queries = getattr(datasets, name)()
    index = knncore.Index(rows)

    def ratio(size):
        batches = queries[: max(240, 4 * size)].reshape(-1, size, rows.shape[1])

        def lap(threads):
            return timed(lambda: [index.query(b, K, threads=threads) for b in batches])[1]

        one, two = np.min([(lap(1), lap(2)) for _ in range(5)], axis=0)
        return f"{two / one:.2f}"

    ratios = benchmark.pedantic(lambda: {f"{n} queries": ratio(n) for n in (1, 2, 4, 16, 60, 240)})
    add_row("Time on two threads over that on one", {"Data": name} | ratios)
