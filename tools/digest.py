"""Prints a digest of the answers under each measure, for comparing builds and machines.

It fails unless all instruction sets of this CPU agree. With --without-libm, measures that call the
maths library must agree among them too, but their digests are left out.
"""

import hashlib
import sys
from pathlib import Path

import numpy as np

import knncore
from knncore._kernels import isa

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from samples import CASES

# What Mahalanobis learns comes from LAPACK, and so belongs to the platform too.
USE_LIBM = "angular jensenshannon ciede2000 cmc haversine geodesic minkowski mahalanobis"


def of_case(case):
    rows, queries = case.items(200), case.items(12, seed=1)
    matrix = knncore.pairwise(queries, rows, metric=case.metric)
    return [matrix, *knncore.search(rows, queries, 5, metric=case.metric)]


def of_finders(name, width, dtype):
    rows = (np.random.default_rng(width).random((3000, width)) * 255).astype(dtype)
    algorithms = ["scan", "screen"] + ["kdtree"] * (name != "inner_product")
    each = [knncore.search(rows, rows[:19], 9, metric=name, algorithm=a) for a in algorithms]
    assert all(np.array_equal(found, each[0]) for found in each), (name, width, dtype)
    return each[0]


def of_primitives():
    values = np.random.default_rng(0).random((5000, 3))
    counts = knncore.histogramdd(values, 7, weights=values[:, 0])[0]
    return [counts, *knncore.top_k(values.T, 40), *knncore.top_k(values.T.astype("f"), 3)]


def report(label, compute, *arguments):
    digests = set()
    for name in isa.available():
        isa.select(name)
        parts = b"".join(part.tobytes() for part in compute(*arguments))
        digests.add(hashlib.sha256(parts).hexdigest()[:16])
    assert len(digests) == 1, f"The instruction sets disagree on {label}."
    if "--without-libm" not in sys.argv or label.split("-")[0] not in USE_LIBM.split():
        print(label, *digests)


for case in CASES:
    report(str(case), of_case, case)
for name in ("euclidean", "manhattan", "cosine", "inner_product"):
    for width, dtype in [(3, "float64"), (37, "uint8"), (200, "float32")]:
        report(f"{name}-{width}-{dtype}", of_finders, name, width, dtype)
report("primitives", of_primitives)
