"""Real ranks, under mpiexec."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from platforms import posix_only

pytestmark = posix_only
HERE = Path(__file__).parent


def run_on(ranks, script, *arguments):
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    command = [shutil.which("mpiexec", path=folders), "-n", ranks, sys.executable, script]
    kept = {
        k: v for k, v in os.environ.items() if k not in ("OMP_NUM_THREADS", "KNNCORE_NUM_THREADS")
    }
    paths = str(HERE.parent / "support"), os.environ.get("PYTHONPATH")
    done = subprocess.run(
        list(map(str, [*command, *arguments])),
        env=kept | {"MPIEXEC_TIMEOUT": "600", "PYTHONPATH": os.pathsep.join(filter(None, paths))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_ranks_give_the_answers_of_one_process(ranks):
    script = HERE / "on_ranks.py"
    assert run_on(ranks, script).count(" passed") == script.read_text("utf-8").count("def check_")


def test_the_example_finds_the_same_on_any_number_of_ranks():
    one, three = (run_on(n, HERE.parents[1] / "docs/examples/particles.py", 30_000) for n in (1, 3))
    assert one == three
    assert "30,000 particles" in one
