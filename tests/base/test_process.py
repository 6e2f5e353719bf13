"""Living in someone else's process: threads, signals, fork, progress and the environment."""

import multiprocessing
import os
import platform
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import knncore
from knncore import Index, KNNClassifier, Metric, paired, pairwise, search, top_k
from knncore._base import resources
from knncore._base.process import Lock
from knncore._kernels import isa
from platforms import IS_WINDOWS, posix_only, windows_only
from reference import assert_same_neighbors

ROWS = np.random.default_rng(0).standard_normal((200_000, 48), dtype=np.float32)
SLOW = Metric("minkowski", p=2.5)


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture
def heeding_ctrl_c():
    """A shell starts a background job with SIGINT ignored, and Python leaves it so."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("heeding_ctrl_c")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("algorithm", ["scan", "screen", "kdtree"])
@pytest.mark.parametrize("metric", ["euclidean", SLOW], ids=str)
def test_ctrl_c_ends_a_search_and_leaves_the_index_whole(algorithm, metric, threads):
    index = Index(ROWS, metric, algorithm=algorithm)
    before = index.query(ROWS[:1], 3)
    timer, counts = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]), []

    def progress(done, _):
        counts.append(done)
        if len(counts) == 2:  # The first report from within the kernel.
            timer.start()

    with pytest.raises(KeyboardInterrupt):
        index.query(ROWS, 100, threads=threads, progress=progress)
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


def threaded_search(algorithm="auto"):
    return search(ROWS[:9000, :12], ROWS[:1000, :12], 3, algorithm=algorithm, threads=2)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("algorithm", ["scan", "screen", "kdtree"])
@posix_only
def test_a_forked_child_gets_the_same_answer(algorithm):
    expected = threaded_search(algorithm)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same_neighbors(pool.apply_async(threaded_search, [algorithm]).get(60), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("threads", [1, 3])
def test_no_more_threads_run_than_were_asked_for(threads):
    time.sleep(0.1)  # Threads of earlier tests may still be ending.
    before, seen = set(os.listdir("/proc/self/task")), []

    def count_new(*_):
        seen.append(len(set(os.listdir("/proc/self/task")) - before))

    pairwise(ROWS[:500], ROWS[:2000], metric=SLOW, threads=threads, progress=count_new)
    assert max(seen) == threads - 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_helpers_serve_the_next_call_and_end_when_idle_or_before_a_fork():
    def others():
        return set(os.listdir("/proc/self/task")) - before

    def soon_alone():
        return any(time.sleep(0.01) or not others() for _ in range(500))

    time.sleep(0.1)
    before, seen = set(os.listdir("/proc/self/task")), set()
    for _ in range(30):
        threaded_search()
        seen |= others()
    assert 0 < len(seen) < 15
    assert soon_alone()
    code = (
        "import os, numpy, knncore\n"
        "rows = numpy.ones((900, 90))\n"
        "for _ in range(200):\n"
        "    total = knncore.pairwise(rows[:40], rows + 1, threads=3).sum()\n"
        "    if os.fork() == 0:\n"
        "        os._exit(int(knncore.pairwise(rows[:40], rows + 1, threads=3).sum() != total))\n"
        "    print(os.wait()[1], end='')"
    )
    assert python(code).stdout == "0" * 200


@pytest.mark.skipif(sys.platform != "linux", reason="sets affinity")
def test_helpers_follow_the_callers_cpus_and_take_no_signal():
    code = """
