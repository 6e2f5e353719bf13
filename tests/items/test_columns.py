"""One table, built in every library, gives one result at every entry point."""

import datetime
import os
import re
import sys
import traceback
from importlib.util import find_spec
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import knncore
from knncore import Index, KNNClassifier, KNNRegressor, diagnostics, ensembles, pairwise, search

N_ROWS = 6
ZONE = ZoneInfo("Asia/Kolkata")
NOON = datetime.datetime(2024, 3, 1, 12)
# For each sort of column: its values, and its type in Arrow.
SORTS = {
    "float": ([0.5, -1.25, 3.0, 8.0], pa.float64()),
    "integer": ([0, 3, -7, 300], pa.int64()),
    "large": ([2**60 + 1, 2**60 + 100, 2**60], pa.int64()),
    "boolean": ([True, False], pa.bool_()),
    "text": (["a", "b", "ab", "nan"], pa.string()),
    "category": (["b", "a", "c"], pa.dictionary(pa.int32(), pa.string())),
    "coded": ([10, 2**60 + 1, 2**60 + 2], pa.dictionary(pa.int32(), pa.int64())),
    "date": ([datetime.date(2024, 3, day) for day in (1, 2, 9)], pa.date32()),
    "time": ([NOON.replace(hour=hour) for hour in (0, 5, 23)], pa.timestamp("us")),
    "zoned": (
        [NOON.replace(hour=h, tzinfo=ZONE) for h in (0, 5, 23)],
        pa.timestamp("us", ZONE.key),
    ),
    "duration": ([datetime.timedelta(hours=h) for h in (1, 5, 40)], pa.duration("us")),
}
NULLABLE = {"float": "Float64", "integer": "Int64", "large": "Int64", "boolean": "boolean"}


def arrow(sort, values):
    kind = SORTS[sort][1]
    is_coded = pa.types.is_dictionary(kind)
    parts = [
        pa.array(part, kind.value_type if is_coded else kind) for part in (values[:2], values[2:])
    ]
    return pa.chunked_array([part.dictionary_encode() if is_coded else part for part in parts])


def nullable_pandas(sort, values):
    if sort in ("category", "coded"):
        known = SORTS[sort][0]
        codes = [-1 if value is None else known.index(value) for value in values]
        return pd.Series(pd.Categorical.from_codes(codes, known))
    return pd.Series(values, dtype={**NULLABLE, "text": "string"}.get(sort))


def plain_pandas(sort, values):
    if sort in ("category", "coded"):
        return nullable_pandas(sort, values)
    return pd.Series(values, dtype=object if sort == "large" and None in values else None)


def polars(sort, values):
    return pl.Series(values, dtype=pl.Categorical) if sort == "category" else pl.Series(values)


class Tensor:
    """Offers DLPack and nothing else."""

    def __init__(self, values):
        self.array = np.array(values)

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def tensor_of(make):
    return lambda sort, values: (
        make(np.array(values)) if sort in NULLABLE and None not in values else values
    )


def matrix_of(make):
    def table(columns):
        are_floats = all(getattr(c, "dtype", None) == np.float64 for c in columns.values())
        return make(np.column_stack(list(columns.values()))) if are_floats else columns

    return table


def arrow_backed(sort, values):
    return pd.Series(pd.arrays.ArrowExtensionArray(arrow(sort, values)))


# How each makes a column, and a table of those.
LIBRARIES = {
    "pandas": (plain_pandas, pd.DataFrame),
    "nullable pandas": (nullable_pandas, pd.DataFrame),
    "pandas arrays": (lambda *column: nullable_pandas(*column).array, dict),
    "pandas on Arrow": (arrow_backed, pd.DataFrame),
    "Polars": (polars, pl.DataFrame),
    "Arrow": (arrow, pa.table),
    "Arrow batch": (lambda *column: arrow(*column).combine_chunks(), pa.record_batch),
    "DLPack": (tensor_of(Tensor), dict),
    "DLPack matrix": (tensor_of(np.array), matrix_of(Tensor)),
}
if find_spec("torch") or os.environ.get("CI"):  # It is too large to ask of every user.
    import torch

    LIBRARIES["torch"] = (tensor_of(torch.tensor), dict)
    LIBRARIES["torch scalars"] = (tensor_of(lambda x: list(torch.tensor(x))), dict)
    LIBRARIES["torch matrix"] = (
        tensor_of(np.array),
        matrix_of(lambda x: torch.tensor(x).requires_grad_()),
    )

POINTS = np.arange(N_ROWS)[:, None] ** 2
LINE = ensembles.Space({"x": ensembles.Regular(2, 0, 30)})


