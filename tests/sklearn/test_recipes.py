"""The recipes for other libraries give what each library's own exact search gives."""

import doctest
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.cluster import HDBSCAN
from sklearn.datasets import make_blobs, make_classification, make_moons
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors._base import NeighborsBase
from threadpoolctl import threadpool_limits

import knncore.sklearn

RECIPES = Path(__file__).parents[2] / "docs/recipes"


def read_page(name):
    """Returns the text before the first heading, and the sections by their titles."""
    text = (RECIPES / name).read_text("utf-8").replace("```", "")
    opening, *pieces = re.split(r"^## (.+)\n", text, flags=re.MULTILINE)
    return opening, dict(zip(pieces[::2], pieces[1::2], strict=True))


OPENING, SECTIONS = read_page("other-libraries.md")
UMAP_OPENING, UMAP_SECTIONS = read_page("umap.md")


@pytest.fixture(autouse=True)
def one_openmp_thread():
    # TSNE's threads spin while they wait, which is slow beside other tests.
    with threadpool_limits(1, "openmp"):
        yield


def execute(text, names):
    for example in doctest.DocTestParser().get_examples(text):
        exec(example.source, names)
    return names


def follow(title, **data):
    """Runs a section of other-libraries.md on other data, and returns its variables."""
    return execute(SECTIONS[title], execute(OPENING, {}) | data)


def check_printed(name, text):
    test = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    assert doctest.DocTestRunner().run(test).failed == 0


@contextmanager
def forbidden(*targets):
    with ExitStack() as stack:
        for target in targets:
            stack.enter_context(patch(target, side_effect=AssertionError(f"{target} was called")))
        yield


@contextmanager
def no_search_by_sklearn():
    fit = NeighborsBase._fit

    def checked_fit(self, *arguments, **options):
        assert self.metric == "precomputed" or type(self).__module__.startswith("knncore")
        return fit(self, *arguments, **options)

    with patch.object(NeighborsBase, "_fit", checked_fit):
        yield


def blobs(n_rows, copies=0):
    """Far-apart groups, in which the first row has `copies` duplicates."""
    X, y = make_blobs(n_rows, n_features=5, centers=8, center_box=(-40, 40), random_state=1)
    X[1 : copies + 1], y[1 : copies + 1] = X[0], y[0]
    return X, y


@pytest.mark.parametrize("title", [title for title in SECTIONS if title != "scanpy"])
def test_sections_run_as_printed(title):
    check_printed(title, OPENING + SECTIONS[title])


def test_tsne_gives_the_same_embedding():
    X = blobs(200)[0]
    with no_search_by_sklearn():
        names = follow("TSNE and Isomap", X=X)
    own = TSNE(**names["tsne"].get_params() | {"metric": "euclidean"})
    assert_allclose(names["embedding"], own.fit_transform(X), atol=1e-3)


def test_tsne_keeps_duplicates_with_their_group():
    X, y = blobs(200, copies=4)
    embedding = follow("TSNE and Isomap", X=X)["embedding"]
    assert_array_equal(neighbors.KNeighborsClassifier(5).fit(embedding, y).predict(embedding), y)


def pairs_of_groups():
    """One round of links joins only the pairs."""
    return make_blobs(400, centers=[[0, 0], [30, 0], [500, 0], [500, 40]], random_state=0)[0]


@pytest.mark.parametrize(
    "X",
    [
        pytest.param(blobs(600)[0], id="separate"),
        pytest.param(pairs_of_groups(), id="pairs"),
        pytest.param(make_moons(400, noise=0.06, random_state=0)[0], id="moons"),
        pytest.param(blobs(600, copies=4)[0], id="few duplicates"),
        pytest.param(blobs(600, copies=15)[0], id="duplicates beyond min_samples"),
        pytest.param(blobs(600, copies=40)[0], id="duplicates beyond k"),
    ],
)
def test_hdbscan_gives_the_same_clusters(X):
    with no_search_by_sklearn():
        names = follow("HDBSCAN", X=X)
    model = names["model"]
    own = HDBSCAN(**model.get_params() | {"metric": "euclidean"}).fit(X)
    assert names["graph"].nnz < 70 * len(X)
    assert adjusted_rand_score(names["labels"], own.labels_) == 1
    assert_array_equal(names["labels"] == -1, own.labels_ == -1)
    # The strengths depend on each row's core distance, and the cuts on the links between groups.
    assert_allclose(model.probabilities_, own.probabilities_, atol=1e-9)
    for cut in np.geomspace(0.05, 600, 60):
        assert adjusted_rand_score(*(m.dbscan_clustering(cut, 2) for m in (model, own))) == 1


def imbalanced():
    return make_classification(300, n_features=6, weights=[0.75], flip_y=0.1, random_state=0)


def test_smote_makes_the_same_rows():
    from imblearn.over_sampling import SMOTE

    X, y = imbalanced()
    with no_search_by_sklearn():
        names = follow("imbalanced-learn", X=X, y=y)
    X_own, y_own = SMOTE(k_neighbors=5, random_state=0).fit_resample(X, y)
    assert_array_equal(names["X_more"], X_own)
    assert_array_equal(names["y_more"], y_own)


