"""What users pickled with a released version opens whole."""

import pickle
from pathlib import Path

from numpy.testing import assert_allclose, assert_array_equal

from platforms import reads_numpy_2_pickles

STORED = Path(__file__).parents[1] / "stored" / "format2_ensembles.pickle"


@reads_numpy_2_pickles
def test_joined_spaces_their_histograms_and_their_indexes():
    stored = pickle.loads(STORED.read_bytes())
    space, records = stored["space"], stored["records"]
    assert space.weights == (0.75, 0.25)
    again = space.encode(records, by=["owner", "year"])
    for found in (stored["dense"], stored["sparse"]):
        assert (found.space, found.by) == (space, ("owner", "year"))
        assert found.to_frame().equals(again.to_frame())
    assert_array_equal(stored["dense"].counts_of(("ann", 2020)), [1, 1, 0, 2, 0])
    found = stored["index"].query(again.counts, 3)
    assert_array_equal(found.ids, stored["ids"])
    assert_allclose(found.distances, stored["distances"], rtol=1e-12, atol=1e-15)
