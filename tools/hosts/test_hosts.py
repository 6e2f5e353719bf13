"""MPI and Dask across three hosts on this machine, over TCP: `pytest tools/hosts`, as root.

It needs iproute2 and 20 GB of memory.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from jobs import ROUNDS
from network import HOSTS, PREFIX, Network, on

HERE, PROGRAMS = Path(__file__).parent, Path(sys.executable).parent
TESTS = HERE.parents[1] / "tests"
DELAY, FOR_GOOD = 0.001, float("inf")  # Seconds, each way.
SCHEDULER = f"tcp://{HOSTS[0]}:8786"
SETTINGS = {
    "NAMESPACE_PREFIX": PREFIX,
    "PYTHONPATH": os.pathsep.join([str(TESTS / "support"), os.environ.get("PYTHONPATH", "")]),
    "UCX_TLS": "tcp,self",  # Or the ranks would find that they can share memory.
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "15s",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "10s",
}


def start(host, *command):
    return subprocess.Popen(on(host, *command), stdout=subprocess.PIPE, env=os.environ | SETTINGS)


def mpi(*arguments, hosts=HOSTS):
    launcher = "-launcher", "rsh", "-launcher-exec", HERE / "launch.sh", "-iface", "eth0"
    ranks = "-hosts", ",".join(hosts), "-n", len(hosts), sys.executable, "-m", "mpi4py"
    return start(HOSTS[0], PROGRAMS / "mpiexec", *launcher, *ranks, *arguments)


def dask():
    start(HOSTS[0], PROGRAMS / "dask", "scheduler", "--host", HOSTS[0], "--no-dashboard")
    for host in HOSTS[1:]:
        start(host, PROGRAMS / "dask", "worker", SCHEDULER, "--host", host, "--no-dashboard")
    return start(HOSTS[0], sys.executable, HERE / "jobs.py", "dask_rounds", SCHEDULER)


def outcome(job, timeout=300):
    """Return the exit status, and the number of right answers."""
    words = job.communicate(timeout=timeout)[0].decode().split()
    assert "wrong" not in words
    return job.returncode, words.count("right")


def cut_after_first_answer(network, job, seconds):
    assert os.read(job.stdout.fileno(), 6) == b"right\n"
    network.cut(seconds, after_bytes=2_000_000)


def test_the_mpi_tests_pass():
    script = TESTS / "mpi/on_ranks.py"
    with Network(DELAY) as network:
        printed = mpi(script).communicate(timeout=1500)[0]
    assert printed.count(b" passed") == script.read_bytes().count(b"def check_")
    assert network.carried > 10**6


def test_mpi_outlasts_a_brief_cut():
    with Network(DELAY) as network:
        cut_after_first_answer(network, job := mpi(HERE / "jobs.py", "mpi_rounds"), 3)
        assert outcome(job) == (0, len(HOSTS) * ROUNDS - 1)
    assert network.dropped


def test_mpi_fails_after_a_lasting_cut():
    with Network(DELAY) as network:
        network.give_up_sooner()
        cut_after_first_answer(network, job := mpi(HERE / "jobs.py", "mpi_rounds"), FOR_GOOD)
        status, n_right = outcome(job)
    assert status != 0
    assert n_right < len(HOSTS) * ROUNDS - 1


def test_mpi_collectives_pass_2_gib():
    with Network(0) as network:
        assert outcome(mpi(HERE / "jobs.py", "mpi_large", hosts=HOSTS[:2]), 900) == (0, 8)
    assert network.carried > 5 * 2**31


@pytest.mark.parametrize("seconds", [3, FOR_GOOD])
def test_dask_outlasts_a_cut(seconds):
    with Network(DELAY) as network:
        cut_after_first_answer(network, job := dask(), seconds)
        assert outcome(job) == (0, ROUNDS - 1)
    assert network.dropped
