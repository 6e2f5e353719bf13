"""Counts become vectors and similarities."""

import colorsys
import functools

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import knncore
from knncore import ensembles
from knncore.ensembles import Categories, Circular, Regular, Space

spreads = st.sampled_from([0, 0.3, 0.999, 1])
outsides = st.sampled_from(["error", "bin"])
axes = st.one_of(
    st.builds(Regular, st.integers(1, 5), st.just(0), st.just(1), spread=spreads, outside=outsides),
    st.builds(Circular, st.integers(1, 6), st.just(0), st.just(1), spread=spreads),
    st.builds(Categories, st.integers(1, 4).map(range), spread=spreads, outside=outsides),
)


def matrix_of(axis, size):
    n = axis.n_bins + (isinstance(axis, Categories) and axis.outside == "bin")
    steps = np.abs(np.subtract.outer(range(n), range(n)))
    steps = {Circular: np.minimum(steps, n - steps), Categories: steps > 0}.get(type(axis), steps)
    matrix = np.eye(size)
    matrix[:n, :n] = axis.spread**steps
    return np.ones((size, size)) if axis.spread == 1 else matrix


@given(
    axes=st.lists(axes, min_size=1, max_size=3),
    missing=st.sampled_from(["spread", "bin"]),
    power=st.sampled_from([1, 0.5, 0.3]),
)
def test_against_the_explicit_kronecker_matrix(isa, axes, missing, power):
    space = Space(dict(enumerate(axes)), missing=missing)
    counts = np.random.default_rng(0).poisson(0.7, (9, space.n_cells))
    counts[0] = 0
    matrix = functools.reduce(np.kron, map(matrix_of, axes, space.shape))
    products = counts**power @ matrix @ counts.T**power
    lengths = np.sqrt(products.diagonal())
    expected = products / np.maximum(np.outer(lengths, lengths), 1e-9)
    raw, unit = (space.embed(counts, power=power, normalize=flag) for flag in (False, True))
    assert_allclose(raw @ raw.T, products, rtol=1e-12, atol=1e-12)
    assert_allclose(unit @ unit.T, expected, atol=1e-13)
    for form in (counts, scipy.sparse.csr_array(counts)):
        assert_allclose(space.similarity(form, power=power), expected, atol=1e-13)
        distances = knncore.pairwise(form, metric=space.metric(power))
        assert_allclose(
            distances, np.where(lengths + lengths[:, None], 1 - expected, 0), atol=1e-13
        )
        assert not distances.diagonal().any()
    cells = space.explain(counts[1], counts[2], power=power, top=None)
    assert sum(cell.contribution for cell in cells) == pytest.approx(expected[1, 2], abs=1e-13)


def test_shapes_scales_and_bad_counts():
    space = Space({"x": Regular(3, 0, 3, spread=0.5)})
    assert space.similarity([1e300, 0, 0], [0, 0, 1e-300], power=2) == pytest.approx(0.25)
    assert space.similarity([1, 0, 0], np.eye(3)).shape == (3,)
    assert_array_equal(space.embed(space.encode([0.5], sparse=True)), [[1, 0, 0]])
    for counts, message in [
        ([1, -1, 0], "negative"),
        ([1, np.nan, 0], "NaN"),
        ([1, 1], "must have 3"),
    ]:
        for call in (space.embed, space.similarity, lambda c: knncore.Index([c], space.metric())):
            with pytest.raises(ValueError, match=message):
                call(counts)


def test_the_cell_that_two_ensembles_share_comes_first():
    space = Space({"x": Regular(9, 0, 9, spread=0.2), "shop": Categories(["food", "fuel"])})
    counts = space.encode(
        [(4, "fuel")] * 6 + [(0, "food"), (8, "food")], [0, 1] * 4, sparse=True
    ).counts
    assert space.explain(counts[0], counts[1])[0][:2] == ((4, 1), "x 4 to 5, shop fuel")


