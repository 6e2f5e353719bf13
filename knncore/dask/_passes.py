"""Lets a later pass over an array make its chunks again, so that the earlier one can free them."""

from functools import partial
from typing import Any

import dask.array as da
from dask.core import get, get_dependencies
from dask.graph_manipulation import bind
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef
from dask.tokenize import tokenize


def anew(array: Any, wait: Any) -> Any:
    """Return the same array, with chunks that are made again once `wait` is ready.

    Dask keeps a chunk until its last use, so two passes over one array would hold all of it.
    """
    if not isinstance(graph := array.dask, HighLevelGraph):
        return array  # Under query planning, `bind` is not available.
    tasks, _ = cull(dict(graph), array.__dask_keys__())
    if any(isinstance(t, Task) and "distributed" in type(t).__module__ for t in tasks.values()):
        return array  # The scheduler must know the tasks of a peer-to-peer rechunk.
    layers = {
        name: _Layer(
            {key: _as_tuple(tasks, key) for key in layer if key in tasks}, layer.annotations
        )
        for name, layer in graph.layers.items()
    }
    same = da.Array(
        HighLevelGraph(layers, graph.dependencies), array.name, array.chunks, meta=array
    )
    return bind(same, wait, seed=tokenize(array, wait))


class _Layer(MaterializedLayer):
    """Keeps its annotations through `bind`."""

    def clone(self, *args: Any, **kwargs: Any) -> Any:
        layer, is_bound = super().clone(*args, **kwargs)
        layer.annotations = self.annotations or layer.annotations
        return layer, is_bound


def _as_tuple(tasks: dict[Any, Any], key: Any) -> Any:
    """Return a task in the one form in which `bind` sees its inputs."""
    if isinstance(task := tasks[key], Task):
        needs = list(task.dependencies)
    elif not (needs := list(get_dependencies(tasks, key) - {key})):
        return task
    inputs = (need if need in tasks else TaskRef(need) for need in needs)  # The rest are futures.
    return partial(_run, key, task, needs), *inputs


def _run(key: Any, task: Any, needs: list[Any], *inputs: Any) -> Any:
    known = {need: DataNode(need, value) for need, value in zip(needs, inputs, strict=True)}
    return get(known | {key: task}, [key])[0]
