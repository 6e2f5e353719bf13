"""Each kind of input against the library that people use for it."""

import gzip
from functools import partial

import faiss
import gower
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from dtaidistance import dtw
from numpy.testing import assert_allclose, assert_array_equal
from rapidfuzz import process
from rapidfuzz.distance import DamerauLevenshtein, Levenshtein
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors
from sparse_dot_topn import sp_matmul_topn

import knncore
from datasets import SHARED, existing, name_trigrams

MATRICES = "Every measure that SciPy has"
KINDS = "Bits, strings, series, tables and sparse rows"
NUMERIC = (
    "euclidean sqeuclidean cityblock chebyshev cosine correlation braycurtis canberra "
    "jensenshannon hamming seuclidean mahalanobis"
)
BOOLEAN = "hamming jaccard dice rogerstanimoto russellrao sokalsneath yule"


@pytest.mark.parametrize(
    ("name", "params", "boolean"),
    [
        *((name, {}, False) for name in NUMERIC.split()),
        *(("minkowski", {"p": p}, False) for p in (3, 1.7)),
        *((name, {}, True) for name in BOOLEAN.split()),
    ],
    ids=str,
)
@pytest.mark.parametrize("width", [8, 64])
def test_against_cdist(name, params, boolean, width, race, report):
    size = 700 if width > 8 and name in ("mahalanobis", "jensenshannon", "minkowski") else 2000
    a, b = np.random.default_rng(0).random((2, size, width))
    a, b = (a < 0.5, b < 0.5) if boolean else (a, b)
    metric = knncore.Metric(name, **params).fit(b)
    given = params | {key: np.array(metric.params[key]) for key in {"V", "VI"} & {*metric.params}}
    best, results = race(
        lambda: knncore.pairwise(a, b, metric=metric), {"SciPy": lambda: cdist(a, b, name, **given)}
    )
    assert_allclose(results["knncore"], np.nan_to_num(results["SciPy"]), rtol=1e-9, atol=1e-12)
    label = metric.name + (f", p = {params['p']}" if params else ", boolean" * boolean)
    report(MATRICES, f"{label}, {size:,}² × {width}", best, 4)


def molecules():
    prints = np.load(existing(SHARED / "nci_morgan2048.npz"))["x"]
    return prints[1000:], prints[:1000]


def random_codes(n_bytes, n_queries=1000):
    codes = np.random.default_rng(0).integers(0, 256, (101_000, n_bytes), np.uint8)
    return codes[1000:], codes[:n_queries]


@pytest.mark.parametrize(
    ("case", "make", "target"),
    [
        ("100,000 × 2,048 random bits", partial(random_codes, 256), 2),
        ("3,991 molecules of 2,048 bits", molecules, 2),
        ("100,000 × 64 random bits", partial(random_codes, 8), None),
        ("100,000 × 1,024 random bits, one query", partial(random_codes, 128, 1), 1.5),
        ("100,000 × 2,048 random bits, one query", partial(random_codes, 256, 1), None),
    ],
    ids=["random", "molecules", "short", "one", "one long"],
)
def test_hamming_search(case, make, target, race, report):
    rows, queries = make()
    ours = knncore.Index(rows, knncore.Metric("hamming", packed=True, normalize=False))
    theirs = faiss.IndexBinaryFlat(8 * rows.shape[1])
    theirs.add(rows)
    best, results = race(
        lambda: ours.query(queries, 10),
        {"FAISS": lambda: theirs.search(queries, 10)},
        repeats=50 if len(queries) == 1 else 1,
    )
    assert_array_equal(results["knncore"].distances, results["FAISS"][0])
    report(KINDS, f"Hamming, {case}", best, target)


def lines(name):
    return gzip.decompress(existing(SHARED / name).read_bytes()).decode().splitlines()


@pytest.mark.parametrize(
    ("name", "scorer", "count", "target"),
    [
        ("levenshtein", Levenshtein, 1000, 2),
        ("levenshtein", Levenshtein, 1, None),
        ("damerau_levenshtein", DamerauLevenshtein, 100, None),
    ],
    ids=["many", "one", "damerau"],
)
def test_spelling(name, scorer, count, target, race, report, threads):
    words, wrong = (
        lines("words.txt.gz"),
        [line.split("\t")[0] for line in lines("misspellings.tsv.gz")],
    )
    queries = np.random.default_rng(0).permutation(wrong)[:count].tolist()
    index, matcher = knncore.Index(words, name), process.Matcher(words, scorer=scorer.distance)

    def by_matrix():
        matrix = process.cdist(
            queries, words, scorer=scorer.distance, dtype=np.uint8, workers=threads
        )
        return np.partition(matrix, 5)[:, :5]

    best, results = race(
        lambda: index.query(queries, 5),
        {
            "RapidFuzz topk": lambda: matcher.topk(queries, k=5, workers=threads),
            "RapidFuzz cdist": by_matrix,
        },
    )
    assert_array_equal(results["knncore"].ids, results["RapidFuzz topk"].indices)
    report(KINDS, f"{name}, {count:,} misspelt in 104,334 words", best, target)