import os, signal, time, numpy, knncore
rows, cpu = numpy.ones((2000, 32)), {min(os.sched_getaffinity(0))}
knncore.pairwise(rows, threads=2)
os.sched_setaffinity(0, cpu)
knncore.pairwise(rows, threads=2)
print(sum(os.sched_getaffinity(int(task)) != cpu for task in os.listdir("/proc/self/task")))
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
os.kill(os.getpid(), signal.SIGTERM)
time.sleep(0.01)
print(signal.sigwait({signal.SIGTERM}) == signal.SIGTERM)
"""
    assert python(code, OPENBLAS_NUM_THREADS="1").stdout == "0\nTrue\n"


def test_the_environment_sets_the_default_threads(monkeypatch):
    monkeypatch.delenv("KNNCORE_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    assert resources.default_threads() == 5
    monkeypatch.setenv("KNNCORE_NUM_THREADS", "7")
    assert resources.default_threads() == 7
    monkeypatch.setenv("KNNCORE_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="KNNCORE_NUM_THREADS is 'many'"):
        resources.default_threads()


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
        (
            {
                "cgroup": "4:cpuacct,cpu:/job",
                "cpu,cpuacct/job/cpu.cfs_quota_us": "200",
                "cpu,cpuacct/job/cpu.cfs_period_us": "100",
            },
            (2,),
        ),
        ({}, ()),
    ],
)
@posix_only
def test_control_group_quotas(tmp_path, files, quotas):
    for name, text in files.items():
        path = tmp_path / ("proc/self" if name == "cgroup" else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert resources.cgroup_quotas(tmp_path) == quotas


@windows_only
def test_windows_tells_the_cpus_and_the_memory():
    import psutil

    assert resources.memory_limit() == psutil.virtual_memory().total
    assert resources.allowed_cpus() == set(psutil.Process().cpu_affinity())
    code = "import psutil, knncore; psutil.Process().cpu_affinity([0]); knncore.show_config()"
    assert "threads: 1\n" in python(code, KNNCORE_NUM_THREADS="", OMP_NUM_THREADS="").stdout


@pytest.mark.usefixtures("heeding_ctrl_c")
def test_ctrl_c_ends_the_wait_for_another_threads_update():
    lock, has_started, may_end = Lock(), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        ended_by_us = pool.submit(lock.run, lambda: (has_started.set(), may_end.wait(20))[1])
        has_started.wait()
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            lock.run(list)
        may_end.set()
    assert ended_by_us.result()


def test_the_environment_chooses_the_instruction_set():
    show = "import knncore; knncore.show_config()"
    assert "instruction set: generic" in python(show, KNNCORE_ISA="Generic").stdout
    for lacking in {"avx2", "avx512", "neon", "sse9"} - set(isa.available()):
        assert f"KNNCORE_ISA asks for '{lacking}'" in python(show, KNNCORE_ISA=lacking).stderr


def test_numpy_is_the_only_import():
    code = "import sys; from knncore import *; print(*sys.modules)"
    imported = set(python(code).stdout.split())
    assert "knncore" in imported
    assert not imported & {"scipy", "sklearn", "pandas", "polars", "tqdm", "matplotlib", "dask"}


@pytest.mark.slow
def test_more_values_than_32_bits_can_count(tmp_path):
    rows = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=(2**25 + 1, 128))
    rows[-1] = 1
    expected = np.zeros(1), np.array([2**25])
    assert_same_neighbors(search(rows, rows[-1], 1), expected)
    # An index takes the file whole, so that its kernels meet such offsets.
    assert_same_neighbors(Index(rows, algorithm="scan", copy=False).query(rows[-1], 1), expected)


def test_importing_loads_little_and_every_name_is_there():
    code = "import sys, knncore; print(sum(name.startswith('knncore') for name in sys.modules))"
    assert int(python(code).stdout) <= 10 + IS_WINDOWS  # For _base/windows.py.
    assert set(knncore.__all__) <= set(dir(knncore))
    assert {getattr(knncore, name).__module__ for name in knncore.__all__} == {"knncore"}


@pytest.mark.parametrize("imports", ["knncore, threadpoolctl", "threadpoolctl, knncore"])
def test_threadpoolctl_sees_the_threads(imports):
    ours = (
        "[p['num_threads'] for p in threadpoolctl.threadpool_info() if p['user_api'] == 'knncore']"
    )
    assert python(f"import {imports}; print({ours})", KNNCORE_NUM_THREADS="7").stdout == "[7]\n"


def test_threadpoolctl_limits_the_threads_for_a_while(monkeypatch):
    monkeypatch.setenv("KNNCORE_NUM_THREADS", "7")
    with threadpool_limits(3):
        with threadpool_limits(1, "knncore"):
            assert resources.default_threads() == 1
        assert resources.default_threads() == 3
    monkeypatch.setenv("KNNCORE_NUM_THREADS", "5")
    assert resources.default_threads() == 5
    monkeypatch.setenv("KNNCORE_NUM_THREADS", "many")
    with threadpool_limits(1), pytest.raises(ValueError, match="many"):
        resources.default_threads()


SCARCITY = """
import resource, time, numpy as np, knncore
rows = np.random.default_rng(0).random((20_000, 24))
words, series = [str(x) * 99 for x in rows[:40, 0]], rows.reshape(-1, 1500)[:6]
calls = [
    lambda: knncore.Index(rows, algorithm="screen", threads=4).query(rows[:99], 900, threads=4).ids,
    lambda: knncore.Index(rows[:, :3], threads=4).query_radius(rows[:999, :3], 0.2, threads=4).ids,
    lambda: knncore.pairwise(rows[:200], rows[:9000], threads=4),
    lambda: knncore.top_k(rows.reshape(4, -1), 50_000, threads=4)[1],
    lambda: knncore.histogramdd(rows.reshape(-1, 2), 900, threads=4)[0],
    lambda: knncore.search(words, words[:4], 3, metric="osa", threads=4).ids,
    lambda: knncore.search(series, series, 2, metric="dtw", threads=4).ids,
]
expected, outcomes = [call().sum() for call in calls], set()
_, most = resource.getrlimit(resource.RLIMIT_AS)
for spare in [0, 0.1, 0.3, 1, 2, 3, 5, 7, 10, 14, 20, 30, 1000]:
    for call, wanted in zip(calls, expected):
        time.sleep(0.1 if spare == 3 else 0)  # Until the idle helpers have ended.
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + int(spare * 2**20), most))
        try:
            outcome = "right" if call().sum() == wanted else "wrong"
        except MemoryError:
            outcome = "memory"
        except RuntimeError as error:
            outcome = "threads" if "refused to start" in str(error) else str(error)
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
        outcomes.add(outcome)
