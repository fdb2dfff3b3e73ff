"""The seam for rows that are on other machines. `pufast.dask` is on its far side.

Such rows take NumPy's arithmetic, masks and sums. A step that needs more, such as a sort or a new
vector with an entry for each row, is a function marked `divertible`.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from pufast._backend.base import Backend
from pufast._utils.typing import Array

Function = TypeVar("Function", bound=Callable[..., Any])


class Remote:
    """A table or a per-row vector that this process does not hold."""

    def divert(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Does the work of a `divertible` function."""
        raise NotImplementedError


def divertible(function: Function) -> Function:
    """Hands the call to the first positional argument that is `Remote`, if there is one."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for argument in arguments:
            if isinstance(argument, Remote):
                return argument.divert(call, *arguments, **keywords)
        return function(*arguments, **keywords)

    return cast(Function, call)


@divertible
def collect(values: Array) -> Array:
    """The values on this machine. The caller has made sure that they are few."""
    return values


@divertible
def constant(backend: Backend, like: Any, value: float) -> Array:
    """The value, once for each row of ``like``."""
    return backend.xp.full(like.shape[0], value)


@divertible
def blank(backend: Backend, like: Array, count: int) -> Array:
    """Room for ``count`` per-row vectors, which a pass will fill."""
    return backend.xp.empty((count, len(like)))


@divertible
def uniform(backend: Backend, like: Array, rng: np.random.Generator) -> Array:
    """A random number in [0, 1) for each row."""
    return backend.uniform(rng, len(like))
