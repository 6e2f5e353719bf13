"""Input that could be read in two ways gets the right reading, or a warning that says why."""

import pickle
import warnings
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import knncore
from knncore import Index, KNNClassifier, KNNRegressor, Metric, pairwise, search
from knncore.sklearn import NearestNeighbors
from platforms import reads_numpy_2_pickles

pytestmark = pytest.mark.filterwarnings("error")
STORED = Path(__file__).parents[1] / "stored"
EARTH = Metric("haversine", degrees=True, radius=6371)
LATITUDES, LONGITUDES = [48.8566, 51.5074], [2.3522, -0.1278]  # Paris and London.
LON_LAT = pd.DataFrame({"lon": LONGITUDES, "lat": LATITUDES})


@contextmanager
def one_warning(cause):
    with pytest.warns(UserWarning, match=cause) as record:
        yield
    assert [warning.filename for warning in record] == [__file__]


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, dict])
@pytest.mark.parametrize(
    ("lon", "lat"),
    [
        ("pickup_longitude", "pickup_latitude"),
        ("decimalLongitude", "decimalLatitude"),
        ("GPS Lng (deg)", "GPS Lat (deg)"),
        ("LON1", "LAT1"),
        ("startlongitude", "startlatitude"),
        ("long_haul_lon", "long_haul_lat"),
        ("longitude", "breite"),
        ("long", "y"),
        ("lon", "long_haul_lat"),
        ("pickup_long", "pickup_lat"),
        ("pickuplon", "pickuplat"),
        ("XLONG", "XLAT"),
        ("INTPTLON10", "INTPTLAT10"),
        ("Longitud", "Latitud"),
    ],
)
def test_places_are_read_by_the_words_in_their_names(table, lon, lat):
    for columns in {lon: LONGITUDES, lat: LATITUDES}, {lat: LATITUDES, lon: LONGITUDES}:
        assert pairwise(table(columns), metric=EARTH)[0, 1] == pytest.approx(343.5, abs=0.1)


def test_named_rows_and_colours_are_too():
    places = [namedtuple("Place", "lng lat")(*row) for row in LON_LAT.to_numpy()]
    assert pairwise(places, metric=EARTH)[0, 1] == EARTH(*places) == pytest.approx(343.5, abs=0.1)
    lab = np.array([[50, 20, -30], [60, -5, 40]])
    named = pd.DataFrame(lab[:, [2, 0, 1]], columns=["lab_b", "lab_L", "lab_a"])
    assert_array_equal(pairwise(named, metric="ciede2000"), pairwise(lab, metric="ciede2000"))


def test_names_that_say_nothing_leave_the_order():
    places = [["plate", "alone"], ["alone", "plate"], ["long_haul_y", "x"], ["Long_Island_y", "x"]]
    for names, metric in [*((names, EARTH) for names in places), (["a", "b", "c"], "cie94")]:
        rows = np.array([[50, 20, -30], [60, -5, 40]])[:, : len(names)]
        assert_array_equal(
            pairwise(pd.DataFrame(rows, columns=names), metric=metric),
            pairwise(rows, metric=metric),
        )


@reads_numpy_2_pickles
def test_places_that_were_stored_the_wrong_way_round_are_put_right():
    trips = pd.DataFrame({"pickup_longitude": LONGITUDES, "pickup_latitude": LATITUDES})
    index, model = pickle.loads((STORED / "format2_longitude_first.pickle").read_bytes())
    files = [Index.load(STORED / "format2_longitude_first.knn", mmap=m) for m in (False, True)]
    for one in [index, *files]:
        assert_array_equal(one.query(trips, 2), search(trips, trips, 2, metric=EARTH))
        assert one.query_self(1).distances[0] == pytest.approx(343.5, abs=0.1)
    assert model.explain(trips).distances[0, 1] == pytest.approx(343.5, abs=0.1)


def test_an_array_that_meets_a_reordered_frame_is_warned_of(tmp_path):
    index, array = Index(LON_LAT, EARTH), LON_LAT.to_numpy()
    index.save(tmp_path / "index")
    for call in [
        lambda: index.query(array, 1),
        lambda: index.add(array),
        lambda: Index.load(tmp_path / "index").count_radius(array, 1),
        lambda: pickle.loads(pickle.dumps(index)).query(array[0].tolist(), 1),
        lambda: pairwise(LON_LAT, array, metric=EARTH),
        lambda: EARTH(array[0], LON_LAT.iloc[0]),
        lambda: KNNRegressor(1, metric=EARTH).fit(LON_LAT, [1, 2]).predict(array),
        lambda: knncore.diagnostics.novelty(LON_LAT, array, 1, metric=EARTH),
    ]:
        with one_warning(r"read as \(latitude, longitude\)"):
            call()


def test_no_warning_comes_for_no_queries():
    for data, queries in (LON_LAT, []), (LON_LAT, np.empty((0, 2))), (np.eye(2), LON_LAT[:0]):
        assert Index(data, EARTH).query(queries, 1).ids.shape == (0, 1)


def test_no_warning_comes_where_the_order_is_plain():
    ordered = LON_LAT[["lat", "lon"]]
    assert_array_equal(Index(ordered, EARTH).query(ordered.to_numpy(), 1).ids, [[0], [1]])
    assert_array_equal(Index(ordered, EARTH).query(LON_LAT, 1).ids, [[0], [1]])
    assert NearestNeighbors(metric=EARTH, radius=400).fit(LON_LAT).radius_neighbors()[1][0] == [1]
    model = KNNRegressor(1, metric=EARTH).fit(LON_LAT, [1, 2])
    assert knncore.plot.decision_regions(model, resolution=9).get_xlabel() == "lat"


