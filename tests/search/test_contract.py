"""Every measure × type × width × algorithm × kind of query, against the sort of `pairwise`.

The lists come from the package, so a new measure, storage type or algorithm joins by itself.
"""

from itertools import product

import ml_dtypes  # noqa: F401  It teaches NumPy the name bfloat16.
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from knncore import Index, pairwise, search
from knncore._items.kinds.numbers import Numbers
from knncore._items.numbers import storage_type
from knncore._kernels import isa as instruction_sets
from knncore._search.planner import CHOICES as ALGORITHMS
from reference import (
    assert_same_bits,
    assert_same_flat,
    assert_same_neighbors,
    at_most_per_group,
    padded,
    ranked,
)
from samples import CASES, taken

WITH_A_TREE = (
    "euclidean sqeuclidean manhattan chebyshev minkowski cosine angular correlation seuclidean "
    "mahalanobis hellinger chi2 jensenshannon cie76 haversine geodesic date_difference image "
    "histogram joined_histograms"
)
# The last is for sparse rows, and the others for dense. Any other must serve every measure.
SERVED = {
    "kdtree": WITH_A_TREE.split(),
    "screen": [*WITH_A_TREE.split(), "inner_product"],
    "inverted": ["cosine", "angular", "inner_product"],
}
WITH_A_LETTER_INDEX = ["levenshtein", "damerau_levenshtein", "osa", "indel", "jaro", "jaro_winkler"]
STORED = [np.dtype(name) for name in Numbers.dtypes]
# For each storage type, the first of NumPy's other types that is converted to it.
REAL_TYPES = [np.dtype(code) for code in "?" + np.typecodes["Float"] + np.typecodes["AllInteger"]]
CONVERTED = {storage_type(dtype): dtype for dtype in REAL_TYPES[::-1] if dtype not in STORED}
WIDTHS = [3, 200]  # The screen has a second stage from 192 columns on.
N_ROWS, N_QUERIES = 330, 36
RANKS = np.arange(N_ROWS)
GROUPS = RANKS % 5


def is_of_numbers(case):
    return getattr(case.items(1), "dtype", np.dtype(object)).kind in "biuf"


def converted(items, dtype):
    if dtype is None:
        return items
    if dtype.kind in "biu" and isinstance(items, np.ndarray):
        items = np.nan_to_num(items)
    return (abs(items) if dtype.kind == "u" else items).astype(dtype)


def combinations():
    for case in CASES:
        dtypes = [None]
        if case.metric.params.get("packed") == "words":
            dtypes = [np.dtype(np.uint8), np.dtype(np.int64)]
        elif is_of_numbers(case):
            is_packed = case.metric.params.get("packed")
            takes_bool = not is_packed and case.items(1).ndim > 1
            dtypes = [t for t in [*STORED, *CONVERTED.values()] if t.kind != "b" or takes_bool]
            if is_packed:
                dtypes = [t for t in dtypes if t != np.int8]  # It cannot hold every byte.
            if hasattr(case.items(1), "nnz"):
                dtypes = [t for t in dtypes if "float16" not in t.name]  # SciPy has none of those.
        for dtype, width in product(dtypes, WIDTHS if case.has_any_width else [None]):
            shape = {} if width is None else {"width": width}
            # Other types never reach a kernel, so one instruction set is enough for them.
            reaches_kernels = dtype is None or dtype in STORED
            for isa in instruction_sets.available()[0 if reaches_kernels else -1 :]:
                yield pytest.param(isa, case, dtype, shape, id=f"{case}-{dtype}-{width}-{isa}")


def is_served(case, algorithm):
    if algorithm == "vptree":
        return case.metric.name == "callable" and "triangle" in case.metric.axioms
    if algorithm == "inverted" and case.metric.name in WITH_A_LETTER_INDEX:
        return True
    if algorithm == "screen" and "cell" in case.metric.params:
        return False
    is_sparse = hasattr(case.items(1), "nnz")
    has_layout = is_sparse == (algorithm == "inverted")
    return algorithm not in SERVED or (case.metric.name in SERVED[algorithm] and has_layout)


class Expected:
    """What `pairwise` says of some queries, and of the rows among themselves."""

    def __init__(self, rows, queries, metric):
        self.queries, self.sign = queries, -1 if metric.larger_is_nearer else 1
        self.distances, self.ids = ranked(pairwise(queries, rows, metric=metric), metric)
        self.own_distances, self.own_ids = ranked(pairwise(rows, metric=metric), metric)
        self.radii = self.distances[:, 20]
        self.inside = self.sign * self.distances <= self.sign * self.radii[:, None]

    def where(self, keep):
        return [(d[k], i[k]) for d, i, k in zip(self.distances, self.ids, keep, strict=True)]

    def first(self, k, keep):
        return padded(self.where(keep), k, self.sign < 0)


