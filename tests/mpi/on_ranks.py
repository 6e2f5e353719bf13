"""What test_mpi.py runs under mpiexec. Each rank compares its answers with those of one process."""

import doctest
import os
import sys
import traceback

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from mpi4py import MPI
from numpy.testing import assert_allclose, assert_array_equal

import knncore
from knncore import Metric, mpi
from knncore.mpi import _group, _router
from reference import assert_same_bits, assert_same_neighbors
from samples import CASES, SPACE, taken

RANK, SIZE = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
IS_LAST = RANK == SIZE - 1
ROWS = np.random.default_rng(0).integers(0, 9, (300, 3)) / 8


def own(count, seed=0):
    """This rank's positions. Of several ranks the first has 2, and of more the second has none."""
    cuts = [[], [2], [2, 2], [2, 2, count // 3]][SIZE - 1]
    return np.split(np.arange(count), cuts)[(RANK + seed) % SIZE]


def part(found, places):
    return found.distances[places], found.ids[places]


def check_every_measure():
    for case in CASES:
        rows, queries = case.items(90), case.items(12, seed=1)
        whole, mine, asked = knncore.Index(rows, case.metric), own(90), own(12, 1)
        index = mpi.Index(taken(rows, mine), case.metric)
        assert index.metric == whole.metric, case
        expected = whole.query(queries, 5)
        assert_same_neighbors(index.query(taken(queries, asked), 5), part(expected, asked))
        assert_same_neighbors(index.query_self(3), part(whole.query_self(3), mine))
        radius = expected.distances[:, 3]
        counts = index.count_radius(taken(queries, asked), radius[asked])
        assert_array_equal(counts, whole.count_radius(queries, radius)[asked])
        assert_array_equal(index.count_pairs(radius), whole.count_pairs(radius))
        across, others = whole.count_pairs(radius, queries), taken(queries, asked)
        assert_array_equal(index.count_pairs(radius, others), across)
        assert_array_equal(index.count_pairs(radius, mpi.Index(others, index.metric)), across)


def check_levels_come_from_all_ranks():
    doses, metric = np.arange(30.0) ** 2, Metric("gower", ordinal=["dose"])
    whole, index = (
        knncore.Index({"dose": doses}, metric),
        mpi.Index({"dose": doses[own(30)]}, metric),
    )
    assert index.metric == whole.metric
    queries = {"dose": [1.0, 400, 5, 1e6]}
    assert_same_neighbors(index.query(queries, 30), whole.query(queries, 30))


def check_pairs_in_a_box_in_batches():
    ids, mine = np.random.default_rng(1).permutation(300), own(300)
    order, radii = ROWS[:, 0].argsort(), [0.25, 0, 0.125]  # Each rank has a slab of the box.
    for p in (2, 3):
        metric = knncore.Metric("minkowski", p=p, period=1)
        index = mpi.Index(ROWS[order[mine]], metric, ids=ids[mine], algorithm="kdtree")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_router, "_BYTES_PER_ROUND", 9000)
            counts = index.count_pairs(radii)
            across = index.count_pairs(0.25, ROWS if IS_LAST else [])
        assert_array_equal(counts, knncore.Index(ROWS, metric).count_pairs(radii))
        assert across == 2 * counts[0] + 300


def check_ids_limits_and_batches():
    ids, mine = np.random.default_rng(1).permutation(300) << 33, own(300)
    whole = knncore.Index(ROWS, ids=ids)
    index = mpi.Index(ROWS[mine] if len(mine) else None, ids=ids[mine])
    assert (len(index), index.ids.tolist()) == (300, sorted(ids[mine]))
    queries = ROWS[: 40 * RANK + 7].astype(np.float32 if RANK else float)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_router, "_BYTES_PER_ROUND", 9000)
        for k, limit in [(1, None), (300, None), (9, 0.13)]:
            found = index.query(queries, k, max_distance=limit)
            assert_same_neighbors(found, whole.query(queries, k, max_distance=limit))
    for k in (1, 4):
        found = index.query_self(k, include_self=True, of=ids[mine][::-1])
        assert_same_neighbors(found, whole.query_self(k, include_self=True, of=ids[mine][::-1]))
    found = mpi.search(ROWS[mine], ROWS[5] if IS_LAST else None, 3, ids=ids[mine])
    assert_same_neighbors(found, whole.query(ROWS[5] if IS_LAST else [], 3))
    halves = MPI.COMM_WORLD.Split(RANK % 2)
    assert len(mpi.Index(ROWS, comm=halves)) == 300 * halves.size


