from collections.abc import Sequence
from typing import overload

from pufast._utils.typing import Array

class CheckedMatrix:
    @overload
    def __init__(self, values: Array, centre: Array | None = None) -> None: ...
    @overload
    def __init__(self, data: Array, indices: Array, indptr: Array, n_cols: int) -> None: ...
    @property
    def canonical(self) -> bool: ...

def active_isa() -> str: ...
def select_isa(name: str, /) -> None: ...
def supported_isas() -> list[str]: ...
def objectives() -> list[tuple[str, int, bool, bool, bool, float]]: ...
def scores(matrix: CheckedMatrix, coef: Array, threads: int, /) -> Array: ...
def together(
    matrix: CheckedMatrix,
    evaluations: Sequence[tuple[object, ...]],
    products: Sequence[tuple[Array, Array]],
    native_precision: bool,
    threads: int,
    /,
) -> tuple[list[tuple[Array, Array]], list[Array]]: ...
def label_lines(labels: Array, values: Array, threads: int, /) -> Array | None: ...
def fit_curves(
    labeled: Array,
    unlabeled: Array,
    basis: Array,
    mean: Array,
    precision: Array,
    top: Array,
    start: Array,
    /,
) -> tuple[Array, Array]: ...
def gram(matrix: CheckedMatrix, weight: Array, threads: int, /) -> Array: ...
def column_moments(matrix: CheckedMatrix, weight: Array | None, threads: int, /) -> Array: ...
def pack(
    matrix: CheckedMatrix, most: int, threads: int, /
) -> tuple[Array, Array, Array] | None: ...
def distances(
    x: CheckedMatrix, y: CheckedMatrix, scale: Array | None, threads: int, /
) -> Array: ...
def rbf(
    x: CheckedMatrix,
    y: CheckedMatrix,
    gamma: float,
    single: bool,
    scale: Array | None,
    threads: int,
    /,
) -> Array: ...
def matvec(
    x: CheckedMatrix,
    y: CheckedMatrix,
    weights: Array,
    gamma: float,
    single: bool,
    scale: Array | None,
    threads: int,
    /,
) -> Array: ...
def product(a: CheckedMatrix, b: CheckedMatrix, out: Array, threads: int, /) -> None: ...
def symmetric_product(gram: CheckedMatrix, vector: Array, threads: int, /) -> Array: ...
def project(
    values: Array, step: Array, weight: Array, upper: float, low: float, high: float, /
) -> tuple[Array, Array]: ...
def row_terms(
    kind: str,
    mix: tuple[float, float, float],
    smoothing: float,
    offset: float,
    scores: Array,
    label: Array,
    weight: Array | None,
    fisher: bool,
    threads: int,
    /,
) -> tuple[Array, Array, Array]: ...

class CheckedForest:
    def __init__(
        self,
        roots: Array,
        column: Array,
        children: Array,
        value: Array,
        missing_left: Array,
        set_starts: Array,
        sets: Array,
        /,
    ) -> None: ...
    def scores(self, matrix: CheckedMatrix, threads: int, /) -> Array: ...
    def contributions(
        self, matrix: CheckedMatrix, counts: Array, threads: int, /
    ) -> tuple[Array, Array, float]: ...

def find_edges(columns: CheckedMatrix, threads: int, /) -> tuple[Array, Array]: ...
def bin_rows(matrix: CheckedMatrix, starts: Array, edges: Array, threads: int, /) -> Array: ...
def hash_rows(matrix: CheckedMatrix, threads: int, /) -> Array: ...
def grow_trees(
    bins: Array,
    categorical: Array,
    plan: Array,
    positives: tuple[Array, Array, Array],
    negatives: tuple[Array, Array, Array],
    unit: float,
    ratio: float,
    random: bool,
    columns: int,
    leaf: int,
    seed: int,
    threads: int,
    /,
) -> tuple[Array, Array, Array, Array, Array]: ...
def mean_of_leaves(
    roots: Array,
    splits: Array,
    values: Array,
    sets: Array,
    bins: Array,
    n_cols: int,
    held: tuple[Array, Array] | None,
    threads: int,
    /,
) -> Array: ...
def mean_of_paths(
    roots: Array,
    splits: Array,
    values: Array,
    sets: Array,
    bins: Array,
    n_cols: int,
    threads: int,
    /,
) -> Array: ...
