"""Dask collections, which converting would compute whole."""

from typing import Any


def is_lazy(values: Any) -> bool:
    return hasattr(type(values), "__dask_graph__") and values.__dask_graph__() is not None


def refuse_lazy(values: Any, name: str) -> None:
    if is_lazy(values):
        raise TypeError(
            f"{name} is a Dask collection, and this would load all of it into memory. Use "
            f"pufast.dask.fit or pufast.dask.predict; or pass {name}.compute() if it is small."
        )
