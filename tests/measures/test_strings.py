import numpy as np
import pandas as pd
import polars as pl
import pytest
from Bio.Align import PairwiseAligner
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rapidfuzz.distance import OSA, DamerauLevenshtein, Hamming, Levenshtein
from rapidfuzz.process import cdist

from knncore import Index, Metric, paired, pairwise, search
from reference import assert_same_neighbors
from samples import codes, mutated, words

PEERS = {"levenshtein": Levenshtein, "osa": OSA, "damerau_levenshtein": DamerauLevenshtein}


def naive_edits(name, a, b):
    d = {(i, j): i + j for i in range(len(a) + 1) for j in range(len(b) + 1) if not i * j}
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            d[i, j] = min(
                d[i - 1, j] + 1, d[i, j - 1] + 1, d[i - 1, j - 1] + (a[i - 1] != b[j - 1])
            )
            k, m = a.rfind(b[j - 1], 0, i - 1), b.rfind(a[i - 1], 0, j - 1)
            between = (i - k - 2) + (j - m - 2)
            if min(k, m) >= 0 and name != "levenshtein" and (name != "osa" or between == 0):
                d[i, j] = min(d[i, j], d[k, m] + between + 1)
    return d[len(a), len(b)]


def naive_score(a, b, local, match, mismatch, gap):
    line = [0 if local else j * gap for j in range(len(b) + 1)]
    best = 0
    for i, x in enumerate(a, 1):
        above, line = line, [0 if local else i * gap]
        for j, y in enumerate(b):
            cell = max(
                above[j] + (match if x == y else mismatch), above[j + 1] + gap, line[j] + gap
            )
            line.append(max(cell, 0) if local else cell)
        best = max(best, *line)
    return best if local else line[-1]


@pytest.mark.parametrize("name", PEERS)
@given(texts=st.lists(st.text("ab\0é😀\ud800", max_size=12) | st.text(max_size=5), max_size=20))
def test_edit_distances_agree_with_the_textbook(isa, name, texts):
    expected = [[naive_edits(name, a, b) for b in texts] for a in texts]
    assert pairwise(texts, metric=name).tolist() == expected
    assert Index(texts, name).rows(np.arange(len(texts))) == texts


@pytest.mark.parametrize("name", PEERS)
@given(
    length=st.sampled_from([3, 8, 16, 32, 63, 70, 128, 200, 900]),
    letters=st.sampled_from(["ab", "ACGT", "abcdefghijklmnopqrstuvwxyzĀ漢字😀"]),
    n_queries=st.sampled_from([1, 6]),
    seed=st.integers(0, 999),
)
def test_every_length_and_cut_off_agrees_with_rapidfuzz(
    isa, name, length, letters, n_queries, seed
):
    rng = np.random.default_rng(seed)
    origin = "".join(rng.choice(list(letters), length))
    count = 150 if length < 100 else 17
    texts = [mutated(rng, origin, int(length ** rng.random()), letters) for _ in range(count)]
    texts += words(rng, 8, letters, 2 * length)
    queries = texts[:n_queries]
    expected = cdist(queries, texts, scorer=PEERS[name].distance).astype(float)
    assert_array_equal(pairwise(queries, texts, metric=name), expected)
    index, order = Index(texts, name), np.argsort(expected, kind="stable")
    assert_same_neighbors(index.query(queries, 3), (np.sort(expected)[:, :3], order[:, :3]))
    for radius in expected[:, rng.integers(len(texts), size=3)].T:
        for limit in (radius, np.maximum(radius - 0.5, 0)):
            assert_array_equal(
                index.count_radius(queries, limit), (limit >= expected.T).sum(axis=0)
            )


@pytest.mark.parametrize("name", PEERS)
def test_long_similar_strings_cost_little(name):
    rng = np.random.default_rng(0)
    text = "".join(rng.choice(list("ACGT"), 2_000_000))
    assert Metric(name)("xy" + text + "z", text[:9000] + "w" + text[9000:]) == 4


