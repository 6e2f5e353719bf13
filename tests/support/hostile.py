"""Kinds of data on which rounding, ties or scale break a careless search."""

import numpy as np


def gaussian(rng, n, d):
    return rng.standard_normal((n, d))


def offset(rng, n, d):
    return 1.7e9 + gaussian(rng, n, d)


def far_clusters(rng, n, d):
    return 1e7 * gaussian(rng, 5, d)[rng.integers(5, size=n)] + 1e-3 * gaussian(rng, n, d)


def outliers(rng, n, d):
    return gaussian(rng, n, d) * 10.0 ** (rng.integers(3, 13, (n, 1)) * (rng.random((n, 1)) < 0.03))


def mixed_scales(rng, n, d):
    return gaussian(rng, n, d) * np.logspace(-6, 6, d)


def lattice(rng, n, d):
    return rng.integers(-1, 2, (n, d)).astype(float)


def duplicates(rng, n, d):
    return gaussian(rng, 7, d)[rng.integers(7, size=n)]


def last_bit(rng, n, d):
    row = gaussian(rng, 1, d)
    return row + np.spacing(row) * rng.integers(-1, 2, (n, d))


def low_rank(rng, n, d):
    return gaussian(rng, n, 3) @ gaussian(rng, 3, d) + 5


def decaying(rng, n, d):
    rotation, _ = np.linalg.qr(gaussian(rng, d, d))
    return gaussian(rng, n, d) / np.arange(1, d + 1) @ rotation


def sparse(rng, n, d):
    return rng.exponential(size=(n, d)) * (rng.random((n, d)) < 1.5 / d)


def corners(rng, n, d):
    """Opposite rows with every code as large as it can be, which would saturate narrow sums."""
    return (
        np.sign(gaussian(rng, 1, d)) * rng.choice([-1.0, 1.0], (n, 1)) * rng.uniform(0.9, 1, (n, 1))
    )


def on_a_line(rng, n, d):
    """Rounding errors line up with the gaps, so the triangle inequality is as tight as it gets."""
    return np.ones(d) * rng.uniform(-1, 1, (n, 1))


def huge(rng, n, d):
    return 1e130 * gaussian(rng, n, d)


def tiny(rng, n, d):
    return 1e-130 * gaussian(rng, n, d)


KINDS = [
    gaussian,
    offset,
    far_clusters,
    outliers,
    mixed_scales,
    lattice,
    duplicates,
    last_bit,
    low_rank,
    decaying,
    sparse,
    corners,
    on_a_line,
    huge,
    tiny,
]


def rows_and_queries(kind, n, d, n_queries, seed=0):
    """The queries are of the same kind, then a stored row, the origin, and one far outside."""
    points = kind(np.random.default_rng(seed), n + n_queries, d)
    rows, queries = points[:n], points[n:].copy()
    special = [rows[n // 2], np.zeros(d), 300 * queries[0]][: n_queries - 1]
    queries[n_queries - len(special) :] = np.reshape(special, (-1, d))
    return rows, queries
