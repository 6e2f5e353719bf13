"""What a service pays for compact types, keys, filters, a restart and a stream of upserts."""

import ctypes
import mmap
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import datasets
import knncore
from timing import shown, timed

TABLE = "A service"
DATA = {
    "MiniLM": (datasets.minilm, "cosine"),
    "Gaussian 100,000 × 128": (datasets.gaussian, "euclidean"),
    "Fashion-MNIST": (datasets.fashion_mnist, "euclidean"),
    "1,000,000 × 3": (partial(datasets.gaussian, 1_000_000, 3, 20_000), "euclidean"),
}
MILLIONS = {
    "DAISY": datasets.daisy,
    "Gaussian 1,000,000 × 128": partial(datasets.gaussian, 1_000_000),
    "1,000,000 × 3": partial(datasets.gaussian, 1_000_000, 3),
}


def held(ratio, most):
    return f"{ratio:.2f}" + (" (missed)" if ratio > most else "")


def one_by_one(query, queries):
    return np.array([timed(partial(query, row, 10))[1] for row in queries])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int8"])
@pytest.mark.parametrize("name", DATA)
def test_compact_types(name, dtype, race, add_row):
    (rows, queries), metric = DATA[name][0](), DATA[name][1]
    if dtype == "int8":
        scale = 127 / np.abs(rows).max()
        rows, queries = np.rint(rows * scale), queries * scale
    compact = knncore.Index(rows, metric, dtype=dtype)
    wide = knncore.Index(compact.rows(compact.ids), metric)
    best, results = race(
        partial(compact.query, queries, 10), {"float32": partial(wide.query, queries, 10)}
    )
    assert_array_equal(results["knncore"].distances, results["float32"].distances)
    size, most = (1, 2) if dtype == "int8" else (2, 1.8)
    cells = {
        "Index / input (≤ 1.8; int8 ≤ 2)": held(compact.nbytes / rows.size / size, most),
        "Time / float32's (≤ 1)": f"{best['knncore'] / best['float32']:.2f}",
    }
    add_row("Compact types", {"Rows": name, "Type": dtype, **cells})


def test_a_million_keys(benchmark, add_row):
    rows, keys = np.zeros((1_000_000, 1)), [f"document {i}" for i in range(1_000_000)]
    build = partial(knncore.Index, rows, algorithm="scan")
    index, building = benchmark.pedantic(timed, (partial(build, keys=keys),))
    ids, finding = timed(partial(index.ids_of, keys))
    assert_array_equal(ids, index.ids)
    extra = (index.nbytes - build().nbytes - sum(map(len, keys))) / len(keys)
    what = "A million keys: bytes for each beyond its own; storing all; finding all"
    measured = f"{extra:.0f}; {shown(building)}; {shown(finding)}"
    add_row(TABLE, {"What": what, "Measured": measured, "Target": "< 32"})


@pytest.mark.parametrize("name", DATA)
def test_filters(name, race, add_row):
    (rows, queries), metric = DATA[name][0](), DATA[name][1]
    rng = np.random.default_rng(0)
    index = knncore.Index(rows, metric, groups=rng.integers(10, size=len(rows)))
    query, tenants = partial(index.query, queries, 10), [index.filter(groups=g) for g in range(10)]
    nearest = query().ids
    shares = [index.filter(mask=rng.random(len(rows)) < p) for p in (0.99, 0.5, 0.2, 0.01, 0.001)]
    sides = [index.filter(mask=rows[:, 1] > np.quantile(rows[:, 1], p)) for p in (0.3, 0.9)]
    calls = {
        "exclude": partial(query, exclude=nearest[:, :1]),
        "tenants": partial(query, allow=[tenants[g] for g in rng.integers(10, size=len(queries))]),
        **{f"random {i}": partial(query, allow=chosen) for i, chosen in enumerate(shares)},
        **{f"side {i}": partial(query, allow=chosen) for i, chosen in enumerate(sides)},
        "ids": partial(query, allow=index.ids[rng.random(len(rows)) < 0.5]),
        "per_group": partial(query, per_group=2),
    }
    for call in [*calls.values()] * 6:  # A filter that is kept gets a structure after some calls.
        call()
    best, results = race(query, calls)
    assert_array_equal(results["exclude"].ids[:, :-1], nearest[:, 1:])

    def worst(prefix):
        return max(best[call] for call in calls if call.startswith(prefix)) / best["knncore"]

    cells = {
        "No filter": shown(best["knncore"]),
        "One id excluded (≤ 1.3)": held(worst("exclude"), 1.3),
        "Ten tenants (≤ 0.7)": held(worst("tenants"), 0.7),
        "Random rows (≤ 2)": held(worst("random"), 2),
        "One side (≤ 2)": held(worst("side"), 2),
        "Half, as ids (≤ 2)": held(worst("ids"), 2),
        "`per_group=2`": f"{worst('per_group'):.2f}",
    }
    add_row("Filters", {"Rows": name, **cells})


