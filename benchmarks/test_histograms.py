"""Binning points, encoding records by group, and scoring the groups."""

import tracemalloc

import boost_histogram as bh
import fast_histogram
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import datasets
import knncore
from knncore.ensembles import Categories, Regular, Space, embed_images, unusual
from timing import shown

TABLE = "Histograms"
RECORDS = 10_000_000


@pytest.mark.parametrize(
    ("case", "bins", "weighted", "even"),
    [
        ("16³ bins", 16, False, True),
        ("16³ bins, weighted", 16, True, True),
        ("16³ uneven bins", 16, False, False),
        ("200³ bins", 200, False, True),
    ],
    ids=["plain", "weighted", "uneven", "large"],
)
def test_histogramdd(case, bins, weighted, even, race, report, threads):
    rng = np.random.default_rng(0)
    sample, ends = rng.standard_normal((RECORDS, 3)), [(-3, 3)] * 3
    weights, edges = (
        rng.random(RECORDS) if weighted else None,
        3 * np.linspace(-1, 1, bins + 1) ** 3,
    )
    columns = list(np.ascontiguousarray(sample.T))  # The peers are fastest on these.
    axes = [bh.axis.Regular(bins, -3, 3) if even else bh.axis.Variable(edges)] * 3

    def boost(count):
        return bh.Histogram(*axes).fill(*columns, weight=weights, threads=count).view()

    rivals = {
        "boost-histogram": lambda: boost(threads),
        "boost-histogram, 1 thread": lambda: boost(None),
    }
    if even:
        rivals["fast-histogram"] = lambda: fast_histogram.histogramdd(columns, bins, ends, weights)
    best, results = race(
        lambda: knncore.histogramdd(sample, bins if even else [edges] * 3, ends, weights=weights)[
            0
        ],
        rivals,
    )
    assert_allclose(results["knncore"], results["boost-histogram"], rtol=1e-9)
    others = {"fast-histogram": best["fast-histogram"]} if even else {}
    target = 1.5 if case == "16³ bins" else None
    report(TABLE, f"histogramdd of 10,000,000 × 3, {case}", best, target, **others)


@pytest.mark.parametrize("labels", ["consecutive", "scattered", "text"])
def test_encode(labels, race, report):
    rng = np.random.default_rng(0)
    names = np.arange(10_000) * (1 if labels == "consecutive" else 1001)
    names = pd.array([f"account {i:08}" for i in names]) if labels == "text" else names
    frame = pd.DataFrame(
        {
            "account": names[rng.integers(10_000, size=RECORDS)],
            "amount": rng.random(RECORDS),
            "hour": rng.random(RECORDS),
            "shop": rng.integers(4, size=RECORDS),
        }
    )
    space = Space(
        {"amount": Regular(8, 0, 1), "hour": Regular(8, 0, 1), "shop": Categories(range(4))}
    )

    def by_pandas():
        bins = [(frame[name] * 8).astype(np.int8) for name in ("amount", "hour")]
        return frame.groupby(["account", *bins, "shop"]).size()

    best, results = race(lambda: space.encode(frame, "account").counts, {"pandas": by_pandas})
    counts = results["knncore"]
    assert_array_equal(counts[counts > 0], results["pandas"])
    tracemalloc.start()
    space.encode(frame, "account")
    extra = tracemalloc.get_traced_memory()[1] - counts.nbytes
    tracemalloc.stop()
    case = f"encode of 10,000,000 records, 10,000 groups × 256 cells, {labels} labels"
    report(TABLE, case, best, None if labels == "text" else 10, arrays=f"{extra / 1e6:.0f} MB")


@pytest.mark.parametrize("spread", [0, 0.5])
def test_unusual(spread, race, add_row):
    rng = np.random.default_rng(0)
    space = Space({name: Regular(6, 0, 1, spread=spread) for name in "xyz"})
    records = dict(zip("xyz", rng.beta(2, 3, (3, RECORDS)), strict=True))
    found = space.encode(records, rng.integers(1_000_000, size=RECORDS), sparse=True)
    best, results = race(lambda: unusual(found), {})
    add_row(
        "Unusual groups",
        {
            "Case": f"1,000,000 groups × 216 cells, spread {spread}",
            "Time": shown(best["knncore"]),
            "With p ≤ 0.05": f"{np.mean(results['knncore'].p_values <= 0.05):.1%}",
        },
    )


def test_texture(race, report):
    images = datasets.photographs()
    best, _ = race(
        lambda: embed_images(images, texture=True), {"the default": lambda: embed_images(images)}
    )
    report(TABLE, "embed_images with texture, 1,000 photographs", best, 1 / 3)
