"""A sample of items for every measure, so that one test can hold all of them to the contract."""

import inspect
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from knncore import Metric
from knncore._measures.catalogue import CATALOGUE
from knncore.ensembles import Categories, Circular, Joined, Regular, Space


def numbers(rng, n, width=11):
    return rng.integers(-2, 3, (n, width)) * rng.choice([1, 0.1, 7], (n, 1))


def amounts(rng, n, width=11):
    return np.abs(numbers(rng, n, width)) * (rng.random((n, 1)) < 0.95)


def with_gaps(rng, n, width=4):
    return np.where(rng.random((n, width)) < 0.2, np.nan, numbers(rng, n, width))


def sparse(rng, n, width=30):
    values = rng.integers(1, 9, (n, width)) * (rng.random((n, width)) < 0.15)
    return scipy.sparse.csr_array(values / 3)


def sparse_bits(rng, n, width=30):
    return sparse(rng, n, width) != 0


def booleans(rng, n, width=21):
    return rng.random((n, width)) < rng.random((n, 1))


def packed(rng, n):
    return np.packbits(booleans(rng, n), axis=1)


def hashes(rng, n):
    return rng.integers(0, 2**64, (n, 2), np.uint64)


def words(rng, n, letters="abc😀", longest=9):
    return ["".join(rng.choice(list(letters), rng.integers(longest + 1))) for _ in range(n)]


def mutated(rng, text, count, letters):
    text = list(text)
    for _ in range(count):
        at, edit = rng.integers(len(text) + 1), rng.integers(5)
        new = [rng.choice(list(letters))]
        pair = text[at : at + 2]
        text[at : at + 2] = [
            pair[1:],
            new + pair,
            new + pair[1:],
            pair[::-1],
            pair[1:] + new + pair[:1],
        ][edit]
    return "".join(text)


def codes(rng, n):
    return ["".join(rng.choice(list("ACGé"), 6)) for _ in range(n)]


def typed(rng, n):
    return words(rng, n, "aAßﬁé", 6)


def byte_strings(rng, n):
    return [word.encode() for word in words(rng, n, "ab\0é", 6)]


