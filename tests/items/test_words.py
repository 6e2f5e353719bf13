"""Bits that come as whole integers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from knncore import Index, Metric, pairwise

WORDS = Metric("hamming", packed="words", normalize=False)
HASHES = np.random.default_rng(0).integers(0, 2**64, (40, 2), np.uint64)


def differing_bits(rows):
    return [
        [sum((int(x) ^ int(y)).bit_count() for x, y in zip(a, b, strict=True)) for b in rows]
        for a in rows
    ]


@pytest.mark.parametrize("dtype", ["u8", "i8", ">u8", "u4", "i2", "i1", "u1"])
def test_all_the_bits_of_any_integer_type_count(isa, dtype):
    words = HASHES.view(np.dtype(dtype).newbyteorder("=")).astype(dtype)
    assert_array_equal(pairwise(words, metric=WORDS), differing_bits(HASHES))
    found = pairwise(words, metric=Metric("jaccard", packed="Words"))
    assert_array_equal(
        found, pairwise(HASHES.view(np.uint8), metric=Metric("jaccard", packed=True))
    )


@pytest.mark.parametrize(
    "form",
    [np.ndarray.tolist, np.asfortranarray, pd.DataFrame, lambda x: x.view(np.int64).tolist()],
)
def test_any_form_of_the_same_words(form):
    assert_array_equal(pairwise(form(HASHES), HASHES, metric=WORDS), differing_bits(HASHES))
    assert_array_equal(pairwise(HASHES, form(HASHES), metric=WORDS), differing_bits(HASHES))


def test_a_flat_sequence_has_one_word_for_each_item(tmp_path):
    hashes = HASHES[:, 0]
    Index(hashes, WORDS).save(tmp_path / "index")
    index = pickle.loads(pickle.dumps(Index.load(tmp_path / "index")))
    assert_array_equal(index.rows(index.ids), hashes, strict=True)
    assert index.query(int(hashes[7]) ^ 5, 1) == ([2], [7])
    assert index.query(hashes[:1], 1).ids.shape == (1, 1)
    assert WORDS(hashes[0], int(hashes[1])) == differing_bits(HASHES[:2, :1])[0][1]


def test_n_bits_counts_from_the_lowest():
    metric = Metric("hamming", packed="words", n_bits=12)
    assert pairwise([0b111, 1 << 11], metric=metric)[0, 1] == 4 / 12
    for too_high in 1 << 12, 1 << 40:
        with pytest.raises(ValueError, match="above the lowest 12 in row 1"):
            Index([0, too_high], metric)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Index(HASHES, Metric("hamming", packed=True)), "pass packed='words'"),
        (lambda: Index(HASHES % 999, Metric("jaccard", packed=True)), "pass packed='words'"),
        (lambda: Index(HASHES, "hamming"), "packed='words'"),
        (lambda: Index(HASHES / 2, WORDS), "takes integers"),
        (lambda: Index([2**64], WORDS), "no word of 64 bits"),
        (lambda: Index(HASHES, WORDS).query(np.int32([-1, 0]), 1), "one integer type"),
        (lambda: Index(HASHES, WORDS).query([1, 2, 3], 1), "3 columns"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_packed_true_still_reads_a_byte_from_each_value():
    assert pairwise(np.uint64([[255], [0]]), metric=Metric("hamming", packed=True))[0, 1] == 1
