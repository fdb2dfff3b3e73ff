"""Names for the kinds of value that the package passes around.

CuPy's arrays, and the rows on a cluster, offer the part of NumPy's interface that pufast uses. So
they go by NumPy's types.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    from typing_extensions import TypeIs

Array: TypeAlias = NDArray[Any]
"""An array where the data lives."""

Floats: TypeAlias = NDArray[np.float64]
"""A small array on the host."""

Positions: TypeAlias = NDArray[np.integer]
"""Of rows or of columns, on the host."""

Given: TypeAlias = object
"""A table or a vector as the user passed it. Only `pufast._data` can say what it holds."""


class Names(Protocol):
    """The names of a table's columns: a frame's ``columns``, or a tuple."""

    def __len__(self) -> int: ...
    def __getitem__(self, position: int, /) -> Hashable: ...
    def __iter__(self) -> Iterator[Hashable]: ...


class Csr(Protocol):
    """Compressed sparse rows, SciPy's or CuPy's."""

    data: Array
    indices: Array
    indptr: Array
    has_canonical_format: bool

    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def size(self) -> int: ...
    @property
    def nnz(self) -> int: ...
    @property
    def T(self) -> "Csr": ...
    def __getitem__(self, key: object, /) -> "Csr": ...
    def __matmul__(self, dense: Array, /) -> Array: ...
    def power(self, exponent: int, /) -> "Csr": ...
    def astype(self, dtype: DTypeLike, /, *, copy: bool = True) -> "Csr": ...
    def copy(self) -> "Csr": ...
    def sort_indices(self) -> None: ...
    def sum_duplicates(self) -> None: ...
    def toarray(self) -> Array: ...
    def tocsc(self) -> "Csr": ...


Table: TypeAlias = Array | Csr
"""A checked float32 or float64 matrix where the data lives."""

SomeTable = TypeVar("SomeTable", bound=Table)
"""For a function that gives dense for dense, and sparse for sparse."""

Moved = TypeVar("Moved")
"""Whatever goes to or from a device. It keeps its type, since CuPy's go by NumPy's and SciPy's."""


class SparseModule(Protocol):
    """``scipy.sparse`` or ``cupyx.scipy.sparse``."""

    def issparse(self, table: Table, /) -> "TypeIs[Csr]": ...


class ArrayModule(Protocol):
    """``numpy`` or ``cupy``. Each function that pufast takes from it returns an array."""

    def __getattr__(self, name: str, /) -> Callable[..., Array]: ...
