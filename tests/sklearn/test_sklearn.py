"""The drop-in does what scikit-learn does, and knncore's own estimators work in its tools."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, neighbors
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.compose import make_column_transformer
from sklearn.manifold import TSNE, Isomap
from sklearn.metrics import DistanceMetric, pairwise_distances
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

import knncore
from knncore import sklearn as ours

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((150, 4)), RNG.random((20, 4))
LABELS = np.array(["a", "b", "c"])[RNG.integers(3, size=(150, 2))]
# EnsembleEncoder takes bags, and check_estimator has only matrices.
DROP_INS = [name for name in ours.__all__ if name[0].isupper() and name != "EnsembleEncoder"]
SEARCHERS = [name for name in ours.__all__ if "Neighbors" in name]
PREDICTORS = [name for name in SEARCHERS if name.endswith(("Classifier", "Regressor"))]


def both(name, *data, **options):
    return [getattr(module, name)(**options).fit(*data) for module in (ours, neighbors)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", DROP_INS)
def test_scikit_learns_own_checks(name):
    results = check_estimator(getattr(ours, name)())
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"algorithm": "ball_tree", "p": 3, "n_jobs": 2},
        {"algorithm": "kd_tree", "p": np.inf, "n_jobs": -1},
        {"metric_params": {"w": [1, 2, 0, 3]}, "p": 1},
        {"metric": "cosine"},
        {"metric": "mahalanobis", "metric_params": {"V": np.cov(X.T)}},
        {"metric": "seuclidean", "metric_params": {"V": [1, 2, 3, 4]}},
        {"metric": lambda a, b, unit: abs(a - b).sum() / unit, "metric_params": {"unit": 2}},
        {"metric": "pyfunc", "metric_params": {"func": lambda a, b: abs(a - b).sum()}},
        {"metric": DistanceMetric.get_metric("manhattan")},
        {"metric": "precomputed"},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize("own", [False, True])
def test_neighbours_and_graphs(options, own):
    rows, queries = X, QUERIES
    if options.get("metric") == "precomputed":
        rows, queries = pairwise_distances(X), pairwise_distances(QUERIES, X)
    queries = None if own else queries
    mine, theirs = both("NearestNeighbors", rows, **options)
    assert mine.effective_metric_ == theirs.effective_metric_
    assert_allclose(mine.kneighbors(queries), theirs.kneighbors(queries), rtol=1e-9)
    if isinstance(options.get("metric"), DistanceMetric):
        return  # scikit-learn's own radius search fails on these.
    radius = 1.01 * np.median(theirs.kneighbors(queries)[0])
    graphs = [m.radius_neighbors_graph(queries, radius, "distance", True) for m in (mine, theirs)]
    assert type(graphs[0]) is type(graphs[1])
    assert_array_equal(graphs[0].indices, graphs[1].indices)
    assert_allclose(graphs[0].toarray(), graphs[1].toarray(), rtol=1e-9)
    unsorted = mine.radius_neighbors(queries, radius, return_distance=False)
    assert all((np.diff(row) > 0).all() for row in unsorted)


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("weights", ["uniform", "distance", None, lambda d: 1 / (1 + d)])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("targets", [0, slice(None)])
def test_predictions(name, weights, form, targets):
    y = (LABELS if "Classifier" in name else X[:, :2].astype(np.float32))[:, targets]
    mine, theirs = both(name, form(X), y, weights=weights)
    for queries in (form(QUERIES), None):
        assert mine.predict(queries).dtype == theirs.predict(queries).dtype
        if "Classifier" in name:
            assert_array_equal(mine.predict(queries), theirs.predict(queries))
            assert_allclose(mine.predict_proba(queries), theirs.predict_proba(queries))
        else:
            assert_allclose(mine.predict(queries), theirs.predict(queries), rtol=1e-5)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda m: m.NearestNeighbors().kneighbors(X),
        lambda m: m.NearestNeighbors().fit(X).kneighbors(X, 151),
        lambda m: m.NearestNeighbors().fit(X).kneighbors(None, 150),
        lambda m: m.NearestNeighbors().fit(X).kneighbors(X, 1.5),
        lambda m: m.NearestNeighbors().fit(X).kneighbors(X[:, :2]),
        lambda m: m.NearestNeighbors().fit(X * np.nan),
        lambda m: m.NearestNeighbors(algorithm="kd_tree", metric="cosine").fit(X),
        lambda m: m.NearestNeighbors(algorithm="ball_tree", p=0.5).fit(X),
        lambda m: m.NearestNeighbors(p=0.5).fit(X),
        lambda m: m.NearestNeighbors(leaf_size=0).fit(X),
        lambda m: m.NearestNeighbors(metric="precomputed").fit(X),
        lambda m: m.NearestNeighbors(algorithm="kd_tree").fit(scipy.sparse.csr_array(X)),
        lambda m: m.KNeighborsClassifier().fit(X, X[:, 0]),
        lambda m: m.KNeighborsClassifier().fit(X, LABELS[:, :1]),
        lambda m: m.RadiusNeighborsClassifier().fit(X, LABELS).predict(X + 9),
        lambda m: m.RadiusNeighborsRegressor().fit(X, X).predict(X + 9),
    ],
)
@pytest.mark.filterwarnings("error")
def test_errors_and_warnings_are_the_same(misuse):
    with pytest.raises((ValueError, TypeError, Warning)) as expected:
        misuse(neighbors)
    with pytest.raises(expected.type) as found:
        misuse(ours)
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize("name", PREDICTORS)
def test_the_answers_are_exact(name):
    options = {"radius": 0.5} if "Radius" in name else {"n_neighbors": 1}
    times = 1.7e9 + np.arange(6)[:, None]
    model = getattr(ours, name)(algorithm="brute", **options).fit(times, np.arange(6) % 3)
    queries = times.copy()
    times[:] = 0
    assert pickle.loads(pickle.dumps(model)).predict(queries).tolist() == [0, 1, 2] * 2


def test_no_neighbour_gives_nan_for_integer_targets_too():
    with pytest.warns(UserWarning, match="no neighbors"):
        assert np.isnan(ours.RadiusNeighborsRegressor().fit([[0]], [3]).predict([[9]]))


def test_a_callable_gets_floats():
    model = ours.NearestNeighbors(n_neighbors=1, metric=lambda a, b: abs(a - b).sum())
    assert model.fit(np.uint8([[250]])).kneighbors(np.uint8([[3]]))[0] == 247


WORDS = ["cat", "cot", "cut", "dog", "dig", "dug"]


@pytest.mark.parametrize(
    ("metric", "items"),
    [
        ("Levenshtein", WORDS),
        ("hamming", WORDS),
        (lambda a, b: len(set(a) ^ set(b)), WORDS),
        ("dtw", [[0, 0], [0, 1, 0], [1], [9, 9], [8], [9, 8, 9]]),
        ("gower", pd.DataFrame({"kind": [*"aaabbb"], "size": [1, None, 2, 5, 6, 7]})),
        (knncore.Metric("chi2"), [[1, 9], [2, 9], [1, 8], [9, 1], [9, 2], [8, 1]]),
        ("seuclidean", [[1, 9], [2, 9], [1, 8], [9, 1], [9, 2], [8, 1]]),
    ],
)
def test_knncores_own_measures(metric, items):
    model, y = ours.KNeighborsClassifier(1, metric=metric), [0, 0, 0, 1, 1, 1]
    assert cross_val_score(model, items, y, cv=3, error_score="raise").tolist() == [1, 1, 1]
    expected = knncore.search(items, items, 3, metric=metric)
    assert_array_equal(model.fit(items, y).kneighbors(items, 3), expected)
    assert model.predict(None).tolist() == y


def test_a_failed_fit_changes_nothing():
    model = ours.KNeighborsRegressor(1).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="float64 cannot hold"):
        model.fit([[2**53 + 1, 0]], [7])
    assert model.predict([[1]]) == 1


TSNE_SETTINGS = {"perplexity": 5, "init": "random", "max_iter": 250, "random_state": 0}


@pytest.mark.parametrize(
    ("transformer", "estimator"),
    [
        (ours.RadiusNeighborsTransformer(radius=0.25), DBSCAN(0.25)),
        (ours.KNeighborsTransformer(n_neighbors=3 * 5 + 1), TSNE(**TSNE_SETTINGS)),
        (ours.KNeighborsTransformer(n_neighbors=9), Isomap(n_neighbors=9)),
        (ours.RadiusNeighborsTransformer(radius=0.6), Isomap(n_neighbors=None, radius=0.6)),
    ],
)
def test_the_transformers_that_the_manual_advises(transformer, estimator):
    method = "fit_predict" if isinstance(estimator, DBSCAN) else "fit_transform"
    pipeline = make_pipeline(transformer, clone(estimator).set_params(metric="precomputed"))
    found, expected = (getattr(model, method)(X) for model in (pipeline, estimator))
    assert_allclose(np.abs(found), np.abs(expected), atol=1e-6)


def test_differences_that_the_manual_lists():
    models = both("NearestNeighbors", np.zeros((9, 2)), n_neighbors=1, metric="p", p=1)
    assert [model.kneighbors([[3, 4]])[0] for model in models] == [7, 5]
    assert [b"_sklearn_version" in pickle.dumps(model) for model in models] == [False, True]
    model = ours.NearestNeighbors(metric=lambda a, b: -a @ b, algorithm="ball_tree").fit(X)
    assert_array_equal(model.kneighbors(QUERIES)[1], np.argsort(-QUERIES @ X.T)[:, :5])


def test_a_fitted_estimator_can_stand_for_the_rows():
    theirs = neighbors.NearestNeighbors().fit(ours.NearestNeighbors().fit(X))
    assert_allclose(theirs.kneighbors(X), ours.NearestNeighbors().fit(theirs).kneighbors(X))


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (neighbors.BallTree(X, metric="manhattan"), {}),
        (neighbors.NearestNeighbors(algorithm="kd_tree", p=np.inf).fit(X), {}),
        (X, {"metric": "nan_euclidean", "metric_params": {"squared": True}}),
        (X, {"metric": lambda a, b, name: abs(a - b).sum(), "metric_params": {"name": 1}}),
    ],
)
def test_other_ways_to_name_a_measure(rows, options):
    mine, theirs = both("NearestNeighbors", rows, **options)
    assert_allclose(mine.kneighbors(QUERIES), theirs.kneighbors(QUERIES), rtol=1e-9)


@pytest.mark.parametrize("name", PREDICTORS)
def test_in_place_of_scikit_learns_classes(name, monkeypatch):
    y = np.arange(150.0) % 3
    expected = getattr(neighbors, name)().fit(X, y).predict(QUERIES)
    monkeypatch.setattr(neighbors, name, getattr(ours, name))
    assert_allclose(getattr(neighbors, name)().fit(X, y).predict(QUERIES), expected)


def test_after_another_library_has_patched_scikit_learn():
    program = f"""
