"""Under manual upkeep only `optimize` builds, and nothing waits for a build."""

import pickle
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from answers import check_every_query
from knncore import Index, KNNClassifier
from knncore._search.planner import Planner

ROWS = np.random.default_rng(0).random((12_000, 3))


@contextmanager
def paused_in_a_build(monkeypatch, call):
    build, midway, resume = Planner.build, threading.Event(), threading.Event()

    def pause(*args, **kwargs):
        if threading.current_thread() is worker:
            midway.set()
            in_time.append(resume.wait(30))
        return build(*args, **kwargs)

    worker, in_time = threading.Thread(target=call), []
    monkeypatch.setattr(Planner, "build", pause)
    worker.start()
    try:
        assert midway.wait(30)
        yield
    finally:
        resume.set()
        worker.join()
    assert all(in_time)


@pytest.mark.parametrize("algorithm", ["screen", "kdtree", "auto"])
def test_only_optimize_builds(algorithm, monkeypatch):
    index = Index(ROWS[:2000], algorithm=algorithm, upkeep="manual")
    index = pickle.loads(pickle.dumps(index))
    with monkeypatch.context() as patch:
        patch.delattr(Planner, "build")
        for some in np.split(ROWS[2000:], 20):
            index.add(some)
        index.remove(range(0, 12_000, 2))
        index.query(ROWS, 5)
        check_every_query(index, ROWS[:20])
    before = index._store.latest.segments
    index.optimize()
    (whole,) = index._store.latest.segments
    assert len(whole.rows) == len(index) < sum(len(segment.rows) for segment in before)
    assert whole.structure is not None
    check_every_query(index, ROWS[:20])


@pytest.mark.parametrize("upkeep", ["manual", "auto"])
@pytest.mark.parametrize("n_removed", [10, 6001])
def test_updates_during_optimize_do_not_wait_and_are_kept(upkeep, n_removed, monkeypatch):
    keys = np.arange(12_000) + 10**6
    index = Index(ROWS[:6000], keys=keys[:6000], algorithm="kdtree", upkeep=upkeep)
    index.add(ROWS[6000], keys=keys[6000])
    with paused_in_a_build(monkeypatch, index.optimize):
        index.remove(range(6001 - n_removed, 6001))
        ids = index.upsert(ROWS[:9000:2] + 1, keys=keys[:9000:2])
        check_every_query(index, ROWS[:20])
        before = index.ids, index.rows(index.ids)
    assert_array_equal(index.ids, before[0])
    assert_array_equal(index.rows(index.ids), before[1])
    assert_array_equal(index.ids_of(keys[:9000:2]), ids)
    check_every_query(index, ROWS[:20])


def test_an_interrupted_optimize_changes_nothing():
    def interrupt(done, total):
        raise KeyboardInterrupt

    index = Index(ROWS, upkeep="manual")
    index.upsert(ROWS[:500] + 1, range(500))
    with pytest.raises(KeyboardInterrupt):
        index.optimize(progress=interrupt)
    index.remove(range(400, 600))
    index.optimize()
    assert_array_equal(index.rows(index.ids), np.concatenate([ROWS[:400] + 1, ROWS[600:]]))


def test_predict_does_not_wait_for_partial_fit(monkeypatch):
    model = KNNClassifier(1).fit(ROWS[:2000], np.zeros(2000, int))
    with paused_in_a_build(monkeypatch, lambda: model.partial_fit(ROWS[2000:], [1] * 10_000)):
        assert not model.predict(ROWS[-50:]).any()
    assert model.predict(ROWS[-50:]).all()


def test_progress_rises_to_the_total(tmp_path):
    index = Index(ROWS[:10], algorithm="kdtree")
    for total, call in [
        (11_990, lambda progress: index.add(ROWS[10:], progress=progress)),
        (9, lambda progress: index.upsert(ROWS[:9], range(9), progress=progress)),
        (12_000, lambda progress: index.optimize(progress=progress)),
        (12_000, lambda progress: index.save(tmp_path / "i", prepared=True, progress=progress)),
        (12_000, lambda progress: Index.load(tmp_path / "i", progress=progress)),
    ]:
        reports = []
        call(lambda *report, reports=reports: reports.append(report))
        assert reports == sorted(reports)
        assert reports[-1] == (total, total)


@pytest.mark.parametrize("upkeep", ["auto", "manual"])
def test_labels_without_rows_are_freed(upkeep):
    rows = np.arange(400)[:, None]
    index = Index(rows, groups=rows[:, 0] // 2, upkeep=upkeep)
    size, kept = index.nbytes, index.filter(groups=[0, 1, 150], invert=True)
    for turn in range(1, 60):
        index.upsert(rows[300:], range(300, 400), groups=1000 * turn + rows[300:, 0] // 2)
        if turn % 20 == 19:
            index.optimize()
        found = index.query([[0], [399]], 2, per_group=1, allow=kept).ids
        assert index.groups_of(found).tolist() == [[2, 3], [1000 * turn + 199, 1000 * turn + 198]]
    assert index.nbytes < 5 * size


def test_updates_do_not_wait_for_the_checksum_of_a_file(tmp_path, monkeypatch):
    Index(np.arange(9000)[:, None], upkeep="manual").save(tmp_path / "index", prepared=True)
    index, held = Index.load(tmp_path / "index", mmap=True), []
    index.remove(range(3000))
    monkeypatch.setattr(index._store, "_verify", lambda: held.append(index._store._writing.is_held))
    index.optimize()
    assert held == [False]