class Boxed:
    """Any array of another library. As with PyTorch's, equal ones do not hash alike."""

    def __init__(self, values):
        self.values = np.asarray(values)

    def __array__(self, *_, **__):
        return self.values

    def __len__(self):
        return len(self.values)

    def __getitem__(self, place):
        return Boxed(self.values[place, ...])

    def __iter__(self):
        return (self[place] for place in range(len(self)))


def test_what_has_no_dimension_is_its_value():
    rows = np.array([[0.0, 1], [2, 5], [3, 9]])
    assert KNNClassifier(1).fit(rows, list(Boxed([0, 1, 1]))).classes_.tolist() == [0, 1]
    for form in Boxed(rows), list(Boxed(rows)), [list(row) for row in Boxed(rows)]:
        assert_array_equal(pairwise(form, metric="gower"), pairwise(rows, metric="gower"))
    index = Index(rows)
    assert index.query(rows[0], Boxed(1), allow=list(Boxed([1, 2]))).ids == [1]
    assert_array_equal(index.rows(Boxed(2)), rows[2])
    assert Metric("minkowski", p=Boxed(3)) == Metric("minkowski", p=3)


@pytest.mark.parametrize("form", [Boxed, list, lambda rows: list(Boxed(rows))])
def test_a_callables_index_copies_tensors(form):
    rows = np.array([[0.0], [5.0]])
    index = Index(form(rows), lambda a, b: abs(np.asarray(a) - np.asarray(b)).sum())
    index.add(form(rows))
    rows[:] = np.asarray(index.rows(0))[:] = 99
    assert index.query([[1]], 4).distances.tolist() == [[1, 1, 4, 4]]


def test_a_mask_of_integers_is_warned_of():
    index, mask = Index(np.eye(4), ids=[0, 1, 5, 6]), [0, 1, 1, 0]
    for call in [
        lambda: index.query(np.eye(4), 1, allow=mask),
        lambda: index.count_radius(np.eye(4)[:2], 1, allow=[mask, mask]),
        lambda: index.query_self(1, of=mask),
        lambda: index.rows(mask),
    ]:
        with one_warning("If it is a mask"):
            call()
    with one_warning("If it is a mask"):
        Metric("gower", categorical=mask)
    assert index.query(np.eye(4)[1], 1, allow=[0, 1]).ids == [1]
    with pytest.raises(TypeError, match=r"index\.ids\[mask\]"):
        index.query(np.eye(4), 1, allow=np.array(mask) == 1)


@pytest.mark.parametrize("metric", ["dtw", "ctw"])
@pytest.mark.parametrize("channels", [1, 3])
def test_series_with_time_last_are_warned_of(metric, channels):
    cases = np.random.default_rng(0).random((4, channels, 30))
    for form in cases, list(cases):
        with one_warning(r"\(cases, channels, time\)"):
            search(form, form, 1, metric=metric)
    swapped = cases.swapaxes(1, 2)
    assert_array_equal(search(swapped, swapped, 1, metric=metric).ids.ravel(), range(4))


@pytest.mark.parametrize("metric", ["tanimoto", "dice", "yule"])
@pytest.mark.parametrize("form", [np.asarray, np.uint8, pd.DataFrame, scipy.sparse.csr_array])
def test_counts_under_a_boolean_measure_are_warned_of(metric, form):
    counts = np.array([[3, 0, 1], [1, 2, 0]])
    with one_warning("packed=True"):
        found = pairwise(form(counts), form(counts), metric=metric)
    assert_array_equal(found, pairwise(form(np.sign(counts)), metric=metric))


def test_pythons_filters_show_a_warning_once():
    index = Index([[True, False]], "jaccard")
    with warnings.catch_warnings(record=True) as record:
        warnings.simplefilter("default")
        for count in range(2, 9):
            index.query([count, 0], 1)
    assert len(record) == 1


@pytest.mark.parametrize("metric", ["dtw", "ctw"])
@pytest.mark.parametrize("channels", [(), (1,), (2,)])
def test_trailing_nan_is_padding(metric, channels):
    rng = np.random.default_rng(0)
    series, padded = (
        [rng.random((n, *channels)) for n in (7, 4, 5)],
        np.full((3, 7, *channels), np.nan),
    )
    for row, one in zip(padded, series, strict=True):
        row[: len(one)] = one
    for form in padded, list(padded), np.ma.masked_invalid(padded):
        assert_array_equal(pairwise(form, metric=metric), pairwise(series, metric=metric))
    padded[1, 2] = np.nan
    with pytest.raises(ValueError, match=r"a\[1\] has NaN at point 2"):
        pairwise(padded, metric=metric)
    with pytest.raises(ValueError, match=r"a\[0\] has NaN at point 0"):
        pairwise(padded * np.nan, metric=metric)


def test_masked_dates_are_missing_without_a_warning():
    days = np.ma.array(np.arange("2024-01-01", "2024-01-04", dtype="M8[D]"), mask=[0, 1, 0])
    assert_array_equal(pairwise({"day": days, "n": [0, 0, 0]}, metric="gower")[0], [0, 0, 0.5])
