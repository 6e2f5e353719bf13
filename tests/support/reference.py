"""Naive versions of what the library computes. They share no code with it."""

from collections import Counter

import numpy as np
from numpy.testing import assert_array_equal

import knncore
from knncore import Metric

METRICS = [
    *map(Metric, ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "inner_product"]),
    Metric("minkowski", p=3),
    Metric("minkowski", p=1.5),
    Metric("minkowski", p=0.5),
]
ALGORITHMS = ["scan", "screen", "kdtree", "auto"]


def serves(algorithm, metric):
    return algorithm != "kdtree" or getattr(metric, "name", metric) != "inner_product"


def served(metrics):
    return [(a, metric) for a in ALGORITHMS for metric in metrics if serves(a, metric)]


def ordered_sum(terms):
    """Column j goes to partial sum j mod 8; the eight are added by halves."""
    s = np.zeros((8, *terms.shape[:-1]))
    for j in range(terms.shape[-1]):
        s[j % 8] += terms[..., j]
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))


def one_distance(name, a, b):
    u, v = np.broadcast_arrays(np.asarray(a, float)[:, None], np.asarray(b, float)[None])
    if name == "euclidean":
        return np.sqrt(ordered_sum((u - v) * (u - v)))
    if name == "sqeuclidean":
        return ordered_sum((u - v) * (u - v))
    if name == "manhattan":
        return ordered_sum(np.abs(u - v))
    if name == "chebyshev":
        return np.abs(u - v).max(axis=-1)
    if name == "inner_product":
        return ordered_sum(u * v)
    assert name == "cosine"
    uu, vv = ordered_sum(u * u), ordered_sum(v * v)
    with np.errstate(invalid="ignore"):
        distances = np.clip(1 - ordered_sum(u * v) / np.sqrt(uu * vv), 0, 2)
    return np.where((uu == 0) | (vv == 0), uu != vv, distances)


def ranked(distances, metric, ids=None):
    """Each row of distances in the contract's order, with the ids. Those must ascend."""
    ids = np.arange(distances.shape[1]) if ids is None else ids
    order = np.argsort(-distances if metric.larger_is_nearer else distances, kind="stable")
    return np.take_along_axis(distances, order, 1), ids[order]


def sorted_pairwise(data, queries, k, metric="euclidean", ids=None):
    """The contract: the stable argsort of `pairwise`, with rows taken in the order of their ids."""
    metric = Metric(metric) if isinstance(metric, str) else metric
    ids = np.arange(len(data)) if ids is None else np.asarray(ids)
    by_id = np.argsort(ids)
    distances = knncore.pairwise(queries, np.asarray(data)[by_id], metric=metric)
    return tuple(part[:, :k] for part in ranked(distances, metric, ids[by_id]))


def filtered(data, queries, metric="euclidean", ids=None, limit=None, allow=None):
    """For each query, the sorted distances and ids of the rows that a limit and a filter leave."""
    metric = Metric(metric) if isinstance(metric, str) else metric
    distances, found = sorted_pairwise(data, queries, len(data), metric, ids)
    keep = np.ones(found.shape, bool)
    if limit is not None:
        limit = np.reshape(limit, (-1, 1))
        keep &= distances >= limit if metric.larger_is_nearer else distances <= limit
    if allow is not None:
        keep &= [np.isin(row, list(some)) for row, some in zip(found, allow, strict=True)]
    return [(d[k], i[k]) for d, i, k in zip(distances, found, keep, strict=True)]


def at_most_per_group(lists, group_of, most):
    """Each sorted list without the rows that come after `most` others of their group."""
    kept = []
    for distances, ids in lists:
        seen, keep = Counter(), np.zeros(len(ids), bool)
        for place, one in enumerate(ids.tolist()):
            seen[group_of[one]] += 1
            keep[place] = seen[group_of[one]] <= most
        kept.append((distances[keep], ids[keep]))
    return kept


def padded(lists, k, larger_is_nearer=False):
    distances = np.full((len(lists), k), -np.inf if larger_is_nearer else np.inf)
    ids = np.full((len(lists), k), -1)
    for row, (some_distances, some_ids) in enumerate(lists):
        distances[row, : len(some_ids)], ids[row, : len(some_ids)] = (
            some_distances[:k],
            some_ids[:k],
        )
    return distances, ids


def assert_same_flat(found, lists):
    assert_array_equal(found.offsets, np.cumsum([0, *(len(ids) for _, ids in lists)]), strict=True)
    assert_same_neighbors(found, [np.concatenate(part) for part in zip(*lists, strict=True)])


def assert_same_bits(found, expected):
    assert found.dtype == expected.dtype == np.float64
    assert_array_equal(found, expected, strict=True)
    assert_array_equal(np.signbit(found), np.signbit(expected))


def assert_same_neighbors(found, expected):
    assert_array_equal(found[1], expected[1], strict=True)
    assert_same_bits(found[0], expected[0])
