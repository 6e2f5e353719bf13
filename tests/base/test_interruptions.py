"""Calls that are cut short: by Ctrl-C at any step, by a fork, or by the end of the program."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import knncore
from knncore import Index, KNNClassifier, Metric, pairwise, top_k
from platforms import posix_only

PACKAGE = str(Path(knncore.__file__).parent)
ROWS = np.random.default_rng(0).random((700, 3))
LABELS = np.arange(700) // 2


@contextlib.contextmanager
def at_line(number, act):
    """Acts just before the package runs its line of this number, counting from 0."""
    lines = count()

    def trace(frame, event, _):
        if event == "line" and next(lines) == number:
            act()
        return trace if frame.f_code.co_filename.startswith(PACKAGE) else None

    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(None)


def interrupt():
    raise KeyboardInterrupt


def model_with_a_tail():
    model = KNNClassifier(1, class_weight="balanced").fit(ROWS[:600], LABELS[:600])
    return model.partial_fit(ROWS[600:650], LABELS[600:650]).forget([7])


STEPS = {
    "predict": lambda model: model.predict(ROWS),
    "partial_fit": lambda model: model.partial_fit(ROWS[650:], LABELS[650:]),
    "forget": lambda model: model.forget([3, 620]),
}


def require_whole(model):
    """A lock that was left held would fail the update, which this thread would already own."""
    ids = model.ids_
    assert len(ids) in (649, 699, 647)
    model.forget([5, 630])
    assert_array_equal(model.ids_, np.setdiff1d(ids, [5, 630]))
    model.partial_fit([[9, 9, 9]], [-1])
    rows, labels = ROWS[model.ids_[:-1]], LABELS[model.ids_[:-1]]
    assert_array_equal(model.predict([*rows, [9, 9, 9]]), [*labels, -1])


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_an_interrupt_at_any_line_leaves_all_or_nothing(step):
    for number in count():
        model = model_with_a_tail()
        try:
            with at_line(number, interrupt):
                step(model)
        except KeyboardInterrupt:
            require_whole(model)
        else:
            break
    assert number > 100


def succeeds_in_a_child(check):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        with contextlib.suppress(BaseException):
            check()
            os._exit(0)
        os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("step", ["partial_fit", "forget"])
@posix_only
def test_a_fork_while_another_thread_is_at_any_line_of_an_update(step):
    for number in count(0, 5):
        model, reached, forked = model_with_a_tail(), threading.Event(), threading.Event()

        def update(model=model, number=number, reached=reached, forked=forked):
            with at_line(number, lambda: (reached.set(), forked.wait())):
                STEPS[step](model)
            forked.set()
            reached.set()

        def check(model=model):
            require_whole(model)
            require_whole(model_with_a_tail())

        (thread := threading.Thread(target=update)).start()
        reached.wait()
        if forked.is_set():
            break
        succeeded = succeeds_in_a_child(check)
        forked.set()
        thread.join()
        assert succeeded, number
    assert number > 100


def test_the_package_has_only_the_one_lock():
    """That of functools.cached_property is shared by all instances before Python 3.12."""
    for file in Path(PACKAGE).rglob("*.py"):
        assert not {"threading", "cached_property", "@cached_property"} & {
            *file.read_text("utf-8").split()
        }


def test_an_update_inside_an_update_is_an_error():
    index = Index(ROWS)

    class Meddling:
        def __array__(self, *_, **__):
            index.remove([0])
            return ROWS

    with pytest.raises(RuntimeError, match="inside another update"):
        index.add(Meddling())
    assert len(pickle.loads(pickle.dumps(index))) == 700


AT_WORK = """
import threading, time, numpy as np, knncore
rows = np.random.default_rng(0).random((30_000, 32))
def work():
    while True:
        knncore.{call}
for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.5)
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)  # The threads meet an interpreter that is shutting down.
slow = Slow()
"""


@pytest.mark.parametrize(
    "call",
    [
        "search(rows, rows, 5, algorithm='scan', threads=1)",
        "search(rows, rows, 5, algorithm='scan', threads=3, progress=lambda *_: time.sleep(0.01))",
        "search(rows[:, :2], rows[:, :2], 50, metric='geodesic', threads=3)",
        "search(rows, rows, 5, metric=lambda a, b: 1)",
        "Index(rows, threads=3).query(rows[0], 1)",
    ],
)
def test_the_program_may_end_while_daemon_threads_are_at_work(call):
    command = [sys.executable, "-c", AT_WORK.format(call=call)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("algorithm", ["scan", "screen", "kdtree"])
def test_a_first_query_while_python_shuts_down(algorithm):
    script = f"""if True:
        import knncore
        class Last:
            def __del__(self, index=knncore.Index([[0], [9]], algorithm={algorithm!r})):
                print(index.query([8], 1).ids[0])
        last = Last()
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


def reports_until_stopped(call):
    """A kernel reports where it looks for Ctrl-C, so a call of one task reports from inside it."""
    reports = []

    def progress(done, _):
        reports.append(done)
        if len(reports) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call(progress)
    return reports


@pytest.mark.slow
def test_one_route_search_can_be_interrupted():
    rng, n = np.random.default_rng(0), 2_000_000
    metric = Metric("travel_time", graph=(rng.integers(0, n, (3 * n, 2)), rng.random(3 * n)))
    origin = int(metric.params["graph"][0][0, 0])
    reports = reports_until_stopped(lambda p: pairwise([origin], [1], metric=metric, progress=p))
    assert reports == [0] * 4


@pytest.mark.slow
def test_one_large_selection_can_be_interrupted():
    values = np.random.default_rng(0).random(20_000_000, np.float32)
    assert reports_until_stopped(lambda p: top_k(values, 10_000_000, progress=p)) == [0] * 4
