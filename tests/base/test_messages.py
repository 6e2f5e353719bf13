"""An error is short, names what the user typed, and points to the right remedy."""

import numpy as np
import pandas as pd
import pytest

import knncore
from knncore import Index, KNNClassifier, KNNRegressor, Metric, ensembles, pairwise, search
from knncore._measures.catalogue import NAMES, OTHER_NAMES

ROWS = np.eye(2)
HUGE = "x" * 10_000_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Metric("dot"), "'inner_product'"),
        (lambda: Metric("IP"), "'inner_product'"),
        (lambda: Metric("cosine_similarity"), "'cosine'"),
        (lambda: Metric("sokalmichener"), "'rogerstanimoto'"),
        (lambda: Metric("euclidian"), "Did you mean 'euclidean'"),
        (lambda: Metric("zzz"), "list_metrics"),
        (lambda: Index(["a", "b"]), "levenshtein"),
        (lambda: Index(pd.DataFrame({"a": [1], "b": ["x"]})), "gower"),
        (lambda: KNNRegressor(1, normalize="range").fit([[1, "x"]], [1]), "gower"),
        (
            lambda: Index(np.zeros((36, 72, 2)), "haversine"),
            r"item\. Use np.reshape\(data, \(-1, 2\)\)",
        ),
        (
            lambda: Index(ROWS).query(np.zeros((3, 4, 2)), 1),
            r"item\. Use np.reshape\(queries, \(-1, 2",
        ),
        (lambda: pairwise(ROWS, "cosine"), "metric='cosine'"),
        (lambda: knncore.paired(ROWS, Metric("cosine")), "metric=Metric"),
        (lambda: KNNRegressor(n_neighbors=3), "^__init__.. got an unexpected"),
        (lambda: KNNClassifier().fit(ROWS), "^fit.. missing"),
    ],
)
def test_the_remedy_is_the_right_one(call, message):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        call()
    assert len(str(caught.value)) < 250


def test_other_libraries_names_lead_to_ours():
    assert set(OTHER_NAMES.values()) <= set(knncore.list_metrics())
    assert not OTHER_NAMES.keys() & NAMES.keys()


@pytest.mark.parametrize(
    "huge", [HUGE, [HUGE[:9]] * 10**6, 10**4000], ids=["text", "list", "integer"]
)
@pytest.mark.parametrize(
    "call",
    [
        *(
            lambda huge, name=name: search(**{"data": ROWS, "queries": ROWS, "k": 1, name: huge})
            for name in ["data", "queries", "k", "metric", "algorithm", "ids", "progress"]
        ),
        lambda huge: Index(ROWS).query_radius(ROWS, huge),
        lambda huge: Metric("minkowski", p=huge),
        lambda huge: Metric("minkowski", **{str(huge): 1}),
        lambda huge: Metric("jaccard", packed=huge),
        lambda huge: Metric("dtw", window=huge),
        lambda huge: Metric("date_difference", unit=huge),
        lambda huge: pairwise({"a": [1]}, metric=Metric("gower", weights={str(huge): 1})),
        lambda huge: Index({str(huge): [1]}).query({"b": [1]}, 1),
        lambda huge: KNNClassifier(1, weights=huge).fit(ROWS, [0, 1]),
        lambda huge: KNNClassifier(1, normalize=huge).fit(ROWS, [0, 1]),
        lambda huge: KNNClassifier(1, class_weight={str(huge): 1}).fit(ROWS, [0, 1]),
        lambda huge: KNNClassifier().set_params(**{str(huge): 1}),
        lambda huge: knncore.RangeScaler(huge),
        lambda huge: knncore.histogramdd(ROWS, range=[huge, huge]),
        lambda huge: knncore.diagnostics.novelty(ROWS, ROWS, level=huge),
        lambda huge: ensembles.Regular(2, 0, 1, spread=huge),
        lambda huge: ensembles.Space({"a": ensembles.Categories(["b"])}).locate([str(huge)]),
    ],
)
def test_no_argument_is_echoed_whole(call, huge):
    with pytest.raises((TypeError, ValueError, OverflowError)) as caught:
        call(huge)
    assert len(str(caught.value)) < 400
