"""Records become counts."""

import datetime
import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

from float_states import every_float_state, float_state
from knncore import ensembles
from knncore.ensembles import Categories, Circular, Edges, Regular, Space

NAN = np.nan
SPACE = Space(
    {
        "amount": Edges([0, 50, 100, np.inf]),
        "shop": Categories(["food", "fuel"], outside="bin"),
        "day": Regular(2, "2024-01-01", "2024-01-05"),
    }
)
CHARGES = {
    "Day": [datetime.date(2024, 1, d) for d in (1, 3, 5, 2)],
    "shop": ["food", "toys", None, "food"],
    "account": ["b", "a", "b", "b"],
    "amount": [50, 500, 0, None],
}


def naive_counts(rows, groups, weights, outside, missing):
    """For Regular(3, 0, 3), Circular(4, -2, 2) and Categories([0, 1])."""
    sizes = [3 + (outside == "bin"), 4, 2 + (outside in ("bin", "clip"))]
    counts = np.zeros((5, *(size + (missing == "bin") for size in sizes)))
    for (x, angle, kind), group, weight in zip(rows, groups, weights, strict=True):
        beyond = {"clip": 2 * (x > 0), "bin": 3, "missing": None}[outside]
        bins = [
            None if x != x else min(int(x), 2) if 0 <= x <= 3 else beyond,
            None if angle != angle else int((angle + 2) % 4),
            int(kind) if kind in (0, 1) else None if kind != kind or outside == "missing" else 2,
        ]
        if missing == "drop" and None in bins:
            continue
        gaps = [[size] for size in sizes] if missing == "bin" else [range(3), range(4), range(2)]
        cells = list(
            itertools.product(*(g if b is None else [b] for b, g in zip(bins, gaps, strict=True)))
        )
        for cell in cells:
            counts[(group, *cell)] += weight / len(cells)
    return counts.reshape(5, -1)


@pytest.mark.parametrize("missing", ["spread", "bin", "drop"])
@pytest.mark.parametrize("outside", ["clip", "bin", "missing"])
@given(n=st.integers(0, 700), gaps=st.sampled_from([0, 0.01, 0.4]), sparse=st.booleans())
def test_every_policy_against_a_loop(missing, outside, n, gaps, sparse):
    rng = np.random.default_rng(n)
    rows = np.where(rng.random((n, 3)) < gaps, NAN, rng.integers(-8, 12, (n, 3)) / [2, 2, 4])
    groups, weights = rng.integers(0, 4, n), rng.random(n) + 0.1
    axes = (
        Regular(3, 0, 3, outside=outside),
        Circular(4, -2, 2),
        Categories([0, 1], outside=outside.replace("clip", "bin")),
    )
    space = Space(dict(zip("abc", axes, strict=True)), missing=missing)
    found = space.encode(rows, groups, weights=weights, order=range(5), sparse=sparse)
    counts = found.counts.toarray() if sparse else found.counts
    assert_allclose(counts, naive_counts(rows, groups, weights, outside, missing), rtol=1e-12)
    assert_allclose(counts.sum(axis=1) + found.dropped, np.bincount(groups, weights, 5), rtol=1e-12)


