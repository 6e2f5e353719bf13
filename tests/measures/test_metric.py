import numpy as np
import pytest

from knncore import Metric, list_metrics, pairwise


def test_names_take_aliases_and_any_letter_case():
    assert Metric("CityBlock") == Metric("l1") == Metric("manhattan")
    assert len({Metric("minkowski", p=3), Metric("pnorm", p=3.0), Metric("minkowski")}) == 2
    assert [Metric(name).name for name in list_metrics()] == list_metrics()


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'euclidean'"):
        Metric("euclidian")
    with pytest.raises(TypeError, match="metric is 2"):
        pairwise([[1]], metric=2)


@pytest.mark.parametrize(
    "params",
    [
        {"p": 0},
        {"p": -1},
        {"p": np.nan},
        {"w": [1, -1]},
        {"w": [np.nan]},
        {"w": [0, 0]},
        {"w": [[1]]},
    ],
)
def test_parameters_that_define_no_distance_are_refused_at_once(params):
    with pytest.raises(ValueError, match=f"^{next(iter(params))} "):
        Metric("minkowski", **params)


def test_unknown_parameters_are_refused():
    with pytest.raises(TypeError, match="no parameter 'p'"):
        Metric("cosine", p=2)


def test_weights_must_match_the_width():
    with pytest.raises(ValueError, match="w has 2 values, but the rows have 3"):
        pairwise(np.ones((1, 3)), metric=Metric("minkowski", w=[1, 2]))


def test_a_metric_cannot_be_changed():
    w = np.ones(2)
    metric = Metric("minkowski", w=w)
    w[0] = 100
    assert metric([0, 0], [3, 4]) == 5
    with pytest.raises(AttributeError):
        metric.name = "cosine"
    with pytest.raises(TypeError):
        metric.params["p"] = 1


def test_axioms_follow_the_parameters():
    assert Metric("euclidean").axioms == {"non_negativity", "identity", "symmetry", "triangle"}
    assert "triangle" not in Metric("minkowski", p=0.5).axioms
    assert "identity" not in Metric("minkowski", w=[1, 0]).axioms
    assert Metric("inner_product").larger_is_nearer


def test_calling_takes_two_single_rows():
    with pytest.raises(ValueError, match="1-D and equally long"):
        Metric("euclidean")([1, 2], [1, 2, 3])