def sentences(rng, n):
    return [[f"word {i}" for i in rng.integers(0, n // 9 + 3, rng.integers(6))] for _ in range(n)]


def baskets(rng, n):
    return list(map(set, sentences(rng, n)))


def in_space(rng, n):
    return numbers(rng, n, 3)


def series(rng, n):
    return [rng.integers(0, 4, rng.integers(1, 9)) / 3 for _ in range(n)]


def tracks(rng, n):
    return [rng.standard_normal((rng.integers(4, 9), 2)) for _ in range(n)]


def images(rng, n, width=3):
    return rng.integers(0, 256, (n, 2, 3, width), np.uint8)


def colours(rng, n):
    return rng.uniform([0, -100, -100], 100, (n, 3))


def places(rng, n):
    return rng.uniform([-90, -200], [90, 200], (n, 2))


def nodes(rng, n):
    return rng.integers(0, 40, n)


def dates(rng, n):
    return np.datetime64("2020-02-27T10") + rng.integers(-99, 99, n) * np.timedelta64(7, "h")


def table(rng, n):
    return pd.DataFrame(
        {
            "size": rng.integers(0, 9, n),
            "colour": [f"tone {i}" for i in rng.integers(0, n // 4 + 2, n)],
            "sold": rng.random(n) < 0.5,
            "day": dates(rng, n),
        }
    )


def people(rng, n):
    grades = pd.Categorical.from_codes(rng.integers(-1, 4, n), list("DCBA"), ordered=True)
    names = [name or None for name in typed(rng, n)]
    return table(rng, n).assign(name=names, grade=grades, street=words(rng, n))


SPACE = Space(
    {
        "a": Regular(4, 0, 3, spread=0.5),
        "b": Circular(3, 0, 3, spread=0.2),
        "c": Categories(range(3)),
    }
)


def occupied(rng, n):
    records = rng.integers(0, 3, (4 * n, 3))
    return SPACE.encode(records, rng.integers(0, n, 4 * n), order=range(n), sparse=True).counts


def counts(rng, n):
    return occupied(rng, n).toarray()


JOINED = Joined([SPACE, Space({"a": Regular(2, 0, 3)})], [1, 2])


def joined_counts(rng, n):
    records = rng.integers(0, 3, (4 * n, 3))
    return JOINED.encode(records, rng.integers(0, n, 4 * n), order=range(n)).counts


def sets(rng, n):
    return [frozenset(rng.integers(0, 6, 4).tolist()) for _ in range(n)]


def differing(a, b):
    return len(a ^ b)


def shared(a, b):
    return len(a & b)


def road_graph():
    rng = np.random.default_rng(0)
    ring = np.column_stack([np.arange(40), np.roll(np.arange(40), 1)])
    return np.vstack([ring, rng.integers(0, 40, (30, 2))]), rng.integers(1, 5, 70) / 10


class Case(NamedTuple):
    metric: Metric
    make: object

    def __str__(self):
        return f"{self.metric.name}-{self.make.__name__}"

    @property
    def has_any_width(self):
        return "width" in inspect.signature(self.make).parameters

    def items(self, n, seed=0, **shape):
        return self.make(np.random.default_rng(seed), n, **shape)


def cases(make, names, **params):
    return [Case(Metric(name, **params), make) for name in names.split()]


CELL = [[4.03, 0, 0], [13.57, 3.1, 0], [-7, 1.13, 5.01]]
BOOLEAN = "jaccard matching dice rogerstanimoto russellrao sokalsneath yule"
SPARSE = (
    "euclidean sqeuclidean manhattan chebyshev cosine angular inner_product braycurtis canberra "
    "chi2 hellinger jensenshannon hamming binary"
)
CASES = [
    *cases(numbers, "euclidean sqeuclidean manhattan chebyshev cosine inner_product angular"),
    *cases(numbers, "seuclidean mahalanobis correlation normalized_sqeuclidean"),
    *cases(numbers, "canberra binary hamming"),
    *cases(numbers, "minkowski", p=1.5),
    *cases(numbers, "euclidean sqeuclidean chebyshev", period=9),
    *cases(in_space, "euclidean sqeuclidean", cell=CELL),
    *cases(amounts, "braycurtis ruzicka chi2 hellinger jensenshannon"),
    *cases(with_gaps, "nan_euclidean"),
    *cases(sparse, "euclidean manhattan cosine inner_product jensenshannon ruzicka"),
    *cases(sparse_bits, "jaccard"),
    *cases(booleans, f"hamming {BOOLEAN}"),
    *cases(booleans, "tversky", alpha=0.9, beta=0.1),
    *cases(baskets, "jaccard"),
    *cases(baskets, "tversky", alpha=0, beta=2),
    *cases(packed, "hamming jaccard", packed=True, n_bits=21),
    *cases(hashes, "hamming dice", packed="words"),
    *cases(words, "levenshtein damerau_levenshtein osa needleman_wunsch smith_waterman"),
    *cases(words, "indel jaro jaro_winkler"),
    *cases(typed, "damerau_levenshtein indel", normalize=True, fold=True),
    *cases(byte_strings, "levenshtein", costs=(0.3, 1, 0.7)),
    *cases(sentences, "levenshtein jaro smith_waterman"),
    *cases(codes, "hamming"),
    *cases(series, "dtw"),
    *cases(tracks, "dtw", window=1, cost="euclidean"),
    *cases(tracks, "ctw"),
    *cases(images, "image", base="manhattan", mask=[[1, 0, 1], [1, 1, 1]]),
    *cases(images, "image", base="correlation"),
    *cases(colours, "cie76 cie94 ciede2000 cmc"),
    *cases(places, "geodesic"),
    *cases(places, "haversine", degrees=True),
    *cases(nodes, "travel_distance", graph=road_graph()),
    *cases(nodes, "travel_time", graph=road_graph(), directed=True),
    *cases(dates, "date_difference", unit="h"),
    *cases(table, "gower"),
    *cases(
        people,
        "gower",
        ordinal=["grade"],
        text={"street": "osa", "name": Metric("jaro_winkler", fold=True)},
    ),
    Case(SPACE.metric(0.5), counts),
    Case(SPACE.metric(), occupied),
    Case(SPACE.metric(larger_is_nearer=True), occupied),
    Case(JOINED.metric(0.5), joined_counts),
    Case(JOINED.metric(larger_is_nearer=True), joined_counts),
    Case(Metric(differing), sets),
    Case(Metric.from_function(differing, is_metric=True), sets),
    Case(Metric.from_function(shared, larger_is_nearer=True), sets),
]
# A measure that has no case above gets the usual items of its kind.
USUAL_ITEMS = {"Numbers": amounts, "Bits": booleans, "Sequences": words, "Series": series}
CASES += [
    Case(Metric(name), USUAL_ITEMS[entry.kinds[0]])
    for name, entry in CATALOGUE.items()
    if name not in {case.metric.name for case in CASES}
]


def taken(items, positions):
    if isinstance(items, list):
        return [items[i] for i in positions]
    return getattr(items, "iloc", items)[np.asarray(positions)]
