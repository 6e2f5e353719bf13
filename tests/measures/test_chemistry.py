"""Tversky's and Ruzicka's measures, and thresholds on a similarity."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rapidfuzz.distance import JaroWinkler, Levenshtein
from rapidfuzz.process import cdist
from rdkit import DataStructs

from knncore import Index, Metric, pairwise, search
from reference import assert_same_bits, assert_same_neighbors, sorted_pairwise
from samples import booleans, words

WEIGHTS = st.sampled_from([0, 0.05, 0.3, 0.5, 1, 7])


@given(alpha=WEIGHTS, beta=WEIGHTS, width=st.sampled_from([3, 21, 130]), seed=st.integers(0, 99))
def test_tversky_follows_its_definition_in_every_search(isa, alpha, beta, width, seed):
    rows = booleans(np.random.default_rng(seed), 700, width)
    queries, metric = rows[:12], Metric("tversky", alpha=alpha, beta=beta)
    u, v = queries[:, None], rows[None]
    both, weighed = (u & v).sum(2), alpha * (u & ~v).sum(2) + beta * (v & ~u).sum(2)
    expected = np.where(both, weighed / np.maximum(both + weighed, 1), (u | v).any(2))
    assert_same_bits(pairwise(queries, rows, metric=metric), expected)
    for data in (rows, scipy.sparse.csr_array(rows)):
        found = search(data, queries, 6, metric=metric)
        assert_same_neighbors(found, sorted_pairwise(rows, queries, 6, metric))


@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (0.9, 0.1), (0, 1), (0.5, 0.5)])
def test_tversky_is_one_less_rdkits(isa, alpha, beta):
    rows = booleans(np.random.default_rng(0), 60, 90)
    rows[:, 0] |= ~rows.any(axis=1)
    prints = [DataStructs.CreateFromBitString("".join(map(str, row * 1))) for row in rows]
    expected = [DataStructs.BulkTverskySimilarity(one, prints, alpha, beta) for one in prints]
    found = pairwise(rows, metric=Metric("tversky", alpha=alpha, beta=beta))
    assert_allclose(1 - found, expected, atol=1e-15)


def test_tversky_includes_jaccard_and_dice():
    rows = booleans(np.random.default_rng(0), 60)
    for name, weight in ("jaccard", 1), ("dice", 0.5):
        found = pairwise(rows, metric=Metric("tversky", alpha=weight, beta=weight))
        assert_same_bits(found, pairwise(rows, metric=name))


@given(width=st.integers(1, 40), seed=st.integers(0, 99))
def test_ruzicka_is_one_less_rdkits_tanimoto_of_counts(isa, width, seed):
    counts = np.random.default_rng(seed).poisson(0.7, (20, width))
    counts[:, 0] += counts.sum(axis=1) == 0
    prints = [DataStructs.IntSparseIntVect(width) for _ in counts]
    for row, column in np.argwhere(counts).tolist():
        prints[row][column] = int(counts[row, column])
    found, u, v = pairwise(counts, metric="ruzicka"), counts[:, None], counts[None]
    assert_same_bits(found, abs(u - v).sum(2) / np.maximum(u, v).sum(2))
    expected = [DataStructs.BulkTanimotoSimilarity(one, prints) for one in prints]
    assert_allclose(1 - found, expected, atol=1e-15)


def test_ruzicka_takes_zeros_and_no_negative_value():
    assert pairwise([[0, 0], [0, 2]], metric="ruzicka").tolist() == [[0, 1], [1, 0]]
    with pytest.raises(ValueError, match="ruzicka"):
        pairwise([[0, -1]], metric="ruzicka")


def test_a_threshold_keeps_the_molecules_that_lie_on_it(shared):
    index = Index(np.load(shared / "nci_morgan2048.npz")["x"], Metric("tanimoto", packed=True))
    assert len(index.query_pairs(1 - 0.8).ids) == 648
    assert len(index.query_pairs(min_similarity=0.8).ids) == 668


@pytest.mark.parametrize("percent", range(0, 101, 5))
def test_a_threshold_is_exact_on_quotients(percent):
    rows = booleans(np.random.default_rng(0), 200, 20)
    both, either = (rows[:, None] & rows).sum(2), (rows[:, None] | rows).sum(2)
    index, expected = Index(rows, "jaccard"), 100 * both >= percent * either
    assert_array_equal(index.count_radius(rows, min_similarity=percent / 100), expected.sum(1))
    found = index.query_radius(rows[:2], min_similarity=[percent / 100, 0])
    assert np.diff(found.offsets).tolist() == [expected[0].sum(), 200]
    if percent < 100:
        above = index.count_radius(rows, min_similarity=percent / 100 + 1e-15)
        assert_array_equal(above, ((100 * both > percent * either) | (either == 0)).sum(1))


@pytest.mark.parametrize("least", [0.3, 0.6, 0.7, 0.75, 0.8, 0.9, 1])
def test_a_threshold_keeps_all_that_rapidfuzz_puts_on_it(least):
    texts = words(np.random.default_rng(0), 300, "ab", 10)
    for metric, peer in (
        ("jaro_winkler", JaroWinkler),
        (Metric("edit", normalize=True), Levenshtein),
    ):
        similarities = cdist(texts, texts, scorer=peer.normalized_similarity, dtype=np.float64)
        counts = Index(texts, metric).count_radius(texts, min_similarity=least)
        assert_array_equal(counts, (similarities >= least - 1e-14).sum(1))


def test_a_threshold_on_weighed_counts_and_on_similarities():
    exact = Fraction(8) / (8 + Fraction(1, 10) * 11 + Fraction(9, 10))
    query, row = np.arange(20) < 19, (np.arange(20) < 8) | (np.arange(20) == 19)
    index = Index([row], Metric("tversky", alpha=0.1, beta=0.9))
    assert index.count_radius(query, min_similarity=float(exact)) == 1
    assert Index([[1.0], [2.0]], "inner_product").count_radius([3], min_similarity=6) == 1
    assert Index([[0.1, 0.7, 0.3]], "cosine").count_radius([1, 7, 3], min_similarity=1) == 1


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        ("jaro", {}, "exactly one of radius and min_similarity"),
        ("jaro", {"radius": 0.1, "min_similarity": 0.9}, "exactly one"),
        ("jaro", {"min_similarity": 90}, "no similarity is above 1"),
        ("jaro", {"min_similarity": np.nan}, "missing value"),
        ("levenshtein", {"min_similarity": 0.9}, "normalize=True"),
    ],
)
def test_bad_thresholds_are_refused(metric, arguments, message):
    index = Index(["a"], metric)
    for call in (index.query_radius, index.count_radius, lambda _, **x: index.query_pairs(**x)):
        with pytest.raises((TypeError, ValueError), match=message):
            call("a", **arguments)


def test_strings_are_not_taken_for_sets():
    with pytest.raises(ValueError, match="make a set of each one's words or k-mers"):
        Index(["ACGT", "ACGA"], "jaccard")
