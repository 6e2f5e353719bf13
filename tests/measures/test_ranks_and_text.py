"""Gower's distance with ordered categories and with columns of text."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from rapidfuzz.distance import JaroWinkler, Levenshtein

from knncore import Index, KNNClassifier, Metric, pairwise
from reference import assert_same_bits
from samples import words

SIZES = ["small", "medium", "large", "huge"]
WORN = ["large", "small", None, "medium"]
BY_RANK = np.array([[0, 2, 3, 1], [2, 0, 3, 1], [3, 3, 0, 3], [1, 1, 3, 0]]) / 3
ORDERED = pd.DataFrame({"size": pd.Categorical(WORN, SIZES, ordered=True)})


@pytest.mark.parametrize(
    ("table", "ordinal"),
    [
        (ORDERED, "size"),
        (ORDERED, ["SIZE"]),
        (ORDERED, [0]),
        (pl.DataFrame({"size": pl.Series(WORN, dtype=pl.Enum(SIZES))}), ["size"]),
        (pa.table(ORDERED), ["size"]),
        (pa.table(ORDERED).to_pandas(types_mapper=pd.ArrowDtype), ["size"]),
        ({"size": WORN}, {"size": SIZES}),
        ([[size] for size in WORN], {0: SIZES}),
    ],
)
def test_ordered_categories_differ_by_their_ranks(table, ordinal):
    metric = Metric("gower", ordinal=ordinal)
    assert_same_bits(pairwise(table, metric=metric), BY_RANK)
    assert metric.fit(table)(["huge"], ["small"]) == 1


def test_ranks_are_an_option():
    assert pairwise(ORDERED, metric="gower")[0, 3] == 1
    assert "ordinal" not in Metric("gower").fit(ORDERED).params


def test_numbers_are_ranked_among_those_of_the_data():
    table = {"dose": [1000, 1, 10, 10]}
    index = Index(table, Metric("gower", ordinal=["dose"]))
    assert index.query({"dose": 1}, 4).distances.tolist() == [0, 0.5, 0.5, 1]
    assert index.metric.params["ordinal"] == {"dose": (1, 10, 1000)}
    assert index.query({"dose": [5, 0, 9999]}, 1).distances.ravel().tolist() == [0.25, 0, 0]
    index.add({"dose": [5]})
    assert pickle.loads(pickle.dumps(index)).rows(4) == {"dose": 5.5}


def test_weights_are_learned_for_ranks():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, 300)
    table = {"size": [SIZES[code] for code in codes], "noise": rng.random(300)}
    model = KNNClassifier(3, metric=Metric("gower", ordinal={"size": SIZES}), learn="weights")
    assert model.fit(table, codes > 1).score(table, codes > 1) == 1


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_text_columns_add_their_own_distances(isa, library):
    rng = np.random.default_rng(0)
    columns = {
        "name": [text or None for text in words(rng, 600, "abAB😀", 90)],
        "age": [None if age < 9 else age for age in rng.integers(0, 51, 600).tolist()],
        "street": words(rng, 600),
    }
    text = {"street": "levenshtein", "Name": Metric("jaro_winkler", fold=True)}
    metric = Metric("gower", text=text, weights={"name": 3}, ranges={"age": 50})
    rows = list(zip(*columns.values(), strict=True))

    def expected(u, v):
        terms = [(1, Levenshtein.normalized_distance(u[2], v[2]))]
        terms += [(3, JaroWinkler.distance(u[0].lower(), v[0].lower()))] if u[0] and v[0] else []
        terms += [(1, abs(u[1] - v[1]) / 50)] if u[1] and v[1] else []
        return sum(weight * term for weight, term in terms) / sum(weight for weight, _ in terms)

    queries = library({name: values[:7] for name, values in reversed(columns.items())})
    found = pairwise(queries, library(columns), metric=metric)
    assert_allclose(found, [[expected(u, v) for v in rows] for u in rows[:7]], atol=1e-15)


def test_rows_that_share_no_column():
    table = {"name": ["ann", None, None, ""], "age": [None, 3, None, None]}
    found = pairwise(table, metric=Metric("gower", text={"name": "jaro"}))
    assert found.tolist() == (1 - np.eye(4)).tolist()


def test_ranges_by_position_go_with_text_by_name():
    metric = Metric("gower", ranges=[10, 1], text={"name": "indel"})
    assert pairwise({"age": [0, 5], "name": ["ab", "ac"]}, metric=metric)[0, 1] == 0.5


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"ordinal": ["name"]}, "'name' of a is named in ordinal, but has no order"),
        ({"ordinal": {"name": ["ann"]}}, "'bob', which is none of its levels"),
        ({"ordinal": {"name": ["ann", "ann"]}}, "each level once"),
        ({"ordinal": ["height"]}, "ordinal names 'height'"),
        ({"text": {"height": "jaro"}}, "text names 'height'"),
        ({"text": ["name"]}, "must be like"),
        ({"text": {"name": "cosine"}}, "must be 'jaro'"),
        ({"text": {"age": "jaro"}}, "'age' of a has 3 at position 0, but must hold strings"),
        ({"text": {"name": "jaro"}, "categorical": ["name"]}, "just one of"),
        ({"text": {"age": "jaro"}, "ordinal": ["age"]}, "just one of"),
    ],
)
def test_bad_options_are_refused(params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pairwise({"name": ["ann", "bob"], "age": [3, 4]}, metric=Metric("gower", **params))