@pytest.mark.parametrize("n_families", [1000, 10])
def test_long_strings_within_a_radius(n_families, race, report, threads):
    """The strings of a family differ in about 16 letters."""
    rng = np.random.default_rng(0)
    letters = rng.choice([*"ACGT"], (n_families, 10_000))[np.arange(1050) % n_families]
    letters[np.arange(1050)[:, None], rng.integers(10_000, size=(1050, 8))] = "N"
    strings = ["".join(row) for row in letters]
    index, queries = knncore.Index(strings[50:], "levenshtein"), strings[:50]
    options = {"scorer": Levenshtein.distance, "score_cutoff": 20, "workers": threads}
    best, results = race(
        lambda: index.query_radius(queries, 20),
        {"RapidFuzz cdist": lambda: process.cdist(queries, strings[50:], **options)},
    )
    assert_array_equal(
        np.diff(results["knncore"].offsets), (results["RapidFuzz cdist"] <= 20).sum(1)
    )
    case = f"levenshtein within 20, 50 × 1,000 strings of 10,000 letters in {n_families:,} families"
    report(KINDS, case, best, 1)


def ucr(name):
    data = np.load(existing(SHARED / f"ucr_{name}.npz"))
    return data["x_train"], data["x_test"]


def walks():
    series = np.random.default_rng(0).standard_normal((1040, 128)).cumsum(axis=1)
    return series[40:], series[:40]


@pytest.mark.parametrize(
    ("case", "make", "window"),
    [
        ("GunPoint", partial(ucr, "gunpoint"), None),
        ("ItalyPowerDemand", partial(ucr, "italypowerdemand"), None),
        ("1,000 random walks", walks, None),
        ("the same, window 12", walks, 12),
    ],
    ids=["gunpoint", "italy", "walks", "window"],
)
def test_warping(case, make, window, race, report):
    rows, queries = make()
    both, block = (
        np.vstack([queries, rows]),
        ((0, len(queries)), (len(queries), len(queries) + len(rows))),
    )

    def theirs(prunes):
        options = {"window": window and window + 1, "use_pruning": prunes}
        flat = dtw.distance_matrix_fast(both, block=block, compact=True, **options)
        return np.reshape(flat, (len(queries), -1)).argmin(axis=1)

    best, results = race(
        lambda: knncore.search(rows, queries, 1, metric=knncore.Metric("dtw", window=window)),
        {"dtaidistance": partial(theirs, False), "dtaidistance, pruned": partial(theirs, True)},
    )
    assert_array_equal(results["knncore"].ids[:, 0], results["dtaidistance"])
    report(KINDS, f"DTW 1-NN, {case}", best, 10)


def test_gower_on_adult(race, report):
    rows, queries = (
        pd.read_csv(existing(SHARED / f"adult_{part}.csv.gz")).drop(columns="income").dropna()
        for part in ("train", "test")
    )
    queries, is_text = queries[:300], [dtype.kind not in "if" for dtype in rows.dtypes]
    boxed = queries.to_numpy(object), rows.to_numpy(object)
    # The package takes its ranges from both tables.
    metric = knncore.Metric("gower").fit(pd.concat([rows, queries]))
    best, results = race(
        lambda: knncore.pairwise(queries, rows, metric=metric),
        {"gower": lambda: gower.gower_matrix(*boxed, cat_features=is_text)},
    )
    assert_allclose(results["knncore"], results["gower"], atol=1e-6)
    report(KINDS, "Gower, 300 × 30,162 rows of Adult", best, 50)


@pytest.mark.parametrize("name", ["cosine", "euclidean"])
def test_sparse_rows(name, race, report, threads):
    rng, count = np.random.default_rng(0), 31_000 * 80
    places = np.arange(count) // 80, (100_000 ** rng.random(count)).astype(int)
    documents = scipy.sparse.csr_array((rng.random(count), places))
    rows, queries = documents[1000:], documents[:1000]
    ours = knncore.Index(rows, name)
    theirs = NearestNeighbors(n_neighbors=10, metric=name, n_jobs=threads).fit(rows)
    best, results = race(
        lambda: ours.query(queries, 10), {"scikit-learn": lambda: theirs.kneighbors(queries)}
    )
    assert_allclose(results["knncore"].distances, results["scikit-learn"][0], rtol=1e-9)
    report(KINDS, f"{name}, 30,000 sparse rows of 100,000 columns", best)


@pytest.mark.parametrize(("size", "target"), [(2000, 2), (1, 1)])
def test_names_by_trigrams(size, target, race, report, threads):
    rows, queries = name_trigrams()
    batches = [queries[first : first + size] for first in range(0, max(size, 200), size)]
    index, columns = knncore.Index(rows, "cosine"), rows.T.tocsr().astype(np.float32)
    narrow = [batch.astype(np.float32) for batch in batches]

    def theirs(n_threads):
        return [sp_matmul_topn(b, columns, 10, sort=True, n_threads=n_threads) for b in narrow]

    best, results = race(
        lambda: [index.query(batch, 10) for batch in batches],
        {"sparse_dot_topn": partial(theirs, threads), "the same, 1 thread": partial(theirs, None)},
    )
    similarities = results["sparse_dot_topn"][0].data
    assert_allclose(1 - results["knncore"][0].distances.ravel(), similarities, atol=1e-6)
    best = {name: spent / len(batches) for name, spent in best.items()}
    report(KINDS, f"cosine, TF-IDF of 200,000 names, {size:,} at a time", best, target)
