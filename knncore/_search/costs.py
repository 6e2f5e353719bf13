"""The figures that plans are made from. benchmarks/measure_costs.py measures them."""

from .._kernels import isa

# On one core. Only their ratios matter, and no answer depends on them.
NANOSECONDS = {
    "scan: value": 0.15,
    "scan: new neighbour": 50.0,
    "scan: pair of sparse products": 4.0,
    "kdtree: start building": 40_000.0,
    "kdtree: sort a row one level": 12.0,
    "kdtree: store a value": 5.0,
    "kdtree: query": 300.0,
    "kdtree: neighbour": 50.0,
    "kdtree: leaf": 55.0,
    "kdtree: column of a leaf": 6.5,
    "screen: start building": 300_000.0,
    "screen: store a row": 200.0,
    "screen: store a value": 3.5,
    "screen: query": 1500.0,
    "screen: candidate": 40.0,
    "screen: region": 20.0,
    # One code, by the instruction that sums it. Those of NEON are estimated from their widths.
    "sweep: VNNI": 0.006,
    "sweep: maddubs": 0.01,
    "sweep: sdot": 0.015,
    "sweep: smull": 0.04,
    "sweep: portable": 0.08,
    "int16: start building": 100_000.0,
    "int16: row": 10.0,
    "int16: value": 0.12,
    "int16: pair": 0.25,
    "inverted: store a row": 400.0,
    "inverted: query": 10_000.0,
    "inverted: pair": 0.3,
    "letters: start building": 300_000.0,
    "letters: store a row": 80.0,
    "letters: query": 3000.0,
    "vptree: start building": 500_000.0,
    "vptree: call": 2400.0,  # Of a function, as `pair_cost` takes it to be.
    "cascade: trial": 2e6,
    "cascade: fetch fine codes": 25.0,
    "cascade: value of fine codes": 0.04,
    "cascade: fetch row": 60.0,
    "cascade: value of row": 0.3,
    "filter: mask a row": 4.0,
    "group: search apart": 150_000.0,
    "merge: start": 50_000.0,
    "merge: row": 20.0,
    "merge: value": 1.0,
}


def pair_cost(width: int, term_cost: float) -> float:
    """Return the cost of one distance, whose terms each cost `term_cost` Euclidean ones."""
    return NANOSECONDS["scan: value"] * (width * term_cost + 6)


def sweep_cost(coordinates: int) -> float:
    """Return the cost of one row's codes to one query."""
    return NANOSECONDS[f"sweep: {isa.screen_instruction()}"] * (coordinates + 8)


def projection_cost(width: int, n_axes: int) -> float:
    """Return the cost of projecting one row, if there are axes."""
    return n_axes and 0.3 * NANOSECONDS["scan: value"] * width * (n_axes + 32)


def merge_cost(n_rows: int, width: int) -> float:
    """Return the cost of copying segments into one."""
    per_row = NANOSECONDS["merge: row"] + NANOSECONDS["merge: value"] * width
    return NANOSECONDS["merge: start"] + n_rows * per_row