def check_allow_and_algorithm():
    rng, ids, mine = np.random.default_rng(RANK), np.arange(300)[::-1] * 3, own(300)
    whole, queries = knncore.Index(ROWS, ids=ids), ROWS[: 30 + RANK]
    each = [rng.choice(1000, rng.integers(40)) for _ in queries]
    for algorithm in ("scan", "screen", "kdtree"):
        index = mpi.Index(ROWS[mine], ids=ids[mine], algorithm=algorithm.upper())
        assert index.algorithm == algorithm
        for allow in (ids[RANK::7], ids[:2], [], each, each if IS_LAST else None):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(_router, "_BYTES_PER_ROUND", 9000)
                found = index.query(queries, 5, allow=allow)
                counts = index.count_radius(queries, 0.6, allow=allow)
            assert_same_neighbors(found, whole.query(queries, 5, allow=allow))
            assert_array_equal(counts, whole.count_radius(queries, 0.6, allow=allow))
    assert mpi.Index(ROWS[mine], "canberra").algorithm == "scan"


def check_compact_types():
    exact, mine = 8 * ROWS - 4, own(300)
    for metric in ("euclidean", "seuclidean"):
        whole = knncore.Index(exact, metric)
        for dtype in (np.float16, ml_dtypes.bfloat16, np.int8):
            rows = exact.astype(dtype)
            for index in mpi.Index(rows[mine], metric), mpi.Index(exact[mine], metric, dtype=dtype):
                assert_same_neighbors(index.query(rows[:9], 4), whole.query(exact[:9], 4))
                assert_same_neighbors(index.query_self(3), part(whole.query_self(3), mine))
            found = mpi.search(rows[mine], rows[:9], 4, metric=metric)
            assert_same_neighbors(found, whole.query(exact[:9], 4))
    rounded = mpi.Index(ROWS[mine] / 3, dtype="float16").query(ROWS[:9], 4)
    assert_same_neighbors(rounded, knncore.search(np.float16(ROWS / 3), ROWS[:9], 4))


def check_regions_get_only_the_queries_that_need_them():
    rng = np.random.default_rng(2)
    box, globe = rng.uniform(0, 10, (8000, 3)), rng.uniform([-60, -180], [60, 180], (8000, 2))
    # The first slab straddles the edge of the box.
    slabs, zones = (box[:, 0] + 1) % 10 / 10, (globe[:, 1] + 180) / 360
    for points, place, metric in [
        (box, slabs, Metric("euclidean", period=10)),
        (box, slabs, Metric("minkowski", p=3, period=[10, None, 10])),
        (globe, zones, Metric("haversine", degrees=True)),
    ]:
        mine, sent = np.flatnonzero((place * SIZE).astype(int) == RANK), []
        index, exchange = mpi.Index(points[mine], metric, ids=mine), _group.Group.exchange

        def counting(group, outgoing, sent=sent, exchange=exchange):
            others = [one for rank, one in enumerate(outgoing) if one and rank != RANK]
            sent += [len(one[1]) for one in others if len(one) == 4]
            return exchange(group, outgoing)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_group.Group, "exchange", counting)
            found = index.query_self(4)
        assert_same_neighbors(found, knncore.Index(points, metric).query_self(4, of=mine))
        assert (SIZE > 1) == (0 < sum(sent) < 0.45 * len(mine)), (metric, sum(sent), len(mine))


