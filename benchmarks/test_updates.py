"""What updates, filters and the automatic choice cost, with knncore as its own yardstick."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import datasets
import knncore
from timing import shown, timed

TABLE = "A living index"
SHAPES = {"1,000,000 × 3": (1_000_000, 3, 200_000), "100,000 × 128": (100_000, 128, 2000)}


@pytest.mark.parametrize("shape", SHAPES)
def test_adding_one_row(shape, benchmark, add_row):
    """A fifth as many rows as the index has are added, so that every size of merge is counted."""
    n_rows, features, _ = SHAPES[shape]
    rows = datasets.normal(n_rows * 6 // 5, features)

    def each(size):
        index = knncore.Index(rows[:size])
        return timed(lambda: [index.add(row) for row in rows[size : size * 6 // 5]])[1] / (size / 5)

    def both():
        return np.min([(each(n_rows // 10), each(n_rows)) for _ in range(2)], axis=0)

    small, large = benchmark.pedantic(both)
    measured = f"{shown(small)}, {shown(large)}"
    add_row(
        TABLE,
        {
            "What": f"Adding one row at a tenth of {shape}, and at all of it",
            "Measured": measured,
            "Target": "level",
        },
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_queries_after_half_the_rows_were_replaced(shape, race, add_row):
    n_rows, features, n_queries = SHAPES[shape]
    rows, queries = datasets.gaussian(n_rows * 3 // 2, features, n_queries)
    index = knncore.Index(rows[:n_rows])
    removed = np.random.default_rng(0).permutation(n_rows)[: n_rows // 2]
    for ids, new in zip(np.split(removed, 1000), np.split(rows[n_rows:], 1000), strict=True):
        index.remove(ids)
        index.add(new)
    fresh = knncore.Index(index.rows(index.ids), ids=index.ids)
    _, first = timed(partial(index.query, queries, 10))
    best, results = race(
        partial(index.query, queries, 10), {"fresh": partial(fresh.query, queries, 10)}
    )
    assert_array_equal(results["knncore"].ids, results["fresh"].ids)
    what = f"Query time / a fresh index's, half of {shape} replaced"
    measured = f"{best['knncore'] / best['fresh']:.2f} (first call {first / best['fresh']:.2f})"
    add_row(TABLE, {"What": what, "Measured": measured, "Target": "≤ 1.5"})


@pytest.mark.parametrize("shape", SHAPES)
def test_filters(shape, race, add_row):
    n_rows, features, _ = SHAPES[shape]
    rows, queries = datasets.gaussian(n_rows, features)
    query, ids = (
        partial(knncore.Index(rows).query, queries, 10),
        np.random.default_rng(0).permutation(n_rows),
    )
    shares = {
        f"1/{part}": partial(query, allow=np.sort(ids[: n_rows // part]))
        for part in (2, 10, 100, 1000)
    }
    best, results = race(query, shares)
    assert np.isin(results["1/100"].ids, ids[: n_rows // 100]).all()
    what = f"2,000 queries on {shape}, allowing all, {', '.join(shares)}"
    add_row(
        TABLE,
        {"What": what, "Measured": ", ".join(shown(best[name]) for name in ["knncore", *shares])},
    )


def test_opening_a_file(benchmark, add_row, tmp_path):
    rows, query = datasets.gaussian(1_000_000, 128, 1)
    _, saving = timed(partial(knncore.Index(rows).save, tmp_path / "index"))
    loaded, loading = benchmark.pedantic(timed, (partial(knncore.Index.load, tmp_path / "index"),))
    mapped, mapping = timed(partial(knncore.Index.load, tmp_path / "index", mmap=True))
    assert_array_equal(mapped.query(query, 10).ids, loaded.query(query, 10).ids)
    measured = ", ".join(map(shown, (saving, loading, mapping)))
    add_row(TABLE, {"What": "Saving, loading and mapping 1,000,000 × 128", "Measured": measured})


@pytest.mark.parametrize("features", [2, 4, 6, 8, 12, 16, 32, 128])
def test_the_automatic_choice(features, race, add_row):
    rows, queries = datasets.gaussian(100_000, features, 4000 if features < 12 else 500)
    auto = knncore.Index(rows)
    best, results = race(
        partial(auto.query, queries, 10),
        {
            name: partial(knncore.Index(rows, algorithm=name).query, queries, 10)
            for name in ("scan", "screen", "kdtree")
        },
    )
    assert_array_equal(results["knncore"].ids, results["scan"].ids)
    del best["knncore"]  # It is the chosen algorithm again, and would only show the noise.
    ours = best[auto.algorithm]
    times = {name: shown(seconds) for name, seconds in best.items()}
    ratio = {
        "auto chose": auto.algorithm,
        "auto / best (≤ 1.3)": f"{ours / min(best.values()):.2f}",
    }
    add_row(
        "Choosing an algorithm",
        {"Features": features, "Queries": f"{len(queries):,}", **times, **ratio},
    )