from sklearn import neighbors
originals = {{name: getattr(neighbors, name) for name in {SEARCHERS}}}
for name, original in originals.items():
    patch = type(name, (original,), {{"fit": None, "__module__": original.__module__}})
    setattr(neighbors, name, patch)
from knncore import sklearn as ours
for name, original in originals.items():
    model = getattr(ours, name)().fit([[i] for i in range(9)], [7] * 9)
    assert isinstance(model, original)
    assert not hasattr(model, "predict") or model.predict([[1]]) == 7
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("column", ["_fit_X", "_fit_method", "query_radius"])
def test_columns_are_not_taken_for_attributes(column):
    for values, metric in [
        ([0.0, 1.0], "euclidean"),
        (["a", "b"], lambda a, b: float(any(a != b))),
    ]:
        frame = pd.DataFrame({column: values})
        model = ours.NearestNeighbors(n_neighbors=2, metric=metric).fit(frame)
        assert model.kneighbors(frame)[0].tolist() == [[0, 1], [0, 1]]


def test_numbers_under_a_boolean_measure_warn():
    for model in both("NearestNeighbors", X, metric="jaccard", algorithm="brute"):
        with pytest.warns(UserWarning, match="converted to boolean"):
            model.kneighbors(QUERIES)


def test_precomputed_duplicates_take_the_earliest_others():
    model = ours.NearestNeighbors(n_neighbors=2, metric="precomputed").fit(np.zeros((5, 5)))
    assert model.kneighbors()[1].tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]


