"""Each diagnostic, on data whose answer is known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import cdist

from knncore import KNNClassifier, KNNRegressor
from knncore.diagnostics import check_scales, drift, emptiness, novelty, select_features


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan"])
def test_a_curved_sheet_in_50_dimensions_measures_about_3(rng, copies, metric):
    sheet = np.sin(rng.random((3000, 3)) @ rng.standard_normal((3, 50))).repeat(copies, 0)
    found = emptiness(sheet, metric=metric)
    assert found.intrinsic_dimension == pytest.approx(3, abs=0.25)
    assert not found.is_too_empty


def test_density_and_contrast(rng):
    x = rng.random((256, 4))
    ordered, found = np.sort(cdist(x, x)), emptiness(x)
    assert found.density == 4
    assert found.contrast == pytest.approx(np.median(ordered[:, -1] / ordered[:, 1]) - 1)
    assert "say little" in str(emptiness(rng.random((256, 400))))
    assert emptiness(["a", "abc", "hello", "help"], metric="edit").density is None


@pytest.mark.parametrize("x", [np.empty((0, 2)), [[1, 2]], [[1], [2]], np.ones((50, 3))])
def test_too_few_distinct_rows(x):
    with pytest.raises(ValueError, match="at least 3"):
        emptiness(x)


@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
def test_novelty_raises_false_alarms_at_its_level(rng, metric):
    def draw(n):
        return rng.standard_normal((n, 5)) * [1, 1, 1, 10, 100]

    options = {"metric": metric, "normalize": "standard"}
    p = np.concatenate([novelty(draw(500), draw(500), **options).p_values for _ in range(40)])
    for level in (0.01, 0.05, 0.5):
        assert (p <= level).mean() == pytest.approx(level, rel=0.2)


def test_novelty_finds_outliers_and_ignores_ties(rng):
    x = rng.standard_normal((199, 3))
    assert novelty(x, x[:20] + 10).p_values.tolist() == [0.005] * 20
    assert novelty(np.ones((50, 2)), [1, 1]).p_values == 1
    assert novelty(x, np.empty((0, 3))).is_novel.shape == (0,)


@pytest.mark.parametrize("sizes", [(150, 30), (30, 150)])
@pytest.mark.parametrize("ties", [False, True])
def test_drift_raises_false_alarms_at_its_level(rng, sizes, ties):
    def draw(n):
        return rng.integers(3, size=(n, 2)) if ties else rng.standard_normal((n, 4))

    results = [drift(*map(draw, sizes), level=0.1, permutations=49, seed=s) for s in range(400)]
    assert np.mean([result.has_drifted for result in results]) == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize(("width", "shift", "scale"), [(3, 0.7, 1), (50, 0, 1.2), (50, 0, 0.85)])
def test_drift_finds_a_shift_and_a_change_of_spread(rng, width, shift, scale):
    x, batch = rng.standard_normal((1000, width)), rng.standard_normal((100, width))
    assert drift(x, scale * batch + shift).p_value <= 0.005


def test_what_the_reports_hold(rng):
    x = rng.random((199, 2))
    found = novelty(x, [[0.5, 0.5], [9, 9], [3, 3]])
    assert (found.least_p_value, found.most_unusual) == (1 / 200, 1)
    apart = drift(x, x[:50] + 5)
    assert (apart.own_share, apart.expected_share) == (1, 49 / 248)
    assert emptiness(x, max_rows=50).contrast != emptiness(x).contrast


def test_drift_in_a_table_with_a_new_category(rng):
    x = pd.DataFrame({"size": rng.random(200), "shop": rng.choice(["a", "b"], 200)})
    batch = {"shop": rng.choice(["a", "c"], 50), "size": rng.random(50)}
    assert drift(x, batch, metric="gower").has_drifted


@pytest.mark.parametrize("seed", range(5))
def test_noise_columns_are_dropped(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((600, 10))
    signal = x[:, 2] + x[:, 7] + 0.3 * rng.standard_normal(600)
    for model, y in [(KNNRegressor(9), signal), (KNNClassifier(9), signal > 0)]:
        found = select_features(model, x, y)
        assert sorted(found.selected) == [2, 7]
        assert found.scores[-1] > found.score_of_all > found.score_of_none


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, dict])
def test_features_that_help_only_together(rng, form):
    x = dict(zip("abcde", rng.standard_normal((5, 400)), strict=True))
    y = x["b"] * x["d"] > 0
    x["b"][:5] = np.nan
    found = select_features(KNNClassifier(metric="gower"), form(x), y)
    assert (found.selected, found.dropped) == (("b", "d"), ("a", "c", "e"))


def test_a_feature_that_drowns_the_others(rng):
    x = pd.DataFrame(rng.random((99, 4)) * [1, 1000, 2, 0], columns=["age", "pay", "rooms", "none"])
    with pytest.warns(UserWarning, match="'pay' makes up"):
        assert check_scales(x).dominant == ("pay",)
    with pytest.warns(UserWarning, match="'pay' makes up"):
        select_features(KNNRegressor(), x, x.age)
    assert check_scales(x.drop(columns="pay")).dominant == check_scales(x * 0).dominant == ()
    assert check_scales(rng.random((99, 3)) * [1e5, 5e4, 1], warn=False).dominant == (0, 1)


@pytest.mark.parametrize("seed", range(4))
def test_features_that_are_flags(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 2, (600, 6))
    assert sorted(select_features(KNNClassifier(), x, x[:, :3].sum(1) >= 2).selected) == [0, 1, 2]
    y = np.repeat([0, 1], 300)
    x = np.column_stack([rng.random((600, 3)), np.where(rng.random(600) < 0.9, y, 1 - y)])
    assert select_features(KNNClassifier(), x, y).selected == (3,)
    with pytest.raises(ValueError, match="tied to these columns"):
        select_features(KNNClassifier(metric="haversine"), x[:, :2], y)


def test_novelty_says_when_it_cannot_tell_and_which_query_is_farthest(rng):
    assert "too few training rows" in str(novelty(rng.random((15, 2)), [1e6, 1e6]))
    assert "query 1," in str(novelty(rng.random((200, 2)), [[2, 2], [1e6, 1e6]]))
