from typing import Any, overload

from numpy.typing import NDArray

_Array = NDArray[Any]

class Matrix:
    @overload
    def __init__(self, values: _Array, centre: _Array | None = None) -> None: ...
    @overload
    def __init__(self, data: _Array, indices: _Array, indptr: _Array, n_cols: int) -> None: ...
    @property
    def canonical(self) -> bool: ...

def active_isa() -> str: ...
def select_isa(name: str, /) -> None: ...
def supported_isas() -> list[str]: ...
def objectives() -> list[tuple[str, int, bool, bool, bool, float]]: ...
def scores(matrix: Matrix, coef: _Array, threads: int, /) -> _Array: ...
def evaluate(
    matrix: Matrix,
    kind: str,
    mix: tuple[float, float, float],
    smoothing: float,
    offset: float,
    coef: _Array,
    label: _Array,
    weight: _Array | None,
    curvature: _Array | None,
    native_precision: bool,
    threads: int,
    /,
) -> tuple[_Array, _Array]: ...
def hessian_product(
    matrix: Matrix, curvature: _Array, vector: _Array, threads: int, /
) -> _Array: ...
def gram(matrix: Matrix, weight: _Array, threads: int, /) -> _Array: ...
def column_moments(matrix: Matrix, weight: _Array | None, threads: int, /) -> _Array: ...
def pack(matrix: Matrix, most: int, threads: int, /) -> tuple[_Array, _Array, _Array] | None: ...
def distances(x: Matrix, y: Matrix, scale: _Array | None, threads: int, /) -> _Array: ...
def rbf(
    x: Matrix, y: Matrix, gamma: float, single: bool, scale: _Array | None, threads: int, /
) -> _Array: ...
def matvec(
    x: Matrix,
    y: Matrix,
    weights: _Array,
    gamma: float,
    single: bool,
    scale: _Array | None,
    threads: int,
    /,
) -> _Array: ...
def product(a: Matrix, b: Matrix, out: _Array, threads: int, /) -> None: ...
def symmetric_product(gram: Matrix, vector: _Array, threads: int, /) -> _Array: ...
def project(
    values: _Array, step: _Array, weight: _Array, upper: float, low: float, high: float, /
) -> tuple[_Array, _Array]: ...
def row_terms(
    kind: str,
    mix: tuple[float, float, float],
    smoothing: float,
    offset: float,
    scores: _Array,
    label: _Array,
    weight: _Array | None,
    fisher: bool,
    threads: int,
    /,
) -> tuple[_Array, _Array, _Array]: ...

class Forest:
    def __init__(
        self,
        roots: _Array,
        column: _Array,
        children: _Array,
        value: _Array,
        missing_left: _Array,
        set_starts: _Array,
        sets: _Array,
        /,
    ) -> None: ...
    def scores(self, matrix: Matrix, threads: int, /) -> _Array: ...