@pytest.mark.parametrize("n_groups", [3, 40_000])
@pytest.mark.parametrize("sparse", [False, True])
def test_many_records_agree_with_pandas_on_any_number_of_threads(n_groups, sparse):
    rng = np.random.default_rng(0)
    n = 1_200_000
    frame = pd.DataFrame({"x": rng.random(n), "y": rng.integers(0, 3, n), "w": rng.random(n) + 1})
    frame["g"] = rng.integers(0, n_groups, n) * 10**12 - 7
    frame.loc[n - 1, "x"] = NAN
    space = Space({"x": Regular(4, 0, 1), "y": Categories([0, 1, 2])}, missing="drop")
    found = [space.encode(frame, "g", weights="w", sparse=sparse, threads=t) for t in (1, 3)]
    one, three = (f.counts.toarray() if sparse else f.counts for f in found)
    expected = (
        frame.groupby(["g", frame["x"] // 0.25, "y"])["w"].sum().unstack([1, 2], fill_value=0)
    )
    assert_array_equal(one, three)
    assert_allclose(one, expected.sort_index(axis=1), rtol=1e-11)
    assert_array_equal(found[0].groups, expected.index)


def forms():
    frame = pd.DataFrame(CHARGES)
    records = frame.astype(object).to_dict("records")
    return [
        CHARGES,
        frame,
        frame.astype(
            {"Day": "M8[ns]", "shop": "category", "account": "category", "amount": "Int64"}
        ),
        frame.set_axis([9, 7, 5, 3]),
        pl.DataFrame(CHARGES),
        pl.DataFrame(CHARGES).cast({"shop": pl.Categorical}),
        [
            {key: value for key, value in row.items() if value == value and value is not None}
            for row in records
        ],
        CHARGES | {"Day": [str(day) for day in CHARGES["Day"]], "account": np.array(list("babb"))},
    ]


@pytest.mark.parametrize("form", range(len(forms())))
def test_records_as_they_come(form):
    records = forms()[form]
    assert SPACE.locate(records).tolist() == [[1, 0, 0], [2, 2, 1], [0, -1, 1], [-1, 0, 0]]
    found = SPACE.encode(records, "account")
    assert found.groups.tolist() == ["a", "b"]
    assert_array_equal(found.counts, SPACE.encode(CHARGES, CHARGES["account"]).counts)
    assert found.counts[1].reshape(SPACE.shape)[1, 0, 0] == 1 + 1 / 3


@pytest.mark.parametrize(
    "labels",
    [
        np.array([3, -1, 3], np.int8),
        np.array([True, False, True]),
        np.array([0.0, -2.5, -0.0]),
        np.array([b"xyz", b"a", b"xyz"]),
        np.array(["a long label", "a long Label", "a long label"]),
        np.array(["2021-02", "2020-01", "2021-02"], "M8[M]"),
        [(2, "b"), (1, "a"), (2, "b")],
        ["one", 1, "one"],
        pl.Series([7, 2, 7], dtype=pl.UInt16),
        pd.Categorical(["z", "a", "z"]),
    ],
)
def test_groups_of_any_type_are_sorted(labels):
    space = Space({"x": Regular(1, 0, 1)})
    found = space.encode([0, 0, 0], labels)
    assert (list(found.groups), found.counts.ravel().tolist()) == ([labels[1], labels[0]], [1, 2])
    assert space.encode([0, 0, 0], labels, order=found.groups[::-1]).counts.tolist() == [[2], [1]]


@pytest.mark.parametrize("sparse", [False, True])
def test_chunks_add_up(sparse):
    frame = pd.DataFrame(CHARGES)
    records = forms()[6]
    chunks = [records[:1], records[1:2], records[2:3], [], records[3:]]
    total = pickle.loads(
        pickle.dumps(sum(SPACE.encode(c, "account", sparse=sparse) for c in chunks))
    )
    assert total.groups.tolist() == ["a", "b"]
    assert_allclose(
        total.counts.toarray() if sparse else total.counts, SPACE.encode(frame, "account").counts
    )
    ordered = SPACE.encode(frame[:1], "account", order=["z", "b"], sparse=sparse) + total
    assert (ordered.groups.tolist(), ordered.counts.sum(axis=1).round(9).tolist()) == (
        list("zba"),
        [0, 4, 1],
    )
    with pytest.raises(ValueError, match="different spaces"):
        total + Space({"x": Regular(18, 0, 1)}).encode([0])


def test_a_space_pickles_and_says_what_its_cells_mean():
    more = {
        "hue": Circular(2, 0, 360, spread=0.5),
        "wait": Edges(np.array([0, 2], "m8[D]"), outside="bin"),
    }
    space = Space({**SPACE.axes, **more}, missing="bin")
    stored = pickle.dumps(space)
    assert b"knncore._" not in stored
    assert b"ensembles._" not in stored
    assert {pickle.loads(stored)} == {space}
    assert SPACE.describe(6) == "amount 50 to 100, shop food, day 2024-01-01 to 2024-01-03"
    assert space.describe([2, 2, 2, 1, 1]) == (
        "amount 100 or more, shop other, day missing, hue 180 to 360, wait out of range"
    )
    for cell in (18, -1, (0, 0), (0, 3, 0)):
        with pytest.raises(ValueError, match="cell is"):
            SPACE.describe(cell)


def test_a_value_just_below_a_circle_lands_in_its_last_bin():
    circle = Space({"a": Circular(12, 0, 360)})
    assert circle.locate([-1e-20, 360, 720.5, -30]).ravel().tolist() == [11, 0, 0, 11]


def test_a_space_too_large_to_hold():
    space = Space({j: Regular(10, 0, 1) for j in range(20)})
    rows = np.random.default_rng(0).random((3, 20))
    counts = space.encode(rows, [0, 0, 1], sparse=True).counts
    assert (counts.shape, counts.nnz) == ((2, 10**20), 3)
    assert counts.cells(1) == {tuple((10 * rows[2]).astype(int)): 1}
    rows[0, :9] = NAN
    for call, way_out in [
        (lambda: space.encode(rows, [0, 0, 1]), "sparse=True"),
        (lambda: space.embed(counts), "Keep them sparse"),
        (lambda: space.encode(rows, [0, 0, 1], sparse=True), "missing='bin'"),
    ]:
        with pytest.raises(MemoryError, match=way_out):
            call()


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"amount": [1, 1, -5, 1]}, {}, "Record 2 has -5 for 'amount', which is outside"),
        ({"shop": [1, 2, 3, 4]}, {}, "Give both one type"),
        ({"Day": [1, 2, 3, 4]}, {}, "must hold dates"),
        ({"account": ["a", None, "a", "a"]}, {}, "groups has a gap at position 1"),
        ({}, {"weights": [1, 1, -1, 1]}, "weights has -1.0 at position 2"),
        ({}, {"weights": [1, 1]}, "there are 4 records"),
        ({}, {"weights": "cost"}, "missing the column 'cost'"),
        ({}, {"order": ["a"]}, "'b', which order lacks"),
        ({}, {"order": ["a", "b", "a"]}, "more than once"),
    ],
)
def test_bad_records(changes, options, message, sparse):
    with pytest.raises((TypeError, ValueError), match=message):
        SPACE.encode(CHARGES | changes, "account", sparse=sparse, **options)


