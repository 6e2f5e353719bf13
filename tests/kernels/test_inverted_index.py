"""Sparse rows under the measures of products."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.neighbors import NearestNeighbors

from answers import check_every_query, check_through_updates, shuffled_ids
from knncore import Index

NAMES = ["cosine", "angular", "inner_product"]
VALUES = {
    "positive": lambda rng, n: rng.random(n),
    "signed": lambda rng, n: rng.integers(-2, 3, n),
    "ones": lambda rng, n: np.ones(n),
    "of any size": lambda rng, n: 10 ** rng.uniform(-60, 60, n),
}


def documents(values, count, width, per_row=4):
    """Some columns are common and most are rare. Some rows are empty, and some are copies."""
    rng, size = np.random.default_rng(0), count * per_row
    places = rng.integers(count, size=size), (width ** rng.random(size)).astype(int) - 1
    rows = scipy.sparse.csr_array((values(rng, size), places), (count, width))
    return rows[np.minimum(rng.permutation(count), count - 30)]


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("width", "has_ids"), [(40, False), (10**6, True), (10**6, False)])
def test_every_query(isa, values, name, width, has_ids):
    rows = documents(VALUES[values], 1540, width)
    index = Index(
        rows[40:], name, algorithm="inverted", ids=shuffled_ids(1500) if has_ids else None
    )
    check_through_updates(
        index, scipy.sparse.vstack([rows[:39], 0 * rows[:1], -rows[39:40]]).tocsr()
    )


@pytest.mark.parametrize("name", NAMES)
def test_many_blocks_shared_among_threads(name):
    rows = documents(VALUES["positive"], 70_012, 5000, 8)
    index = Index(rows[12:], name)
    assert index.algorithm == "inverted"
    check_every_query(index, rows[:12], threads=3)


def test_long_queries_and_empty_rows():
    rows = documents(VALUES["positive"], 300, 9000)
    check_every_query(Index(rows, "cosine", algorithm="inverted"), np.ones((2, 9000)))
    check_every_query(Index(0 * rows, "inner_product", algorithm="inverted"), rows[:3])


def test_it_agrees_with_scikit_learn():
    rows = documents(VALUES["positive"], 5000, 300, 12)
    expected = NearestNeighbors(metric="cosine").fit(rows).kneighbors(rows[:50])[0]
    found = Index(rows, "cosine", algorithm="inverted").query(rows[:50], 5)
    assert_allclose(found.distances, expected, atol=1e-12)
