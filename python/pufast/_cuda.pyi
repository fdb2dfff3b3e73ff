from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from pufast._backend.matrix import AdamSteps

_Array: TypeAlias = Any  # anything with __cuda_array_interface__
_Where: TypeAlias = tuple[int, int, Callable[[int], _Array]]  # the GPU, a stream, an allocator
_Table: TypeAlias = _Array | tuple[_Array, _Array, _Array]
_Matrix: TypeAlias = tuple[Any, ...]

architectures: str
toolkit_version: int

def obstacle(device: int, /) -> str: ...
def scores(
    where: _Where, matrix: _Matrix, slopes: _Array, intercepts: Sequence[float], out: _Array, /
) -> None: ...
def evaluate(
    where: _Where,
    matrix: _Matrix,
    slopes: _Array,
    intercepts: Sequence[float],
    out: _Array,
    kind: str,
    mix: tuple[float, float, float],
    smoothing: float,
    offset: float,
    label: _Array,
    weight: _Array | None,
    curvature: _Array | None,
    /,
) -> None: ...
def hessian_product(
    where: _Where,
    matrix: _Matrix,
    slopes: _Array,
    intercepts: Sequence[float],
    out: _Array,
    curvature: _Array,
    /,
) -> None: ...
def column_moments(
    where: _Where, matrix: _Matrix, weight: _Array | None, out: _Array, /
) -> None: ...
def gram(where: _Where, matrix: _Matrix, weight: _Array, out: _Array, /) -> None: ...
def adam_steps(where: _Where, matrix: _Matrix, steps: AdamSteps, /) -> None: ...
def uniform(where: _Where, words: Sequence[int], out: _Array, /) -> None: ...
def store_pairs(
    where: _Where,
    x: _Table,
    y: _Table,
    factor: _Array,
    single: bool,
    exponentiate: bool,
    out: _Array,
    /,
) -> None: ...
def rbf_matvec(
    where: _Where,
    x: _Table,
    y: _Table,
    factor: _Array,
    single: bool,
    weights: _Array,
    out: _Array,
    /,
) -> None: ...
def project(
    where: _Where,
    values: _Array,
    step: _Array,
    weight: _Array,
    upper: float,
    low: float,
    high: float,
    out: _Array,
    shift: _Array,
    /,
) -> None: ...
