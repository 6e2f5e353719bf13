"""Cuts arrays into chunks of whole rows, and totals what each chunk gives."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import dask.array as da
import numpy as np
from dask.base import optimize
from dask.core import flatten
from dask.delayed import delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, Task, TaskRef
from dask.tokenize import tokenize

PARTS_PER_JOIN = 8


def in_whole_rows(name: str, given: Any) -> Any:
    """Return a Dask array that is cut along its first axis only."""
    if hasattr(given, "to_dask_array"):
        raise TypeError(f"{name} is a Dask DataFrame. Pass {name}.to_dask_array(lengths=True).")
    if not isinstance(given, da.Array):
        raise TypeError(
            f"{name} is a {type(given).__name__}, but must be a Dask array with a row for each "
            "item. Make one with dask.array.from_array."
        )
    if given.ndim == 0:
        raise ValueError(f"{name} is a single value, but must have a row for each item.")
    if np.isnan(given.shape).any():
        raise ValueError(f"{name} has chunks of unknown size. Call {name}.compute_chunk_sizes().")
    if all(count == 1 for count in given.numblocks[1:]):
        return given
    # As many values in a chunk as before.
    rows = max(given.chunksize[0] * given.numblocks[0] // given.npartitions, 1)
    return given.rechunk((rows, *[-1] * (given.ndim - 1)), method="tasks")


def firsts_of(array: Any) -> list[int]:
    """Return the number of each chunk's first row."""
    return [0, *np.cumsum(array.chunks[0][:-1]).tolist()]


def total_over(array: Any, summarise: Callable[..., Any], *earlier: Any) -> Any:
    """Return the delayed sum of ``summarise(chunk, first_row, *earlier)``, in a pass of its own."""
    chunks = anew(array, *earlier[-1:]).to_delayed().ravel()
    parts = [
        delayed(summarise, pure=True)(chunk, first, *earlier)
        for chunk, first in zip(chunks, firsts_of(array), strict=True)
    ]
    return tree_sum(parts)


def tree_sum(parts: list[Any]) -> Any:
    """Return the delayed sum, in an order that depends only on the number of parts."""
    while len(parts) > 1:
        groups = (parts[i : i + PARTS_PER_JOIN] for i in range(0, len(parts), PARTS_PER_JOIN))
        parts = [delayed(_added, pure=True)(*group) for group in groups]
    return parts[0]


def anew(array: Any, *waits: Any) -> Any:
    """Return the same array, with chunks that are made again once the delayed `waits` are ready.

    Dask keeps a chunk until its last use, so two passes over one array would hold all of it.
    `dask.graph_manipulation.bind` is meant for this, but breaks the graph of a rechunked array.
    """
    graph, token = dict(optimize(array)[0].dask), tokenize(array, waits)
    if any("shuffle-barrier" in str(key) for key in graph):
        return array  # The scheduler knows a peer-to-peer rechunk by its keys.

    def renamed(key: Any) -> Any:
        return (renamed(key[0]), *key[1:]) if isinstance(key, tuple) else f"{key}-{token}"

    # Data that is in memory already, or in the cluster's, stays as it is.
    keys = {
        key: renamed(key)
        for key, node in graph.items()
        if isinstance(node, Task) or (isinstance(node, Alias) and node.target != key)
    }
    tasks = {key: node for key, node in graph.items() if key not in keys}
    for key, new in keys.items():
        needs = {other: keys[other] for other in graph[key].dependencies if other in keys}
        tasks[new] = graph[key].substitute(needs, key=new)
        if not needs:
            tasks[new] = Task(new, _first, tasks[new], *(TaskRef(wait.key) for wait in waits))
    for key in flatten(array.__dask_keys__()):
        tasks.setdefault(renamed(key), Alias(renamed(key), key))
    layers = HighLevelGraph.from_collections(renamed(array.name), tasks, waits)
    return da.Array(layers, renamed(array.name), array.chunks, meta=array)


def _first(value: Any, *_: Any) -> Any:
    return value


def _added(*parts: Any) -> Any:
    return reduce(operator.add, parts)
