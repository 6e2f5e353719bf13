"""Living in someone else's process: threads, signals, fork, progress and the environment."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from knncore import Index, KNNClassifier, Metric, paired, pairwise, search, top_k
from knncore._kernels import cpus, isa
from reference import assert_same_neighbors

ROWS = np.random.default_rng(0).standard_normal((200_000, 48), dtype=np.float32)
SLOW = Metric("minkowski", p=2.5)


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("algorithm", ["scan", "screen", "kdtree"])
@pytest.mark.parametrize("metric", ["euclidean", SLOW], ids=str)
def test_ctrl_c_ends_a_search_and_leaves_the_index_whole(algorithm, metric, threads):
    index = Index(ROWS, metric, algorithm=algorithm)
    before = index.query(ROWS[:1], 3)
    # The timer is a Python thread, so it can only fire if the search has released the GIL.
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    counts = []
    with pytest.raises(KeyboardInterrupt):
        index.query(ROWS, 100, threads=threads, progress=lambda done, _: counts.append(done))
    assert counts[-1] < len(ROWS) / 4
    assert_same_neighbors(index.query(ROWS[:1], 3), before)


@pytest.mark.parametrize(
    ("call", "total"),
    [
        (lambda progress: search(ROWS, ROWS[:1500], 1, algorithm="scan", progress=progress), 1500),
        (lambda progress: Index(ROWS, progress=progress), len(ROWS)),
        (lambda progress: Index(ROWS[:99]).query_self(1, progress=progress), 99),
        (lambda progress: Index(ROWS[:99]).query_pairs(9, progress=progress), 99),
        (lambda progress: Index(ROWS[:99]).count_radius(ROWS, 9, progress=progress), len(ROWS)),
        (lambda progress: pairwise(ROWS[:300], ROWS[:900], metric=SLOW, progress=progress), 300),
        (lambda progress: paired(ROWS, ROWS, progress=progress), len(ROWS)),
        (lambda progress: top_k(ROWS, 2, progress=progress), len(ROWS)),
        (lambda progress: KNNClassifier(1).fit([[0]], [0]).predict([[1]], progress=progress), 1),
    ],
)
def test_progress_rises_to_the_total_on_the_callers_thread(call, total):
    calls = []
    call(lambda *counts: calls.append((*counts, threading.get_ident())))
    assert calls == sorted(calls)
    assert {call[1:] for call in calls} == {(total, threading.get_ident())}
    assert calls[-1][0] == total


def test_an_exception_in_progress_reaches_the_caller():
    def stop_midway(done, total):
        if 0 < done < total:
            raise LookupError("enough")

    with pytest.raises(LookupError, match="enough"):
        search(ROWS, ROWS, 1, progress=stop_midway)


def test_progress_true_draws_a_bar(capsys):
    search(ROWS[:9], ROWS[:5], 1, progress=True)
    assert "5/5" in capsys.readouterr().err


def test_many_threads_may_query_one_index():
    index = Index(ROWS[:20_000])
    expected = index.query(ROWS[:200], 5)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: index.query(ROWS[:200], 5), range(12)):
            assert_same_neighbors(found, expected)


def threaded_search():
    return search(ROWS[:9000], ROWS[:1000], 3, threads=2)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_the_same_answer():
    expected = threaded_search()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same_neighbors(pool.apply_async(threaded_search).get(60), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("threads", [1, 3])
def test_no_more_threads_run_than_were_asked_for(threads):
    time.sleep(0.1)  # Threads of earlier tests may still be ending.
    before, seen = set(os.listdir("/proc/self/task")), []

    def count_new(*_):
        seen.append(len(set(os.listdir("/proc/self/task")) - before))

    pairwise(ROWS[:500], ROWS[:2000], metric=SLOW, threads=threads, progress=count_new)
    assert max(seen) == threads - 1


def test_the_environment_sets_the_default_threads(monkeypatch):
    monkeypatch.delenv("KNNCORE_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    assert cpus.default_threads() == 5
    monkeypatch.setenv("KNNCORE_NUM_THREADS", "7")
    assert cpus.default_threads() == 7
    monkeypatch.setenv("KNNCORE_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="KNNCORE_NUM_THREADS is 'many'"):
        cpus.default_threads()


@pytest.mark.skipif(sys.platform != "linux", reason="sets affinity")
def test_a_process_bound_to_one_core_uses_one_thread():
    bind = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    code = f"{bind}; import knncore; knncore.show_config()"
    assert "threads: 1\n" in python(code, KNNCORE_NUM_THREADS="", OMP_NUM_THREADS="").stdout


@pytest.mark.parametrize(
    ("files", "quotas"),
    [
        (
            {"cgroup": "0::/job/step", "job/cpu.max": "150000 100000", "job/step/cpu.max": "max 1"},
            (2,),
        ),
        ({"cgroup": "0::/not/mounted", "cpu.max": "50000 100000"}, (1,)),
        (
            {"cgroup": "4:cpu:/", "cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"},
            (3,),
        ),
        ({"cgroup": "4:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, ()),
        ({}, ()),
    ],
)
def test_control_group_quotas(tmp_path, files, quotas):
    for name, text in files.items():
        path = tmp_path / ("proc/self" if name == "cgroup" else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert cpus.cgroup_quotas(tmp_path) == quotas


def test_the_environment_chooses_the_instruction_set():
    show = "import knncore; knncore.show_config()"
    assert "instruction set: generic" in python(show, KNNCORE_ISA="Generic").stdout
    for lacking in {"avx2", "avx512", "neon", "sse9"} - set(isa.available()):
        assert f"KNNCORE_ISA asks for '{lacking}'" in python(show, KNNCORE_ISA=lacking).stderr


def test_numpy_is_the_only_import():
    code = "import sys, knncore; print(*sys.modules)"
    imported = set(python(code).stdout.split())
    assert "knncore" in imported
    assert not imported & {"scipy", "sklearn", "pandas", "polars", "tqdm", "matplotlib"}


@pytest.mark.slow
def test_more_values_than_32_bits_can_count(tmp_path):
    rows = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=(2**25 + 1, 128))
    rows[-1] = 1
    assert_same_neighbors(search(rows, rows[-1], 1), (np.zeros(1), np.array([2**25])))
