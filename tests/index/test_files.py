import contextlib
import json
import os
import pickle
import signal
import stat
import struct
import subprocess
import sys
import threading
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from knncore import Index, Metric, pairwise
from knncore._kernels import isa as instruction_sets
from platforms import posix_only, windows_only
from reference import ALGORITHMS, assert_same_neighbors
from samples import CASES

STORED = Path(__file__).parents[1] / "stored" / "format1.knn"
METRIC = Metric("minkowski", p=np.inf, w=[1, 2], period=[10, None])


def small_index():
    """What the stored file holds."""
    rows = pd.DataFrame({"x": [9.5, 1, 4, 0], "höhe": [0, 0.25, 3, 0]}, dtype=np.float32)
    index = Index(rows, METRIC, algorithm="kdtree", ids=[2**40, 5, 7, 2**41])
    index.remove(2**41)
    return index


def use(path, **options):
    return Index.load(path, **options).query([0, 0], 1)


def with_header(old=None, **changes):
    old = old or STORED.read_bytes()
    end = 24 + struct.unpack_from("<Q", old, 16)[0]
    header = json.dumps(json.loads(old[24:end]) | changes).encode()
    header += b" " * (-(24 + len(header)) % 64)
    return old[:12] + struct.pack("<IQ", zlib.crc32(header), len(header)) + header + old[end:]


@pytest.mark.parametrize("mmap", [False, True])
def test_a_file_of_the_first_format_opens_whole(isa, mmap):
    index = Index.load(STORED, mmap=mmap)
    assert (index.metric, index.algorithm, len(index)) == (METRIC, "kdtree", 3)
    found = index.query(pd.DataFrame({"höhe": [0], "x": [0.125]}), 3)
    assert found.ids.tolist() == [[2**40, 5, 7]]
    assert found.distances.tolist() == [[0.625, 0.875, 3.875]]
    assert_array_equal(index.rows(5), np.array([1, 0.25], np.float32), strict=True)
    assert index.add([0, 0]) == [2**41 + 1]


def test_the_bytes_depend_on_the_contents_alone(isa, tmp_path):
    small_index().save(tmp_path / "new")
    assert (tmp_path / "new").read_bytes() == STORED.with_name("format2.knn").read_bytes()


@pytest.mark.parametrize("written", [1, 2])
def test_the_layout_is_as_documented(written):
    data = STORED.with_name(f"format{written}.knn").read_bytes()
    magic, version, checksum, size = struct.unpack_from("<8sIIQ", data)
    header, body = data[24 : 24 + size], data[24 + size : -4]
    assert (magic, version, checksum) == (b"\x89KNNCORE", written, zlib.crc32(header))
    assert struct.unpack("<I", data[-4:]) == (zlib.crc32(body),)
    assert struct.unpack("<3q40x6f", body) == (5, 7, 2**40, 1, 0.25, 4, 3, 9.5, 0)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
@pytest.mark.parametrize("mmap", [False, True])
def test_saved_under_one_instruction_set_and_opened_under_another(
    isa, algorithm, dtype, mmap, tmp_path
):
    rows = (255 * np.random.default_rng(0).random((9000, 5))).astype(dtype)
    index = Index(rows, "cosine", algorithm=algorithm)
    index.save(str(tmp_path / "index"))
    instruction_sets.select(instruction_sets.available()[-1 if isa == "generic" else 0])
    loaded = Index.load(tmp_path / "index", mmap=mmap)
    for n_queries in (1, 2000, 1):
        assert_same_neighbors(loaded.query(rows[:n_queries], 3), index.query(rows[:n_queries], 3))
    assert (loaded.algorithm, loaded.rows(0).dtype) == (index.algorithm, dtype)


@pytest.mark.parametrize("mmap", [False, True])
def test_every_truncation_and_extension_is_refused(mmap, tmp_path):
    data, path = STORED.read_bytes(), tmp_path / "cut"
    for damaged in [data + b"\0", *(data[:size] for size in range(len(data)))]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="truncated or damaged"):
            Index.load(path, mmap=mmap)


def test_every_changed_byte_is_noticed_or_harmless(tmp_path):
    data, path = STORED.read_bytes(), tmp_path / "changed"
    for place in range(len(data)):
        path.write_bytes(data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :])
        for options in ({}, {"mmap": True, "verify": True}):
            with pytest.raises(ValueError, match=r"damaged|not a knncore index|format version"):
                Index.load(path, **options)
        try:
            outcome = "sound" if use(path, mmap=True).ids[0] >= 0 else "unsound"
        except ValueError as error:
            outcome = "sound" if str(path) in str(error) else "unclear"
        assert outcome == "sound"


