"""The outlier factor, the imputer, DBSCAN and the graph functions, against scikit-learn's."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, impute, neighbors
from sklearn.datasets import make_blobs

from knncore import Metric, pairwise
from knncore import sklearn as ours
from samples import CASES

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((150, 4)), RNG.random((20, 4))
WORDS = ["cat", "cart", "care", "bat", "rat", "hippopotamus", "dog", "dot", "do"]
seeds = st.integers(0, 999)


@pytest.mark.parametrize(
    "options", [{}, {"p": 1}, {"metric": "cosine", "contamination": 0.2}, {"n_neighbors": 149}]
)
@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_array, pd.DataFrame])
def test_outlier_factor(options, form):
    mine, theirs = (m.LocalOutlierFactor(**options) for m in (ours, neighbors))
    assert_array_equal(mine.fit_predict(form(X)), theirs.fit_predict(form(X)))
    assert mine.negative_outlier_factor_.dtype == theirs.negative_outlier_factor_.dtype
    assert_allclose(mine.negative_outlier_factor_, theirs.negative_outlier_factor_, rtol=1e-4)
    assert not hasattr(mine, "score_samples")
    scores = [
        pickle.loads(pickle.dumps(model.set_params(novelty=True))).decision_function(form(QUERIES))
        for model in (mine, theirs)
    ]
    assert_allclose(*scores, atol=1e-4)


def test_outlier_factor_of_items():
    options, new = {"n_neighbors": 2, "novelty": True}, ["cot", "elephant"]
    model = ours.LocalOutlierFactor(metric="levenshtein", **options).fit(WORDS)
    given = ours.LocalOutlierFactor(metric="precomputed", **options)
    given.fit(pairwise(WORDS, metric="levenshtein"))
    assert model.negative_outlier_factor_.argmin() == WORDS.index("hippopotamus")
    expected = given.score_samples(pairwise(new, WORDS, metric="levenshtein"))
    assert_array_equal(model.score_samples(new), expected)
    with pytest.raises(ValueError, match="needs a distance"):
        ours.LocalOutlierFactor(metric="inner_product").fit(X)


@given(
    seed=seeds,
    n=st.sampled_from([1, 4, 300]),
    width=st.sampled_from([1, 2, 9]),
    marker=st.sampled_from([np.nan, -1]),
    weights=st.sampled_from(["uniform", "distance", lambda d: np.exp(-d), lambda d: None]),
    k=st.sampled_from([1, 5, 400]),
    flags=st.tuples(st.booleans(), st.booleans()),
)
def test_imputer(isa, seed, n, width, marker, weights, k, flags):
    rng = np.random.default_rng(seed)
    rows, queries = rng.random((n, width)), rng.random((40, width))
    rates = rng.choice([0, 0.1, 0.1, 0.6, 0.98, 1], width)
    rows[rng.random(rows.shape) < rates] = marker
    queries[rng.random(queries.shape) < 0.3] = marker
    options = {"add_indicator": flags[0], "keep_empty_features": flags[1], "weights": weights}
    found, expected = (
        m.KNNImputer(missing_values=marker, n_neighbors=k, **options).fit(rows).transform(queries)
        for m in (ours, impute)
    )
    assert found.shape == expected.shape
    assert_allclose(found, expected, atol=1e-6)


def test_imputer_whose_donors_are_all_far():
    rows = np.random.default_rng(0).random((400, 20))
    rows[:200, 10:], rows[:200, :10] = np.nan, rows[:200, :10] + 1
    assert_allclose(*(m.KNNImputer().fit_transform(rows) for m in (ours, impute)))


def test_imputer_keeps_frames_types_and_its_input():
    frame = pd.DataFrame(np.where(X < 0.1, np.nan, X), columns=list("abcd"), dtype="float32")
    before = frame.copy()
    found, expected = (
        m.KNNImputer(add_indicator=True).set_output(transform="pandas").fit_transform(frame)
        for m in (ours, impute)
    )
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)
    pd.testing.assert_frame_equal(frame, before)


def test_imputer_in_place_uses_only_the_given_values(monkeypatch):
    monkeypatch.setattr(ours._imputer, "_NEIGHBOURS_PER_BATCH", 50)
    rows = np.where(X < 0.2, np.nan, X)
    expected = impute.KNNImputer().fit_transform(rows)
    assert_allclose(ours.KNNImputer(copy=False).fit_transform(rows), expected)
    assert_allclose(rows, expected)


def test_imputer_is_exact_and_gives_ties_to_the_earlier_row():
    rows = [[1.7e9 + 3, 30], [1.7e9 + 1, 10], [1.7e9 - 1, 20], [1.7e9, np.nan]]
    assert ours.KNNImputer(n_neighbors=1).fit_transform(rows)[3, 1] == 10


def assert_same_clusters(mine, theirs):
    assert_array_equal(mine.core_sample_indices_, theirs.core_sample_indices_)
    assert_array_equal(mine.labels_, theirs.labels_)
    assert mine.labels_.dtype == theirs.labels_.dtype


@given(
    seed=seeds,
    n=st.sampled_from([1, 7, 400, 3000]),
    width=st.sampled_from([1, 2, 3, 30]),
    rank=st.sampled_from([2, 8, 40, 300]),
    share=st.sampled_from([0, 0.3, 1, 1.5]),
    metric=st.sampled_from(["euclidean", "manhattan", "chebyshev"]),
    form=st.sampled_from(["plain", "weighted", "clumps", "copies"]),
)
def test_dbscan(isa, seed, n, width, rank, share, metric, form):
    rng = np.random.default_rng(seed)
    rows, _ = make_blobs(n, width, centers=min(n, 6), random_state=seed)
    distances = np.sort(pairwise(rows[:20], rows, metric=metric))
    eps = 1.001 * np.median(distances[:, min(rank, n - 1)]) + 1e-3
    if form in ("clumps", "copies"):  # Each row's nearest then lie in its own clump.
        rows = rng.choice(rows[: n // 30 + 1], n) + (form == "clumps") * 1e-3 * rng.random(
            rows.shape
        )
    weights = rng.integers(-1, 9, n) / 4 if form == "weighted" else None
    options = {"eps": eps, "min_samples": int(share * rank) + 1, "metric": metric}
    mine, theirs = (m.DBSCAN(**options).fit(rows, sample_weight=weights) for m in (ours, cluster))
    assert_same_clusters(mine, theirs)
    assert_array_equal(mine.components_, theirs.components_)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize("min_samples", [4, 30])
def test_dbscan_under_every_measure(case, min_samples):
    items = case.items(120)
    model = ours.DBSCAN(metric=case.metric, min_samples=min_samples)
    is_symmetric = case.metric.name == "callable" or "symmetry" in case.metric.fit(items).axioms
    if case.metric.larger_is_nearer or not is_symmetric:
        with pytest.raises(ValueError, match="symmetric distance"):
            model.fit(items)
        return
    matrix = np.minimum(pairwise(items, metric=case.metric), 1e300)
    eps = 1.0001 * np.median(np.sort(matrix)[:, min_samples]) + 1e-9
    theirs = cluster.DBSCAN(eps, min_samples=min_samples, metric="precomputed").fit(matrix)
    assert_same_clusters(model.set_params(eps=eps).fit(items), theirs)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (scipy.sparse.csr_array(X), {"metric": "cosine", "eps": 0.02}),
        (pd.DataFrame(X, columns=list("abcd")), {"metric": "minkowski", "p": 3, "eps": 0.25}),
        (X.tolist(), {"metric": "minkowski", "metric_params": {"p": 1}, "eps": 0.4}),
        (X, {"metric": lambda a, b: abs(a - b).max(), "eps": 0.2}),
        (pairwise(X), {"metric": "precomputed", "eps": 0.25}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_forms_of_dbscan(rows, options):
    mine, theirs = (m.DBSCAN(**options).fit(rows) for m in (ours, cluster))
    assert mine.labels_.max() > 0
    assert_same_clusters(mine, theirs)
    assert vars(mine).keys() == vars(theirs).keys()
    assert type(mine.components_) is type(theirs.components_)


@pytest.mark.parametrize(("min_samples", "weighted"), [(5, False), (9000, False), (9000, True)])
def test_dbscan_holds_no_neighbours(min_samples, weighted):
    rows = np.random.default_rng(0).random((30_000, 2))
    weights = np.ones(len(rows)) if weighted else None
    tracemalloc.start()
    labels = ours.DBSCAN(0.35, min_samples=min_samples).fit_predict(rows, sample_weight=weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (labels == 0).all()
    assert peak < 80e6  # Its 250 million neighbours would take 2 GB.


@pytest.mark.parametrize(("name", "size"), [("kneighbors", 4), ("radius_neighbors", 0.3)])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize(
    "options", [{}, {"p": 1}, {"metric": "chebyshev"}, {"metric": "precomputed"}]
)
def test_graphs(name, size, mode, include_self, options):
    rows = pairwise(X) if options.get("metric") == "precomputed" else X
    found, expected = (
        getattr(m, f"{name}_graph")(rows, size, mode=mode, include_self=include_self, **options)
        for m in (ours, neighbors)
    )
    assert (type(found), found.nnz) == (type(expected), expected.nnz)
    assert_allclose(found.toarray(), expected.toarray(), atol=1e-7)


def test_graphs_of_items_and_of_estimators():
    graph = ours.radius_neighbors_graph(WORDS, 1, metric="levenshtein", include_self=True)
    assert_array_equal(graph.toarray(), pairwise(WORDS, metric="levenshtein") <= 1)
    graph = ours.kneighbors_graph([[0], [4], [9]], 1, metric=Metric("euclidean", period=10))
    assert graph.indices.tolist() == [2, 0, 0]
    fitted = ours.NearestNeighbors(metric="osa").fit(WORDS)
    assert ours.kneighbors_graph(fitted, 1, metric="osa").indices[0] == 1
    assert fitted.metric == "osa"
    rows, options = np.where(X < 0.02, np.nan, X), {"metric": "nan_euclidean", "include_self": True}
    assert_array_equal(*(m.kneighbors_graph(rows, 3, **options).indices for m in (ours, neighbors)))
    fitted = ours.NearestNeighbors().fit(X)
    assert_array_equal(
        ours.kneighbors_graph(fitted, 2).indices, ours.kneighbors_graph(X, 2).indices
    )


@pytest.mark.parametrize(
    ("module", "misuse"),
    [
        (cluster, lambda m: m.DBSCAN(eps=0).fit(X)),
        (cluster, lambda m: m.DBSCAN(min_samples=1.5).fit(X)),
        (cluster, lambda m: m.DBSCAN(metric="nearest").fit(X)),
        (cluster, lambda m: m.DBSCAN(metric="haversine").fit(X)),
        (cluster, lambda m: m.DBSCAN(metric="cosine", algorithm="kd_tree").fit(X)),
        (cluster, lambda m: m.DBSCAN().fit(X * np.nan)),
        (cluster, lambda m: m.DBSCAN().fit(X[:0])),
        (cluster, lambda m: m.DBSCAN().fit(X, sample_weight=[1, 2])),
        (impute, lambda m: m.KNNImputer().transform(X)),
        (impute, lambda m: m.KNNImputer().fit(X).transform(X[:, :2])),
        (impute, lambda m: m.KNNImputer().fit(X).transform(X * np.inf)),
        (impute, lambda m: m.KNNImputer(missing_values=0).fit(X).transform(X * np.nan)),
        (neighbors, lambda m: m.LocalOutlierFactor().fit(X[:1])),
        (neighbors, lambda m: m.LocalOutlierFactor(novelty=True).score_samples(X)),
        (neighbors, lambda m: m.kneighbors_graph(X, 150)),
        (neighbors, lambda m: m.kneighbors_graph(X, 0)),
        (neighbors, lambda m: m.kneighbors_graph(X, 1, mode="near")),
        (neighbors, lambda m: m.radius_neighbors_graph(X, -1)),
        (neighbors, lambda m: m.kneighbors_graph(m.NearestNeighbors(p=1).fit(X), 1)),
    ],
)
def test_errors_are_of_the_same_kind(module, misuse):
    with pytest.raises((ValueError, TypeError)) as expected:
        misuse(module)
    with pytest.raises(expected.type):
        misuse(ours)