@pytest.mark.filterwarnings("ignore:Precomputed sparse input was not sorted")
def test_a_sparse_matrix_needs_only_k_others():
    model = ours.NearestNeighbors(n_neighbors=1, metric="precomputed")
    model.fit(scipy.sparse.csr_array([[50, 4, 9], [4, 50, 6], [9, 6, 50]]))
    assert model.kneighbors()[1].tolist() == [[1], [0], [1]]
    model.fit(scipy.sparse.csr_array([[0, 4, 0], [4, 0, 6], [0, 6, 50]]))
    assert_array_equal(model.kneighbors(), [[[4], [4], [6]], [[1], [0], [1]]])
    with pytest.raises(ValueError, match="some samples have only 1 neighbors"):
        model.kneighbors(n_neighbors=2)


@pytest.mark.filterwarnings("ignore:Precomputed sparse input was not sorted")
@pytest.mark.parametrize("name", SEARCHERS)
@pytest.mark.parametrize("diagonal", [0, 2, 50, None])
@pytest.mark.parametrize("form", ["csr", "coo"])
def test_a_sparse_precomputed_matrix_gives_what_the_dense_one_does(name, diagonal, form):
    dense = np.random.default_rng(1).integers(0, 4, (30, 30)).astype(float)
    np.fill_diagonal(dense, 50 if diagonal is None else diagonal)
    # Sorted as scikit-learn likes it, but with the later of equal entries first.
    columns = 29 - np.argsort(dense[:, ::-1], kind="stable")[:, : 29 if diagonal is None else 30]
    values = np.take_along_axis(dense, columns, 1)
    offsets = np.arange(31) * columns.shape[1]
    graph = scipy.sparse.csr_array((values.ravel(), columns.ravel(), offsets)).asformat(form)

    def answers(matrix):
        model = getattr(ours, name)(metric="precomputed").fit(matrix, np.arange(30) % 4)
        for queries in None, matrix:
            if hasattr(model, "kneighbors"):
                yield from model.kneighbors(queries)
                yield model.kneighbors_graph(queries).indices
            if hasattr(model, "radius_neighbors"):
                yield from map(np.sort, model.radius_neighbors(queries, return_distance=False))
                found = model.radius_neighbors_graph(queries, 2, "distance", sort_results=True)
                yield from (found.data, found.indices, found.indptr)
            if name in PREDICTORS:
                yield model.predict(queries)
        if hasattr(model, "transform"):
            yield model.transform(matrix).sorted_indices().indices

    for found, expected in zip(answers(graph), answers(dense), strict=True):
        assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("weights", ["uniform", lambda d: 1 / (1 + d)])