@pytest.mark.parametrize(
    "changes",
    [
        {"rows": 2**62},
        {"rows": -1},
        {"rows": "3"},
        {"width": 0},
        {"width": 2**40, "columns": None},
        {"dtype": "object"},
        {"dtype": []},
        {"next_id": 6},
        {"metric": "nearness"},
        {"params": {"p": -1}},
        {"params": None},
        {"algorithm": 3},
        {"columns": ["x"]},
        {"columns": [{}, "x"]},
    ],
    ids=str,
)
@pytest.mark.parametrize("mmap", [False, True])
def test_a_header_that_lies_is_refused(changes, mmap, tmp_path):
    (tmp_path / "lie").write_bytes(with_header(**changes))
    with pytest.raises(ValueError, match="truncated or damaged"):
        use(tmp_path / "lie", mmap=mmap)


def test_nan_in_an_unverified_file_is_refused_when_it_is_used(tmp_path):
    (tmp_path / "nan").write_bytes(STORED.read_bytes()[:-8] + struct.pack("<fI", np.nan, 0))
    index = Index.load(tmp_path / "nan", mmap=True)
    for _ in range(2):
        with pytest.raises(ValueError, match="damaged"):
            index.query([0, 0], 1)


def test_a_newer_file_names_both_versions(tmp_path):
    (tmp_path / "new").write_bytes(b"\x89KNNCORE" + struct.pack("<I", 7) + bytes(60))
    with pytest.raises(ValueError, match=r"version 7, .* up to 3\b"):
        Index.load(tmp_path / "new")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "index"
    path.write_bytes(b"old")

    def full_disk(_):
        raise OSError("no space")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        small_index().save(path)
    with pytest.raises(TypeError, match="use pickle"):
        Index(pd.DataFrame([[1]], columns=[object()])).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@posix_only
def test_saving_over_a_mapped_file_through_a_link(tmp_path):
    path, link = tmp_path / "index", tmp_path / "link"
    Index([[1.0], [2.0]]).save(path)
    path.chmod(0o600)
    link.symlink_to(path)
    mapped = Index.load(link, mmap=True)
    mapped.add([3])
    mapped.save(link)
    assert mapped.query([0], 3).distances.tolist() == [1, 2, 3]
    assert (len(Index.load(path)), link.is_symlink(), path.stat().st_mode & 0o777) == (
        3,
        True,
        0o600,
    )


@windows_only
def test_a_save_waits_for_a_reader_but_leaves_a_mapped_file_as_it_is(tmp_path):
    Index([[1.0]]).save(path := tmp_path / "index")
    threading.Timer(0.3, path.open("rb").close).start()
    Index([[1.0], [2.0]]).save(path)
    mapped = Index.load(path, mmap=True)
    with pytest.raises(PermissionError, match="Save under another name"):
        Index([[3.0]]).save(path)
    assert mapped.query([0], 2).distances.tolist() == [1, 2]
    assert (len(Index.load(path)), list(tmp_path.iterdir())) == (2, [path])
    del mapped
    small_index().save(path)


@pytest.mark.parametrize("options", [{"mmap": True}, {"verify": False}])
@pytest.mark.parametrize("n_added", [0, 1, 2000])
def test_damage_never_gets_a_valid_checksum(options, n_added, tmp_path):
    path, copy = tmp_path / "index", tmp_path / "copy"
    Index(np.ones((1000, 2))).save(path)
    Index.load(path, **options).save(copy)
    assert copy.read_bytes() == path.read_bytes()
    damaged = bytearray(path.read_bytes())
    damaged[-12] ^= 1
    path.write_bytes(damaged)
    index = Index.load(path, **options)
    index.add(np.ones((n_added, 2)))
    for store in (lambda: index.save(copy), lambda: pickle.dumps(index)):
        with pytest.raises(ValueError, match="checksum"):
            store()
    assert len(Index.load(copy)) == 1000


