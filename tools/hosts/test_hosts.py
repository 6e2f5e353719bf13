"""MPI and Dask across three hosts on this machine, over TCP: `pytest tools/hosts`, as root.

It needs 20 GB of memory, and Debian's iproute2 and openmpi-bin.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from jobs import ROUNDS
from network import HOSTS, PREFIX, Network, on

HERE, PROGRAMS = Path(__file__).parent, Path(sys.executable).parent
JOBS, TESTS = HERE / "jobs.py", HERE.parents[1] / "tests"
DELAY, FOR_GOOD = 0.001, float("inf")  # Seconds, each way.
SCHEDULER = f"tcp://{HOSTS[0]}:8786"
SETTINGS = {
    "NAMESPACE_PREFIX": PREFIX,
    "PYTHONPATH": os.pathsep.join([str(TESTS / "support"), os.environ.get("PYTHONPATH", "")]),
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "15s",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "10s",
}


# Each is held to TCP, or the ranks would find that they can share memory.
LAUNCHERS = {
    "MPICH": f"""{PROGRAMS}/mpiexec -genv UCX_TLS tcp,self -iface eth0
        -launcher rsh -launcher-exec {HERE}/launch.sh -hosts""",
    "Open MPI": f"""mpiexec.openmpi --mca pml ob1 --mca btl tcp,self --allow-run-as-root
        --mca plm_rsh_agent {HERE}/launch.sh --bind-to none --mca mpi_yield_when_idle 1
        -x MPI4PY_LIBMPI=libmpi.so.40 --host""",
}
each_mpi = pytest.mark.parametrize("library", LAUNCHERS)


def start(host, *command):
    return subprocess.Popen(on(host, *command), stdout=subprocess.PIPE, env=os.environ | SETTINGS)


def mpi(library, *arguments, hosts=HOSTS):
    ranks = ",".join(hosts), "-n", len(hosts), sys.executable, "-m", "mpi4py"
    return start(HOSTS[0], *LAUNCHERS[library].split(), *ranks, *arguments)


def dask():
    start(HOSTS[0], PROGRAMS / "dask", "scheduler", "--host", HOSTS[0], "--no-dashboard")
    for host in HOSTS[1:]:
        start(host, PROGRAMS / "dask", "worker", SCHEDULER, "--host", host, "--no-dashboard")
    return start(HOSTS[0], sys.executable, JOBS, "dask_rounds", SCHEDULER)


def outcome(job, timeout=300):
    """Return the exit status, and the number of right answers."""
    words = job.communicate(timeout=timeout)[0].decode().split()
    assert "wrong" not in words
    return job.returncode, words.count("right")


def cut_after_first_answer(network, job, seconds):
    assert os.read(job.stdout.fileno(), 6) == b"right\n"
    network.cut(seconds, after_bytes=2_000_000)


@each_mpi
def test_the_mpi_tests_pass(library):
    script = TESTS / "mpi/on_ranks.py"
    with Network(DELAY) as network:
        printed = mpi(library, script).communicate(timeout=1500)[0]
    assert printed.count(b" passed") == script.read_bytes().count(b"def check_")
    assert network.carried > 10**6


@each_mpi
def test_mpi_outlasts_a_brief_cut(library):
    with Network(DELAY) as network:
        cut_after_first_answer(network, job := mpi(library, JOBS, "mpi_rounds"), 3)
        assert outcome(job) == (0, len(HOSTS) * ROUNDS - 1)
    assert network.dropped


@each_mpi
def test_mpi_fails_after_a_lasting_cut(library, monkeypatch):
    if library == "MPICH":  # It never reports a dead link, so only a time limit ends the job.
        monkeypatch.setenv("MPIEXEC_TIMEOUT", "40")
    with Network(DELAY) as network:
        network.give_up_sooner()
        cut_after_first_answer(network, job := mpi(library, JOBS, "mpi_rounds"), FOR_GOOD)
        status, n_right = outcome(job, 90)
    assert status != 0
    assert network.dropped
    assert n_right < len(HOSTS) * ROUNDS - 1


@each_mpi
def test_mpi_collectives_pass_2_gib(library):
    with Network(0) as network:
        assert outcome(mpi(library, JOBS, "mpi_large", hosts=HOSTS[:2]), 900) == (0, 8)
    assert network.carried > 5 * 2**31


@pytest.mark.parametrize("seconds", [3, FOR_GOOD])
def test_dask_outlasts_a_cut(seconds):
    with Network(DELAY) as network:
        cut_after_first_answer(network, job := dask(), seconds)
        assert outcome(job) == (0, ROUNDS - 1)
    assert network.dropped
