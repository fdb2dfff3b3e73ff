from collections.abc import Sequence

from pufast._backend.cuda.protocols import MatrixView, Problem, RowsView, Where
from pufast._backend.matrix import AdamSteps
from pufast._utils.typing import Array

architectures: str
toolkit_version: int

def obstacle(device: int, /) -> str: ...
def scores(
    where: Where, matrix: MatrixView, slopes: Array, intercepts: Sequence[float], out: Array, /
) -> None: ...
def sums(
    where: Where, matrix: MatrixView, slopes: Array, problems: Sequence[Problem], out: Array, /
) -> None: ...
def column_moments(
    where: Where, matrix: MatrixView, weight: Array | None, out: Array, /
) -> None: ...
def gram(where: Where, matrix: MatrixView, weight: Array, out: Array, /) -> None: ...
def adam_steps(where: Where, matrix: MatrixView, steps: AdamSteps, /) -> None: ...
def uniform(where: Where, words: Sequence[int], out: Array, /) -> None: ...
def store_pairs(
    where: Where,
    x: RowsView,
    y: RowsView,
    factor: Array,
    single: bool,
    exponentiate: bool,
    out: Array,
    /,
) -> None: ...
def rbf_matvec(
    where: Where,
    x: RowsView,
    y: RowsView,
    factor: Array,
    single: bool,
    weights: Array,
    out: Array,
    /,
) -> None: ...
def project(
    where: Where,
    values: Array,
    step: Array,
    weight: Array,
    upper: float,
    low: float,
    high: float,
    out: Array,
    shift: Array,
    /,
) -> None: ...