def test_gaps_can_be_errors():
    with pytest.raises(ValueError, match="Record 3 has None for 'amount', which is a gap"):
        Space(SPACE.axes, missing="ERROR").encode(CHARGES)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Regular(0, 0, 1),
        lambda: Regular(2, 1, 1),
        lambda: Regular(2, 0, np.inf),
        lambda: Regular(10**12, 0, 1),
        lambda: Regular(2, 0, 1, spread=1.5),
        lambda: Regular(2, 0, "2024-01-01"),
        lambda: Edges([0, 0, 1]),
        lambda: Edges([0, NAN]),
        lambda: Edges([0]),
        lambda: Categories(["a", "a"]),
        lambda: Categories("ab"),
        lambda: Categories(["a"], outside="clip"),
        lambda: Space({}),
        lambda: Space({"x": [0, 1]}),
    ],
)
def test_what_defines_no_bins_is_refused(make):
    with pytest.raises((TypeError, ValueError), match=r"must|limit"):
        make()


def naive_mdl(values, labels):
    def entropy(some):
        shares = np.unique(some, return_counts=True)[1] / len(some)
        return -(shares * np.log2(shares)).sum(), len(shares)

    distinct, n, (whole, k), best = np.unique(values), len(values), entropy(labels), (-1, 0, 0)
    for cut in (distinct[1:] + distinct[:-1]) / 2:
        low = values <= cut
        (first, k1), (second, k2) = entropy(labels[low]), entropy(labels[~low])
        gain = whole - low.mean() * first - (~low).mean() * second
        if gain > best[0] + 1e-12:
            best = gain, cut, np.log2(3.0**k - 2) - (k * whole - k1 * first - k2 * second)
    gain, cut, delta = best
    if k == 1 or gain < 0 or gain <= (np.log2(n - 1) + delta) / n:
        return []
    below, above = (naive_mdl(values[side], labels[side]) for side in (values <= cut, values > cut))
    return [*below, cut, *above]


