"""Odd groups, and the cells that make them so."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2_contingency

from knncore._kernels.histograms.smoothing import smoothed
from knncore._measures.families.histograms import sparse_layout
from knncore.ensembles import Categories, Circular, Histograms, Joined, Regular, Space, unusual
from knncore.ensembles._space import likenesses_of, occupied_cells

SIZES = np.repeat([3, 30, 3000], 1500)


def grid(spread=0.0):
    return Space({name: Regular(6, 0, 6, spread=spread) for name in "xy"})


def histograms(space, counts):
    return Histograms(np.array(counts, float), np.arange(len(counts)), np.zeros(len(counts)), space)


@given(spreads=st.tuples(*[st.sampled_from([0, 0.4, 1])] * 3), n=st.sampled_from([1, 9, 400]))
def test_smoothing_applies_the_similarity_matrix(spreads, n):
    axes = {
        "a": Regular(3, 0, 3, spread=spreads[0], outside="bin"),
        "b": Circular(4, 0, 4, spread=spreads[1]),
        "c": Categories([0, 1], spread=spreads[2], outside="bin"),
    }
    space, rng = Space(axes, "bin"), np.random.default_rng(n)
    counts = rng.multinomial(n, np.ones(space.n_cells) / space.n_cells, 3)
    factor = space.embed(np.eye(space.n_cells), normalize=False)
    layout, sparse = sparse_layout(likenesses_of(space), 1), occupied_cells(space, "", counts)
    for n_cells in (0, space.n_cells):
        assert_allclose(
            smoothed(layout, sparse, n_cells, 2), (counts @ factor @ factor.T)[counts > 0]
        )


@pytest.mark.parametrize("spread", [0, 0.5])
@pytest.mark.parametrize("differences", ["none", "in every cell", "in one direction"])
def test_p_values_are_calibrated_at_every_size(spread, differences):
    rng = np.random.default_rng(0)
    shares = np.tile(rng.dirichlet(np.full(36, 0.5)), (len(SIZES), 1))
    if differences == "in every cell":
        shares = rng.dirichlet(100 * shares[0], len(SIZES))
    elif differences == "in one direction":
        shares *= np.exp(rng.normal(0, 0.5, (len(SIZES), 1)) * np.linspace(-1, 1, 36))
    counts = rng.multinomial(SIZES, shares / shares.sum(axis=1, keepdims=True))
    for p in unusual(histograms(grid(spread), counts)).p_values.reshape(3, -1):
        assert 0.45 < (p <= 0.5).mean() < 0.55
        assert 0.03 < (p <= 0.05).mean() < 0.075
        assert (p <= 0.001).mean() < 0.006


def test_sizes_that_all_differ_are_calibrated_too():
    rng = np.random.default_rng(0)
    sizes = np.sort(np.exp(rng.uniform(1, 8, 4500)).astype(int))
    found = unusual(histograms(grid(), rng.multinomial(sizes, rng.dirichlet(np.ones(36)))))
    assert_allclose((found.p_values <= 0.05).reshape(3, -1).mean(axis=1), 0.05, atol=0.02)


def test_two_groups_get_the_g_test():
    counts = np.random.default_rng(3).multinomial(2000, np.ones(36) / 36, 2)
    expected = chi2_contingency(counts, lambda_="log-likelihood").pvalue
    assert_allclose(unusual(histograms(grid(), counts)).p_values, expected, atol=0.04)


def accounts(size_of_fraud):
    rng = np.random.default_rng(0)
    sizes = np.append(size_of_fraud, rng.choice([4, 20, 70, 400], 2099))
    owners = np.arange(2100).repeat(sizes)
    records = rng.normal(2, 1, (len(owners), 2)).clip(0, 5.9)
    records[: 4 + size_of_fraud // 20] = 5.5, 0.5
    return records, owners


@pytest.mark.parametrize("size", [6, 60, 600])
@pytest.mark.parametrize("space", [grid(), Joined([grid(), Space({"y": Regular(2, 0, 6)})])])
def test_a_planted_fraud_comes_first_and_is_explained(space, size):
    found = space.encode(*accounts(size))
    scores, p_values = unusual(found)
    assert scores.argmax() == 0
    assert p_values[0] < 1e-5
    assert_array_equal(p_values, np.exp(-scores))
    assert space.contrast(found.counts_of(0), found)[0].description == "x 5 to 6, y 0 to 1"


def test_the_form_of_the_counts_and_the_threads_change_nothing():
    space, (records, owners) = grid(0.3), accounts(60)
    expected = unusual(space.encode(records, owners), threads=1).scores
    assert_array_equal(
        unusual(space.encode(records, owners, sparse=True), threads=2).scores, expected
    )
    backwards = space.encode(records, owners, order=range(2099, -1, -1))
    assert_allclose(unusual(backwards).scores[::-1], expected, atol=1e-6)


@pytest.mark.parametrize("weight", [1e-6, 0.3, 1e3, 1e200])
def test_weights_of_any_size_keep_the_fraud_in_sight(weight):
    records, owners = accounts(60)
    found = unusual(grid().encode(records, owners, weights=np.full(len(owners), weight)))
    assert (found.scores > found.scores[0]).sum() < 3
    assert (found.p_values < 0.01).mean() < 0.03


def test_a_step_to_a_neighbouring_cell_is_less_odd():
    counts = np.tile([20, 1, 1, 1, 1, 1], (40, 1))
    counts[0], counts[1] = [12, 9, 1, 1, 1, 1], [12, 1, 1, 1, 1, 9]
    near, far = unusual(histograms(Space({"x": Regular(6, 0, 6)}), counts)).scores[:2]
    assert near == pytest.approx(far)
    near, far = unusual(histograms(Space({"x": Regular(6, 0, 6, spread=0.7)}), counts)).scores[:2]
    assert far > 1.5 * near
    assert unusual(histograms(Space({"x": Regular(6, 0, 6, spread=1)}), counts)).scores.max() < 0.01


def test_most_months_of_the_buoys_are_usual(shared):
    readings = dict(np.load(shared / "tao_elnino.npz"))
    space = Space.infer(readings, ["longitude", "latitude", "sea_temp"])
    found = unusual(space.encode(readings, by=["year", "month"]))
    assert 0 < (found.p_values < 0.05).mean() < 0.08


@pytest.mark.parametrize(
    "counts", [np.empty((0, 36)), np.ones((1, 36)), np.zeros((3, 36)), np.eye(36)[[0] * 9]]
)
def test_with_nothing_to_compare_nothing_is_odd(counts):
    assert unusual(histograms(grid(0.5), counts)).p_values.tolist() == [1] * len(counts)


def test_huge_spaces_and_other_things():
    rng, owners = np.random.default_rng(0), np.arange(5000) % 50
    records = rng.random((5000, 20)) * np.where(owners, 1, 0.1)[:, None]
    plain, spread = (Space({i: Regular(10, 0, 1, spread=s) for i in range(20)}) for s in (0, 0.5))
    assert unusual(plain.encode(records, owners, sparse=True)).scores.argmax() == 0
    with pytest.raises(ValueError, match="With a spread, unusual takes"):
        unusual(spread.encode(np.vstack([records, records / 2]), np.tile(owners, 2), sparse=True))
    with pytest.raises(TypeError, match="what encode returns"):
        unusual(np.ones((3, 3)))


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 30)), min_size=36, max_size=36))
def test_contrasts_add_up_to_the_g_statistic(pairs):
    a, b = np.array(pairs).T + np.eye(36)[0]
    cells, space = grid().contrast(a, b, None), grid()
    statistic = chi2_contingency([a, b], lambda_="log-likelihood").statistic
    assert sum(cell.score**2 for cell in cells) == pytest.approx(statistic, abs=1e-9)
    assert all((cell.score > 0) == (cell.observed > cell.expected) for cell in cells)
    assert [abs(cell.score) for cell in cells] == sorted(
        (abs(c.score) for c in cells), reverse=True
    )
    assert space.contrast(occupied_cells(space, "a", a), [b / 2, b / 2], top=2) == cells[:2]


def test_contrast_rounds_and_refuses():
    space = Space({"x": Regular(3, 0, 1)})
    assert (
        str(space.contrast([1234, 0, 0], [1, 1, 1], 1)[0])
        == "x 0.3333 to 0.6667: 0 where 411 would be usual"
    )
    assert space.contrast([1, 2, 3], [2, 4, 6]) == []
    with pytest.raises(ValueError, match="b has no records"):
        space.contrast([1, 0, 0], [0, 0, 0])


@pytest.mark.parametrize("n_groups", [6, 40])
def test_spread_records_count_once(n_groups):
    records = np.random.default_rng(0).random((10 * n_groups, 2)) * 6
    records[: 3 * n_groups, 0] = np.nan
    found = grid().encode(records, np.arange(len(records)) % n_groups)
    assert unusual(found).p_values.min() > 0.01
