"""Colours, images, places, routes, dates and callables."""

import datetime
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyproj
import pytest
import scipy.sparse
from geographiclib.geodesic import Geodesic
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from skimage import color

from knncore import Index, KNNRegressor, Metric, paired, pairwise, search
from reference import assert_same_neighbors, sorted_pairwise
from samples import colours, images, places


def test_worked_examples_of_the_measures(isa, worked_examples):
    for example in worked_examples["measures"]:
        found = Metric(example["measure"], **example["params"])(example["u"], example["v"])
        assert found == pytest.approx(example["recomputed"], rel=1e-10), example
        if example["published"] is not None:
            assert abs(found - example["published"]) <= example["tolerance"], example


def test_the_books_binary_similarities(worked_examples):
    example = worked_examples["book"]["binary_similarity"]
    rows = [row[1:-1] for row in example["rows"]]
    for name, ours in [
        ("russell_rao", "russellrao"),
        ("sokal_michener", "matching"),
        ("jaccard",) * 2,
    ]:
        found = pairwise(example["query"], rows, metric=ours)
        assert_allclose(1 - found, example["checks"][name]["published"])


def test_sharmas_pairs(isa, shared):
    table = np.loadtxt(shared / "ciede2000_sharma.csv", delimiter=",", skiprows=1)
    for a, b in [(table[:, :3], table[:, 3:6]), (table[:, 3:6], table[:, :3])]:
        assert_allclose(paired(a, b, metric="ciede2000"), table[:, 6], rtol=0, atol=5e-5)


@pytest.mark.parametrize(
    ("metric", "peer", "params"),
    [
        (Metric("cie76"), color.deltaE_cie76, {}),
        (Metric("cie94"), color.deltaE_ciede94, {}),
        (Metric("cie94", kL=2, k1=0.048), color.deltaE_ciede94, {"kL": 2, "k1": 0.048}),
        (Metric("ciede2000", kl=2, kH=3), color.deltaE_ciede2000, {"kL": 2, "kH": 3}),
        (Metric("cmc", l=2), color.deltaE_cmc, {"kL": 2}),
    ],
)
def test_colours_agree_with_scikit_image(isa, metric, peer, params):
    a, b = np.split(colours(np.random.default_rng(0), 4000), 2)
    a[:50, 1:] = b[25:75, 1:] = 0
    assert_allclose(paired(a, b, metric=metric), peer(a, b, **params), rtol=1e-9)
    assert not paired(a, a, metric=metric).any()
    with pytest.raises(ValueError, match=r"\(L, a, b\)"):
        pairwise(a[:, :2], metric=metric)


@pytest.mark.parametrize("base", ["euclidean", "sqeuclidean", "cityblock", "cosine", "correlation"])
def test_images_agree_with_scipy(base):
    pixels, mask = images(np.random.default_rng(0), 9), np.array([[1, 0, 1], [1, 1, 0]], bool)
    flat, metric = pixels[:, mask].reshape(9, -1) / 255, Metric("image", base=base, mask=mask)
    found = pairwise(pixels, metric=metric)
    assert_allclose(found, cdist(flat, flat, base), atol=1e-14)
    deep = pixels.astype(np.uint16) * 257
    for form in (list(pixels), pixels / 255, deep, [deep[0], *pixels[1:]]):
        assert_array_equal(pairwise(form, pixels, metric=metric), found)
    assert_array_equal(pairwise(pixels[2], pixels, metric=metric), found[2])


def test_images_that_do_not_match():
    index = Index(np.full((2, 3, 4), 9, np.uint8), "image")
    with pytest.raises(ValueError, match=r"must have the shape \(3, 4\)"):
        index.query(np.zeros((1, 4, 3)), 1)
    with pytest.raises(TypeError, match="signed"):
        index.query(np.full((3, 4), 9), 1)
    with pytest.raises(TypeError, match="one type"):
        Index(np.full((2, 3, 4), 9.0), "image").add(np.ones((3, 4), np.uint8))
    with pytest.raises(ValueError, match="Resize"):
        Index([np.zeros((2, 2)), np.zeros((2, 3))], "image")


def test_geodesics_agree_with_geographiclib():
    a, b = np.split(places(np.random.default_rng(0), 200), 2)
    expected = [Geodesic.WGS84.Inverse(*u, *v)["s12"] for u, v in zip(a, b, strict=True)]
    assert_allclose(paired(a, b, metric="geodesic"), expected, rtol=0, atol=1e-7)
    with pytest.raises(ValueError, match="beyond the pole"):
        pairwise([[90.000001, 0]], metric="geodesic")


