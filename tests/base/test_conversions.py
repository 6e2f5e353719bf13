"""Results become sparse matrices and frames, without their padding."""

import numpy as np
import pytest

from knncore import Index, search

INDEX = Index([[0], [0], [3]], ids=[4, 1, 2])
QUERIES = [[9], [0], [3]]
ENTRIES = {"query": [1, 1, 2], "id": [1, 4, 2], "distance": [0, 0, 0]}


def columns(frame):
    return {name: np.asarray(frame[name]).tolist() for name in ENTRIES}


@pytest.mark.parametrize(
    "found", [INDEX.query(QUERIES, 5, max_distance=1, pad=True), INDEX.query_radius(QUERIES, 1)]
)
@pytest.mark.parametrize("library", ["pandas", "Polars", "pyarrow"])
def test_padding_is_left_out_and_zeros_are_kept(found, library):
    frame = found.to_frame(library)
    assert (type(frame).__module__.split(".")[0], columns(frame)) == (library.lower(), ENTRIES)
    matrix = found.to_sparse()
    assert (matrix.shape, found.to_sparse(9).shape) == ((3, 5), (3, 9))
    assert (matrix.indptr.tolist(), matrix.indices.tolist()) == ([0, 0, 2, 3], [1, 4, 2])
    assert (matrix.indices.dtype, found.to_sparse(2**31).indices.dtype) == (np.int32, np.int64)
    with pytest.raises(ValueError, match="id of 4"):
        found.to_sparse(4)
    with pytest.raises(ValueError, match="library"):
        found.to_frame("excel")


def test_pairs():
    pairs = INDEX.query_pairs(3)
    assert pairs.to_frame().to_numpy().tolist() == [[1, 4, 0], [1, 2, 3], [2, 4, 3]]
    matrix = pairs.to_sparse()
    assert (matrix.shape, matrix.nnz, matrix[2, 4]) == ((5, 5), 3, 3)


def test_one_query_and_none():
    assert INDEX.query([3], 2).to_sparse().toarray().tolist() == [[0, 3, 0]]
    assert INDEX.query(np.empty((0, 1)), 2).to_sparse(5).shape == (0, 5)
    assert len(INDEX.query_radius([9], 0).to_frame()) == 0


def test_search_takes_max_distance(tmp_path):
    rows = np.arange(5000.0)[:, None]
    np.save(tmp_path / "rows", rows)
    for data in (rows, np.load(tmp_path / "rows.npy", mmap_mode="r")):
        found = search(data, [[0], [7.25]], 3, max_distance=[1, 0.25])
        assert found.ids.tolist() == [[0, 1, -1], [7, -1, -1]]
