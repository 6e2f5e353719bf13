import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from knncore import Index, KNNClassifier, KNNRegressor, Metric, RangeScaler
from platforms import reads_numpy_2_pickles

FRAME = pd.DataFrame({"a": [0.0, 3.0, 6.0], "b": [0.0, 4.0, 8.0]})
SWAPPED = pd.DataFrame({"b": [4.0], "a": [3.0]})
METRIC = Metric("minkowski", p=1, w=[1, 2])


def everything():
    return {
        "metric": METRIC,
        "index": Index(FRAME, METRIC, algorithm="screen", ids=[30, 20, 10]),
        "neighbors": Index(FRAME).query([0, 0], 2),
        "scaler": RangeScaler(0, 2).fit(FRAME),
        "classifier": KNNClassifier(1, normalize="range").fit(FRAME, ["x", "y", "z"]),
        "regressor": KNNRegressor(2, weights="distance").fit(FRAME, [1, 2, 3]),
        "unfitted": KNNClassifier(2, ties="lowest"),
    }


def check(loaded):
    assert loaded["metric"] == METRIC
    found = loaded["index"].query(SWAPPED, 3)
    assert (found.ids.tolist(), found.distances.tolist()) == ([[20, 10, 30]], [[0, 11, 11]])
    assert loaded["index"].algorithm == "screen"
    assert loaded["neighbors"].distances.tolist() == [0, 5]
    assert loaded["scaler"].transform(SWAPPED).tolist() == [[1, 1]]
    assert loaded["classifier"].predict(SWAPPED) == ["y"]
    assert loaded["regressor"].predict(SWAPPED) == [2]
    assert loaded["unfitted"].fit([[0], [1]], [1, 0]).predict([0]) == 0


def test_a_pickle_names_nothing_private():
    stored = pickle.dumps(everything())
    assert b"knncore._" not in stored
    check(pickle.loads(stored))
    check(copy.deepcopy(everything()))


def test_read_only_buffers_as_workers_get_them():
    buffers = []
    stored = pickle.dumps(everything(), protocol=5, buffer_callback=buffers.append)
    check(pickle.loads(stored, buffers=[bytes(buffer.raw()) for buffer in buffers]))


@pytest.mark.parametrize("name", ["metric", "index", "scaler", "classifier"])
def test_a_newer_format_names_both_versions(name):
    original = everything()[name]
    with pytest.raises(ValueError, match=r"format 99, .* up to 3\b"):
        object.__new__(type(original)).__setstate__({**original.__getstate__(), "format": 99})


def test_rows_in_the_other_byte_order():
    state = Index(FRAME).__getstate__()
    index = object.__new__(Index)
    index.__setstate__({**state, "rows": state["rows"].astype(np.dtype(float).newbyteorder())})
    assert index.query(SWAPPED, 1).ids == [[1]]


@pytest.mark.filterwarnings("ignore:numpy.core")  # NumPy 1 wrote the first.
@pytest.mark.parametrize("written", [1, 2])
@reads_numpy_2_pickles
def test_pickles_of_every_format_still_open(written):
    check(
        pickle.loads(
            (Path(__file__).parents[1] / "stored" / f"format{written}.pickle").read_bytes()
        )
    )


def later_additions():
    """What format2_additions.pickle holds. The two indexes are in files of their own too."""
    places, labels = (
        pd.DataFrame({"lon": [1.0], "lat": [0.5]}),
        scipy.sparse.eye_array(3, dtype=int),
    )
    return {
        "words": Index(
            np.uint64([1, 2**63 + 3]), Metric("hamming", packed="words", normalize=False)
        ),
        "reordered": Index(places, "haversine"),
        "sparse targets": KNNClassifier(1).fit(FRAME, labels),
        "scaler": RangeScaler().set_output(transform="pandas").fit(FRAME),
    }


@pytest.mark.parametrize("source", ["fresh", "pickle", "files"])
@reads_numpy_2_pickles
def test_later_additions_to_the_second_format_open(source):
    stem = Path(__file__).parents[1] / "stored" / "format2_"
    stored = Path(f"{stem}additions.pickle").read_bytes()
    loaded = pickle.loads(pickle.dumps(later_additions()) if source == "fresh" else stored)
    if source == "files":
        loaded |= {name: Index.load(f"{stem}{name}.knn") for name in ("words", "reordered")}
    assert loaded["words"].query(0, 2).distances.tolist() == [1, 3]
    with pytest.warns(UserWarning, match="another order"):
        assert loaded["reordered"].query([0.5, 1], 1).distances == [0]
    assert loaded["sparse targets"].predict(SWAPPED).tolist() == [[0, 1, 0]]
    assert loaded["scaler"].transform(SWAPPED).to_dict("list") == {"a": [0.5], "b": [0.5]}