@pytest.mark.parametrize("centre", [(0, 0), (89.9, 0), (45, 180)])
@pytest.mark.parametrize("spread", [1e-11, 1e-6, 0.1])
def test_the_bound_on_the_sphere_loses_no_geodesic(centre, spread):
    rng = np.random.default_rng(0)
    rows = centre + spread * rng.uniform(-1, 1, (600, 2)) * [1, 0.01]
    queries = np.vstack([rows[:5], [-centre[0], centre[1] + 180]])
    expected = sorted_pairwise(rows, queries, 4, "geodesic")
    for algorithm in ("kdtree", "screen"):
        assert_same_neighbors(
            search(rows, queries, 4, metric="geodesic", algorithm=algorithm), expected
        )


def test_pyproj_sees_few_candidates(monkeypatch):
    rows, asked, inverse = places(np.random.default_rng(0), 50_000), [], pyproj.Geod.inv
    monkeypatch.setattr(pyproj.Geod, "inv", lambda *a: asked.append(np.size(a[1])) or inverse(*a))
    search(rows, rows[:100], 3, metric="geodesic")
    assert 300 <= sum(asked) < 20_000


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("name", "key"), [("travel_distance", "length"), ("travel_time",) * 2])
def test_routes_on_real_roads(shared, name, key, directed):
    roads = np.load(shared / "roads.npz")
    matrix = scipy.sparse.csr_array((roads[key], roads["edges"].T))
    starts, shops = [0, 77, 5000], np.arange(0, 11180, 9)
    expected = dijkstra(matrix, directed, starts)[:, shops]
    for graph in (matrix, (roads["edges"], roads[key])):
        metric = Metric(name, graph=graph, directed=directed)
        assert_allclose(pairwise(starts, shops, metric=metric), expected, rtol=1e-13)


def test_parallel_edges_free_edges_and_islands():
    graph = scipy.sparse.coo_array(([5, 2, 0], ([0, 0, 1], [1, 1, 2])), shape=(4, 4))
    metric = Metric("travel_time", graph=graph)
    assert pairwise(2, [0, 1, 2, 3], metric=metric).tolist() == [2, 0, 0, np.inf]
    assert KNNRegressor(2, metric=metric).fit([3, 1], [90, 4]).predict([0]) == [4]
    with pytest.raises(ValueError, match=r"Row 1 of x is infinitely far"):
        KNNRegressor(1, metric=metric).fit([1], [4]).predict([0, 3])
    for node in (4, -1, 0.5):
        with pytest.raises(ValueError, match="whole numbers from 0 to 3"):
            metric(0, node)
    with pytest.raises(ValueError, match="weight -1"):
        Metric("travel_time", graph=([[0, 1]], [-1]))
    with pytest.raises(TypeError, match="needs a graph"):
        Index([0], "travel_time")


@pytest.mark.parametrize("unit", ["W", "D", "h", "m", "s", "ms", "us", "ns"])
def test_dates_agree_with_numpy(isa, unit):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-(10**18), 2 * 10**18, (2, 300)) >> rng.integers(0, 60, 300)).view(
        "M8[ns]"
    )
    a, b = a + np.timedelta64(10**18, "ns"), b + np.timedelta64(10**18, "ns")
    metric = Metric("date_difference", unit=unit)
    assert_array_equal(paired(a, b, metric=metric), abs(a - b) / np.timedelta64(1, unit))
    assert_array_equal(Index(a, metric).rows(np.arange(300)), a)
    expected = np.argsort(pairwise(b, a, metric=metric), kind="stable")[:, :3]
    for algorithm in ("kdtree", "screen"):
        assert_array_equal(search(a, b, 3, metric=metric, algorithm=algorithm).ids, expected)