def test_a_single_item_gets_one_prediction(name, weights):
    model = getattr(ours, name)(1, metric="levenshtein", weights=weights)
    assert model.fit(["cat", "horse"], [1, 2]).predict("cot").tolist() == [1]


WEIGHTS = RNG.random(150) ** 4
FRAME = pd.DataFrame(X, np.arange(150) * 2, [*"abcd"])


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("kind", [knncore.KNNClassifier, knncore.KNNRegressor])
def test_weights_are_routed_as_requested(kind):
    y, folds = np.arange(150) % 3, KFold(3)
    plain = make_pipeline(knncore.RangeScaler(), kind()).fit(X, y)
    assert plain.score(X, y) == kind(normalize="range").fit(X, y).score(X, y)
    with pytest.raises(ValueError, match=f"not explicitly set .* {kind.__name__}.score"):
        plain.score(X, y, sample_weight=WEIGHTS)

    model = kind().set_fit_request(sample_weight="votes").set_score_request(sample_weight=True)
    stored = pickle.dumps(clone(model).set_params(k=4))
    assert b"sklearn" not in stored
    params = {"votes": WEIGHTS, "sample_weight": 1 - WEIGHTS}
    expected = [
        kind(4, normalize="range").fit(X[a], y[a], WEIGHTS[a]).score(X[b], y[b], 1 - WEIGHTS[b])
        for a, b in folds.split(X)
    ]
    alone = pickle.loads(stored).set_params(normalize="range")
    assert cross_val_score(alone, X, y, cv=folds, params=params).tolist() == expected
    pipeline = make_pipeline(knncore.RangeScaler(), pickle.loads(stored))
    search = GridSearchCV(pipeline, {"rangescaler__low": [0]}, cv=folds).fit(X, y, **params)
    assert search.best_score_ == pytest.approx(np.mean(expected), rel=1e-12)


