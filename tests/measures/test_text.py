"""Jaro's distances, edit distances with options, and items that are bytes, lists or sets."""

import pickle
import sys
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rapidfuzz.distance import OSA, DamerauLevenshtein, Indel, Jaro, JaroWinkler, Levenshtein
from rapidfuzz.process import cdist

from knncore import Index, Metric, paired, pairwise, search
from knncore._items.kinds.strings import folded
from knncore.sklearn import NearestNeighbors
from reference import assert_same_bits, assert_same_flat, assert_same_neighbors, ranked
from samples import mutated, words

COSTS = [(1, 1, 2), (2, 2, 2), (1, 3, 2), (3, 1, 9), (2, 2, 3), (0, 1, 1), (2, 1, 0), (0, 0, 0)]
PEERS = [
    (Metric("jaro"), Jaro.distance, {}),
    (Metric("jaro_winkler"), JaroWinkler.distance, {}),
    (Metric("jaro_winkler", prefix_weight=0.25), JaroWinkler.distance, {"prefix_weight": 0.25}),
    (Metric("indel"), Indel.distance, {}),
    (Metric("levenshtein"), Levenshtein.distance, {}),
    (Metric("osa"), OSA.distance, {}),
    (Metric("damerau_levenshtein"), DamerauLevenshtein.distance, {}),
    (Metric("indel", normalize=True), Indel.normalized_distance, {}),
    (Metric("osa", normalize=True), OSA.normalized_distance, {}),
    (Metric("damerau_levenshtein", normalize=True), DamerauLevenshtein.normalized_distance, {}),
    *((Metric("levenshtein", costs=c), Levenshtein.distance, {"weights": c}) for c in COSTS),
    *(
        (Metric("edit", costs=c, normalize=True), Levenshtein.normalized_distance, {"weights": c})
        for c in [(1, 1, 1), *COSTS]
    ),
]
every_peer = pytest.mark.parametrize(
    ("metric", "scorer", "options"), PEERS, ids=[repr(peer[0]) for peer in PEERS]
)
TEXTS = st.lists(st.text("abc\0😀", max_size=12), max_size=24)