def table_of_samplers():
    for line in re.findall(r"^\| `.*", SECTIONS["imbalanced-learn"], flags=re.MULTILINE):
        samplers, arguments, (code,) = (re.findall("`(.+?)`", c) for c in line.split("|")[1:4])
        yield from (pytest.param(name, arguments, code, id=name) for name in samplers)


@pytest.mark.parametrize(("name", "arguments", "code"), list(table_of_samplers()))
def test_each_sampler_in_the_table_gives_the_same_rows(name, arguments, code):
    from imblearn import over_sampling, under_sampling

    sampler = getattr(over_sampling, name, None) or getattr(under_sampling, name)
    options = {
        "SMOTENC": {"categorical_features": [0]},
        "KMeansSMOTE": {"kmeans_estimator": 2, "cluster_balance_threshold": 0.1},
        "NearMiss": {"version": 3},
    }.get(name, {})
    if "random_state" in sampler(**options).get_params():
        options["random_state"] = 0
    X, y = imbalanced()
    X[:, 0] = X[:, 0] > 0
    estimator = eval(code, vars(knncore.sklearn) | {"k": 5})
    with no_search_by_sklearn():
        found = sampler(**options, **dict.fromkeys(arguments, estimator)).fit_resample(X, y)
    own = sampler(**options, **dict.fromkeys(arguments, 5)).fit_resample(X, y)
    assert len(own[1]) != len(y)
    assert_array_equal(found[0], own[0])
    assert_array_equal(found[1], own[1])


def check_umap(n_rows, copies=0):
    """Returns the rows and the model, once new rows have landed where they belong."""
    X, y = blobs(n_rows + 100, copies)
    X, y, new, y_new = X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]
    new[0], y_new[0] = X[0], y[0]
    names = execute(UMAP_OPENING, {}) | {"X": X, "new": new}
    with forbidden("umap.umap_.nearest_neighbors", "umap.distances.numba_aware_pairwise_distances"):
        execute(UMAP_SECTIONS["Fit and transform"], names)
    embedding, placed = names["embedding"], names["placed"]
    assert neighbors.KNeighborsClassifier(5).fit(embedding, y).score(placed, y_new) > 0.95
    # Within its group too, a new row is nearer to its nearest row than to the others.
    nearest = neighbors.NearestNeighbors().fit(X).kneighbors(new, 1)[1][:, 0]
    apart = np.linalg.norm(placed[:, None] - embedding, axis=2)
    assert np.median(apart[range(100), nearest]) < 0.5 * np.median(apart[y_new[:, None] == y])
    return X, names["model"]


def check_umap_graph(copies):
    from umap import UMAP

    X, model = check_umap(500, copies)
    own = UMAP(n_neighbors=15, transform_mode="graph").fit(X)
    assert_same_graph(model.graph_, own.graph_, copies)


def check_scanpy(copies):
    import scanpy as sc

    X = blobs(500, copies)[0]
    with no_search_by_sklearn():
        cells = follow("scanpy", X=X)["cells"]
    own = sc.pp.neighbors(sc.AnnData(X), n_neighbors=15, copy=True)
    assert_same_graph(cells.obsp["connectivities"], own.obsp["connectivities"], copies)
    assert cells.obsp["distances"].nnz == own.obsp["distances"].nnz + 2 * len(X)


def assert_same_graph(graph, own, copies):
    # Which duplicate a row takes as its last neighbour is a tie. UMAP's layout drops weights
    # below 1/500.
    rest = slice(copies + 1 if copies else 0, None)
    assert_allclose(graph.toarray()[rest, rest], own.toarray()[rest, rest], atol=2.1e-3)
    assert_allclose(graph.toarray()[0, 1 : copies + 1], 1)


@pytest.mark.skipif(not find_spec("scanpy"), reason=".ci/run installs umap-learn and scanpy")
def test_umap_and_scanpy(tmp_path):
    # In one process, so that Numba compiles once, and not in this one, since Numba's threads
    # would not survive other tests' forks. Less optimised code compiles sooner, but must not
    # stay in Numba's cache.
    settings = {
        "NUMBA_OPT": "1",
        "NUMBA_LOOP_VECTORIZE": "0",
        "NUMBA_NUM_THREADS": "1",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    subprocess.run([sys.executable, __file__], env=os.environ | settings, cwd=tmp_path, check=True)
    assert (tmp_path / "umap.png").exists()


if __name__ == "__main__":
    check_printed("umap.md", UMAP_OPENING + "".join(UMAP_SECTIONS.values()))
    check_printed("scanpy", OPENING + SECTIONS["scanpy"])
    for copies in (0, 4):
        check_umap_graph(copies)
        check_scanpy(copies)
    check_umap(500, copies=40)
    check_umap(4200, copies=4)  # UMAP's own search changes at 4,096 rows.
