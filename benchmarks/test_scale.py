"""What it costs to import, to merge, and to search through files, ranks and chunks."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest

import knncore
from knncore._kernels.geometry.outlines import Outlines, outline_of
from knncore._kernels.geometry.points import PointMap
from knncore._measures.metric import read_first
from timing import shown

TABLE = "Shards and start-up"


def python(*arguments, before=()):
    kept = {k: v for k, v in os.environ.items() if k != "KNNCORE_NUM_THREADS"}
    return subprocess.check_output([*before, sys.executable, *arguments], env=kept, text=True)


def test_import(add_row, benchmark):
    script = """if True:
        import time, numpy
        start = time.perf_counter()
        import knncore
        imported = time.perf_counter()
        knncore.search([[0]], [0], 1)
        print(imported - start, time.perf_counter() - imported)
    """
    runs = benchmark.pedantic(lambda: [python("-c", script).split() for _ in range(9)])
    imported, first = np.array(runs, float).min(axis=0)
    add_row(
        TABLE,
        {"What": "import knncore, after NumPy", "Measured": shown(imported), "Target": "< 50 ms"},
    )
    add_row(TABLE, {"What": "The first search, which loads its modules", "Measured": shown(first)})


@pytest.mark.parametrize(("n_parts", "k"), [(2, 10), (64, 10), (64, 100)])
def test_merge(n_parts, k, race, add_row):
    rng, n_queries = np.random.default_rng(0), 100_000 // k
    ids = np.tile(np.arange(k), (n_queries, 1))
    parts = [(np.sort(rng.random(ids.shape)), ids + k * part) for part in range(n_parts)]

    def with_numpy():
        distances, numbers = map(np.hstack, zip(*parts, strict=True))
        return np.take_along_axis(numbers, np.argsort(distances, kind="stable")[:, :k], 1)

    best, results = race(lambda: knncore.merge(parts, k, threads=1).ids, {"NumPy": with_numpy})
    np.testing.assert_array_equal(*results.values())
    ours, theirs = (shown(best[name] / n_queries) for name in ("knncore", "NumPy"))
    what = f"merge of {n_parts} parts, k = {k}, for each query on one thread"
    add_row(TABLE, {"What": what, "Measured": f"{ours} (NumPy's stable sort: {theirs})"})


def test_files_and_chunks(race, add_row, tmp_path, threads):
    rows = np.random.default_rng(0).standard_normal((1_002_000, 128), np.float32)
    rows, queries = rows[2000:], rows[:2000]
    np.save(tmp_path / "rows.npy", rows)
    mapped = np.load(tmp_path / "rows.npy", "r")
    lazy = knncore.dask.search(da.from_array(rows, (125_000, 128), name=False), queries, 10)
    others = {
        "search of a mapped file": lambda: knncore.search(mapped, queries, 10).ids,
        "dask.search in 8 chunks": lambda: dask.compute(*lazy, num_workers=threads)[1],
    }
    best, results = race(lambda: knncore.search(rows, queries, 10).ids, others)
    for name in others:
        np.testing.assert_array_equal(results[name], results["knncore"])
        measured = f"{shown(best[name])} (in memory: {shown(best['knncore'])})"
        add_row(TABLE, {"What": f"{name}, 2,000 queries on 1,000,000 × 128", "Measured": measured})


ON_RANKS = """if True:
    import sys, time, numpy as np, knncore.mpi
    from mpi4py import MPI
    comm, (width, n_rows, n_queries) = MPI.COMM_WORLD, map(int, sys.argv[1:])
    rows = np.random.default_rng(0).random((n_rows, width), np.float32)
    rows = np.array_split(rows[rows[:, 0].argsort()] if width == 3 else rows, comm.size)[comm.rank]
    index = (knncore.mpi.Index if comm.size > 1 else knncore.Index)(rows)
    queries, times = np.random.default_rng(1).permutation(rows)[: n_queries // comm.size], []
    for _ in range(3):
        comm.Barrier()
        start = time.perf_counter()
        index.query(queries, 10)
        times.append(comm.allreduce(time.perf_counter() - start, MPI.MAX))
    print(min(times) if comm.rank == 0 else "")
"""


@pytest.mark.parametrize(
    ("case", "sizes"),
    [
        ("2,000 queries on 1,000,000 × 128", (128, 10**6, 2000)),
        ("200,000 queries on 1,000,000 × 3 in slabs", (3, 10**6, 200_000)),
    ],
)
def test_ranks(case, sizes, threads, add_row, benchmark):
    def on(ranks):
        launch = Path(sys.executable).with_name("mpiexec"), "-n", str(ranks)
        return float(python("-c", ON_RANKS, *map(str, sizes), before=launch))

    one, several = benchmark.pedantic(lambda: (on(1), on(threads)))
    measured = f"{shown(several)} (one process: {shown(one)})"
    add_row(TABLE, {"What": f"mpi.Index on {threads} ranks, {case}", "Measured": measured})


def test_routing_among_64_regions(race, threads, add_row):
    """One rank's work in choosing where its queries go. The limit suits 15 million rows a cube."""
    queries = np.random.default_rng(0).random((300_000, 3)) + 1
    point_map = PointMap(read_first(knncore.Metric("euclidean"), "rows", queries)[0].tree, 3)
    corners = [np.add(corner, [[0.0], [1.0]]) for corner in np.ndindex(4, 4, 4)]
    outlines = Outlines(point_map, [outline_of(point_map, box) for box in corners])
    homes, limits = np.empty(len(queries), np.int64), np.full(len(queries), 0.0055)

    def route(count):
        outlines.nearest(queries, None, 21, homes, count)
        return np.concatenate(outlines.within(queries, None, limits, homes, count))

    best, results = race(partial(route, threads), {"one": partial(route, 1)})
    np.testing.assert_array_equal(*results.values())
    several, one = (shown(best[name] / len(queries)) for name in ("knncore", "one"))
    what = f"Routing a 3-d query among 64 regions, on {threads} threads"
    add_row(TABLE, {"What": what, "Measured": f"{several} (one thread: {one})"})
