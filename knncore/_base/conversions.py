"""Gives results to SciPy and to the libraries of frames, which are imported only here."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arguments import choice, positive_integer


def sparse_matrix(
    rows: NDArray[Any], ids: NDArray[Any], values: NDArray[Any], n_rows: int | None, n_columns: Any
) -> Any:
    """Return a CSR array that stores each value, zeros too. Without `n_rows` it is square."""
    from scipy.sparse import csr_array

    least = int(ids.max(initial=-1)) + 1
    width = least if n_columns is None else positive_integer("n_columns", n_columns)
    if width < least:
        raise ValueError(f"n_columns is {width}, but there is an id of {least - 1}.")
    shape = width if n_rows is None else n_rows, width
    narrowest = np.int32 if max(shape) < 2**31 else np.int64  # Much of scikit-learn needs int32.
    return csr_array((values, (rows.astype(narrowest), ids.astype(narrowest))), shape)


def frame(library: Any, columns: dict[str, NDArray[Any]]) -> Any:
    """Return a frame of the library with this name."""
    name = choice("library", library, ("pandas", "polars", "pyarrow", "arrow"))
    if name.endswith("arrow"):
        return import_module("pyarrow").table(columns)
    return import_module(name).DataFrame(columns)
