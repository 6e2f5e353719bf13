"""knncore against itself and against the machine: worst cases, memory, growth and peak rate."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import datasets
import knncore
from knncore._kernels import isa

TABLE = "Limits"
HERE = Path(__file__).parent


def row(what, measured, target=""):
    return {"What": what, "Measured": measured, "Target": target}


def memory(*arguments):
    """Bytes of the rows, of the index beyond them, and of a query beyond its result."""
    command = [sys.executable, HERE / "memory.py", *map(str, arguments)]
    return [int(word) for word in subprocess.check_output(command).split()]


@pytest.mark.parametrize("features", [16, 128])
def test_all_rows_tied(features, race, add_row):
    rows, queries = datasets.all_tied(features)
    auto, scan = (knncore.Index(rows, algorithm=name) for name in ("auto", "scan"))
    best, results = race(
        partial(auto.query, queries, 10), {"scan": partial(scan.query, queries, 10)}
    )
    assert_array_equal(results["knncore"].ids, results["scan"].ids)
    what = f"Time of auto / scan, all rows tied, {features} features"
    add_row(TABLE, row(what, f"{best['knncore'] / best['scan']:.2f}", "≤ 1.25"))


@pytest.mark.parametrize(
    ("name", "source", "k"),
    [
        ("Gaussian 100,000 × 64", ("gaussian", 100_000, 64), 10),
        ("Gaussian 100,000 × 128", ("gaussian", 100_000, 128), 1000),
        ("Fashion-MNIST", ("fashion_mnist",), 10),
        ("MiniLM", ("minilm",), 10),
    ],
)
def test_memory(name, source, k, benchmark, add_row, threads):
    if source[0] != "gaussian":
        getattr(datasets, source[0])()  # Skips if the data is missing.
    rows, index, query = benchmark.pedantic(memory, (k, *source))
    add_row(TABLE, row(f"Index beyond its rows / rows, {name}", f"{index / rows:.2f}", "≤ 0.5"))
    what = f"Query memory for each thread, {name}, k = {k:,}"
    add_row(TABLE, row(what, f"{query / threads / 1e6:.1f} MB", "≤ 64 MB"))


@pytest.mark.parametrize("step", ["Query", "Build"])
def test_ten_times_the_rows(step, race, add_row):
    rows, queries = datasets.gaussian(1_000_000)
    calls = [partial(knncore.Index, some) for some in (rows, rows[:100_000])]
    if step == "Query":
        calls = [partial(build().query, queries, 10) for build in calls]
    best, _ = race(calls[0], {"small": calls[1]})
    what = f"{step} time, 1,000,000 / 100,000 rows × 128"
    add_row(TABLE, row(what, f"{best['knncore'] / best['small']:.1f}", "≤ 11"))


def test_ten_times_the_rows_in_memory(benchmark, add_row):
    large = benchmark.pedantic(memory, (10, "gaussian", 1_000_000, 128))
    small = memory(10, "gaussian", 100_000, 128)
    growth = sum(large[:2]) / sum(small[:2])
    add_row(TABLE, row("Index memory, 1,000,000 / 100,000 rows × 128", f"{growth:.1f}", "≤ 11"))


def test_share_of_the_peak_rate(benchmark, add_row, tmp_path):
    engine = {"maddubs": "MaddubsEngine", "VNNI": "VnniEngine"}.get(isa.screen_instruction())
    if engine is None:
        pytest.skip("the peak is measured for the x86 engines only")
    program, wide = tmp_path / "peak", isa.current() == "avx512"
    flags = ["-mavx2", "-mbmi", *(f"-mavx512{s}" for s in ("f", "bw", "dq", "vl") if wide)]
    flags += [f"-DENGINE={engine}", f"-DKNNCORE_VECTOR_BYTES={64 if wide else 32}"]
    flags += ["-std=c++17", "-O3", f"-I{HERE.parent}/csrc"]
    subprocess.run(["c++", *flags, HERE / "peak.cpp", "-o", program], check=True)
    peak, sweep = map(float, benchmark.pedantic(subprocess.check_output, (program,)).split())
    add_row(TABLE, row("Peak rate of 8-bit multiply-adds, one core", f"{peak / 1e9:.0f} G/s"))
    add_row(TABLE, row("The sweep kernel's share of it, 128 features", f"{sweep / peak:.0%}"))