def test_dates_as_they_come():
    texts = ["2024-02-28", "2024-03-01T12:00"]
    times = np.array(texts, "M8[s]")
    mixed = [datetime.date(2024, 2, 28), pd.Timestamp(texts[1])]
    for form in (
        texts,
        times,
        times.astype(">M8[m]"),
        pd.Series(times),
        pl.Series(times.tolist()),
        mixed,
    ):
        assert pairwise(form, metric="date_difference")[0, 1] == 2.5
    far = Metric("date_difference", unit="Years")
    assert far("2400-01-01", np.datetime64("2000-01-01", "ns")) == 400
    assert Metric("date_difference", unit="M")("2400", "2000") == 4800


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (["2020", None], "NaT at position 1"),
        (["20240131"], "must hold dates"),
        (["31/01/2024"], "must hold dates"),
        (["today"], "must hold dates"),
        (["2024-01-01T00:00+05:00"], "time zone"),
        ([2020], "must hold dates"),
        (pd.Series(pd.to_datetime(["2020"], utc=True)), "time zone"),
        (["2500", "2020-01-01T00:00:00.000000001"], "nanoseconds beside"),
    ],
)
def test_bad_dates(data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Index(data, "date_difference")


def test_a_callable_gets_the_objects_themselves_on_the_callers_thread():
    items, seen = [{"v": v} for v in range(3000)], set()

    def distance(query, item, scale):
        seen.add((threading.get_ident(), item is items[item["v"]]))
        return scale * (item["v"] - query)

    found = search(items, [5] * 40, 2, metric=Metric(distance, scale=2), threads=4)
    assert found.distances[0].tolist() == [-10, -8]
    assert seen == {(threading.get_ident(), True)}


def test_a_callable_gets_the_rows_of_an_array_or_a_frame():
    frame = pd.DataFrame({"a": [0, 3], "b": [0, 40]})
    array = frame.to_numpy().copy()
    indexes = [Index(data, lambda u, v: Metric("l1")(u, v)) for data in (frame, array)]
    array[:] = 0
    assert indexes[0].query(frame[["b", "a"]], 2).distances.tolist() == [[0, 43], [0, 43]]
    assert indexes[1].query([[3, 41]], 1).distances == [[1]]


@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
def test_a_callables_exception_reaches_the_caller_at_once(error):
    calls = []

    def failing(a, b):
        calls.append(a)
        raise error

    for call in (pairwise, paired, lambda a, b, metric: search(a, b, 1, metric=metric)):
        with pytest.raises(type(error)) as caught:
            call(range(500), range(500), metric=failing)
        assert caught.value is error
    assert len(calls) == 3


def test_what_a_callable_may_not_do(tmp_path):
    for value, error in [
        (np.nan, ValueError),
        (None, TypeError),
        ("1", TypeError),
        (1j, TypeError),
    ]:
        with pytest.raises(error, match="metric gave"):
            pairwise([0], metric=lambda a, b, value=value: value)
    with pytest.raises(TypeError, match="Use pickle"):
        Index([0], max).save(tmp_path / "index")


def test_a_callable_cannot_change_the_stored_rows():
    index = Index(np.eye(3), lambda a, b: np.abs(np.subtract(a, b, out=a)).sum())
    assert index.query_self(2).distances.tolist() == [[2, 2]] * 3


def test_dates_at_the_ends_of_the_range():
    early = np.array(["1677-09-21T12:00", "1677-09-23"], "M8[ns]")
    assert pairwise(early, metric="date_difference")[0, 1] == 1.5
    index, fine = Index(["1500-01-01"], "date_difference"), np.datetime64(1, "ns")
    index.add(fine)
    assert list(map(str, index.rows([0, 1]))) == ["1500-01-01", str(fine)]


def test_columns_are_known_by_their_names_in_every_form():
    towns = pd.DataFrame({"Lat": [48.86, 51.51], "Lon": [2.35, -0.13]})
    swapped, expected = towns[["Lon", "Lat"]], pairwise(towns.to_numpy(), metric="geodesic")
    assert_array_equal(pairwise(swapped, towns.to_numpy(), metric="geodesic"), expected)
    assert_array_equal(pairwise(swapped, metric="geodesic"), expected)
    for form in (list(swapped.itertuples(index=False)), pl.from_pandas(swapped).to_arrow()):
        assert not paired(form, towns).any()
    scaled = Metric("seuclidean").fit(towns)
    assert not paired(swapped, scipy.sparse.csr_array(towns), metric=scaled).any()


def test_of_a_sparse_matrixs_repeated_entries_the_lightest_counts():
    graph = scipy.sparse.coo_array(([5.0, 2.0], ([0, 0], [1, 1])), (2, 2))
    assert Metric("travel_time", graph=graph)(0, 1) == 2