def check_query(index, expected):
    queries, ids = expected.queries, expected.ids
    for k, count in [(1, N_QUERIES), (5, 1), (60, N_QUERIES)]:
        found = index.query(taken(queries, range(count)), k, threads=2)
        assert_same_neighbors(found, (expected.distances[:count, :k], ids[:count, :k]))
    found = index.query(queries, 24, max_distance=expected.radii)
    assert_same_neighbors(found, expected.first(24, expected.inside))
    found = index.query(queries, 4, allow=np.flatnonzero(np.arange(N_ROWS) % 5))
    assert_same_neighbors(found, expected.first(4, ids % 5 > 0))
    found = index.query(queries, 4, allow=ids[:, 1::9])
    assert_same_neighbors(found, (expected.distances[:, 1::9][:, :4], ids[:, 1::9][:, :4]))
    found = index.query(queries, 4, allow=index.filter(groups=[1, 2]), exclude=ids[:, :9])
    assert_same_neighbors(found, expected.first(4, np.isin(GROUPS[ids], [1, 2]) & (RANKS >= 9)))
    lists = at_most_per_group(expected.where(ids >= 0)[:3], GROUPS, 2)
    found = index.query(taken(queries, range(3)), 9, per_group=2)
    assert_same_neighbors(found, padded(lists, 9))


def check_query_self(index, expected):
    others = expected.own_ids != np.arange(N_ROWS)[:, None]
    parts = expected.own_distances, expected.own_ids
    assert_same_neighbors(
        index.query_self(3), [part[others].reshape(N_ROWS, -1)[:, :3] for part in parts]
    )
    others = GROUPS[expected.own_ids] != GROUPS[:, None]
    nearest = [part[others].reshape(N_ROWS, -1)[:, :3] for part in parts]
    assert_same_neighbors(index.query_self(3, other_groups=True), nearest)


def check_query_radius(index, expected):
    found = index.query_radius(expected.queries, expected.radii)
    assert_same_flat(found, expected.where(expected.inside))


def check_count_radius(index, expected):
    counts = index.count_radius(expected.queries, expected.radii)
    assert_array_equal(counts, expected.inside.sum(axis=1))


def check_query_pairs(index, expected):
    distances, ids, sign = expected.own_distances, expected.own_ids, expected.sign
    radius = np.sort(distances[:, 3])[N_ROWS // 2]
    keep = (sign * distances <= sign * radius) & (ids > np.arange(N_ROWS)[:, None])
    found = index.query_pairs(radius)
    assert_array_equal(found.ids, np.column_stack([keep.nonzero()[0], ids[keep]]))
    assert_same_bits(found.distances, distances[keep])


def check_count_pairs(index, expected):
    distances, sign = expected.own_distances, expected.sign
    radii = distances[0, [40, 0, 3, -1, 3]]
    own = distances[expected.own_ids > np.arange(N_ROWS)[:, None]]
    for other, values in [(None, own), (expected.queries, expected.distances.ravel())]:
        counts = (sign * values <= sign * radii[:, None]).sum(axis=1)
        assert_array_equal(index.count_pairs(radii, other), counts)


# A new kind of query fails here until it has its check.
CHECKS = [globals()[f"check_{name}"] for name in dir(Index) if name.startswith(("query", "count"))]


@pytest.mark.parametrize(("isa", "case", "dtype", "shape"), list(combinations()), indirect=["isa"])
def test_every_answer_is_the_stable_sort_of_pairwise(isa, case, dtype, shape):
    rows = converted(case.items(N_ROWS, **shape), dtype)
    queries = converted(case.items(N_QUERIES, seed=1, **shape), dtype)
    metric = case.metric.fit(rows)
    expected = Expected(rows, queries, metric)
    for algorithm in ALGORITHMS:
        if not is_served(case, algorithm):
            with pytest.raises(ValueError, match="cannot serve"):
                Index(rows, metric, algorithm=algorithm)
            continue
        found = search(rows, queries, 5, metric=metric, algorithm=algorithm)
        assert_same_neighbors(found, (expected.distances[:, :5], expected.ids[:, :5]))
        index = Index(rows, metric, algorithm=algorithm, groups=GROUPS)
        for check in CHECKS:
            check(index, expected)
