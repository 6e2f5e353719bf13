"""Checks that saved indexes and pickles pass between platforms.

python stored_files.py write FOLDER   on one platform, and then
python stored_files.py read FOLDER    on another.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

import knncore

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from samples import CASES


def examples():
    """Yield a name, an index, and some queries."""
    for number, case in enumerate(CASES):
        if case.metric.name != "callable":
            yield str(number), knncore.Index(case.items(200), case.metric), case.items(9, seed=1)
    for algorithm, width in ("kdtree", 3), ("screen", 80):
        rows = np.random.default_rng(0).random((20_000, width), np.float32)
        names = {"keys": [f"ключ {i}" for i in range(len(rows))], "groups": rows[:, 0] > 0.5}
        yield algorithm, knncore.Index(rows, algorithm=algorithm, **names), rows[:50] + 0.01


def write(folder):
    folder.mkdir(exist_ok=True)
    for name, index, _ in examples():
        index.save(folder / f"{name}.knn")
        index.save(folder / f"{name}-prepared.knn", prepared=True)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(index))


def read(folder):
    count = 0
    for name, own, queries in examples():
        stored = knncore.Index.load(folder / f"{name}.knn")
        prepared = knncore.Index.load(folder / f"{name}-prepared.knn", mmap=True, verify=True)
        unpickled = pickle.loads((folder / f"{name}.pickle").read_bytes())
        if own.metric.name == "mahalanobis":  # What it learns depends on the platform's LAPACK.
            own = stored
        for index in stored, prepared, unpickled:
            assert np.array_equal(index.query(queries, 5), own.query(queries, 5)), own.metric
        with tempfile.TemporaryDirectory() as here:
            own.save(again := Path(here, "again.knn"))
            assert again.read_bytes() == (folder / f"{name}.knn").read_bytes(), own.metric
        count += 3
    print(f"{count} files from {folder.name} give this platform's answers.")


{"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]))
