"""A prepared file answers at once and as the index did, and its damage never crashes."""

import contextlib
import itertools
import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest

from answers import check_every_query, check_through_updates, shuffled_ids
from knncore import Index
from knncore._kernels import isa as instruction_sets
from knncore._search.planner import Planner
from reference import assert_same_neighbors
from samples import CASES

STORED = Path(__file__).parents[1] / "stored"


def rows_of(kind, n_rows=5000):
    rng = np.random.default_rng(0)
    width = {"narrow": 3, "copies": 3, "plain": 40}.get(kind, 300)
    rows = rng.standard_normal((n_rows, width), np.float32)
    if kind == "low rank":
        rows = rows[:, :12] @ rows[:12] + rows / 100
    if kind == "copies":
        rows[::2] = rows[0]
    return rows


KINDS = pytest.mark.parametrize(
    ("algorithm", "kind"),
    [
        ("kdtree", "narrow"),
        ("kdtree", "copies"),
        *(("screen", kind) for kind in ("copies", "plain", "wide", "low rank")),
    ],
)


def header_of(data):
    end = 24 + struct.unpack_from("<Q", data, 16)[0]
    return json.loads(data[24:end]), end


@KINDS
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("mmap", [False, True])
def test_nothing_is_built(isa, algorithm, kind, metric, mmap, tmp_path, monkeypatch):
    rows = rows_of(kind)
    index = Index(rows, metric, algorithm=algorithm, ids=shuffled_ids(len(rows)), dtype="float16")
    index.remove(index.ids[:9])
    index.save(tmp_path / "index", prepared=True)
    with monkeypatch.context() as patch:
        patch.delattr(Planner, "build")
        loaded = Index.load(tmp_path / "index", mmap=mmap)
        assert_same_neighbors(loaded.query(rows[:600], 5), index.query(rows[:600], 5))
        assert loaded._store.latest.segments[0].algorithm.name == algorithm
    check_through_updates(loaded, rows[:12])


@pytest.mark.parametrize("case", [c for c in CASES if c.metric.name != "callable"], ids=str)
def test_every_measure_with_keys_and_groups(case, tmp_path):
    rows, queries = case.items(300), case.items(9, seed=1)
    names = {"keys": [f"row {i}" for i in range(300)], "groups": np.arange(300) % 7}
    for algorithm in ("auto", "screen", "kdtree", "inverted"):
        try:
            index = Index(rows, case.metric, algorithm=algorithm, **names)
        except ValueError as error:
            assert "cannot serve" in str(error)  # noqa: PT017
            continue
        index.save(tmp_path / algorithm, prepared=True)
        loaded = Index.load(tmp_path / algorithm, mmap=True)
        for options in ({}, {"per_group": 1}):
            found = loaded.query(queries, 5, **options)
            assert_same_neighbors(found, index.query(queries, 5, **options))
        assert loaded.keys_of(loaded.ids).tolist() == names["keys"]


@KINDS
def test_another_instruction_set_builds_its_own(isa, algorithm, kind, tmp_path):
    rows = rows_of(kind)
    Index(rows, algorithm=algorithm).save(tmp_path / "index", prepared=True)
    instruction_sets.select(instruction_sets.available()[-1 if isa == "generic" else 0])
    loaded = Index.load(tmp_path / "index", mmap=True)
    assert loaded._store.latest.segments[0].algorithm.name == algorithm
    check_every_query(loaded, rows[:12])


@KINDS
def test_damage_to_any_part_is_found_or_does_no_harm(algorithm, kind, tmp_path):
    rows, path, rng = rows_of(kind, 2100), tmp_path / "index", np.random.default_rng(0)
    names = {"keys": np.arange(2100).astype(str), "groups": np.arange(2100) % 9}
    Index(rows, algorithm=algorithm, **names).save(path, prepared=True)
    data = path.read_bytes()
    (header, start), numbers = header_of(data), itertools.count()
    for size in [8 * len(rows), *header["parts"].values(), rows.nbytes]:
        for fill in (b"\xff" * 8, b"\x7f" * 4, rng.bytes(64)) * (size > 0):
            place = start + int(rng.integers(size)) // 4 * 4
            damaged = data[:place] + fill + data[place + len(fill) :]
            path = tmp_path / f"damaged {next(numbers)}"  # The last may still be mapped.
            path.write_bytes(damaged[: len(data)])
            if damaged != data:
                with pytest.raises(ValueError, match="checksum"):
                    Index.load(path)
            with contextlib.suppress(ValueError):
                index = Index.load(path, mmap=True)
                index.keys_of(index.query(rows[:40], 5, per_group=2).ids)
                index.count_radius(rows[:40], 1, allow=index.filter(groups=1))
                index.upsert(rows[:3], keys=names["keys"][:3])
                index.query(rows[0], 5)
        start += size + -size % 64


def test_damage_that_makes_a_bound_too_high(tmp_path):
    rows, path = rows_of("plain", 2100), tmp_path / "index"
    Index(rows, algorithm="screen").save(path, prepared=True)
    data = path.read_bytes()
    header, start = header_of(data)
    sizes = [8 * len(rows), *header["parts"].values()]
    start += sum(s + -s % 64 for s in sizes[: 1 + list(header["parts"]).index("structure blocks")])
    for place in range(start + 24, start + 80, 8):
        for value in (-1.0, -9.0, np.nan, np.inf):
            path.unlink()
            path.write_bytes(data[:place] + struct.pack("<d", value) + data[place + 8 :])
            with contextlib.suppress(ValueError):
                assert Index.load(path, mmap=True).query(rows[:99], 3).ids.max() < len(rows)


def service_index():
    """What format3.knn, format3_prepared.knn and format3.pickle hold."""
    rows = [[1.001, 0], [0, 2], [3, 4], [9, 9]]
    names = {"keys": ["één", 2**64 - 1, b"\0", "gone"], "groups": ["a", "b", "a", "c"]}
    index = Index(rows, algorithm="kdtree", dtype="bfloat16", upkeep="manual", **names)
    index.remove([3])
    return index


@pytest.mark.parametrize("name", ["format3.knn", "format3_prepared.knn", "format3.pickle"])
@pytest.mark.parametrize("mmap", [False, True])
def test_the_third_format_opens_whole(isa, name, mmap):
    path = STORED / name
    index = pickle.loads(path.read_bytes()) if "pickle" in name else Index.load(path, mmap=mmap)
    distances, ids = index.query([0, 0], 3)
    assert distances.tolist() == [1, 2, 5]
    assert index.keys_of(ids).tolist() == ["één", 2**64 - 1, b"\0"]
    assert index.groups_of(ids).tolist() == ["a", "b", "a"]
    assert index.add([1.001, 1], keys="gone", groups="c").tolist() == [4]
    assert (index.dtype, index.rows(4).tolist()) == ("bfloat16", [1, 1])
    assert index._store.settings.is_manual


def test_the_third_format_is_as_documented(tmp_path):
    service_index().save(tmp_path / "new")
    data = (STORED / "format3.knn").read_bytes()
    assert (tmp_path / "new").read_bytes() == data
    header, end = header_of(data)
    assert (header["labels"], list(header["parts"])) == (
        ["a", "b"],
        ["key starts", "keys", "groups"],
    )
    assert struct.unpack_from("<3i52x2H", data, end + 3 * 64) == (0, 1, 0, 0x3F80, 0)