def axis_for(sort):
    values = SORTS[sort][0]
    if sort in ("float", "integer", "date", "time", "zoned", "duration"):
        return ensembles.Edges(sorted(values))
    return ensembles.Categories(values)


def differing(a, b):
    return sum((x != y) + 2 * (x is None or x != x) for x, y in zip(a, b, strict=True))


def updated(table, metric):
    index = Index(table, metric)
    index.add(table)
    return index.query(table, 8)


def edges_for(sorts):
    return [sorted(SORTS[sort][0]) for sort in sorts]


TABLE_CALLS = {
    **{
        metric: lambda table, _, metric=metric: (
            pairwise(table, metric=metric),
            *updated(table, metric),
        )
        for metric in ["euclidean", "nan_euclidean", "gower", "hamming"]
    },
    "callable": lambda table, _: pairwise(table, metric=differing),
    "scaler": lambda table, _: knncore.RangeScaler().fit_transform(table),
    "scaled": lambda table, _: (
        KNNRegressor(2, metric="nan_euclidean", normalize="range")
        .fit(table, range(N_ROWS))
        .predict(table)
    ),
    "scales": lambda table, _: diagnostics.check_scales(table, warn=False).shares,
    "novelty": lambda table, _: diagnostics.novelty(table, table, 2, metric="gower").distances,
    "features": lambda table, _: (
        diagnostics.select_features(KNNRegressor(1, metric="gower"), table, range(N_ROWS)).scores
    ),
    "top_k": lambda table, _: knncore.top_k(table, 1)[1],
    "histogramdd": lambda table, sorts: knncore.histogramdd(table, edges_for(sorts))[0],
    "encode": lambda table, sorts: (
        ensembles.Space({name: axis_for(sort) for name, sort in zip("ab", sorts, strict=False)})
        .encode(table)
        .counts
    ),
    "targets": lambda table, _: KNNRegressor(2).fit(POINTS, table).predict(POINTS),
    "labels": lambda table, _: KNNClassifier(3).fit(POINTS, table).predict_proba(POINTS),
}
COLUMN_CALLS = {
    "labels": lambda y, plain: KNNClassifier(1).fit(POINTS, y).score(POINTS, plain),
    "classes": lambda y, plain: (
        KNNClassifier(3).fit(POINTS, plain).partial_fit(POINTS, y).predict_proba(POINTS)
    ),
    "targets": lambda y, _: KNNRegressor(2).fit(POINTS, y).predict(POINTS),
    "weights": lambda y, _: KNNRegressor(2).fit(POINTS, range(N_ROWS), y).predict(POINTS),
    "ids": lambda y, _: Index(np.ones((400, 1))).query([1], 3, allow=y).ids,
    "groups": lambda y, _: LINE.encode(POINTS, y).counts,
    "order": lambda y, plain: LINE.encode(POINTS, y, order=list(dict.fromkeys(plain))).counts,
    "quantiles": lambda y, _: ensembles.quantile_edges(y, 2),
    "mdl": lambda y, _: ensembles.mdl_edges(range(N_ROWS), y),
    "dates": lambda y, _: pairwise(y, metric="date_difference"),
    "strings": lambda y, _: pairwise(y, metric="levenshtein"),
    "words": lambda y, _: pairwise(y, metric=knncore.Metric("hamming", packed="words")),
}
# A list cannot say that its integers are categories, and neither can Polars.
CANNOT_CODE = ("Polars", "DLPack", "DLPack matrix", "torch", "torch scalars", "torch matrix")


@st.composite
def columns(draw):
    sort = draw(st.sampled_from(list(SORTS)))
    known = SORTS[sort][0]
    values = [
        known[0],
        *draw(st.lists(st.sampled_from(known), min_size=N_ROWS - 1, max_size=N_ROWS - 1)),
    ]
    if draw(st.booleans()):
        values[draw(st.integers(1, N_ROWS - 1))] = None
    return sort, draw(st.permutations(values))


def outcome(call, *arguments):
    try:
        found = call(*arguments)
    except (TypeError, ValueError):
        *_, (frame, _) = traceback.walk_tb(sys.exc_info()[2])
        assert frame.f_globals["__name__"].startswith("knncore."), "The error is not one of ours."
        return "refused"
    parts = found if isinstance(found, list | tuple) else [found]
    return [np.asarray(part).tolist() for part in parts]


def libraries_for(sorts):
    return {n: both for n, both in LIBRARIES.items() if not ("coded" in sorts and n in CANNOT_CODE)}