def test_search_in_a_space_too_large_to_hold():
    rng = np.random.default_rng(0)
    space = Space({j: Regular(10, 0, 1, spread=0.9 * (j > 0), outside="clip") for j in range(20)})
    centres = rng.random((30, 20)).repeat(8, axis=0)
    old, new = (
        space.encode(
            centres + 0.03 * rng.standard_normal(centres.shape), np.arange(240) // 8, sparse=True
        )
        for _ in range(2)
    )
    model = knncore.KNNClassifier(1, metric=space.metric()).fit(old.counts, old.groups)
    assert_array_equal(model.predict(new.counts), new.groups)
    assert_array_equal(space.similarity(new, old).argmax(axis=1), new.groups)


def test_pixels_features_agree_with_colorsys_and_numpy():
    image = np.random.default_rng(0).integers(0, 256, (300, 170, 3), np.uint8)
    hsv = np.array([colorsys.rgb_to_hsv(*pixel) for pixel in image.reshape(-1, 3).tolist()])
    down, across = (part.ravel() for part in np.gradient(image.mean(axis=2)))
    y, x = (np.indices((300, 170)).reshape(2, -1) + 0.5) / [[300], [170]]
    features = {
        "hue": (360 * hsv[:, 0], 360),
        "saturation": (hsv[:, 1], 1),
        "value": (hsv[:, 2] / 255, 1),
        "gradient": (np.hypot(down, across), 361),
        "direction": (np.degrees(np.arctan2(down, across)) % 180, 180),
        "X": (x, 1),
        "y": (y, 1),
    }
    for name, (values, high) in features.items():
        space = Space({name: Regular(7, -0.001 * np.pi, high * 1.001 * np.e / 2.7)})
        expected = space.embed(space.encode(values).counts[0])
        assert_array_equal(ensembles.embed_images(image, space=space, power=1), expected)


def test_images_as_they_come():
    rng = np.random.default_rng(0)
    images = [rng.integers(0, 256, (h, w, 3), np.uint8) for h, w in [(1, 1), (9, 700), (800, 700)]]
    expected = ensembles.embed_images(images, threads=1)
    for convert in (
        np.asfortranarray,
        lambda x: x / np.float32(255),
        lambda x: x * np.uint16(257),
        np.int64,
    ):
        assert_array_equal(ensembles.embed_images(map(convert, images), threads=3), expected)
    grey = images[1][..., 0]
    assert_array_equal(*ensembles.embed_images([grey, np.dstack([grey] * 3)]))
    assert ensembles.embed_images([]).shape == (0, expected.shape[1])
    for bad, message in [(np.zeros((2, 2, 4)), "alpha"), (images[1] * 1.0, "between 0 and 1")]:
        with pytest.raises(ValueError, match=message):
            ensembles.embed_images([bad])


def test_photographs(shared):
    data = np.load(shared / "wang1000.npz")
    nearest = knncore.Index(ensembles.embed_images(data["images"])).query_self(1).ids[:, 0]
    assert (data["labels"][nearest] == data["labels"]).mean() >= 0.84


def test_tiny_similarities_are_kept_and_ranked():
    space = Space({i: Regular(10, 0, 1, spread=0.5) for i in range(20)})
    found = space.encode(np.repeat([[0.05], [0.95], [0.35]], 20, 1), [0, 1, 2], sparse=True).counts
    assert space.similarity(found[0], found).tolist() == [[1, 0.5**180, 0.5**60]]
    nearest = knncore.Index(found, space.metric(larger_is_nearer=True)).query_self(2, of=0)
    assert (nearest.ids.tolist(), nearest.distances.tolist()) == ([2, 1], [0.5**60, 0.5**180])


def test_histograms_of_another_space_are_refused():
    record, two, three = {"x": [0], "y": [1]}, Regular(2, 0, 2), Regular(3, 0, 2)
    space = Space({"x": two, "y": two})
    with pytest.raises(ValueError, match="not this space's"):
        space.similarity(Space({"y": two, "x": two}).encode(record))
    with pytest.raises(ValueError, match=r"axes of \(2, 3\)"):
        knncore.Index(
            Space({"x": two, "y": three}).encode(record), Space({"x": three, "y": two}).metric()
        )
