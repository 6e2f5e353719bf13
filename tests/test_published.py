"""Figures that others have published."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from knncore import Index, KNNClassifier, KNNRegressor, Metric, RangeScaler, pairwise, search

# Test accuracy for k = 1 to 11, as the makers of the two sets report it.
ACCURACIES = {
    "optdigits": [98.00, 97.38, 97.83, 97.61, 97.89, 97.77, 97.66, 97.66, 97.72, 97.55, 97.89],
    "pendigits": [97.74, 97.37, 97.80, 97.66, 97.60, 97.57, 97.54, 97.54, 97.46, 97.48, 97.34],
}


@pytest.mark.parametrize("name", ACCURACIES)
@pytest.mark.parametrize("algorithm", ["scan", "screen"])
def test_digit_accuracies(isa, shared, name, algorithm):
    data = np.load(shared / f"{name}.npz")
    for k, published in enumerate(ACCURACIES[name], start=1):
        model = KNNClassifier(k, ties="lowest", algorithm=algorithm)
        accuracy = model.fit(data["x_train"], data["y_train"]).score(data["x_test"], data["y_test"])
        assert round(100 * accuracy, 2) == published


def table(example):
    ids, *features, targets = zip(*example["rows"], strict=True)
    return list(ids), np.transpose(features), list(targets)


def compare(example, **found):
    for name, value in found.items():
        check = example["checks"][name]
        trusted = check["published"] is not None and not check.get("erratum")
        expected = check["published" if trusted else "recomputed"]
        if isinstance(expected, str):
            assert value == expected, name
        else:
            assert_allclose(
                value, expected, 0, check["tolerance"] if trusted else 1e-9, err_msg=name
            )


def test_athletes(worked_examples):
    example = worked_examples["book"]["athletes"]
    (ids, x, y), query = table(example), example["query"]
    found = search(x, query, 20, ids=ids)
    compare(
        example,
        nearest_id=found.ids[0],
        nearest_distance=found.distances[0],
        ids_by_distance=found.ids,
        sorted_distances=found.distances,
        prediction_k1=KNNClassifier(1).fit(x, y).predict(query),
        prediction_k3=KNNClassifier(3).fit(x, y).predict(query),
        **{
            f"{name}_12_{other}": Metric(name)(x[11], x[other - 1])
            for name in ("euclidean", "manhattan")
            for other in (5, 17)
        },
    )
    extended = worked_examples["book"]["athletes_extended"]
    ids, x, _ = table({"rows": [*example["rows"], extended["added_row"]]})
    found = Index(x, ids=ids).query(extended["query"], 3)
    compare(extended, three_nearest_ids=found.ids, nearest_distance=found.distances[0])


def test_pension(worked_examples):
    example = worked_examples["book"]["pension"]
    (ids, x, y), query = table(example), example["query"]
    scaler = RangeScaler().fit(x)
    scaled, scaled_query = scaler.transform(x), scaler.transform(query)
    compare(
        example,
        raw_distances=pairwise(query, x),
        raw_nearest_id=search(x, query, 1, ids=ids).ids,
        raw_prediction=KNNClassifier(1).fit(x, y).predict(query),
        normalised_salary=scaled[:, 0],
        normalised_age=scaled[:, 1],
        normalised_query=scaled_query,
        normalised_distances=pairwise(scaled_query, scaled),
        normalised_nearest_id=search(scaled, scaled_query, 1, ids=ids).ids,
        normalised_prediction=KNNClassifier(1, normalize="range").fit(x, y).predict(query),
    )


def test_whiskey(worked_examples):
    example = worked_examples["book"]["whiskey"]
    (ids, x, y), query = table(example), example["query"]
    scaler = RangeScaler().fit(x)

    def predict(k, weights):
        return KNNRegressor(k, weights=weights, normalize="range").fit(x, y).predict(query)

    compare(
        example,
        distances=pairwise(scaler.transform(query), scaler.transform(x)),
        three_nearest_ids=search(scaler.transform(x), scaler.transform(query), 3, ids=ids).ids,
        mean_k3=predict(3, "uniform"),
        weighted_mean_k3=predict(3, "inverse_square"),
        weighted_mean_k20=predict(20, "inverse_square"),
    )


def test_cosine_similarity(worked_examples):
    example = worked_examples["book"]["cosine_similarity"]
    similarities = 1 - pairwise(np.array(example["rows"])[:, 1:], metric="cosine")[0]
    compare(example, similarity_1_2=similarities[1], similarity_1_3=similarities[2])
