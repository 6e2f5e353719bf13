"""Exact search against approximate indexes, at the least effort that finds 99% of the answer."""

from functools import partial

import faiss
import numpy as np
import pytest

import datasets
import knncore
from timing import fastest_peer, shown, timed

TABLE = "Against approximate indexes"
K, RECALL, SINGLE_QUERIES = 10, 0.99, 300
# The data, our measure, and the targets for a batch and for one query at a time.
CASES = {
    "Fashion-MNIST": (datasets.fashion_mnist, "euclidean", 1.5, 1),
    "MiniLM": (datasets.minilm, "cosine", 2, 0.8),  # On unit rows, the Euclidean order is the same.
    "DAISY": (datasets.daisy, "euclidean", 4, 1),
}


def recall_of(found, exact):
    return (found[:, :, None] == exact[:, None, :]).any(axis=1).mean()


def descriptions_for(rows):
    width, lists = rows.shape[1], 1024 if len(rows) >= 1_000_000 else 256
    return {
        "HNSW": "HNSW24",
        "IVF-PQ": f"IVF{lists},PQ{width // 2}x4fs,RFlat",
        "IVF-RaBitQ": f"RR{width},IVF{lists},RaBitQfs4,RFlat",
    }


def built(description, rows):
    index = faiss.index_factory(rows.shape[1], description)
    if description.startswith("HNSW"):
        index.hnsw.efConstruction = 100
    index.train(rows)
    index.add(rows)
    return index


def tune(index, queries, exact):
    """Leaves the index at its quickest setting that reaches the recall. Returns its recall then."""
    efforts = np.unique(np.geomspace(1, 1024, 51).round().astype(int))
    ladders = [[f"efSearch={effort}" for effort in efforts[efforts >= K]]]
    if not hasattr(index, "hnsw"):
        ladders = [[f"k_factor_rf={f},nprobe={e}" for e in efforts] for f in (3, 5, 10, 20, 50, 2)]

    def attempt(setting):
        faiss.ParameterSpace().set_index_parameters(index, setting)
        (_, found), spent = timed(partial(index.search, queries, K))
        return recall_of(found, exact), spent

    reached = []
    for ladder in ladders:
        recalls = []
        for setting in ladder:
            recall, spent = attempt(setting)
            recalls.append(recall)
            if recall >= RECALL:
                reached.append((min(attempt(setting)[1] for _ in range(3)), setting))
            is_level = len(recalls) > 8 and recall < recalls[-4] + 0.001
            if recall >= RECALL or is_level or spent > 1.2 * min(reached, default=(spent,))[0]:
                break
    return attempt(min(reached)[1])[0] if reached else 0


@pytest.fixture(scope="module", params=CASES)
def contest(request):
    load, metric, *targets = CASES[request.param]
    rows, queries = load()
    ours, our_build = min(
        (timed(lambda: knncore.Index(rows, metric)) for _ in range(2)), key=lambda t: t[1]
    )
    exact = knncore.search(rows, queries, K, metric=metric, algorithm="scan").ids
    peers = {}
    for name, description in descriptions_for(rows).items():
        index, build = timed(partial(built, description, rows))
        peers[name] = index, build, tune(index, queries, exact)
    return request.param, targets, queries, exact, ours, our_build, peers


@pytest.mark.parametrize("one_at_a_time", [False, True], ids=["batch", "one"])
def test_queries(contest, one_at_a_time, race, report):
    name, targets, queries, exact, ours, our_build, peers = contest
    batches = queries[:SINGLE_QUERIES, None] if one_at_a_time else [queries]

    def through(search):
        return lambda: [search(batch, K)[1] for batch in batches]

    best, results = race(
        through(ours.query),
        {peer: through(index.search) for peer, (index, _, recall) in peers.items() if recall},
    )
    found = np.concatenate(results["knncore"])
    assert (found == exact[: len(found)]).all()
    best = {who: spent / len(found) for who, spent in best.items()}
    _, its_build, its_recall = peers[winner := fastest_peer(best)]
    report(
        TABLE,
        f"{name}, {'one at a time' if one_at_a_time else f'{len(found):,} queries'}",
        best,
        (targets[one_at_a_time], 0.6 * targets[one_at_a_time]),
        its_recall=f"{its_recall:.1%}",
        our_build=our_build,
        its_build=its_build,
        other_peers="; ".join(
            f"{peer}, {shown(best[peer]) if recall else 'never'} at {recall or RECALL:.1%}, "
            f"built in {shown(build)}"
            for peer, (_, build, recall) in peers.items()
            if peer != winner
        ),
    )


def test_neighbour_graph(race, report, threads):
    from pynndescent import NNDescent

    rows, _ = datasets.minilm()

    def theirs(some, metric):
        return NNDescent(some, metric, n_neighbors=15, n_jobs=threads, random_state=0)

    for metric in ("cosine", "dot", "euclidean"):
        theirs(rows[:2000], metric)  # Compiles it.
    best, results = race(
        lambda: knncore.Index(rows, "cosine").query_self(15, include_self=True).ids,
        {f"pynndescent, {m}": partial(theirs, rows, m) for m in ("cosine", "dot", "euclidean")},
    )
    recall = recall_of(results[fastest_peer(best)].neighbor_graph[0], results["knncore"])
    assert recall > 0.9
    case = "MiniLM's 15-neighbour graph, with the build"
    report(TABLE, case, best, (1.3, 0.78), its_recall=f"{recall:.1%}")
