"""Feeds damaged index files to the loader: python tools/fuzz_loader.py [SECONDS [SEED]].

Most have their checksums and sizes mended, so that the damage gets past those. Each must raise
ValueError, or give an index that works. A crash or a hang leaves its file as fuzzed.knn.
"""

import faulthandler
import itertools
import json
import random
import struct
import sys
import time
import warnings
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from knncore import Index

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS / "support"))
from samples import CASES  # noqa: E402

PATH = Path("fuzzed.knn")
PREFIX = struct.Struct("<8sIIQ")
MEASURES = ["euclidean", "cosine", "manhattan"]
NUMBERS = [0, 1, -1, 2, 3, 7, 8, 9, 64, 255, 2**16, 2**27, 2**31, 2**32, 2**53, 2**63 - 1, 2**64]
FLOATS = [0.5, -0.5, -0.0, 5e-324, 1e-200, 1e18, 1e150, 1e308, np.inf, -np.inf, np.nan]
OTHERS = [None, True, "", "x", [], [[]], {}, "scan", "screen", "kdtree", {"float": "nan"}]


def parts_of(file):
    _, version, _, size = PREFIX.unpack_from(file)
    return version, json.loads(file[PREFIX.size :][:size]), file[PREFIX.size + size : -4]


def file_of(version, header, body):
    text = json.dumps(header).encode()
    text += b" " * (-(PREFIX.size + len(text)) % 64)
    prefix = PREFIX.pack(b"\x89KNNCORE", version, zlib.crc32(text), len(text))
    return prefix + text + body + struct.pack("<I", zlib.crc32(body))


def sound_files():
    """Yields each with some items like its own."""
    for case in (case for case in CASES if case.metric.name != "callable"):
        index = Index(case.items(40), case.metric)
        for removed in ([], range(40)):
            index.remove(removed)
            index.save(PATH)
            yield PATH.read_bytes(), case.items(9, seed=1)
    yield from prepared_files()
    for path in sorted(TESTS.glob("stored/*.knn")):
        index = Index.load(path)
        yield path.read_bytes(), index.rows(index.ids)


def prepared_files():
    rng = np.random.default_rng(0)
    names = {"keys": np.arange(2100).astype(str), "groups": np.arange(2100) % 9}
    for algorithm, width, rank in ("kdtree", 3, 3), ("screen", 20, 20), ("screen", 300, 9):
        rows = rng.standard_normal((2100, rank)) @ rng.standard_normal((rank, width))
        for metric, dtype in itertools.product(MEASURES, ("float16", "bfloat16", "int8")):
            rows[: rng.choice([0, 900])] = rows[0]
            whole = np.rint(4 * rows)
            Index(whole, metric, algorithm=algorithm, dtype=dtype, **names).save(
                PATH, prepared=True
            )
            yield PATH.read_bytes(), whole[-9:]


def slots(node):
    """Yields each container in a header with one of its keys. Long lists give only a few."""
    keys = list(node) if isinstance(node, dict) else list(range(len(node)))[:4]
    for key in keys:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def damage_header(header, rng, donors):
    node, key = rng.choice(list(slots(header)))
    old, choice = node[key], rng.random()
    if choice < 0.1:
        del node[key]
    elif choice < 0.2 and isinstance(old, list):
        node[key] = old + old[:1]
    elif choice < 0.3 and isinstance(old, int | float):
        node[key] = old + rng.choice([-1, 1])
    elif choice < 0.6:
        new = rng.choice(donors.get(key) or [None])
        node[key] = json.loads(json.dumps(new))
    else:
        node[key] = json.loads(json.dumps(rng.choice(NUMBERS + FLOATS + OTHERS)))