@given(n=st.integers(1, 300), k=st.sampled_from([1, 2, 5, 45]), noise=st.sampled_from([0, 0.3, 3]))
def test_mdl_follows_its_criterion(n, k, noise):
    rng = np.random.default_rng(n)
    labels = rng.integers(k, size=n)
    values = (labels + noise * rng.standard_normal(n)).round(1)
    assert_allclose(ensembles.mdl_edges(values, labels)[1:-1], naive_mdl(values, labels))


def test_the_published_iris_cuts(worked_examples):
    iris = load_iris()
    for column, check in zip(
        iris.data.T, worked_examples["mdl_iris"]["checks"].values(), strict=True
    ):
        edges = ensembles.mdl_edges(column, iris.target_names[iris.target])
        assert_allclose(edges, [-np.inf, *check["published"], np.inf], rtol=0, atol=1e-9)


def test_a_cut_between_neighbouring_floats_parts_them():
    values, labels = np.repeat([1, np.nextafter(1, 2), NAN], 20), np.repeat([0, 1, 0], 20)
    assert Space({"x": Edges(ensembles.mdl_edges(values, labels))}).locate(
        values[19:21]
    ).tolist() == [[0], [1]]


@pytest.mark.parametrize(
    ("values", "counts"),
    [
        (np.arange(100) ** 3, [25] * 4),
        ([0] * 90 + list(range(1, 11)), [90, 10]),
        ([5, 5, NAN], [3]),
        (np.arange(8).astype("M8[D]"), [2] * 4),
    ],
)
def test_quantiles(values, counts):
    space = Space({"x": Edges(ensembles.quantile_edges(values, 4))})
    assert space.encode(values).counts.tolist() == [counts]


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "int16", "Int64", ">i8"])
@pytest.mark.parametrize("labels", [[0, 1, 2], [7, 200, 90], [5, -1, 2]], ids=str)
def test_integer_labels_of_any_range(dtype, labels):
    column = np.random.default_rng(0).choice(labels, 70_000)
    given = pd.Series(column, dtype=dtype) if dtype == "Int64" else column.astype(dtype)
    values, counts = np.unique(np.asarray(given).astype(int), return_counts=True)
    found = Space({"x": Categories(values[::-1])}).encode({"x": given}, given, threads=3)
    assert_array_equal(found.groups, values)
    assert_array_equal(found.counts, np.diag(counts)[:, ::-1])


def test_text_labels_beyond_one_chunk():
    names = pd.Series(["b"] * 1_100_000 + ["a", "b", "c"], dtype="string")
    found = Space({"x": Regular(1, 0, 1)}).encode(np.zeros(len(names)), names)
    assert found.groups.tolist() == ["a", "b", "c"]
    assert found.counts.ravel().tolist() == [1, 1_100_001, 1]


