"""Dask collections, which converting would compute whole."""


def is_lazy(values: object) -> bool:
    graph = getattr(type(values), "__dask_graph__", None)
    return graph is not None and graph(values) is not None


def refuse_lazy(values: object, name: str) -> None:
    if is_lazy(values):
        raise TypeError(
            f"{name} is a Dask collection, and this would load all of it into memory. Use "
            f"pufast.dask.fit or pufast.dask.predict; or pass {name}.compute() if it is small."
        )