def test_requests_are_checked_and_belong_to_one_model():
    model = knncore.KNNClassifier()
    with pytest.raises(RuntimeError, match="enable_metadata_routing=True"):
        model.set_fit_request(sample_weight=True)
    with config_context(enable_metadata_routing=True):
        with pytest.raises(TypeError, match="score has no argument 'groups'"):
            model.set_score_request(groups=True)
        with pytest.raises(ValueError, match="valid identifier"):
            model.set_score_request(sample_weight="two words")
        twin = clone(model.set_partial_fit_request(classes=True))
        twin.set_partial_fit_request(sample_weight=True)
    names = {"classes", "sample_weight"}
    assert model.get_metadata_routing().consumes("partial_fit", names) == {"classes"}
    assert twin.get_metadata_routing().consumes("partial_fit", names) == names


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("rows", [X, FRAME, FRAME.set_axis([5, 6, 7, 8], axis=1), pl.DataFrame(X)])
def test_the_scaler_gives_frames_as_scikit_learns_does(output, rows):
    expected = MinMaxScaler().set_output(transform=output).fit_transform(rows)
    scaler = pickle.loads(pickle.dumps(clone(knncore.RangeScaler().set_output(transform=output))))
    with config_context(transform_output=output):
        configured = knncore.RangeScaler().fit_transform(rows)
        assert type(knncore.RangeScaler().set_output(transform="default").fit_transform(X)) is type(
            X
        )
    for found in scaler.set_output().fit_transform(rows), configured:
        assert (type(found), list(found.columns)) == (type(expected), list(expected.columns))
        assert_array_equal(getattr(found, "index", 0), getattr(expected, "index", 0))
        assert_allclose(found, expected, atol=1e-15)
        assert_allclose(scaler.inverse_transform(found), X)


def test_the_scaler_passes_names_along_a_pipeline():
    scale = make_column_transformer((knncore.RangeScaler(), ["c", "a"]))
    pipeline, y = make_pipeline(scale, knncore.RangeScaler(), knncore.KNNRegressor()), X[:, 0]
    expected = cross_val_score(pipeline, FRAME, y).mean()
    search = GridSearchCV(pipeline.set_output(transform="pandas"), {"knnregressor__k": [5]})
    assert search.fit(FRAME, y).best_score_ == pytest.approx(expected)
    names = ["rangescaler__c", "rangescaler__a"]
    assert search.best_estimator_[:-1].get_feature_names_out().tolist() == names
    assert search.best_estimator_[-1].feature_names_in_.tolist() == names


@pytest.mark.parametrize(
    "model",
    [
        knncore.RangeScaler(),
        knncore.KNNClassifier(metric="gower"),
        knncore.KNNRegressor(),
        knncore.KNNRegressor(normalize="standard"),
    ],
)
def test_the_features_that_fit_saw(model):
    assert not hasattr(model, "feature_names_in_")
    assert not hasattr(model, "n_features_in_")
    loaded = pickle.loads(pickle.dumps(model.fit(FRAME, np.arange(150))))
    assert_array_equal(loaded.feature_names_in_, np.array([*"abcd"], object), strict=True)
    assert loaded.n_features_in_ == 4
    for unnamed in X, pd.DataFrame(X):
        assert not hasattr(model.fit(unnamed, np.arange(150)), "feature_names_in_")


def test_knncores_own_estimators_do_not_import_scikit_learn():
    program = """
import sys
from knncore import *
KNNRegressor(1).fit(RangeScaler().fit_transform([[0], [1]]), [0, 1]).score([[0], [1]], [0, 1])
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_huge_name_of_a_metric_is_cut_short():
    with pytest.raises(ValueError, match="'metric' parameter") as caught:
        ours.NearestNeighbors(metric="z" * 100_000).fit([[0], [1]])
    assert len(str(caught.value)) < 1000