def check_routing_on_threads():
    points = np.random.default_rng(3).integers(0, 200, (60_000, 3)) / 8
    mine = np.flatnonzero(points[:, 0] // (25 / SIZE) == RANK)
    whole, index = knncore.Index(points), mpi.Index(points[mine], ids=mine)
    queries = points[RANK::2] + 0.01
    assert_same_neighbors(index.query(queries, 6, threads=3), whole.query(queries, 6))
    assert_array_equal(index.count_radius(queries, 1, threads=3), whole.count_radius(queries, 1))


def check_long_messages_go_in_pieces():
    mine, labels = own(300), np.arange(300) % 4
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_group, "_LARGEST_MESSAGE", 1000)
        found = mpi.search(ROWS[mine], ROWS[: 90 * RANK + 1], 9, metric="mahalanobis")
        shares = mpi.KNNClassifier().fit(ROWS[mine], labels[mine]).predict_proba(ROWS)
    expected = knncore.search(ROWS, ROWS[: 90 * RANK + 1], 9, metric="mahalanobis")
    assert_same_neighbors(found, expected)
    assert_same_bits(shares, knncore.KNNClassifier().fit(ROWS, labels).predict_proba(ROWS))


def check_tables_as_ranks_bring_them():
    table = pd.DataFrame({"a": ROWS[:, 0], "b": ROWS[:, 1], "c": ROWS[:, 2] * 9})
    gapped = table.astype({"b": object}).assign(d=[f"tone {i % 7}" for i in range(300)])
    gapped.loc[:1, ["b", "d"]] = None
    for frame, metric in [(table, "seuclidean"), (gapped, "gower")]:
        local = frame.iloc[own(300), :: -1 if RANK else 1]
        found = mpi.search(local, frame.iloc[2:9, ::-1], 6, metric=metric)
        assert_same_neighbors(found, knncore.search(frame, frame[2:9], 6, metric=metric))


def check_predictions():
    rng, mine, asked = np.random.default_rng(3), own(300), own(60, 1)
    x, queries = ROWS * [1, 10, 100], rng.random((60, 3)) * [1, 10, 100]
    labels, values = np.repeat(list("dcab"), 75), rng.random((300, 2))
    for normalize, weights in [(None, "uniform"), ("standard", "distance"), ((-1, 1), np.exp)]:
        for name, y in [("KNNClassifier", labels), ("KNNRegressor", values)]:
            settings = {"k": 4, "normalize": normalize, "weights": weights}
            whole = getattr(knncore, name)(**settings).fit(x, y)
            local = (x[mine], y[mine]) if len(mine) else (None, None)
            model = getattr(mpi, name)(**settings).fit(*local)
            assert_array_equal(model.predict(queries[asked]), whole.predict(queries)[asked])
            assert_array_equal(model.predict(queries[0]), whole.predict(queries[0]))
            assert model.score(*local) == pytest.approx(whole.score(x, y), rel=1e-12)
            if y is labels:
                assert_array_equal(model.classes_, whole.classes_)
                assert_same_bits(model.predict_proba(queries), whole.predict_proba(queries))


def check_sample_and_class_weights():
    rng, mine = np.random.default_rng(4), own(300)
    queries = np.random.default_rng(RANK).random((25 * RANK + 9, 3))
    labels, values = rng.choice(list("abc"), 300, p=[0.7, 0.2, 0.1]), rng.random((300, 2))
    # Most rows weigh nothing, so that some queries have to look beyond their neighbours.
    sparse, lonely = rng.random(300) * (rng.random(300) < 0.2), np.arange(300) == 299
    for name, y, weights, settings in [
        ("KNNClassifier", labels, None, {"class_weight": "balanced"}),
        ("KNNClassifier", labels, None, {"class_weight": {"a": 0, "c": 2.5}}),
        ("KNNClassifier", labels, sparse, {"class_weight": "balanced", "weights": "distance"}),
        ("KNNRegressor", values, sparse, {}),
        ("KNNRegressor", values, lonely * 2.0, {}),
    ]:
        whole = getattr(knncore, name)(3, **settings).fit(ROWS, y, weights)
        local = ROWS[mine], y[mine], None if weights is None else weights[mine]
        local = local if len(mine) else (None, None, None)
        model = getattr(mpi, name)(3, **settings).fit(*local)
        assert_array_equal(model.predict(queries), whole.predict(queries))
        assert model.score(*local) == pytest.approx(whole.score(ROWS, y, weights), rel=1e-12)
        if y is labels:
            assert_same_bits(model.predict_proba(queries), whole.predict_proba(queries))
    with pytest.raises(ValueError, match="weight of zero"):
        mpi.KNNRegressor().fit(ROWS, values, np.zeros(300))
    if SIZE > 1:
        with pytest.raises(ValueError, match="given on some ranks"):
            mpi.KNNRegressor().fit(ROWS, values, sparse if IS_LAST else None)
        with pytest.raises(ValueError, match="class_weight is"):
            mpi.KNNClassifier(class_weight={"a": RANK + 1}).fit(ROWS, labels)


