"""For type checkers: the part of CuPy that pufast uses, and the compiled kernels."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from pufast._utils.typing import Array, ArrayModule, Csr, SparseModule, Table

Where: TypeAlias = tuple[int, int, Callable[[int], Array]]
"""The GPU, a stream, and an allocator."""
Lines: TypeAlias = tuple[Array, Array, Array]
"""Values, 32-bit indices, and the 64-bit position at which each line starts."""
Pieces: TypeAlias = tuple[Lines, Array]
"""Columns cut into pieces, and each column's first piece."""
DenseView: TypeAlias = tuple[Table, Array]
"""The table and its centre."""
SparseView: TypeAlias = tuple[Lines, int, Pieces | None]
"""The rows, the width and, for a pass that sums over rows, the columns."""
MatrixView: TypeAlias = DenseView | SparseView
RowsView: TypeAlias = Table | Lines
Product: TypeAlias = tuple[list[float], Array]
"""A Hessian product's intercepts and curvature."""
Risk: TypeAlias = tuple[
    list[float], Array | None, Array, Array | None, str, tuple[float, float, float], float, float
]
"""An objective's intercepts, curvature, label and weight, and the fields of `RowObjective`."""
Problem: TypeAlias = Product | Risk


class Gpu(AbstractContextManager["Gpu"], Protocol):
    id: int
    attributes: dict[str, int]

    def synchronize(self) -> None: ...


class Stream(AbstractContextManager["Stream"], Protocol):
    ptr: int

    def synchronize(self) -> None: ...


class GpuArray(np.ndarray):
    """``cupy.ndarray``, with what it adds to NumPy's interface."""

    device: Gpu  # type: ignore[assignment]
    get: Callable[..., Array]
    reshape: Callable[..., "GpuArray"]


class GpuCsr(Csr, Protocol):
    data: GpuArray

    def get(self) -> Csr: ...


class Runtime(Protocol):
    CUDARuntimeError: type[RuntimeError]

    def getDeviceCount(self) -> int: ...
    def getDevice(self) -> int: ...
    def getDeviceProperties(self, number: int, /) -> dict[str, Any]: ...
    def memGetInfo(self) -> tuple[int, int]: ...


class MemoryModule(Protocol):
    OutOfMemoryError: type[MemoryError]


class MemoryPool(Protocol):
    def free_bytes(self) -> int: ...
    def used_bytes(self) -> int: ...
    def get_limit(self) -> int: ...


class CudaModule(Protocol):
    runtime: Runtime
    memory: MemoryModule

    def Device(self, number: int, /) -> Gpu: ...
    def get_current_stream(self) -> Stream: ...


class Cupy(ArrayModule, Protocol):
    __version__: str
    cuda: CudaModule
    ndarray: type[GpuArray]

    def __getattr__(self, name: str, /) -> Callable[..., GpuArray]: ...
    def get_default_memory_pool(self) -> MemoryPool: ...


class CupySparse(SparseModule, Protocol):
    def csr_matrix(self, arrays: tuple[Array, ...], /, shape: tuple[int, int]) -> GpuCsr: ...


if TYPE_CHECKING:
    from pufast import _cuda

    class CompiledKernels:
        """``pufast._cuda``. A type checker forgets the stub of a module that is kept as a value."""

        architectures: str
        toolkit_version: int
        obstacle = staticmethod(_cuda.obstacle)
        scores = staticmethod(_cuda.scores)
        sums = staticmethod(_cuda.sums)
        column_moments = staticmethod(_cuda.column_moments)
        gram = staticmethod(_cuda.gram)
        adam_steps = staticmethod(_cuda.adam_steps)
        uniform = staticmethod(_cuda.uniform)
        store_pairs = staticmethod(_cuda.store_pairs)
        rbf_matvec = staticmethod(_cuda.rbf_matvec)
        project = staticmethod(_cuda.project)
