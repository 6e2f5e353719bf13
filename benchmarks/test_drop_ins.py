"""Each drop-in against its original, which gets the best of several settings."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import spatial
from sklearn import cluster, impute, neighbors
from sklearn.datasets import make_blobs

import knncore.scipy
import knncore.sklearn
from datasets import SHARED, bunny, existing, gaussian, normal, uniform

TABLE = "Drop-ins"
SETTINGS = {
    "SciPy": {"leafsize": 16},
    "SciPy, midpoint splits": {"leafsize": 32, "balanced_tree": False, "compact_nodes": False},
}


@pytest.fixture
def race_trees(race):
    def run(rows, call, repeats=1, **options):
        rivals = {
            name: partial(call, spatial.KDTree(rows, **settings, **options))
            for name, settings in SETTINGS.items()
        }
        return race(partial(call, knncore.scipy.KDTree(rows, **options)), rivals, repeats)

    return run


def test_build(race, report):
    rows, _ = uniform(10**6, 3, 0, np.float64)
    rivals = {name: partial(spatial.KDTree, rows, **each) for name, each in SETTINGS.items()}
    best, _ = race(partial(knncore.scipy.KDTree, rows), rivals)
    report(TABLE, "`KDTree`, 1M × 3: build", best, 2.5)


@pytest.mark.parametrize(
    ("case", "load", "k", "target"),
    [
        ("1M × 3: `query`, k = 1", partial(uniform, 10**6, 3, 10**6), 1, 5),
        ("1M × 3: `query`, k = 10", partial(uniform, 10**6, 3, 10**6), 10, 5),
        ("100,000 × 64: `query`, k = 10", partial(gaussian, 100_000, 64, 500), 10, 30),
    ],
)
def test_query(case, load, k, target, race_trees, report, threads):
    rows, queries = load(np.float64)
    best, found = race_trees(rows, lambda tree: tree.query(queries, k, workers=threads))
    assert_array_equal(found["knncore"][1], found["SciPy"][1])
    report(TABLE, f"`KDTree`, {case}", best, target)


def test_one_point(race_trees, report):
    rows, queries = uniform(10**6, 3, 5000, np.float64)
    best, found = race_trees(rows, lambda tree: [tree.query(point) for point in queries])
    assert_allclose(found["knncore"], found["SciPy"])
    each = {name: seconds / len(queries) for name, seconds in best.items()}
    report(TABLE, "`KDTree`, 1M × 3: `query` for one point", each, 2)


@pytest.mark.parametrize(("n_queries", "radius"), [(10**6, 0.0134), (100_000, 0.029)])
def test_query_ball_point(n_queries, radius, race_trees, report, threads):
    rows, queries = uniform(10**6, 3, n_queries, np.float64)
    best, found = race_trees(
        rows, lambda tree: tree.query_ball_point(queries, radius, workers=threads)
    )
    assert found["knncore"].tolist() == found["SciPy"].tolist()
    size = np.mean([len(ids) for ids in found["SciPy"]])
    report(TABLE, f"`KDTree`, 1M × 3: `query_ball_point`, lists of {size:.0f}", best, 2)


@pytest.mark.parametrize(
    ("case", "radii", "weighted"),
    [
        ("evenly up to 0.05", np.linspace(0.002, 0.05, 25), False),
        ("evenly up to 0.1", np.linspace(0.004, 0.1, 25), False),
        ("in equal ratios up to 0.2", np.geomspace(0.002, 0.2, 25), False),
        ("evenly up to 0.1, with weights", np.linspace(0.004, 0.1, 25), True),
    ],
)
def test_count_neighbors(case, radii, weighted, race_trees, report):
    rows, _ = uniform(100_000, 3, 0, np.float64)
    weights = np.random.default_rng(1).random(len(rows)) if weighted else None
    best, found = race_trees(
        rows, lambda tree: tree.count_neighbors(tree, radii, 2, weights, False), boxsize=1
    )
    assert_allclose(found["knncore"], found["SciPy"], rtol=1e-10)
    report(TABLE, f"`count_neighbors`, 100,000 in a periodic box, 25 radii {case}", best, 8)


@pytest.mark.parametrize("n_rows", [2000, 10_000])
def test_pdist(n_rows, race, report):
    rows = normal(n_rows, 64).astype(np.float64)
    rivals = {"SciPy": partial(spatial.distance.pdist, rows)}
    best, found = race(partial(knncore.scipy.pdist, rows), rivals)
    assert_allclose(found["knncore"], found["SciPy"], rtol=1e-14)
    report(TABLE, f"`pdist`, Euclidean, {n_rows:,} × 64", best, 6)


@pytest.mark.parametrize(("case", "shift"), [("a noisy copy", 0), ("a distant copy", 0.3)])
def test_directed_hausdorff(case, shift, race, report):
    u, v = (points.astype(np.float64) for points in bunny())
    v += shift
    rivals = {"SciPy": partial(spatial.distance.directed_hausdorff, u, v)}
    best, found = race(partial(knncore.scipy.directed_hausdorff, u, v), rivals)
    assert_allclose(found["knncore"], found["SciPy"])
    report(TABLE, f"`directed_hausdorff`, the bunny and {case}", best, 1)


def test_imputer(race, report):
    rows = normal(8000, 14).astype(np.float64)
    rows[np.random.default_rng(1).random(rows.shape) < 0.08] = np.nan
    rivals = {"scikit-learn": partial(impute.KNNImputer().fit_transform, rows)}
    best, found = race(partial(knncore.sklearn.KNNImputer().fit_transform, rows), rivals)
    assert_allclose(found["knncore"], found["scikit-learn"], atol=1e-12)
    report(TABLE, "`KNNImputer`, 8,000 × 14 with 8% missing", best, 20)


def originals(kind, rows, algorithms, **options):
    return {
        f"scikit-learn, {name}": partial(kind(algorithm=name, **options).fit, rows)
        for name in algorithms
    }


def test_local_outlier_factor(race, report, threads):
    data = np.load(existing(SHARED / "letter.npz"))
    rows = np.vstack([data["x_train"], data["x_test"]]).astype(np.float64)
    rivals = originals(neighbors.LocalOutlierFactor, rows, ["brute", "kd_tree"], n_jobs=threads)
    best, found = race(partial(knncore.sklearn.LocalOutlierFactor().fit, rows), rivals)
    scores = [found[name].negative_outlier_factor_ for name in ("knncore", "scikit-learn, brute")]
    assert np.median(abs(np.subtract(*scores))) < 0.01  # Many distances tie.
    report(TABLE, "`LocalOutlierFactor`, Letter", best, 5)


@pytest.mark.parametrize(
    ("case", "eps", "min_samples"), [("uniform", 0.02, 5), ("blobs", 0.2, 10), ("blobs", 0.6, 50)]
)
def test_dbscan(case, eps, min_samples, race, report, threads):
    rows, _ = uniform(150_000, 3, 0, np.float64)
    if case == "blobs":
        rows, _ = make_blobs(150_000, 3, centers=20, random_state=0)
    options = {"eps": eps, "min_samples": min_samples}
    rivals = originals(cluster.DBSCAN, rows, ["kd_tree"], n_jobs=threads, **options)
    best, found = race(partial(knncore.sklearn.DBSCAN(**options).fit, rows), rivals)
    assert_array_equal(found["knncore"].labels_, found["scikit-learn, kd_tree"].labels_)
    size = 1 + 2 * knncore.Index(rows).count_pairs(eps) / len(rows)
    case = f"{case}, {size:.0f} within `eps`, `min_samples={min_samples}`"
    report(TABLE, f"`DBSCAN`, 150,000 × 3 {case}", best, 8)
