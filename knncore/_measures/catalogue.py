"""Every measure: its names, its parameters, its kind of input and its axioms."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from . import parameters as check
from .definition import Definition
from .families import (
    booleans,
    distributions,
    gower,
    histograms,
    minkowski,
    places,
    sequences,
    vectors,
    whitening,
)
from .measure import Measure

AXIOMS = {"N": "non_negativity", "I": "identity", "S": "symmetry", "T": "triangle"}


def _boolean(
    name: str, value: str, axioms: str | Callable[..., str], *aliases: str, **weights: float
) -> Definition:
    return Definition(
        value,
        booleans.boolean(name),
        axioms,
        aliases,
        {**{key: (x, check.slope) for key, x in weights.items()}, **_PACKING},
        ("Bits", "Words", "Sets"),
        booleans.kind_of_bits,
        noise=1e-15 if weights else 0,
        of_similarity=True,
    )


def _edits(name: str, value: str, axioms: str, *aliases: str) -> Definition:
    costs = {"costs": ((1, 1, 1), check.costs)} if name == "levenshtein" else {}
    parameters = {"normalize": (False, check.flag), **costs, **_FOLD}
    return Definition(
        value,
        sequences.edits(name),
        sequences.edit_axioms(axioms),
        aliases,
        parameters,
        _SEQUENCES,
        optional=tuple(parameters),
        of_similarity="normalize",
    )


def _jaro(value: str, **weights: float) -> Definition:
    parameters = {**{key: (x, check.prefix_weight) for key, x in weights.items()}, **_FOLD}
    return Definition(
        value,
        sequences.jaro,
        sequences.jaro_axioms,
        parameters=parameters,
        kinds=_SEQUENCES,
        noise=1e-15,
        of_similarity=True,
    )


def _euclidean(
    value: str, prepare: Callable[..., Measure], axioms: str, *aliases: str
) -> Definition:
    return Definition(
        value,
        prepare,
        axioms,
        aliases,
        {**_PERIOD, "cell": (None, check.cell)},
        require=minkowski.require_one_box,
        optional=("cell",),
    )


def _alignment(name: str, value: str, axioms: str) -> Definition:
    scores = {"match": (1, check.score), "mismatch": (-1, check.score), "gap": (-1, check.score)}
    return Definition(
        value,
        sequences.alignment(name),
        axioms,
        parameters=scores,
        kinds=_SEQUENCES,
        larger_is_nearer=True,
        require=sequences.require_scores,
    )


def _colour(name: str, value: str, axioms: str, cost: float, **tolerances: float) -> Definition:
    checks = {"k1": check.slope, "k2": check.slope}
    parameters = {key: (x, checks.get(key, check.length)) for key, x in tolerances.items()}
    return Definition(value, vectors.colour(name, cost), axioms, (), parameters, meanings=_LAB)


def _travel(value: str) -> Definition:
    parameters = {"graph": (None, check.graph), "directed": (False, check.flag)}
    return Definition(value, places.travel, places.travel_axioms, (), parameters, ("Nodes",))


def _image(width: int, base: str, mask: Any) -> Measure:
    return CATALOGUE[base].prepare(width)


def _image_axioms(base: str, mask: Any) -> str:
    return str(CATALOGUE[base].axioms).replace("I", "I" if mask is None or mask.all() else "")


def _image_base(name: str, value: Any) -> str:
    bases = "euclidean sqeuclidean normalized_sqeuclidean manhattan chebyshev cosine correlation"
    return NAMES[check.one_of(*(a for a in NAMES if NAMES[a] in bases.split()))(name, value)]


_PERIOD = {"period": (None, check.period)}
_SEQUENCES = "Sequences", "Strings", "Bytes", "Tokens"
_FOLD = {"fold": (False, check.flag)}
_PACKING = {"packed": (False, check.packing), "n_bits": (None, check.count(1))}
_COLUMNS = {"columns": (None, check.labels)}
_LAB = ("L", "l", "lightness", "lstar"), ("a", "astar"), ("b", "bstar")
_PLACE = ("latitude", "lat", "lats"), ("longitude", "lon", "lng", "long", "lons", "lngs")
_SPACE = {"axes": (None, histograms.checked_axes), "power": (1, check.length)}
_WINDOW = {"window": (None, check.count(0))}

CATALOGUE: dict[str, Definition] = {
    "euclidean": _euclidean("√Σ(u − v)²", minkowski.euclidean, "NIST", "l2"),
    "sqeuclidean": _euclidean("Σ(u − v)²", minkowski.sqeuclidean, "NIS"),
    "manhattan": Definition(
        "Σ abs(u − v)", partial(minkowski.minkowski, p=1), "NIST", ("cityblock", "l1"), _PERIOD
    ),
    "chebyshev": Definition(
        "max abs(u − v)",
        partial(minkowski.minkowski, p=math.inf),
        "NIST",
        ("chessboard", "chebychev", "infinity"),
        _PERIOD,
    ),
    "minkowski": Definition(
        "(Σ w · abs(u − v)^p)^(1/p). For p = inf, the maximum over columns with w > 0",
        minkowski.minkowski,
        minkowski.axioms,
        ("p", "pnorm"),
        {"p": (2, check.exponent), "w": (None, check.weights), **_PERIOD, **_COLUMNS},
        optional=("columns",),
    ),
    "seuclidean": Definition(
        "√Σ (u − v)² / V, over the columns with V > 0",
        whitening.seuclidean,
        whitening.seuclidean_axioms,
        parameters={"V": (None, check.variances), **_COLUMNS},
        learned="V",
        fitter=whitening.VARIANCES,
    ),
    "mahalanobis": Definition(
        "√((u − v)ᵀ VI (u − v))",
        whitening.mahalanobis,
        whitening.mahalanobis_axioms,
        parameters={"VI": (None, check.square_matrix), **_COLUMNS},
        require=lambda VI, columns: VI is None or whitening.factors_of(VI),
        learned="VI",
        fitter=whitening.PRECISION,
    ),
    "nan_euclidean": Definition(
        "√(n/c · Σ(u − v)²) over the c of n columns that are NaN in neither row. For c = 0, "
        "infinity; but 0 if both rows are all NaN",
        vectors.nan_euclidean,
        "NS",
        kinds=("NumbersWithMissing",),
    ),
    "cosine": Definition(
        "1 − u·v / √(u·u × v·v), in [0, 2]. A zero row is at 1 from all but another",
        vectors.cosine,
        "NS",
        noise=1e-14,
        of_similarity=True,
    ),
    "angular": Definition(
        "arccos(1 − `cosine`) / π, in [0, 1]", vectors.angular, "NST", noise=5e-8
    ),
    "correlation": Definition(
        "`cosine` of the centred rows u° and v°. A constant row centres to zero",
        vectors.correlation,
        "NS",
        noise=1e-14,
        of_similarity=True,
    ),
    "normalized_sqeuclidean": Definition(
        "½ ‖u° − v°‖² / (‖u°‖² + ‖v°‖²), in [0, 1]. Two constant rows are at 0",
        vectors.scanned("normalized_sqeuclidean", 1.5),
        "NS",
    ),
    "inner_product": Definition("u·v", vectors.inner_product, "S", larger_is_nearer=True),
    "braycurtis": Definition(
        "Σ abs(u − v) / Σ abs(u + v). Two zero rows are at 0, and u = −v at infinity",
        vectors.scanned("braycurtis", 2),
        "NIS",
        of_similarity=True,
    ),
    "ruzicka": Definition(
        "Σ abs(u − v) / Σ max(u, v), or one less Tanimoto's similarity of counts. Two zero rows "
        "are at 0",
        distributions.ruzicka,
        "NIST",
        of_similarity=True,
    ),
    "canberra": Definition(
        "Σ abs(u − v) / (abs u + abs v), where 0/0 is 0", vectors.scanned("canberra", 4), "NIST"
    ),
    "chi2": Definition("Σ (u − v)² / (u + v), where 0/0 is 0", distributions.chi2, "NIS"),
    "hellinger": Definition(
        "‖√p − √q‖ / √2, where p = u / Σu and q = v / Σv. A zero row is at 1 from the others",
        distributions.hellinger,
        "NST",
        noise=1e-15,
    ),
    "jensenshannon": Definition(
        "√(½ Σ p ln(p/m) + ½ Σ q ln(q/m)), where m = (p + q) / 2. A zero row is at √ln 2",
        distributions.jensenshannon,
        "NST",
        ("js",),
        noise=1e-15,
    ),
    "binary": Definition(
        "0 if the rows are identical, else 1", vectors.scanned("binary", 1), "NIST"
    ),
    "hamming": Definition(
        "The share of places whose values differ, or their number",
        booleans.hamming,
        "NIST",
        parameters={"normalize": (True, check.flag), **_PACKING},
        kinds=("Numbers", "Bits", "Words", "EqualStrings"),
        choose_kind=booleans.hamming_kind,
        of_similarity="normalize",
    ),
    "jaccard": _boolean("jaccard", "R / (a + R)", "NIST", "tanimoto"),
    "matching": _boolean("matching", "R / n", "NIST"),
    "dice": _boolean("dice", "R / (2a + R)", "NIS"),
    "rogerstanimoto": _boolean("rogerstanimoto", "2R / (n + R)", "NIST"),
    "russellrao": _boolean("russellrao", "(n − a) / n", "NST"),
    "sokalsneath": _boolean("sokalsneath", "2R / (a + 2R)", "NIST"),
    "tversky": _boolean(
        "tversky",
        "W / (a + W), where W = `alpha` b + `beta` c. For a = 0, 1 unless both rows are empty",
        booleans.tversky_axioms,
        alpha=1,
        beta=1,
    ),
    "yule": _boolean("yule", "2bc / (ad + bc)", "NS"),
    "levenshtein": _edits(
        "levenshtein", "The fewest insertions, deletions and substitutions", "NIST", "edit"
    ),
    "damerau_levenshtein": _edits(
        "damerau_levenshtein", "The same, with swaps of neighbours too", "NIST"
    ),
    "osa": _edits("osa", "The same again, but no part is edited twice", "NIS"),
    "indel": _edits("indel", "The fewest insertions and deletions", "NIST"),
    "jaro": _jaro("1 − (c / m + c / n + (c − t) / c) / 3, for c matches and t transpositions"),
    "jaro_winkler": _jaro(
        "`jaro`; if that is below 0.3, times 1 − `prefix_weight` × the common prefix, up to 4",
        prefix_weight=0.1,
    ),
    "needleman_wunsch": _alignment("needleman_wunsch", "The best global alignment's score", "S"),
    "smith_waterman": _alignment("smith_waterman", "The best local alignment's score", "NS"),
    "dtw": Definition(
        "The least total cost of a path that pairs the points in order; its root for squared costs",
        sequences.dtw,
        "NS",
        ("warping",),
        {"cost": ("squared", check.one_of("squared", "euclidean")), **_WINDOW},
        ("Series",),
    ),
    "ctw": Definition(
        "`dtw` after the affine maps that best match the two series",
        sequences.ctw,
        "N",
        ("canonical_warping",),
        {**_WINDOW, "n_components": (None, check.count(1)), "max_iter": (50, check.rounds)},
        ("MixedSeries",),
    ),
    "image": Definition(
        "`base` on the pixels",
        _image,
        _image_axioms,
        parameters={"base": ("euclidean", _image_base), "mask": (None, check.mask)},
        kinds=("Images",),
        noise=1e-14,
    ),
    "cie76": Definition(
        "The Euclidean distance of two (L, a, b) colours", vectors.cie76, "NIST", meanings=_LAB
    ),
    "cie94": _colour("cie94", "CIE 1994's colour difference", "NI", 10, kL=1, k1=0.045, k2=0.015),
    "ciede2000": _colour(
        "ciede2000", "CIEDE2000's colour difference", "NIS", 150, kL=1, kC=1, kH=1
    ),
    "cmc": _colour("cmc", "The CMC l:c colour difference", "NI", 50, l=1, c=1),
    "haversine": Definition(
        "The arc between two rows of (latitude, longitude) on a sphere",
        places.haversine,
        "NIST",
        parameters={"degrees": (False, check.flag), "radius": (1, check.length)},
        meanings=_PLACE,
    ),
    "geodesic": Definition(
        "The shortest path in metres on WGS84, between rows of (latitude, longitude) in degrees",
        places.geodesic,
        "NIST",
        meanings=_PLACE,
        noise=5e-8,
    ),
    "travel_distance": _travel("The least total length of a route; infinity if there is none"),
    "travel_time": _travel("The same, on a graph of times"),
    "date_difference": Definition(
        "abs(u − v) / `unit`",
        places.date_difference,
        "NIST",
        parameters={"unit": ("D", check.time_unit)},
        kinds=("Dates",),
    ),
    "gower": Definition(
        "The weighted mean, over the columns that both rows have, of abs(u − v) / range for "
        "numbers and dates, and of 0 or 1 for categories",
        gower.gower,
        gower.axioms,
        ("feature",),
        {
            "weights": (None, check.named_weights),
            "ranges": (None, check.ranges),
            "categorical": (None, check.labels),
            **_COLUMNS,
            "ordinal": (None, check.ordinal),
            "text": (None, gower.checked_text),
        },
        ("Tables", "TablesWithText"),
        gower.kind_of,
        learned="ranges",
        fitter=gower.RANGES,
        noise=1e-15,
        optional=("ordinal", "text"),
        of_similarity=True,
    ),
    "histogram": Definition(
        "What `Space.metric` gives",
        histograms.histogram,
        "NS",
        parameters=_SPACE,
        kinds=("DenseCounts", "OccupiedCells"),
        choose_kind=histograms.kind_of,
        listed=False,
        noise=1e-14,
    ),
    "histogram_similarity": Definition(
        "What `Space.metric` gives where larger is nearer",
        histograms.of_occupied_cells,
        "NS",
        parameters=_SPACE,
        kinds=("OccupiedCells",),
        larger_is_nearer=True,
        listed=False,
        noise=1e-14,
    ),
    **{
        name: Definition(
            "What `Joined.metric` gives",
            partial(histograms.joined, as_similarity=as_similarity),
            "NS",
            parameters={"parts": (None, histograms.checked_parts), "power": (1, check.length)},
            kinds=("DenseCounts",),
            larger_is_nearer=as_similarity,
            listed=False,
            noise=1e-14,
        )
        for name, as_similarity in [("joined_histograms", False), ("joined_similarity", True)]
    },
}

NAMES = {
    alias: name for name, definition in CATALOGUE.items() for alias in (name, *definition.aliases)
}
# What other libraries call a measure. These are no aliases, since many give other values.
OTHER_NAMES = {
    **dict.fromkeys(
        ["dot", "dot_product", "dotproduct", "ip", "inner", "mips", "linear"], "inner_product"
    ),
    **dict.fromkeys(
        ["cos", "cos_sim", "cosine_similarity", "cosine_distance", "cosinesimil"], "cosine"
    ),
    **dict.fromkeys(["l2sq", "l2_squared", "squared_euclidean"], "sqeuclidean"),
    **dict.fromkeys(["linf", "l_inf", "max", "maximum"], "chebyshev"),
    **dict.fromkeys(["great_circle", "greatcircle"], "haversine"),
    **dict.fromkeys(["sorensen", "sorensen_dice"], "dice"),
    **dict.fromkeys(["jarowinkler", "jaro-winkler", "jw"], "jaro_winkler"),
    "soergel": "ruzicka",
    "euclid": "euclidean",
    "lp": "minkowski",
    "pearson": "correlation",
    "sokalmichener": "rogerstanimoto",
    "taxicab": "manhattan",
    "wminkowski": "minkowski",
}