@pytest.mark.parametrize("name", TABLE_CALLS)
@given(st.lists(columns(), min_size=1, max_size=2))
def test_a_table_reads_the_same_from_every_library(name, drawn):
    sorts, found = [sort for sort, _ in drawn], {}
    for library, (column, table) in libraries_for(sorts).items():
        built = table({label: column(*one) for label, one in zip("ab", drawn, strict=False)})
        found[library] = outcome(TABLE_CALLS[name], built, sorts)
    if "coded" not in sorts:
        plain = {label: list(values) for label, (_, values) in zip("ab", drawn, strict=False)}
        found["lists"] = outcome(TABLE_CALLS[name], plain, sorts)
    assert found == dict.fromkeys(found, found["pandas"])


@pytest.mark.parametrize("name", COLUMN_CALLS)
@given(columns())
def test_a_column_reads_the_same_from_every_library(name, drawn):
    call, (_, plain) = COLUMN_CALLS[name], drawn
    found = {
        library: outcome(call, make(*drawn), plain) for library, (make, _) in LIBRARIES.items()
    }
    assert found == dict.fromkeys(found, outcome(call, plain, plain))


def test_a_null_in_a_dictionary_is_missing_and_its_integers_are_categories():
    table = pa.table({"a": pa.array(["a", "b", None]).dictionary_encode(), "b": [0, 0, 0]})
    assert_array_equal(pairwise(table, metric="gower")[2], [0, 0, 0])
    table = pa.table({"a": pa.array([1, 2, 9]).dictionary_encode()})
    assert_array_equal(pairwise(table, metric="gower")[0], [0, 1, 1])


@pytest.mark.parametrize("library", LIBRARIES)
def test_missing_values_large_integers_and_zones(library):
    column, table = LIBRARIES[library]
    with pytest.raises(ValueError, match="float64 cannot hold"):
        pairwise(
            table({"a": column("large", [2**60 + 1, 2**60 + 100, None])}), metric="nan_euclidean"
        )
    flags = table(
        {"a": column("boolean", [True, False, None]), "b": column("float", [0.0, 0.0, 3.0])}
    )
    assert_array_equal(pairwise(flags, metric="nan_euclidean")[0], [0, 1, np.sqrt(18)])
    with pytest.raises(ValueError, match="missing value"):
        Index(flags)
    with pytest.raises(ValueError, match="time zone"):
        Index(column("zoned", SORTS["zoned"][0]), "date_difference")


def test_pandas_arrays_with_a_missing_value():
    values = pd.Series([1, None], dtype="Int64").values
    assert search([[0, 5], [1, 9]], values, 1, metric="nan_euclidean").ids == [1]
    for call in [
        lambda: search([[0, 5]], values, 1),
        lambda: KNNClassifier(1).fit([[0], [1]], values),
        lambda: Index([[0], [1]], ids=values),
    ]:
        with pytest.raises(ValueError, match="missing"):
            call()


VECTORS = np.arange(12, dtype=np.float32).reshape(4, 3) ** 2


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame({"v": list(VECTORS)}),
        pd.DataFrame({"v": pd.arrays.ArrowExtensionArray(pa.array(VECTORS.tolist()))}),
        pl.DataFrame({"v": VECTORS}),
        pl.DataFrame({"v": VECTORS.astype(int).tolist()}),
        pl.Series(VECTORS.tolist()),
        pa.table({"v": pa.FixedSizeListArray.from_arrays(VECTORS.ravel(), 3)}),
        pa.array(VECTORS.astype(int).tolist()),
        {"v": VECTORS},
        Tensor(VECTORS),
        [Tensor(row) for row in VECTORS],
    ],
)
@pytest.mark.parametrize("metric", ["cosine", "dtw"])
def test_a_column_of_vectors_and_a_tensor_are_matrices(form, metric, tmp_path):
    Index(form, metric).save(tmp_path / "index")
    index, expected = Index.load(tmp_path / "index"), search(VECTORS, VECTORS, 3, metric=metric)
    for queries in form, VECTORS:
        assert_array_equal(index.query(queries, 3), expected)


def test_a_missing_vector_is_named():
    with pytest.raises(ValueError, match="no vector in row 1"):
        Index(pl.DataFrame({"v": [[1.0, 2.0], None]}))


def test_no_name_of_a_column_is_taken_for_an_attribute():
    source = "".join(
        file.read_text("utf-8") for file in Path(knncore.__file__).parent.rglob("*.py")
    )
    names = sorted(
        {*re.findall(r'(?:hasattr|getattr|offers)\(.*?, "(\w+)"', source), "_mask", "_data"}
    )
    rows = np.random.default_rng(0).random((5, len(names)))
    frame = pd.DataFrame(rows, columns=names)
    assert "nnz" in names
    for metric in "euclidean", "gower", differing:
        assert_array_equal(pairwise(frame, metric=metric), pairwise(rows, metric=metric))
    assert Index(frame).query(frame.iloc[3], 1).ids == [3]
    assert_array_equal(KNNRegressor(1).fit(frame, frame).predict(frame), rows)