@posix_only
def test_killed_saves_leave_no_more_than_one_file(tmp_path):
    code = (
        "import os, sys, knncore; os.fsync = lambda _: os.kill(os.getpid(), 9); "
        "knncore.Index([[1]]).save(sys.argv[1])"
    )
    for name in "abc":
        killed = subprocess.run([sys.executable, "-c", code, tmp_path / name])
        assert (killed.returncode, len(list(tmp_path.iterdir()))) == (-signal.SIGKILL, 1)
    small_index().save(tmp_path / "d")
    assert [file.name for file in tmp_path.iterdir()] == ["d"]


def test_saves_in_progress_are_left_alone(tmp_path):
    index, paths = small_index(), [tmp_path / str(i % 7) for i in range(200)]
    elsewhere = tmp_path / ".knncore-another-hosts.tmp"
    elsewhere.touch()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(index.save, paths))
    assert {len(Index.load(path)) for path in paths} == {3}
    os.utime(elsewhere, (0, 0))
    index.save(paths[0])
    assert set(tmp_path.iterdir()) == set(paths)


@posix_only
def test_a_save_keeps_the_owner_and_syncs_the_folder_last(tmp_path, monkeypatch):
    path, synced = tmp_path / "index", []
    path.write_bytes(b"old")
    owner = (
        (1234, 5678) if os.getuid() == 0 else (os.getuid(), max(os.getgid(), *os.getgroups(), 0))
    )
    os.chown(path, *owner)
    os.utime(path, (0, 0))
    monkeypatch.setattr(
        os,
        "fsync",
        lambda fd: synced.append((stat.S_ISDIR(os.fstat(fd).st_mode), path.read_bytes() == b"old")),
    )
    small_index().save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == owner
    assert path.stat().st_mtime > 0
    assert synced == [(False, True), (True, False)]


def test_an_empty_index_and_paths_that_cannot_work(tmp_path):
    index = Index(np.empty((0, 2)))
    index.save(tmp_path / "empty")
    assert Index.load(tmp_path / "empty", mmap=True).add([1, 2]) == [0]
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        index.save(tmp_path / "no" / "such")
    with pytest.raises(FileExistsError, match="not a file"):
        index.save(tmp_path)


def stored_kinds():
    """A file or a pickle of each measure, with the distances among its rows when it was written."""
    for stored in ("format2.zip", "format2_linking.zip"):
        with zipfile.ZipFile(STORED.with_name(stored)) as archive:
            expected = json.loads(archive.read("distances.json"))
            yield from ((archive.read(name), distances) for name, distances in expected.items())


def test_files_of_the_second_format_open_whole(tmp_path):
    for data, distances in stored_kinds():
        (tmp_path / "old").write_bytes(data)
        index = pickle.loads(data) if data.startswith(b"\x80") else Index.load(tmp_path / "old")
        found = pairwise(index.rows(index.ids), metric=index.metric)
        np.testing.assert_allclose(found, distances, rtol=1e-12)


@pytest.mark.parametrize("case", [c for c in CASES if c.metric.name != "callable"], ids=str)
def test_unverified_damage_to_any_kind_is_an_error_or_harmless(case, tmp_path):
    path, items, rng = tmp_path / "index", case.items(20), np.random.default_rng(0)
    Index(items, case.metric).save(path)
    data = path.read_bytes()
    end = 24 + struct.unpack_from("<Q", data, 16)[0]
    header = json.loads(data[24:end])
    lies = [
        with_header(data, items=header["items"] | {key: value})
        for key in header["items"]
        for value in (None, 0, 2, 10**6, "numbers", [], [1])
    ]
    for place in rng.integers(end, len(data), 40):
        lies.append(data[:place] + bytes([data[place] ^ 1 << rng.integers(8)]) + data[place + 1 :])
    for lie in lies:
        path.write_bytes(lie)
        with contextlib.suppress(ValueError):
            assert Index.load(path, verify=False).query_self(19).ids.min() >= 0


def saved_with(path, index, **items):
    index.save(path)
    file = path.read_bytes()
    header = json.loads(file[24:][: struct.unpack_from("<Q", file, 16)[0]])
    path.write_bytes(with_header(file, items=header["items"] | items))
    return path


@pytest.mark.parametrize("shape", [[2, 2**32], [2.0, 3], [6], [-2, -3]])
def test_the_shape_of_images_must_fit_their_mask(shape, tmp_path):
    index = Index(np.ones((4, 2, 3)), Metric("image", mask=[[1, 0, 1], [1, 1, 1]]))
    with pytest.raises(ValueError, match="damaged"):
        Index.load(saved_with(tmp_path / "lie", index, shape=shape))