print(*sorted(outcomes))
"""


@pytest.mark.limits_memory
@pytest.mark.skipif(sys.platform != "linux", reason="limits memory as Linux does")
def test_a_failed_allocation_or_thread_start_is_an_exception():
    # Without these, glibc would serve later calls from what earlier ones have freed.
    tunables = "glibc.malloc.mmap_threshold=4096:glibc.malloc.arena_max=1"
    done = python(SCARCITY, GLIBC_TUNABLES=f"{tunables}:glibc.pthread.stack_cache_size=0")
    assert done.stdout == "memory right threads\n", done.stderr


@pytest.mark.limits_memory
@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates older x86 CPUs")
@pytest.mark.parametrize(("cpu", "sets"), [("Nehalem", "generic"), ("Haswell", "generic avx2")])
def test_an_older_cpu_gives_the_same_bits(cpu, sets):
    if not (qemu := shutil.which("qemu-x86_64")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs qemu-user")
    code = """if True:
        import hashlib, numpy as np, knncore
        rows = np.random.default_rng(0).integers(0, 99, (2000, 20)) / 7
        algorithms = "scan", "screen", "kdtree"
        found = [knncore.search(rows, rows[:9], 5, algorithm=name) for name in algorithms]
        found += [knncore.search(rows > 7, rows[:9] > 7, 5, metric="jaccard")]
        found += [knncore.search(list(map(str, rows[:, 0])), ["1.5"] * 9, 5, metric="edit")]
        counts = knncore.histogramdd(rows[:, :2])[0]
        print(hashlib.sha256(np.array(found).tobytes() + counts.tobytes()).hexdigest())
        print(*knncore._isa.available())
    """
    environment = os.environ | {"KNNCORE_ISA": ""}
    command = [qemu, "-cpu", cpu, sys.executable, "-c"]
    if subprocess.run([*command, "import numpy"], capture_output=True).returncode == -signal.SIGILL:
        pytest.skip(f"NumPy alone cannot run on {cpu}, as when OPENBLAS_CORETYPE names a newer CPU")
    emulated = subprocess.run([*command, code], env=environment, capture_output=True, text=True)
    assert emulated.stdout.splitlines() == [python(code).stdout.split()[0], sets], emulated.stderr
