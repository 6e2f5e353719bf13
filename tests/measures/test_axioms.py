import numpy as np
import pytest

from knncore import Metric, check_axioms

NAN = np.nan


@pytest.mark.parametrize(
    ("metric", "sample", "fails"),
    [
        ("sqeuclidean", [[0], [1], [2]], "triangle"),
        (Metric("minkowski", p=0.5), [[0, 0], [0, 1], [1, 1]], "triangle"),
        (Metric("minkowski", w=[1, 0]), [[0, 0], [0, 1]], "identity"),
        (Metric("seuclidean", V=[1, 0]), [[0, 0], [0, 1]], "identity"),
        (Metric("mahalanobis", VI=[[1, 1], [1, 1]]), [[1, 0], [0, 1]], "identity"),
        ("braycurtis", [[0, 1], [1, 1], [1, 0]], "triangle"),
        ("dice", [[0, 1], [1, 1], [1, 0]], "triangle"),
        ("yule", [[0, 1], [0, 0], [1, 0]], "triangle"),
        ("russellrao", [[0, 1]], "identity"),
        ("nan_euclidean", [[0, 0], [0, NAN], [0, 3]], "triangle"),
        ("osa", ["CA", "AC", "ABC"], "triangle"),
        ("dtw", [[0], [0, 0, 0], [2]], "triangle"),
        ("cosine", [[1, 2], [2, 4]], "identity"),
        ("cosine", [[1, 2, 3], [0.1, 0.2, 0.3]], "identity"),
        (lambda a, b: abs(a - b) + 1e-3, [0, 1e9, 2e9], "identity"),
        (lambda a, b: 0, [{"a": np.ones(2)}, {"a": np.zeros(2)}], "identity"),
        ("inner_product", [[1], [-1]], "non_negativity"),
        ("cie94", [[50, 60, 0], [50, 0, 5]], "symmetry"),
        (Metric("travel_time", graph=[[0, 1], [0, 0]], directed=True), [0, 1], "symmetry"),
        (lambda a, b: a - b, [1, 2], "non_negativity"),
        (lambda a, b: abs(len(a) - len(b)), ["ab", "cd"], "identity"),
    ],
)
def test_what_is_not_declared_has_a_counter_example(metric, sample, fails):
    metric = metric if isinstance(metric, Metric) else Metric(metric)
    report = check_axioms(metric, sample)
    assert fails not in metric.axioms
    assert not report.is_metric
    assert f"{fails} fails" in str(report)
    example = report.counterexamples[fails]
    first, last = (sample[example.positions[end]] for end in (0, -1))
    assert example.distances[0] == metric(first, last)


def test_rounding_is_not_held_against_a_metric():
    on_a_line = np.linspace(0, 1, 60)[:, None] * [0.1, 0.7, 1e-3] + 3
    assert check_axioms("euclidean", on_a_line).is_metric
    assert not check_axioms("euclidean", on_a_line, rtol=0, atol=0).is_metric
    assert check_axioms(lambda a, b: np.abs(a - b).sum(), np.vstack([on_a_line] * 2)).is_metric


def test_a_large_sample_is_thinned_and_positions_stay_its_own():
    report = check_axioms("sqeuclidean", np.arange(9000)[:, None], max_items=3)
    assert (report.n_items, report.triangle.positions) == (3, (0, 3000, 6000))
