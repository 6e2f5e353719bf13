"""Puts every kind of query to an index, with limits that equal a distance."""

import numpy as np
from numpy.testing import assert_array_equal

from knncore import pairwise
from reference import assert_same_flat, assert_same_neighbors, padded, ranked


def check_every_query(index, queries, ks=(1, 12, 70), threads=2):
    metric, ids = index.metric, index.ids
    rows, sign = index.rows(ids), -1 if metric.larger_is_nearer else 1
    distances, order = ranked(pairwise(queries, rows, metric=metric), metric, ids)
    for k in ks:
        found = index.query(queries, k, threads=threads)
        assert_same_neighbors(found, (distances[:, :k], order[:, :k]))
        found = index.query(queries[-1:], k, threads=threads)
        assert_same_neighbors(found, (distances[-1:, :k], order[-1:, :k]))
    radii = distances[np.arange(len(order)), np.arange(len(order)) ** 3 % len(ids)]
    inside = sign * distances <= sign * radii[:, None]
    lists = [(d[keep], i[keep]) for d, i, keep in zip(distances, order, inside, strict=True)]
    assert_same_flat(index.query_radius(queries, radii, threads=threads), lists)
    assert_array_equal(index.count_radius(queries, radii, threads=threads), inside.sum(axis=1))
    assert_same_neighbors(index.query(queries, 9, max_distance=radii), padded(lists, 9, sign < 0))
    some = np.arange(0, len(ids), len(ids) // 20)
    distances, order = ranked(pairwise(rows[some], rows, metric=metric), metric, ids)
    is_other = order != ids[some, None]
    expected = [part[is_other].reshape(len(some), -1)[:, :5] for part in (distances, order)]
    assert_same_neighbors(index.query_self(5, of=ids[some], threads=threads), expected)


def check_through_updates(index, queries, **options):
    """Then with some rows removed, and then with a second segment."""
    check_every_query(index, queries, **options)
    gone = index.ids[::11]
    rows = index.rows(gone)
    index.remove(gone)
    check_every_query(index, queries, **options)
    index.add(rows, gone)
    check_every_query(index, queries, **options)


def shuffled_ids(count):
    return 3 * np.random.default_rng(0).permutation(count)
