"""Search against FAISS, scikit-learn-intelex and scikit-learn."""

from functools import partial
from typing import NamedTuple

import faiss
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import datasets
import knncore
import peers
from datasets import fashion_mnist, gaussian, tight_clusters
from timing import fastest_peer, timed

TABLE = "Brute-force search"


class Case(NamedTuple):
    load: object
    target: object = None
    metric: str = "euclidean"
    k: int = 10
    peers_agree: bool = True  # Not where their rounding swamps the distances.


CASES = {
    "Fashion-MNIST": Case(fashion_mnist, (10, 8)),
    "Fashion-MNIST, uint8": Case(partial(fashion_mnist, dtype=np.uint8)),
    "MiniLM 64,000 × 384, cosine": Case(datasets.minilm, (4.5, 3), "cosine"),
    "Gaussian 100,000 × 128": Case(gaussian, (4, 3.5)),
    "Gaussian × 128, k = 100": Case(gaussian, (3, 2.5), k=100),
    "Gaussian × 128, k = 1,000": Case(gaussian, k=1000),
    "Gaussian × 128, float64": Case(partial(gaussian, dtype=np.float64), (7, 6)),
    "Gaussian × 128, Manhattan": Case(gaussian, 5, "manhattan"),
    "Gaussian × 128, inner product": Case(gaussian, metric="inner_product"),
    "Gaussian × 16": Case(partial(gaussian, features=16), (4, 2.5)),
    "Gaussian × 24": Case(partial(gaussian, features=24), (4, 2.5)),
    "Gaussian × 32": Case(partial(gaussian, features=32), (4, 2.5)),
    "Gaussian 50,000 × 768": Case(partial(gaussian, 50_000, 768)),
    "Gaussian 2,000 × 20,000, 200 queries": Case(partial(gaussian, 2000, 20_000, 200), 1.5),
    "2 tight clusters far apart": Case(partial(tight_clusters, 2), 1.5, peers_agree=False),
    "100 tight clusters far apart": Case(partial(tight_clusters, 100), 1.5, peers_agree=False),
    "Huge outliers": Case(datasets.huge_outliers, 1.5),
    "Features from 1e-6 to 1e6": Case(datasets.mixed_scales, 1.5),
    "All rows tied, 50,000 × 128": Case(partial(datasets.all_tied, 128), peers_agree=False),
}


def check(found, peer_ids, rows, queries, case):
    """Ours must be the scan's answer. Returns the share of it that the peer found."""
    scanned = knncore.search(rows, queries[:50], case.k, metric=case.metric, algorithm="scan")
    assert_array_equal(found.ids[:50], scanned.ids)
    assert_array_equal(found.distances[:50], scanned.distances)
    share = np.mean([np.isin(*pair).mean() for pair in zip(found.ids, peer_ids, strict=True)])
    assert share > 0.99 or not case.peers_agree
    return f"{share:.2%}"


@pytest.mark.parametrize("name", CASES)
def test_queries(name, race, report, threads):
    case = CASES[name]
    rows, queries = case.load()
    index, build = timed(lambda: knncore.Index(rows, case.metric))
    built = {peer: timed(make) for peer, make in peers.builders(rows, case.metric, threads).items()}
    floats = queries.astype(np.promote_types(queries.dtype, np.float32))
    best, results = race(
        partial(index.query, queries, case.k),
        {peer: partial(search, floats, case.k) for peer, (search, _) in built.items()},
    )
    peer = fastest_peer(best)
    right = check(results["knncore"], results[peer], rows, queries, case)
    report(
        TABLE,
        name,
        best,
        case.target,
        our_build=build,
        its_build=built[peer][1],
        its_ids_right=right,
    )


def test_building_included(race, report, threads):
    rows, queries = fashion_mnist(queries=10_000)
    searches = {peer: make() for peer, make in peers.builders(rows, "euclidean", threads).items()}
    best, results = race(
        lambda: knncore.Index(rows).query(queries, 10),
        {peer: partial(search, queries, 10) for peer, search in searches.items()},
    )
    right = check(results["knncore"], results[fastest_peer(best)], rows, queries, Case(None))
    report(TABLE, "Fashion-MNIST, 10,000 queries, with our build", best, 4, its_ids_right=right)


@pytest.mark.parametrize(
    ("shape", "repeats", "target"), [((1_000_000, 128), 5, 3), ((1000, 16), 200, 1)], ids=str
)
def test_one_query(shape, repeats, target, race, report, threads):
    rows, query = gaussian(*shape, queries=1)
    index, build = timed(lambda: knncore.Index(rows))
    half_squares = np.square(rows).sum(axis=1) / 2
    rivals = {
        p: partial(make(), query, 10)
        for p, make in peers.builders(rows, "euclidean", threads).items()
    }
    rivals["NumPy"] = lambda: np.argpartition(half_squares - rows @ query[0], 10)[None, :10]
    best, results = race(partial(index.query, query, 10), rivals, repeats)
    right = check(results["knncore"], results[fastest_peer(best)], rows, query, Case(None))
    name = f"One query on {shape[0]:,} × {shape[1]}"
    report(TABLE, name, best, target, our_build=build, its_ids_right=right)


@pytest.mark.parametrize("n_queries", [1, 3, 10, 30, 100, 300, 1000])
@pytest.mark.parametrize("shape", [(100_000, 128), (20_000, 768), (200_000, 24)], ids=str)
def test_no_index(shape, n_queries, race, report):
    rows, queries = gaussian(*shape, n_queries)
    best, results = race(
        partial(knncore.search, rows, queries, 10),
        {"faiss.knn": lambda: faiss.knn(queries, rows, 10)[1]},
        repeats=1 + 10 // n_queries,
    )
    check(results["knncore"], results["faiss.knn"], rows, queries, Case(None))
    report("Search with no index", f"{n_queries:,} on {shape[0]:,} × {shape[1]}", best, 1)
