import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from knncore import plot
from knncore.ensembles import Categories, Joined, Regular, Space

SPACE = Space({"$x_$": Regular(3, 0, 1), "shop": Categories(["$\\a$", "b"], outside="bin")})
A, B = np.array([[4, 0, 0], [1, 1, 0], [0, 2, 0]]), np.array([[1, 1, 0], [0, 0, 2], [0, 0, 0]])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def labels_of(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_margins_are_shares_with_real_labels():
    first, second = plot.ensemble(SPACE, A.ravel(), B.ravel(), names=["_$ours", "theirs"])
    first.figure.canvas.draw()  # Users' text is not read as mathematics.
    assert [bar.get_width() for bar in first.patches] == [0.5, 0.25, 0.25, 0.5, 0.5, 0]
    assert labels_of(first.yaxis) == ["0 to 0.3333", "0.3333 to 0.6667", "0.6667 to 1"]
    assert (first.get_ylabel(), labels_of(second.yaxis)) == ("$x_$", ["$\\a$", "b", "other"])
    assert [text.get_text() for text in first.get_legend().get_texts()] == ["_$ours", "theirs"]
    assert labels_of(plot.ensemble(SPACE, [A.ravel()] * 2)[1].yaxis) == ["$\\a$", "b"]


def test_a_pair_shows_shares_or_their_difference():
    ax = plot.ensemble(SPACE, A.ravel(), B.ravel(), pair=["SHOP", "$x_$"])
    ax.figure.canvas.draw()
    assert_allclose(ax.images[0].get_array(), A / 8 - B / 4)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("shop", "$x_$")
    assert_allclose(
        plot.ensemble(SPACE, B.ravel(), pair=list(SPACE.axes)).images[0].get_array(), B.T / 4
    )


def test_joined_sparse_and_empty_histograms_are_drawn():
    space = Joined([SPACE, Space({"y": Regular(200, 0, 1)})])
    found = space.encode({"$x_$": [0.5], "shop": ["b"], "y": [0.5]}, sparse=True)
    panels = plot.ensemble(space, found, ax=plt.subplots(3)[1])
    assert (len(panels[2].patches), len(labels_of(panels[2].yaxis))) == (200, 16)
    assert plot.ensemble(SPACE, np.zeros(9))[0].get_xlim() == (0, 1)
    with pytest.raises(ValueError, match="none of the joined spaces has both"):
        plot.ensemble(space, found, pair=["y", "shop"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pair": ["shop", "y"]}, "must name two of the axes"),
        ({"pair": "shop"}, "must name two of the axes"),
        ({"against": [1, 2]}, "against"),
        ({"against": B.ravel(), "names": "ab c"}, "names"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        plot.ensemble(SPACE, A.ravel(), **options)


def test_twenty_categories_all_have_names():
    (panel,) = plot.ensemble(Space({"shop": Categories(range(20))}), np.ones(20))
    assert labels_of(panel.yaxis) == list(map(str, range(20)))


def test_a_pair_needs_two_features_and_one_panel():
    with pytest.raises(ValueError, match="two different axes"):
        plot.ensemble(SPACE, A.ravel(), pair=("shop", "SHOP"))
    with pytest.raises(ValueError, match="drawn on one"):
        plot.ensemble(SPACE, A.ravel(), pair=("shop", "$x_$"), ax=plt.subplots(2)[1])