def naive_jaro(a, b, weight):
    reach, free, ours = max(max(len(a), len(b)) // 2 - 1, 0), list(range(len(b))), []
    for i, letter in enumerate(a):
        for j in [j for j in free if b[j] == letter and abs(i - j) <= reach][:1]:
            free.remove(j)
            ours.append(letter)
    if not ours:
        return float(bool(a or b))
    theirs, c = [letter for j, letter in enumerate(b) if j not in free], len(ours)
    swaps = sum(x != y for x, y in zip(ours, theirs, strict=True)) // 2
    similarity = (c / len(a) + c / len(b) + (c - swaps) / c) / 3
    prefix = max(n for n in range(min(len(a), len(b), 4) + 1) if a[:n] == b[:n])
    return 1 - (similarity + (similarity > 0.7) * prefix * weight * (1 - similarity))


def naive_cost(a, b, insert, delete, substitute):
    @cache
    def cost(i, j):
        ways = [cost(i - 1, j) + delete] if i else []
        ways += [cost(i, j - 1) + insert] if j else []
        ways += [cost(i - 1, j - 1) + substitute * (a[i - 1] != b[j - 1])] if i and j else []
        return min(ways, default=0)

    return cost(len(a), len(b))


@given(texts=TEXTS, weight=st.sampled_from([0, 0.1, 0.25]))
def test_jaro_agrees_with_the_textbook(isa, texts, weight):
    expected = [[naive_jaro(a, b, weight) for b in texts] for a in texts]
    assert pairwise(texts, metric=Metric("jaro_winkler", prefix_weight=weight)).tolist() == expected


@given(texts=TEXTS, costs=st.tuples(*[st.sampled_from([0, 0.1, 0.3, 1, 1.7, 1e9])] * 3))
def test_costs_agree_with_the_textbook(isa, texts, costs):
    expected = [[naive_cost(a, b, *costs) for b in texts] for a in texts]
    found = pairwise(texts, metric=Metric("levenshtein", costs=costs))
    assert_allclose(found.ravel(), np.ravel(expected), rtol=1e-14)


def variants(rng, length, letters, count):
    stems = [
        "".join(rng.choice(list(letters), rng.integers(length // 2, length + 3))) for _ in "abc"
    ]
    return [
        mutated(rng, stems[i % 3], rng.choice([0, 1, 1, 2, 3, length // 3]), letters)
        for i in range(count)
    ]


@every_peer
@pytest.mark.parametrize("length", [1, 7, 15, 33, 64, 150, 700])
def test_values_and_searches_are_those_of_rapidfuzz(isa, metric, scorer, options, length):
    rng = np.random.default_rng(length)
    letters = rng.choice(["ab", "ACGT", "abcdefgAB01Ā漢😀"])
    texts = variants(rng, length, letters, 24 if length > 200 else 160)
    queries, rows = texts[:6], texts[6:]
    expected = cdist(queries, rows, scorer=scorer, scorer_kwargs=options, dtype=np.float64)
    assert_same_bits(pairwise(queries, rows, metric=metric), expected)
    assert_same_bits(paired(queries, rows[:6], metric=metric), expected.diagonal())
    distances, ids = ranked(expected, metric)
    radii = distances[:, 3]
    within = [(d[d <= r], i[d <= r]) for d, i, r in zip(distances, ids, radii, strict=True)]
    for algorithm in ("scan", "inverted"):
        index = Index(rows, metric, algorithm=algorithm)
        assert_same_neighbors(index.query(queries, 3), (distances[:, :3], ids[:, :3]))
        assert_same_neighbors(index.query(queries[0], 1), (distances[0, :1], ids[0, :1]))
        assert_same_flat(index.query_radius(queries, radii), within)


@every_peer
def test_the_letter_index_loses_no_string(isa, metric, scorer, options):
    rng = np.random.default_rng(0)
    rows = words(rng, 2500, "abcdA!", 7) + variants(rng, 66, "abc", 60)
    queries = [*rows[::41], "", "zzzzzzzzzzzzzz"]
    indexed, scanned = (Index(rows, metric, algorithm=name) for name in ("inverted", "scan"))
    for index in (indexed, scanned):
        index.remove(np.arange(0, 2500, 13))
    for k in (1, 7, 40):
        assert_same_neighbors(indexed.query(queries, k), scanned.query(queries, k))
    few = [5, 6, 2510]
    assert_same_neighbors(*(index.query(queries, 4, allow=few) for index in (indexed, scanned)))
    for radius in np.unique(scanned.query(queries[:20], 9).distances)[:40:3]:
        found, expected = (index.query_radius(queries, radius) for index in (indexed, scanned))
        for ours, theirs in zip(found, expected, strict=True):
            assert_array_equal(ours, theirs)


def test_many_strings_get_a_letter_index():
    rows = words(np.random.default_rng(0), 9000, "abcdefgh")
    index = Index(rows, "osa")
    assert index.algorithm == "inverted"
    assert index.nbytes > Index(rows, "osa", algorithm="scan").nbytes
    some = index.filter(np.arange(0, 9000, 3))
    for _ in range(30):  # Until the filter has an index of its own.
        found = index.query(rows[:600], 2, allow=some)
    expected = search(rows[::3], rows[:600], 2, metric="osa", algorithm="scan")
    assert_same_neighbors(found, (expected.distances, 3 * expected.ids))


@every_peer
def test_bytes_and_tokens_are_letters(metric, scorer, options):
    rng = np.random.default_rng(0)
    rows, queries = words(rng, 40, "abc\0"), words(rng, 9, "abxy\0")
    expected = pairwise(queries, rows, metric=metric)
    for form in [
        str.encode,
        lambda text: bytearray(text.encode()),
        list,
        lambda text: tuple((letter, 1) for letter in text),
        lambda text: np.array([ord(letter) << 40 for letter in text], np.int64),
    ]:
        found = pairwise(list(map(form, queries)), list(map(form, rows)), metric=metric)
        assert_same_bits(found, expected)
        assert metric(form(queries[1]), form(rows[2])) == expected[1, 2]


@pytest.mark.parametrize(
    "column",
    [list, iter, pd.Series, pl.Series, pa.array, lambda x: pd.DataFrame({"words": x})],
    ids=["list", "iterator", "pandas", "polars", "arrow", "frame"],
)
def test_tokens_come_in_any_column(column):
    rows = [["to", "be"], [], ["not", "to", "be"]]
    index = Index(column(rows), "levenshtein")
    assert index.rows([0, 1, 2]) == rows
    assert index.query(["or", "not", "to", "be"], 3).distances.tolist() == [1, 2, 4]
    assert index.query(column(rows), 1).ids.tolist() == [[0], [1], [2]]
    if column is not iter:
        assert Index(column(rows), "jaccard").query({"be", "or"}, 1).distances == [2 / 3]


def test_a_matrix_of_integers_holds_tokens():
    assert pairwise(np.array([[7, 8, 9], [8, 9, 7]]), metric="edit")[0, 1] == 2


def test_more_tokens_than_unicode_has_letters():
    long = list(range(1_200_000))
    assert Metric("levenshtein")(long, long[1:]) == 1


@pytest.mark.parametrize("items", [["ab"], [b"ab"], [["a", "b"]]], ids=repr)
def test_the_first_rows_decide_what_an_empty_index_holds(items, tmp_path):
    Index([], "levenshtein").save(tmp_path / "empty")
    index = Index.load(tmp_path / "empty")
    assert len(index.query_radius(items, 1).ids) == 0
    index.add(items)
    assert index.rows([0]) == items
    with pytest.raises(TypeError, match="must hold"):
        index.add([items[0], b"c" if items == ["ab"] else "c"])
    assert len(index) == 1


@pytest.mark.parametrize(
    ("data", "queries", "metric", "error", "message"),
    [
        ([["a"], None], [["a"]], "edit", ValueError, "missing value at position 1"),
        ([["a"], ["b", None]], [["a"]], "edit", ValueError, "missing token .* position 1"),
        ([["a"], [["b"]]], [["a"]], "edit", TypeError, "plain tokens"),
        ([["a"]], [[1]], "edit", TypeError, "tokens like 1, but the data's are like 'a'"),
        ([["a"]], "a", "edit", TypeError, "sequence of items"),
        ([b"a"], ["a"], "edit", TypeError, "must hold bytes"),
        ([b"a"], [b"a"], Metric("edit", fold=True), TypeError, "Decode"),
        ([{1}, "a"], [{1}], "jaccard", TypeError, "'a' at position 1, but must hold sets"),
        ([{1}], [{1}], "yule", TypeError, "For sets, use jaccard"),
        ({1, 2}, [{1}], "jaccard", ValueError, "single item"),
    ],
)
def test_unlike_items_are_refused(data, queries, metric, error, message):
    with pytest.raises(error, match=message):
        search(data, queries, 1, metric=metric)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("levenshtein", {"costs": (1, 1)}, "insert, delete, substitute"),
        ("levenshtein", {"costs": (1, -1, 1)}, "costs is -1"),
        ("levenshtein", {"costs": (1, np.nan, 1)}, "costs is nan"),
        ("osa", {"costs": (1, 1, 1)}, "no parameter 'costs'"),
        ("jaro_winkler", {"prefix_weight": 0.3}, "between 0 and 0.25"),
        ("jaro", {"fold": "yes"}, "True or False"),
    ],
)
def test_bad_parameters_are_refused(name, params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Metric(name, **params)


def test_options_at_their_defaults_change_nothing():
    spelt = Metric("levenshtein", normalize=False, costs=[1, 1, 1], fold=False)
    assert (spelt, spelt.params, repr(spelt)) == (Metric("edit"), {}, "Metric('levenshtein')")
    assert Metric("osa", normalize=True) != Metric("osa", fold=True)
    assert Metric("osa", normalize=True)("A", "ab") == 1
    assert Metric("osa", fold=True)("A", "ab") == 1
    assert Metric("osa", fold=True)("A", "abc") == 2


def test_folding_joins_cases_and_forms():
    metric = Metric("levenshtein", fold=True)
    for a, b in [
        ("STRASSE", "straße"),
        ("é", "E\u0301"),
        ("ﬁn", "FIN"),
        ("Ａ", "a"),
        ("ΟΔΟΣ", "οδος"),
    ]:
        assert metric(a, b) == metric([a], [b]) == 0
    assert metric("é", "e") == 1
    index = pickle.loads(pickle.dumps(Index(["Straße", "ABC"], metric)))
    assert index.query(["STRASSE", "aBc"], 1).distances.tolist() == [[0], [0]]


def test_folding_twice_changes_nothing():
    """Rows that are restored, as between MPI ranks, are folded again."""
    letters = [chr(code) for code in range(sys.maxunicode + 1)]
    changed = [letter for letter in letters if folded(letter) != letter]
    for mark in ("", "\u0301", "\u0345", "\u0323\u0345\u0308"):
        once = [folded(letter + mark) for letter in changed]
        assert list(map(folded, once)) == once


@given(st.lists(st.frozensets(st.sampled_from(["a", "b", "c", (1, 2), 7, "e", "f"])), min_size=2))
def test_sets_give_the_values_of_their_rows_of_booleans(isa, sets):
    sets = [some | {"x"} if place < 2 and some else some for place, some in enumerate(sets)]
    tokens = ["a", "b", "c", (1, 2), 7, "e", "f", "x"]
    rows = np.array([[token in some for token in tokens] for some in sets])
    for metric in ("jaccard", "dice", "sokalsneath", Metric("tversky", alpha=0.2, beta=3)):
        found = pairwise(sets, sets[:2], metric=metric)
        assert_same_bits(found, pairwise(rows, rows[:2], metric=metric))


def test_sets_may_bring_new_and_repeated_tokens():
    index = Index([], "jaccard")
    index.add([{"tea", "jam"}, set()])
    assert index.query({"tea", "ham", "ale"}, 2).distances.tolist() == [0.75, 1]
    index.add([["ham", "ham", "ale"], {"tea": 1}.keys()])
    assert index.rows([2, 3]) == [{"ham", "ale"}, {"tea"}]
    assert index.query({"tea", "ham", "ale"}, 1).distances == [1 / 3]
    assert Metric("dice")({1, 2}, frozenset({2, 3})) == 0.5


@pytest.mark.parametrize("rows", [np.eye(3, dtype=bool), [[1, 0, 0], [0, 1, 1]], [list("100")]])
def test_rows_of_booleans_are_not_taken_for_sets(rows):
    for index in (Index([], "jaccard"), Index([{"0", 2}], "jaccard")):
        with pytest.raises(TypeError, match="looks like rows of booleans"):
            index.add(rows)


def test_lists_are_sets_where_they_can_be_nothing_else():
    assert pairwise([[7, 8, 9], [9]], metric="jaccard")[0, 1] == 2 / 3
    assert pairwise(pl.Series([[]] * 70 + [["a"]]), metric="jaccard")[0, 70] == 1
    assert Metric("jaccard")(["a", "b"], ["a"]) == Metric("jaccard")({"a", "b"}, ["a"]) == 0.5
    assert NearestNeighbors(metric="jaccard").fit([{1}, {2}]).kneighbors([{2}], 1)[1] == 1


def test_a_column_of_single_strings_draws_a_warning():
    with pytest.warns(UserWarning, match="list of one token"):
        Index([["ab"], ["cd"]], "levenshtein")