def check_parameters_can_be_changed():
    mine, y = own(300), np.arange(300) % 7
    model, whole = mpi.KNNClassifier(9), knncore.KNNClassifier(2, weights="distance").fit(ROWS, y)
    model.k = 2
    model.fit(ROWS[mine], y[mine]).set_params(weights="distance")
    assert_same_bits(model.predict_proba(ROWS + 0.01), whole.predict_proba(ROWS + 0.01))
    assert repr(model).startswith("KNNClassifier(k=2, metric='euclidean', weights='distance'")


def check_targets_are_matched_by_name():
    y = pd.DataFrame(ROWS[:, :2], columns=["u", "v"])
    local = y.iloc[own(300)]
    model = mpi.KNNRegressor().fit(
        ROWS[own(300)], [local.values, local, local, local.iloc[:, ::-1]][RANK]
    )
    assert_array_equal(model.predict(ROWS), knncore.KNNRegressor().fit(ROWS, y).predict(ROWS))


def check_histograms():
    points, mine = np.random.default_rng(4).standard_normal((300, 2), np.float32), own(300)
    local, weights = points[mine] if len(mine) else None, ROWS[:, 0]
    for options in [{}, {"bins": [3, [-1, 0, 2]], "density": True}, {"range": [(0, 1), None]}]:
        counts, edges = mpi.histogramdd(local, **options)
        expected, expected_edges = np.histogramdd(points, **options)
        assert_array_equal(counts, expected)
        for found, wanted in zip(edges, expected_edges, strict=True):
            assert_array_equal(found, wanted, strict=True)
    counts, _ = mpi.histogramdd(local, weights=weights[mine])
    assert_allclose(counts, np.histogramdd(points, weights=weights)[0])
    records, groups = (ROWS * 2).round(), np.arange(300) // 40
    for sparse in (False, True):
        total = mpi.sum_histograms(SPACE.encode(records[mine], groups[mine], sparse=sparse))
        counts = total.counts.toarray() if sparse else total.counts
        assert_array_equal(counts, SPACE.encode(records, groups).counts)


class Refusal(Exception):
    pass