def damage_body(body, rng, spans=()):
    """Each span is as likely as the whole, so that small parts get their share."""
    place = rng.randrange(*rng.choice([(0, len(body)), *spans])) // 8 * 8
    new = rng.choice(
        [
            struct.pack("<Q", rng.choice(NUMBERS) % 2**64),
            struct.pack("<d", rng.choice(FLOATS + NUMBERS)),
            rng.randbytes(rng.randint(1, 8)),
            body[rng.randrange(len(body)) // 8 * 8 :][:8],
        ]
    )
    return (body[:place] + new + body[place + len(new) :])[: len(body)]


def damaged(file, rng, donors):
    if rng.random() < 0.05:
        return damage_body(file, rng)[: rng.choice([None, rng.randrange(len(file))])]
    version, header, body = parts_of(file)
    sizes = [8 * header["rows"], *header.get("parts", {}).values()]
    starts = itertools.accumulate((size + -size % 64 for size in sizes), initial=0)
    spans = [(start, start + size) for start, size in zip(starts, sizes, strict=False) if size]
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        if body and rng.random() < (0.8 if "structure" in header else 0.4):
            body = damage_body(body, rng, spans)
        else:
            damage_header(header, rng, donors)
    return file_of(version, header, body)


def use(mmap, items):
    try:
        index = Index.load(PATH, mmap=mmap)
        ids = index.ids
    except ValueError:
        return "refused"
    repr(index)
    if "structure" in parts_of(PATH.read_bytes())[1]:
        return use_prepared(index, items)
    if len(ids):
        own = index.query_self(min(3, len(ids)), include_self=True)
        assert not np.isnan(own.distances).any()
        assert np.isin(own.ids, ids).all()
        index.query_pairs(1)
        index.rows(ids)
        index.remove(ids[:9])
    with suppress(ValueError, TypeError):  # The damage may have changed what the index takes.
        index.add(items)
        index.query(items, 2)
    try:
        index.save(PATH.with_suffix(".copy"))
    except ValueError as error:  # A mapped file is verified only now.
        assert "checksum" in str(error)  # noqa: PT017
        return "refused"
    assert len(Index.load(PATH.with_suffix(".copy"))) == len(index)
    return "opened"


def use_prepared(index, items):
    """Nothing can check a structure short of building it, so the answers may be wrong."""
    with suppress(ValueError, TypeError):
        for k in (1, 3, 200):
            index.keys_of(index.query(items, k, pad=True).ids)
        index.query(items[0], 3, per_group=1)
        index.query_radius(items, 9, exclude=index.ids[::2])
        index.count_radius(items, 99, allow=index.filter(groups=1))
        index.query_self(2, of=index.ids[:300], other_groups=True)
        index.upsert(items[:2], keys=["0", "new"], groups=1)
        index.query(items, 2)
        index.optimize()
        index.save(PATH.with_suffix(".copy"), prepared=True)
    return "opened"


def fuzz(seconds=600, seed=0):
    rng, files, donors = random.Random(seed), list(sound_files()), {}
    for file, _ in files:
        for node, key in slots(parts_of(file)[1]):
            donors.setdefault(key, []).append(node[key])
    outcomes, end = Counter(), time.monotonic() + seconds
    warnings.simplefilter("ignore")
    while time.monotonic() < end:
        PATH.unlink()  # An earlier index may still have it mapped.
        file, items = rng.choice(files)
        PATH.write_bytes(damaged(file, rng, donors))
        faulthandler.dump_traceback_later(60, exit=True)
        try:
            outcomes[use(rng.random() < 0.5, items)] += 1
        except Exception as error:
            kept = Path(f"fault-{zlib.crc32(repr(error)[:40].encode()):x}.knn")
            kept.write_bytes(PATH.read_bytes())
            outcomes[f"{kept}: {error!r:.40}"] += 1
    faulthandler.cancel_dump_traceback_later()
    for outcome, count in outcomes.most_common():
        print(f"{count:8,} {outcome}")
    return set(outcomes) != {"opened", "refused"}


if __name__ == "__main__":
    faulthandler.enable()
    sys.exit(fuzz(*map(int, sys.argv[1:])))
