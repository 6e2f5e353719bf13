"""Several spaces as one, the texture of images, and bags in a pipeline."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.feature import local_binary_pattern
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from knncore import Index, ensembles, pairwise
from knncore.ensembles import (
    Categories,
    Circular,
    Joined,
    Regular,
    Space,
    embed_images,
    image_space,
)
from knncore.sklearn import EnsembleEncoder, KNeighborsClassifier

FIRST = Space({"x": Regular(3, 0, 3, spread=0.5), "c": Categories(["ab", "b"])}, "drop")
SECOND = Space({"y": Circular(4, 0, 4, spread=0.3), "x": Regular(2, 0, 3)}, "bin")
BOTH = Joined([FIRST, SECOND], [3, 1])
RNG = np.random.default_rng(0)
RECORDS = {
    "g": RNG.integers(6, size=200),
    "y": RNG.uniform(0, 4, 200),
    "c": RNG.choice(["ab", "b"], 200),
    "x": np.where(RNG.random(200) < 0.1, np.nan, RNG.uniform(0, 3, 200)),
}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("power", [1, 0.5])
def test_it_is_the_weighted_mean_of_its_spaces(isa, sparse, power):
    found, parts = (
        BOTH.encode(RECORDS, "g", sparse=sparse),
        [s.encode(RECORDS, "g") for s in BOTH.spaces],
    )
    assert_array_equal(
        found.counts.toarray() if sparse else found.counts, np.hstack([p.counts for p in parts])
    )
    assert_array_equal(found.dropped, parts[0].dropped)
    expected = 0.75 * FIRST.similarity(parts[0], power=power) + 0.25 * SECOND.similarity(
        parts[1], power=power
    )
    vectors = BOTH.embed(found, power=power)
    assert_allclose(vectors @ vectors.T, expected)
    assert_allclose(BOTH.similarity(found, power=power), expected)
    assert_allclose(1 - pairwise(found.counts, metric=BOTH.metric(power)), expected)
    assert_allclose(pairwise(found, metric=BOTH.metric(power, larger_is_nearer=True)), expected)
    cells = BOTH.explain(found.counts[0], found.counts[1], power=power, top=None)
    assert sum(cell.contribution for cell in cells) == pytest.approx(expected[0, 1])
    assert all(BOTH.describe(cell.bins) == cell.description for cell in cells)
    plain = [
        w**0.5 * p.space.embed(p, power=power, normalize=False)
        for w, p in zip(BOTH.weights, parts, strict=True)
    ]
    assert_allclose(BOTH.embed(found, power=power, normalize=False), np.hstack(plain))
    assert (found + found).to_frame()["count"].sum() == 2 * found.counts.sum()


def test_it_has_every_method_of_a_space():
    assert (BOTH.shape, BOTH.n_cells, list(BOTH.axes), BOTH.missing) == (
        (21,),
        21,
        ["x", "c", "y"],
        "mixed",
    )
    assert BOTH.describe(6) == SECOND.describe(0)
    assert_array_equal(BOTH.locate(RECORDS), np.hstack([s.locate(RECORDS) for s in BOTH.spaces]))
    for copy in (pickle.loads(pickle.dumps(BOTH)), eval(repr(BOTH), vars(ensembles))):
        assert (copy, hash(copy)) == (BOTH, hash(BOTH))
    assert Joined([FIRST, SECOND]) != BOTH != FIRST
    assert Joined([BOTH, FIRST]).weights == (0.375, 0.125, 0.5)


def test_a_group_that_one_space_drops_is_still_like_itself():
    counts = BOTH.encode({"x": [np.nan], "y": [1], "c": ["b"]}).counts[0]
    assert BOTH.similarity(counts) == pytest.approx(1)
    assert sum(cell.contribution for cell in BOTH.explain(counts, counts)) == pytest.approx(1)


def test_bad_spaces_are_refused():
    for arguments, message in [
        (([],), "at least one Space"),
        (([FIRST, "x"],), "at least one Space"),
        (([FIRST, SECOND], [1]), "weights has shape"),
        (([FIRST, SECOND], [1, 0]), "must be positive"),
        (([Space({i: Regular(99, 0, 1) for i in range(9)})],), "over 2,147,483,647 cells"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            Joined(*arguments)
    with pytest.raises(ValueError, match="not this space's"):
        BOTH.embed(Joined([SECOND, FIRST]).encode(RECORDS))


def naive_textures(image):
    red, green, blue = np.moveaxis(image.astype(int), 2, 0)
    steps = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]

    def around(channel, radius):
        padded, (height, width) = np.pad(channel, 2, "edge"), channel.shape
        return np.array(
            [
                padded[2 + y * radius :, 2 + x * radius :][:height, :width] - channel
                for y, x in steps
            ]
        )

    near, far = around(red + green + blue, 1), around(red + green + blue, 2)
    return {
        "fine pattern": np.tensordot(2 ** np.arange(8), near >= 24, 1),
        "coarse pattern": np.tensordot(2 ** np.arange(8), far >= 48, 1),
        "ternary pattern": np.tensordot(
            3 ** np.arange(4), (near[1::2] > -12) * 1 + (near[1::2] >= 12), 1
        ),
        "contrast": abs(near).mean(axis=0) / 3,
        "red-green contrast": abs(around(red - green, 1)).mean(axis=0),
        "blue-yellow contrast": abs(around(2 * blue - red - green, 1)).mean(axis=0) / 2,
        "red-green": red - green,
        "blue-yellow": blue - (red + green) / 2,
    }


@pytest.mark.parametrize("shape", [(1, 1), (2, 70), (300, 130)])
@pytest.mark.parametrize("levels", [30, 256])
def test_textures_follow_their_definitions(shape, levels):
    image = RNG.integers(0, levels, (*shape, 3), np.uint8)
    features = {name: values.ravel() for name, values in naive_textures(image).items()}
    space = Joined([Space({name: Regular(510, -255, 255, outside="clip")}) for name in features])
    expected = space.embed(space.encode(features), power=0.5)[0]
    assert_allclose(embed_images(image, space=space), expected)
    assert_array_equal(embed_images(image / 255, texture=True), embed_images(image, texture=True))


def test_ternary_patterns_agree_with_scikit_image():
    grey = 4 * RNG.permutation(64).reshape(8, 8)  # No two are within the threshold.
    higher = local_binary_pattern(np.pad(grey, 1, "edge"), 4, 1)[2:-2, 2:-2].astype(int)
    ours = naive_textures(np.dstack([grey] * 3))["ternary pattern"][1:-1, 1:-1]
    assert_array_equal(
        ours, sum(2 * 3**place * (higher >> bit & 1) for place, bit in enumerate([1, 0, 3, 2]))
    )


def test_texture_tells_the_photographs_apart(shared):
    archive = np.load(shared / "wang1000.npz")
    vectors, labels = embed_images(archive["images"], texture=True), archive["labels"]
    assert vectors.shape == (1000, image_space(texture=True).n_cells)
    right = labels[Index(vectors).query_self(1).ids[:, 0]] == labels
    assert min(right.mean(), right[1::2].mean()) >= 0.88
    with pytest.raises(TypeError, match="space or texture"):
        embed_images(archive["images"], space=image_space(), texture=True)


def bags_and_classes():
    rng, classes = np.random.default_rng(0), np.arange(60) % 2
    sizes = rng.integers(20, 40, 60)
    return [
        {"x": rng.normal(0, 1 + 3 * kind, n), "shop": rng.choice(["a", "b"], n).tolist()}
        for kind, n in zip(classes, sizes, strict=True)
    ], classes


@pytest.mark.parametrize("library", [dict, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("supervised", [False, True])
def test_the_encoder_learns_from_the_training_fold(library, supervised):
    bags, classes = bags_and_classes()
    bags = list(map(library, bags))
    model = make_pipeline(EnsembleEncoder(supervised=supervised), KNeighborsClassifier(3))
    folds = cross_validate(model, bags, classes, cv=3, return_estimator=True, return_indices=True)
    assert folds["test_score"].min() > 0.9
    for fitted, train in zip(folds["estimator"], folds["indices"]["train"], strict=True):
        records = pd.concat(
            [
                pd.DataFrame(
                    dict(
                        zip(["x", "shop"], map(list, (bags[i]["x"], bags[i]["shop"])), strict=True)
                    )
                ).assign(y=classes[i])
                for i in train
            ]
        )
        expected = Space.infer(records, ["x", "shop"], labels="y" if supervised else None)
        assert fitted[0].space_ == expected


def test_the_encoder_takes_bags_as_they_come():
    bags, _ = bags_and_classes()
    encoder = EnsembleEncoder(columns=["x"], bins=3).fit(bags)
    expected = encoder.space_.embed(encoder.space_.encode(bags[0]), power=0.5)[0]
    forms = [
        bags[0]["x"],
        pd.DataFrame(bags[0])[["shop", "x"]],
        pd.DataFrame(bags[0]).to_dict("records"),
    ]
    assert_array_equal(encoder.transform([*forms, []]), [expected] * 3 + [0 * expected])
    assert encoder.transform([]).shape == (0, 3)
    frame = clone(encoder).set_output(transform="pandas").fit_transform(bags)
    assert next(iter(frame)).startswith("x below")
    stack = np.random.default_rng(0).random((9, 50, 2))
    assert pickle.loads(pickle.dumps(EnsembleEncoder().fit(stack))).transform(stack).shape == (
        9,
        64,
    )
    assert EnsembleEncoder(BOTH).fit_transform([RECORDS]).shape == (1, 21)


def test_the_encoder_refuses_clearly():
    bags, _ = bags_and_classes()
    for error, message, call in [
        (NotFittedError, "not fitted", lambda: EnsembleEncoder().transform(bags)),
        (TypeError, "a table for each bag", lambda: EnsembleEncoder().fit(pd.DataFrame(bags[0]))),
        (ValueError, "records is empty", lambda: EnsembleEncoder().fit([[], []])),
        (ValueError, "needs y", lambda: EnsembleEncoder(supervised=True).fit(bags)),
        (
            ValueError,
            r"X\[1\] is missing the column 'shop'",
            lambda: EnsembleEncoder().fit([bags[0], {"x": [1]}]),
        ),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_record_is_dropped_once_and_described_in_every_space():
    axis = Regular(2, 0, 2)
    both = Joined([Space({"x": axis}, "drop"), Space({"x": axis, "y": axis}, "drop")])
    assert_array_equal(both.encode({"x": [0, None], "y": [1, 1]}).dropped, [1])
    assert both.describe(both.locate({"x": 0, "y": 1})) == "x 0 to 1; x 0 to 1, y 1 to 2"


def test_the_encoder_pools_bags_whatever_their_order_and_units():
    bags = [[{"a": 1}], [{"A": 2, "b": "x"}, {"A": 3, "b": "y"}]]
    assert [len(EnsembleEncoder().fit(bags[::s]).space_.axes) for s in (1, -1)] == [2, 2]
    dates = [{"t": np.array(["2020"], "M8[ns]")}, {"t": np.array(["9000"], "M8[us]")}]
    assert_array_equal(EnsembleEncoder(bins=2).fit_transform(dates), np.eye(2))
    with pytest.raises(ValueError, match="has 3 columns, but needs 2"):
        EnsembleEncoder().fit([np.eye(2)]).transform([np.eye(3)])