def check_an_error_on_one_rank_raises_on_all():
    def only_last(bad, good):
        return bad if IS_LAST else good

    def refuse(*_):
        raise Refusal("no")

    index, broken = mpi.Index(ROWS), np.where(ROWS == 1, np.nan, ROWS)
    words, model = ["a", "b"], mpi.KNNRegressor().fit(ROWS, ROWS[:, 0])
    failures = [
        (ValueError, "local_data has NaN", lambda: mpi.Index(only_last(broken, ROWS))),
        (ValueError, "has NaN", lambda: mpi.Index(only_last(broken, ROWS), "mahalanobis")),
        (ValueError, "Did you mean", lambda: mpi.Index(ROWS, only_last("cosin", "cosine"))),
        (ValueError, "queries has NaN", lambda: index.query(only_last(broken, ROWS), 1)),
        (ValueError, "2 columns", lambda: index.query(ROWS[:, : only_last(2, 3)], 1)),
        (TypeError, "k is 1.5", lambda: index.query(ROWS, only_last(1.5, 1))),
        (ValueError, "of has", lambda: index.query_self(1, of=only_last([10**6], []))),
        (ValueError, "negative", lambda: index.count_radius(ROWS, only_last(-1, 1))),
        (Refusal, "no", lambda: index.query(ROWS, 1, progress=only_last(refuse, False))),
        (
            Refusal,
            "no",
            lambda: mpi.search(words, words, 1, metric=only_last(refuse, lambda *_: 1)),
        ),
        (ValueError, "y has", lambda: mpi.KNNClassifier().fit(ROWS, [0] * only_last(9, 300))),
        (ValueError, "sample has NaN", lambda: mpi.histogramdd(only_last(broken, ROWS))),
        (TypeError, "histograms is", lambda: mpi.sum_histograms(only_last(3, None))),
    ]
    mismatches = [
        (ValueError, "k is 2, but 1", lambda: index.query(ROWS, only_last(2, 1))),
        (ValueError, "radii is", lambda: index.count_pairs(only_last([1, 2], [1]))),
        (ValueError, "other is None", lambda: index.count_pairs(1, only_last(None, ROWS))),
        (ValueError, "call is", lambda: only_last(index.count_radius, index.query)(ROWS, 1)),
        (ValueError, "metric is", lambda: mpi.Index(ROWS, only_last("cosine", "l1"))),
        (ValueError, "2 columns", lambda: mpi.Index(ROWS[:, : only_last(2, 3)])),
        (
            ValueError,
            "ties is",
            lambda: mpi.KNNClassifier(ties=only_last("lowest", "nearest")).fit(ROWS, ROWS[:, 0]),
        ),
        (ValueError, r"bins\[2\] is 3", lambda: mpi.histogramdd(ROWS, [9, 9, only_last(3, 4)])),
        (
            ValueError,
            r"range\[1\] is",
            lambda: mpi.histogramdd(ROWS, range=only_last([None, (0, 1), None], None)),
        ),
        (ValueError, "k is 2, but 1", lambda: model.set_params(k=only_last(2, 1)).predict(ROWS)),
    ]
    for kind, text, call in failures + mismatches * (SIZE > 1):
        with pytest.raises(kind, match=f"^On rank {SIZE - 1}: .*{text}"):
            call()
    for text, call in [
        ("more than one rank", lambda: mpi.Index(ROWS[:2], ids=[RANK, 99])),
        ("some ranks", lambda: mpi.Index(ROWS[:1], ids=only_last([99], None))),
    ] * (SIZE > 1) + [("no rows on any rank", lambda: mpi.Index(None))]:
        with pytest.raises(ValueError, match=text):
            call()
    assert_array_equal(index.query(ROWS[:1], 1).ids, [[0]])


def check_ranks_must_call_on_the_same_object():
    y = np.arange(300) % 3
    indexes = mpi.Index(ROWS), mpi.Index(ROWS[::-1])
    models = mpi.KNNClassifier().fit(ROWS, y), mpi.KNNClassifier().fit(ROWS, y[::-1])
    for pair, method, arguments in [
        (indexes, "query", (ROWS, 1)),
        (indexes, "query_self", (1,)),
        (indexes, "count_radius", (ROWS, 1)),
        (models, "predict", (ROWS,)),
        (models, "predict_proba", (ROWS,)),
        (models, "score", (ROWS, y)),
        ((models[0], mpi.KNNRegressor().fit(ROWS, y)), "predict", (ROWS,)),
        ((models[0], mpi.KNNClassifier()), "predict", (ROWS,)),
        ((mpi.KNNRegressor(), mpi.KNNClassifier()), "fit", (ROWS, y)),
    ] * (SIZE > 1):
        with pytest.raises(ValueError, match=f"^On rank {SIZE - 1}: .* same on every rank"):
            getattr(pair[IS_LAST], method)(*arguments)
    assert indexes[0].query(ROWS[0], 1).ids == 0


def check_the_examples_in_docstrings():
    names = {"knncore": knncore, "ensembles": knncore.ensembles, "np": np}
    for name in mpi.__all__ * (SIZE == 1):
        test = doctest.DocTestParser().get_doctest(getattr(mpi, name).__doc__, names, name, None, 0)
        failed, attempted = doctest.DocTestRunner().run(test)
        assert attempted > failed == 0


def check_ranks_share_the_cpus():
    cpus, host = len(os.sched_getaffinity(0)), MPI.Get_processor_name()
    everywhere = MPI.COMM_WORLD.allgather((host, _group.Group(None).threads(None)))
    threads = [count for name, count in everywhere if name == host]
    assert min(threads) >= 1
    assert sum(threads) <= max(cpus, len(threads))


if __name__ == "__main__":
    try:
        for name, check in list(globals().items()):
            if name.startswith("check_"):
                check()
                print(f"{name} passed\n" * (RANK == 0), end="")
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        MPI.COMM_WORLD.Abort(1)
