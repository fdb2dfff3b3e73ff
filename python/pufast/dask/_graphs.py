"""Flat Dask graphs. `dask.delayed` takes time as the square of the partitions to cull its own."""

import uuid
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from dask.optimization import cull
from dask.typing import Key

if TYPE_CHECKING:
    import dask.array
    import dask.dataframe

Collection: TypeAlias = "dask.array.Array | dask.dataframe.DataFrame | dask.dataframe.Series"
Graph: TypeAlias = dict[Key, object]


class Part(NamedTuple):
    """A value that Dask can compute: its key, a graph that has it, and what that refers to."""

    key: Key
    graph: Graph
    needs: tuple["Part", ...] = ()


def new_key(name: str) -> str:
    """Dask's dashboard shows the name."""
    return f"pufast_{name}-{uuid.uuid4().hex}"


def task(function: Callable[..., object], name: str, *needs: Part) -> Part:
    key = new_key(name)
    return Part(key, {key: (function, *(part.key for part in needs))}, needs)


def literal(value: object, name: str) -> Part:
    key = new_key(name)
    return Part(key, {key: value})


def parts_of(collection: Collection) -> list[Part]:
    """The partitions of a frame, or of an array whose chunks are whole rows."""
    parts = collection.to_delayed()
    parts = parts.ravel().tolist() if isinstance(parts, np.ndarray) else parts
    graph = dict(parts[0].dask)  # which they share
    if any(part.key not in graph for part in parts):  # optimising drops a persisted array's futures
        graph = dict(collection.__dask_graph__())
    return [Part(part.key, graph) for part in parts]


def graph_of(parts: Sequence[Part]) -> Graph:
    """What these parts take, and no more."""
    graph: Graph = {}
    waiting, seen = list(parts), set()
    while waiting:
        part = waiting.pop()
        if id(part.graph) not in seen:
            seen.add(id(part.graph))
            graph.update(part.graph)
            waiting += part.needs
    return dict(cull(graph, [part.key for part in parts])[0])