def cached_share(path):
    """Returns the share of the file's pages that are in memory, on Linux."""
    pages = np.memmap(path, mode="r")
    flags = np.zeros(-(-len(pages) // mmap.PAGESIZE), np.uint8)
    arguments = map(ctypes.c_size_t, (pages.ctypes.data, len(pages), flags.ctypes.data))
    assert ctypes.CDLL(None).mincore(*arguments) == 0
    return (flags & 1).mean()


@pytest.mark.parametrize("name", MILLIONS)
def test_restarting(name, benchmark, add_row, tmp_path):
    (rows, queries), path = MILLIONS[name](), tmp_path / "index"
    index = knncore.Index(rows)
    index.save(path, prepared=True)
    load = partial(knncore.Index.load, path, mmap=True)
    loaded, loading = benchmark.pedantic(timed, (load,))
    first, *_, later = one_by_one(loaded.query, queries[:1500]).reshape(5, -1).mean(axis=1)
    assert_array_equal(loaded.query(queries, 10).ids, index.query(queries, 10).ids)
    del loaded
    with path.open() as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    one_by_one(load().query, queries[:300])
    cells = {
        "File": f"{path.stat().st_size / 1e6:.0f} MB",
        "`load`": shown(loading),
        "A later query": shown(later),
        "First 300 / later (≤ 2)": held(first / later, 2),
        "Share of the file read (< 0.5)": held(cached_share(path), 0.5),
    }
    add_row("Restarting", {"Rows": name, **cells})


@pytest.mark.parametrize("name", MILLIONS)
def test_a_stream_of_upserts(name, benchmark, add_row):
    """Queries and upserts alternate on one thread, and a second runs `optimize` every 5 s."""
    (rows, queries), rng = MILLIONS[name](), np.random.default_rng(0)
    index = knncore.Index(rows, keys=np.arange(len(rows)), upkeep="manual")
    finished, asking, upserting, optimizing = threading.Event(), [], [], []

    def upkeep():
        while not finished.wait(5):
            optimizing.append(timed(partial(index.optimize, threads=1))[1])

    def serve():
        end = time.perf_counter() + 40
        while time.perf_counter() < end:
            query, (source, key) = queries[len(asking) % 2000], rng.integers(len(rows), size=2)
            asking.append(timed(partial(index.query, query, 10, threads=1))[1])
            if len(asking) % 4 == 0:
                upserting.append(timed(partial(index.upsert, rows[source] * 1.01, keys=key))[1])

    helper = threading.Thread(target=upkeep)
    helper.start()
    benchmark.pedantic(serve)
    finished.set()
    helper.join()
    assert len(index) == len(rows)
    tails = np.quantile(asking, [0.5, 0.999, 1]), np.quantile(upserting, [0.5, 0.999, 1])
    cells = {
        "Queries": f"{len(asking):,}",
        "Query: median, 99.9%, worst": ", ".join(map(shown, tails[0])),
        "Upsert: likewise": ", ".join(map(shown, tails[1])),
        "Each 99.9% / median query (< 10)": ", ".join(held(t[1] / tails[0][0], 10) for t in tails),
        "`optimize`": shown(np.median(optimizing)),
    }
    add_row("A stream of upserts", {"Rows": name, **cells})


@pytest.mark.parametrize("name", ["1,000,000 × 3", "Gaussian 100,000 × 128"])
def test_python_threads(name, race, add_row, threads):
    """Each Python thread asks one query at a time, as in a threaded server."""
    rows, queries = DATA[name][0]()
    index = knncore.Index(rows)

    def ask(some):
        return np.array([index.query(row, 10, threads=1).ids for row in some])

    with ThreadPoolExecutor(threads) as pool:
        best, results = race(
            lambda: np.vstack(list(pool.map(ask, np.array_split(queries, threads)))),
            {"one": partial(ask, queries)},
        )
    assert_array_equal(results["knncore"], results["one"])
    cells = {
        "Python": sys.version.split()[0],
        "GIL": "on" if getattr(sys, "_is_gil_enabled", lambda: True)() else "off",
        "Queries a second, one thread": f"{len(queries) / best['one']:,.0f}",
        f"{threads} threads / one": f"{best['one'] / best['knncore']:.2f}",
    }
    add_row("Python threads", {"Rows": name, **cells})
