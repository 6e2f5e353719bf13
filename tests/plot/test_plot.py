"""What the pictures hold."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from knncore import KNNClassifier, KNNRegressor, plot, select_k

FRAME = pd.DataFrame({"$a_{$": [0, 10, 0], "b": [0, 0, 400], "c": [1, 2, 3]})
LABELS = ["_low", "$5^{ to $", "top"]


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def test_regions_follow_the_model_and_text_stays_text(ax):
    model = KNNClassifier(1, normalize="standard").fit(FRAME.iloc[:, :2], LABELS)
    assert plot.decision_regions(model, ax=ax, limits=[(0, 10), (0, 400)], resolution=10) is ax
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == sorted(LABELS)
    assert ax.get_xlabel() == "$a_{$"
    assert_allclose(ax.collections[2].get_offsets(), [[0, 400]], atol=1e-12)
    image = np.asarray(ax.images[0].get_array())
    assert len({tuple(image[place]) for place in [(0, 0), (0, 9), (9, 0)]}) == 3
    # The cells of the first two rows meet half way along the bottom.
    assert (image[0, :4] == image[0, 0]).all()
    assert (image[0, 4] < image[0, 0]).all()


def test_a_query_is_joined_to_its_neighbours(ax):
    model = KNNRegressor(2).fit(FRAME, [1, 2, 9]).partial_fit([5, 5, 5], 4).forget(0)
    plot.neighbors(model, pd.Series({"c": 7, "b": 1, "$a_{$": 4}), ax=ax, features=("C", "b"))
    assert_allclose(ax.collections[0].get_segments(), [[[7, 1], [5, 5]], [[7, 1], [2, 0]]])
    assert ax.get_title() == "Predicted 3, by 2 neighbours"


def test_scores_are_drawn_in_the_order_of_k(ax):
    scores = select_k(KNNRegressor(), FRAME, [1, 2, 9], [2, 1])
    assert_allclose(plot.k_scores(scores, ax=ax).lines[0].get_data(), [[1, 2], scores.scores[::-1]])


def test_what_cannot_be_drawn(ax):
    with pytest.raises(ValueError, match="3 features"):
        plot.decision_regions(KNNClassifier(1).fit(FRAME, LABELS), ax=ax)
    with pytest.raises(TypeError, match="rows of numbers"):
        plot.neighbors(KNNClassifier(1, metric="edit").fit(LABELS, LABELS), "low", ax=ax)
    with pytest.raises(ValueError, match="not fitted"):
        plot.decision_regions(KNNClassifier(), ax=ax)


def test_regions_stay_where_the_model_can_predict(ax):
    rows = [[0.01, 1], [1, 0.01], [1, 1]]
    plot.decision_regions(KNNClassifier(1, metric="hellinger").fit(rows, LABELS), ax=ax)
    assert ax.get_xlim()[0] == ax.get_ylim()[0] == 0
    with pytest.raises(ValueError, match="Pass narrower limits"):
        plot.decision_regions(KNNClassifier(1, weights=lambda d: d < 0.1).fit(rows, LABELS), ax=ax)
