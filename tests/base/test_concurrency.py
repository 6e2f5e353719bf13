"""Python threads that share an object from its first use, when much is still to be prepared."""

import pickle
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import knncore
from knncore import Index, KNNClassifier
from platforms import posix_only
from reference import ALGORITHMS, assert_same_neighbors
from samples import CASES, SPACE

THREADS = 6
ROWS = np.random.default_rng(0).integers(0, 40, (6000, 5)) / 7
QUERIES, GROUPS = ROWS[:300] + 0.01, np.arange(len(ROWS)) % 5


@pytest.fixture(autouse=True)
def _switching_often():
    """Where there is a GIL, it changes hands as often as it can."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(before)


def at_once(call):
    start = threading.Barrier(THREADS)

    def run(number):
        start.wait()
        return call(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


def assert_as_if_alone(make, ask, rounds=3):
    found = [at_once(lambda _, one=one: ask(one)) for one in (make() for _ in range(rounds))]
    assert_equal(found, [[ask(make())] * THREADS] * rounds)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs no GIL")
def test_no_module_turns_the_gil_back_on(monkeypatch):
    script = """if True:
        import importlib, pathlib, sys, knncore
        root = pathlib.Path(knncore.__file__).parents[1]
        paths = list(root.glob("knncore/**/*.so"))
        for path in paths:
            importlib.import_module(".".join(path.relative_to(root).parts).split(".cpython")[0])
        assert paths and not sys._is_gil_enabled()
    """
    monkeypatch.delenv("PYTHON_GIL", raising=False)
    subprocess.run([sys.executable, "-P", "-c", script], check=True)


@posix_only
def test_the_first_uses_of_two_kernels_that_share_a_table():
    """A process fills the table once, so each try needs its own."""
    script = """if True:
        import os, threading, numpy as np
        from knncore._kernels.distances.matrix import fill_paired
        from knncore._measures.metric import read_first
        from knncore.ensembles import Joined, Regular, Space
        joined, rows = Joined([Space({"a": Regular(4, 0, 3)})] * 2), np.eye(2, 8) + 1
        metrics = [joined.metric(larger_is_nearer=way) for way in (False, True)]
        kernels = [read_first(metric, "x", rows)[0].kernel for metric in metrics]
        found, ready = np.zeros((2, 1)), [False, False]

        def measure(i):
            ready[i] = True
            while not all(ready):
                pass
            fill_paired(kernels[i], rows[:1], rows[1:], found[i], 1, None, None)

        for _ in range(150):
            if not os.fork():
                (other := threading.Thread(target=measure, args=[1])).start()
                measure(0), other.join()
                os._exit(not np.isclose(found.sum(), 1))
            assert os.wait()[1] == 0
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_first_calls_of_a_program():
    script = """if True:
        import threading, numpy as np, knncore
        from concurrent.futures import ThreadPoolExecutor
        rows, start = np.arange(60.0).reshape(20, 3), threading.Barrier(6)
        calls = [
            lambda: knncore.search(rows, rows[4], 1).ids[0],
            lambda: knncore.Index(rows, algorithm="kdtree").query(rows[4], 1).ids[0],
            lambda: knncore.KNNClassifier(1).fit(rows, range(20)).predict(rows)[4],
            lambda: knncore.pairwise(["abcd"], [""], metric="levenshtein")[0, 0],
            lambda: knncore.histogramdd(rows[:4], 1)[0].sum(),
            lambda: knncore.top_k(rows[:, 0], 5)[1][-1],
        ]
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(lambda call: (start.wait(), call())[1], calls)) == [4] * 6
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_measure(case):
    rows, queries = case.items(60), case.items(9, seed=1)
    unused = partial(pickle.loads, pickle.dumps(case.metric))
    assert_as_if_alone(unused, lambda metric: knncore.search(rows, queries, 4, metric=metric), 1)
    assert_as_if_alone(lambda: Index(rows, unused()), lambda index: index.query(queries, 4), 1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("is_mapped", [False, True])
def test_every_kind_of_query(algorithm, is_mapped, tmp_path):
    updated = Index(ROWS[:5000], algorithm=algorithm, groups=GROUPS[:5000], keys=range(5000))
    updated.add(ROWS[5000:], groups=GROUPS[5000:], keys=range(5000, 6000))
    updated.remove(np.flatnonzero(ROWS[:, 0] < 1))
    updated.save(tmp_path / "index", prepared=is_mapped)

    def make():
        index = Index.load(tmp_path / "index", mmap=is_mapped)
        return index, index.filter(groups=2), index.filter(mask=index.ids % 3 > 0)

    def ask(shared):
        index, *filters = shared
        return [
            index.query(QUERIES, 5),
            [index.query(QUERIES, 5, allow=one, threads=2) for one in filters * 3],
            index.query(QUERIES, 5, per_group=1),
            index.query_self(2, of=index.ids[:300], other_groups=True),
            index.count_radius(QUERIES, 1),
            index.ids_of(index.keys_of(index.ids[::9])),
        ]

    assert_as_if_alone(make, ask, 2)


def test_predictors_and_spaces():
    def ask(model):
        encoded = SPACE.encode((ROWS[:, :3] / 3).round(), GROUPS)
        return model.predict_proba(QUERIES), model.explain(QUERIES[:5]).ids, encoded.counts

    assert_as_if_alone(lambda: KNNClassifier(7, weights="distance").fit(ROWS, GROUPS), ask)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_thread_updates_queries_and_pickles(algorithm):
    index = Index(ROWS[:1000] + 100, algorithm=algorithm, keys=range(-1000, 0))

    def work(number):
        for key in range(number, 240, THREADS):
            row = [key, 0, 0, 0, 0]
            index.upsert(ROWS[key] + 200, keys=key)
            index.upsert(row, keys=key)
            assert index.query(row, 1).ids == index.ids_of(key)
            if key % 2:
                index.remove(index.ids_of([key]))
            if key % 50 == 0:
                index.optimize()
                assert pickle.loads(pickle.dumps(index)).has_keys(key)

    at_once(work)
    assert sorted(index.keys_of(index.ids)) == [*range(-1000, 0), *range(0, 240, 2)]
    expected = knncore.search(index.rows(index.ids), QUERIES, 5, ids=index.ids, algorithm="scan")
    assert_same_neighbors(index.query(QUERIES, 5), expected)


def test_an_error_in_one_thread_stays_there():
    def measure(a, b):
        if min(a[0], b[0]) < 0:
            raise LookupError(int(min(a[0], b[0])))
        return abs(a[0] - b[0])

    index = Index(np.arange(200.0)[:, None], measure)

    def ask(number):
        try:
            return index.query(np.full((20, 1), number - 3), 1).ids[-1, 0]
        except LookupError as error:
            return error.args[0]

    assert_array_equal(at_once(ask), np.arange(THREADS) - 3)
