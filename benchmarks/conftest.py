"""Times knncore against its peers, and prints the tables that docs/performance.md shows."""

import time
from collections import defaultdict
from pathlib import Path

import pytest
from pytest_benchmark.plugin import get_cpu_info
from threadpoolctl import threadpool_limits

from chart import draw_ratios
from knncore._kernels import isa
from timing import fastest_peer, shown

# OpenMP and BLAS threads spin for a while after a call, and would slow whoever runs next.
SETTLE_SECONDS = 0.15
TABLES = defaultdict(list)
RATIOS = {}


def pytest_addoption(parser):
    parser.addoption("--threads", type=int, default=2, help="for knncore and its peers")
    parser.addoption("--rounds", type=int, default=4)
    parser.addoption("--chart", type=Path, help="where to draw the ratios")


@pytest.fixture(scope="session", autouse=True)
def threads(request):
    count = request.config.getoption("threads")
    with threadpool_limits(count), pytest.MonkeyPatch.context() as patch:
        patch.setenv("KNNCORE_NUM_THREADS", str(count))
        yield count


@pytest.fixture
def add_row(benchmark):
    def add(table, cells):
        TABLES[table].append(cells)
        benchmark.extra_info.update(cells)

    return add


@pytest.fixture
def race(benchmark, request):
    """Runs knncore and each rival in turn, round after round. Returns best times and results."""

    def run(ours, rivals, repeats=1):
        best, results = {}, {}

        def lap(name, call):
            start = time.perf_counter()
            for _ in range(repeats):
                results[name] = call()
            best[name] = min(best.get(name, 1e9), (time.perf_counter() - start) / repeats)

        def rivals_laps():
            for name, call in rivals.items():
                fastest = min((best[rival] for rival in rivals if rival in best), default=0)
                if best.get(name, 0) <= max(2 * fastest, 1):  # A slow loser is timed once.
                    lap(name, call)
                    time.sleep(SETTLE_SECONDS)

        rounds = request.config.getoption("rounds")
        benchmark.pedantic(lap, ("knncore", ours), setup=rivals_laps, rounds=rounds)
        return best, results

    return run


@pytest.fixture
def report(add_row):
    """Adds a case to a table of ratios. A pair of targets is for VNNI and for AVX2."""

    def add(table, case, best, target=None, **cells):
        if isinstance(target, tuple):
            target = target[isa.screen_instruction() != "VNNI"]
        peer = fastest_peer(best)
        ratio = best[peer] / best["knncore"]
        RATIOS[case] = (ratio, target)
        missed = " (missed)" if target and ratio < target else ""
        row = {
            "Case": case,
            "knncore": shown(best["knncore"]),
            "Fastest peer": f"{peer}, {shown(best[peer])}",
            "Ratio": f"**{ratio:.3g}**",
            "Target": f"{target:g}{missed}" if target else "",
        }
        extra = {name: shown(v) if isinstance(v, float) else v for name, v in cells.items()}
        add_row(table, row | {name.replace("_", " ").capitalize(): v for name, v in extra.items()})

    return add


def pytest_terminal_summary(terminalreporter, config):
    write = terminalreporter.write_line
    write(
        f"\n{get_cpu_info()['brand_raw']}, {isa.current()} ({isa.screen_instruction()}), "
        f"{config.getoption('threads')} threads, {isa.compiler()}"
    )
    for title, rows in TABLES.items():
        columns = list({column: None for row in rows for column in row})
        write(f"\n### {title}\n")
        for row in [dict(zip(columns, columns, strict=True)), dict.fromkeys(columns, "---"), *rows]:
            write(f"| {' | '.join(str(row.get(column, '')) for column in columns)} |")
    if chart := config.getoption("chart"):
        draw_ratios(RATIOS, chart)