@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("scores", [(1, -1, -1), (2, 1, 0), (0.1, -0.7, -0.3), (4000, -1, -3000)])
@given(seed=st.integers(0, 999))
def test_alignments_agree_with_the_textbook(isa, local, scores, seed):
    texts = words(np.random.default_rng(seed), 70, "AC😀")
    params = dict(zip(["match", "mismatch", "gap"], scores, strict=True))
    metric = Metric("smith_waterman" if local else "needleman_wunsch", **params)
    expected = np.array([[naive_score(a, b, local, *scores) for b in texts] for a in texts[:2]])
    assert_array_equal(pairwise(texts[:2], texts, metric=metric), expected)
    found = search(texts, texts[:2], 2, metric=metric)
    assert_array_equal(found.ids, np.argsort(-expected, kind="stable")[:, :2])


@pytest.mark.parametrize(
    ("name", "mode"), [("needleman_wunsch", "global"), ("smith_waterman", "local")]
)
def test_alignments_agree_with_biopython(isa, name, mode):
    texts = ["A" + word for word in words(np.random.default_rng(0), 20, "ACGT", 300)]
    aligner = PairwiseAligner(mode=mode, match_score=2, mismatch_score=-3, gap_score=-2.5)
    found = pairwise(texts, metric=Metric(name, match=2, mismatch=-3, gap=-2.5))
    assert_allclose(found, [[aligner.score(a, b) for b in texts] for a in texts])


def test_hamming_takes_strings_of_one_length(isa):
    texts = codes(np.random.default_rng(0), 30)
    expected = cdist(texts, texts, scorer=Hamming.distance)
    assert_array_equal(pairwise(texts, metric="hamming"), expected / 6)
    assert_array_equal(pairwise(texts, metric=Metric("hamming", normalize=False)), expected)
    assert Metric("hamming")("", "") == 0
    index = Index([], "hamming")
    with pytest.raises(ValueError, match="length 3 at position 1"):
        index.add(["ab", "abc"])
    index.add("abcd")
    with pytest.raises(ValueError, match="length 4"):
        index.query("abc", 1)


@pytest.mark.parametrize(
    "form",
    [tuple, iter, np.array, pd.Series, pl.Series, pd.Categorical, pd.DataFrame, pl.DataFrame],
)
def test_strings_as_they_come(form):
    assert paired(form(["ab", "c"]), form(["b", "xyz"]), metric="edit").tolist() == [1, 3]


def test_one_string_is_one_query():
    assert search(["cat", "cart"], "car", 2, metric="edit").ids.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("word", "single item"),
        (["a", None], "missing value at position 1"),
        (pd.Series(["a", np.nan]), "missing value at position 1"),
        (["a", b"b"], "Decode"),
        ([1, 2], "must hold strings"),
        ({"a", "b"}, "is a set"),
        (np.array([["a", "b"]]), "one item in each row"),
    ],
)
def test_what_is_no_sequence_of_strings_is_refused(data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Index(data, "levenshtein")


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("letters", ["ab", "acgt", "abcdefghijklmnopqrstuvwxyzéж"])
@pytest.mark.parametrize("length", [66, 300, 3000])
def test_long_strings_within_every_small_radius(isa, name, letters, length):
    rng = np.random.default_rng(0)
    base = [*rng.choice([*letters], length)]

    def edited(n_edits, span):
        text = base.copy()
        for place in rng.integers(span - 1, size=n_edits):
            pair = text[place : place + 2]
            choices = [pair[::-1], pair[1:], [letters[0], *pair], [letters[1], *pair[1:]]]
            text[place : place + 2] = choices[rng.integers(4)]
        return "".join(text)

    rows = [edited(n, span) for n in range(0, 60, 2) for span in (40, length)]
    queries = ["".join(base), rows[9], "".join(base[20:]), "".join(base[::-1])]
    expected = cdist(queries, rows, scorer=PEERS[name].distance)
    index = Index(rows, name)
    for radius in (0, 1, 2, 5, 8, 20, 23, 47, 48, 70):
        for query, distances in zip(queries, expected, strict=True):
            found = index.query_radius(query, radius)
            assert_array_equal(found.distances, np.sort(distances[distances <= radius]))
