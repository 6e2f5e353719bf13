"""Distance matrices and selection."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

import knncore
from datasets import gaussian, normal

TABLE = "Distance matrices and selection"


@pytest.mark.parametrize(("metric", "target"), [("euclidean", 1.5), ("cityblock", 5)])
def test_pairwise(metric, target, race, report, threads):
    a, b = gaussian(4000, 64, 4000, np.float64)
    best, results = race(
        lambda: knncore.pairwise(a, b, metric=metric),
        {
            "SciPy": lambda: cdist(a, b, metric),
            "scikit-learn": lambda: pairwise_distances(a, b, metric),
            "scikit-learn with n_jobs": lambda: pairwise_distances(a, b, metric, n_jobs=threads),
        },
    )
    assert_allclose(results["knncore"], results["SciPy"], rtol=1e-13)
    report(TABLE, f"pairwise 4,000² × 64 float64, {knncore.Metric(metric).name}", best, target)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_top_k(dtype, race, report):
    values = normal(500, 100_000).astype(dtype)
    best, results = race(
        lambda: knncore.top_k(values, 10), {"NumPy": lambda: np.argpartition(values, 10)[:, :10]}
    )
    expected = np.sort(np.take_along_axis(values, results["NumPy"], axis=1))
    assert_array_equal(results["knncore"][0], expected)
    report(TABLE, f"top_k of 500 × 100,000 {dtype}, k = 10", best, 5)