@pytest.mark.parametrize("missing", ["spread", "drop"])
def test_many_gapped_axes_need_little_memory(missing):
    rng = np.random.default_rng(0)
    space = Space(
        {i: Categories([0, 1], outside="bin" if i == 3 else "error") for i in range(16)}, missing
    )
    rows = np.where(rng.random((300, 16)) < 0.1, NAN, rng.integers(2, size=(300, 16)))
    groups, weights = rng.integers(3, size=300), rng.random(300) + 1
    tracemalloc.start()
    dense = space.encode(rows, groups, weights=weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    sparse = space.encode(rows, groups, weights=weights, sparse=True)
    assert peak < 64e6
    assert_allclose(dense.counts, sparse.counts.toarray(), rtol=1e-13)
    assert_allclose(dense.dropped, sparse.dropped, rtol=1e-13)
    with pytest.raises(ValueError, match="outside the axis"):
        space.encode(np.vstack([np.tile(rows, (700, 1)), np.full(16, 7)]))


def test_records_with_no_feature_at_all():
    space = Space({"x": Regular(2, 0, 2)})
    assert space.encode([{}, {}]).counts.tolist() == [[1, 1]]
    assert space.encode([{"g": "a"}], "g").counts.tolist() == [[0.5, 0.5]]
    assert space.encode(np.ma.masked_invalid([0, NAN, 1])).counts.tolist() == [[1.5, 1.5]]


def test_the_high_end_of_any_circle_is_its_low_end():
    for low, high in itertools.combinations(np.arange(-30, 30, 3) / 10, 2):
        values = [low, high, np.nextafter(high, -9), np.nextafter(high, 9)]
        assert Space({"x": Circular(4, low, high)}).locate(values).ravel().tolist() == [0, 0, 3, 0]


def test_the_ends_of_time():
    axis, day = Edges([datetime.datetime(2024, 1, 1), datetime.datetime.max]), datetime.timedelta(1)
    assert pickle.loads(pickle.dumps(axis)) == axis
    assert Space({"wait": Regular(55, 0 * day, 365 * day)}).locate([73 * day]).item() == 11
    with pytest.raises(ValueError, match="limit"):
        Edges([day, datetime.timedelta.max])
    with pytest.raises(TypeError, match="clip"):
        Edges([day, np.inf])


@pytest.mark.parametrize(
    ("axis", "bin", "words"),
    [
        (Regular(10, -0.3, 0.7), 3, "0 to 0.1"),
        (Regular(2, 1.7e12, 1.7e12 + 10), 1, "1700000000005 to 1700000000010"),
        (Edges([datetime.timedelta(hours=-6), datetime.timedelta(1)]), 0, "-6:00:00 to 1 day"),
    ],
)
def test_edges_are_described_readably(axis, bin, words):
    assert Space({"x": axis}).describe(bin) == f"x {words}"


@given(st.lists(st.tuples(st.lists(st.integers(0, 30), unique=True), st.booleans()), min_size=1))
def test_a_sum_that_is_read_at_the_end_is_one_that_is_read_at_each_step(streams):
    space, rng, chunks = Space({"x": Regular(2, 0, 1)}), np.random.default_rng(0), []
    for order, sparse in [(list(range(0, 99, 3)), True), *streams]:
        groups, weights = np.array(order * 2, int), 1 + rng.random(2 * len(order))
        values = rng.random((len(groups), 1))
        chunks.append(space.encode(values, groups, weights=weights, order=order, sparse=sparse))
    stepwise, expected = chunks[0], chunks[0].groups.tolist()
    for chunk in chunks[1:]:
        stepwise, more = stepwise + chunk, chunk.groups.tolist()
        are_sorted = expected == sorted(expected) and more == sorted(more)
        expected = (sorted if are_sorted else list)(dict.fromkeys(expected + more))
        assert stepwise.groups.tolist() == expected
    assert pickle.dumps(sum(chunks)) == pickle.dumps(stepwise)


def test_a_sum_shares_nothing_with_its_terms():
    space = Space({"x": Regular(2, 0, 2)})
    many, one = space.encode([0] * 9, range(9)), space.encode([1], [0])
    total = many + one
    other = total + one
    many.counts[:] = one.counts[:] = 7
    assert (total.counts[0].tolist(), other.counts[0].tolist()) == ([1, 1], [1, 2])


@pytest.mark.parametrize("sparse", [False, True])
def test_a_sum_keeps_the_mass_of_labels_that_merge(sparse):
    line, day = Space({"x": Regular(1, 0, 1)}), datetime.date(2020, 1, 1)
    twice = line.encode([0, 0], [day, datetime.datetime(2020, 1, 1)], sparse=sparse)
    total = twice + line.encode([0], [day.replace(day=2)])
    assert_array_equal(total.counts, [[2], [1]])


def test_long_labels_are_not_copied_to_choose_edges():
    tracemalloc.start()
    edges = ensembles.mdl_edges(range(5000), ["a"] * 2500 + ["x" * 5000] * 2500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert edges[1:-1].tolist() == [2499.5]
    assert peak < 10 << 20


@every_float_state
def test_axes_compare_alike_in_every_float_state(state):
    a, b = Edges([0, 1e-310, 1]), Edges([0, 2e-310, 1])
    usual = hash(a)
    with float_state(state):
        found = a == b, a != b, hash(a)
    assert found == (False, True, usual)
