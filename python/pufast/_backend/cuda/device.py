"""Finding the GPU, and saying what is missing when there is none to use."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import TYPE_CHECKING, cast

from pufast._backend.cuda.arrays import CudaUnavailableError, import_cupy
from pufast._backend.cuda.protocols import Cupy, Where

if TYPE_CHECKING:
    from pufast._backend.cuda.protocols import CompiledKernels

_ALLOCATION_FAILURES = ("cudaErrorMemoryAllocation", "OUT_OF_MEMORY", "STATUS_ALLOC_FAILED")


def _import_kernels() -> "CompiledKernels":
    try:
        return cast("CompiledKernels", importlib.import_module("pufast._cuda"))
    except ImportError as error:
        missing = isinstance(error, ModuleNotFoundError)
        state = "was built without CUDA" if missing else f"cannot load its CUDA build ({error})"
        raise CudaUnavailableError(
            f"This copy of pufast {state}. With the nvcc of CUDA 12 or later on the PATH, run "
            "`pip install --no-cache-dir . -C cmake.define.PUFAST_CUDA=ON` in its source folder, "
            "or use device='cpu'."
        ) from error


def _current_gpu(cupy: Cupy) -> int:
    try:
        if cupy.cuda.runtime.getDeviceCount() > 0:
            return int(cupy.cuda.runtime.getDevice())
        reason = "no device"
    except cupy.cuda.runtime.CUDARuntimeError as error:
        reason = str(error)
    raise CudaUnavailableError(
        f"CUDA finds no usable GPU ({reason}). Check that `nvidia-smi` lists one, that its driver "
        "is new enough for this CUDA and that CUDA_VISIBLE_DEVICES does not hide it, or use "
        "device='cpu'."
    )


class Device:
    """One GPU, with CuPy and the compiled kernels. ``number`` None is the current one."""

    def __init__(self, number: int | None = None) -> None:
        self.kernels = _import_kernels()
        self.cupy = import_cupy()
        current = _current_gpu(self.cupy)
        self.number = current if number is None else number
        with self.current():
            obstacle = self.kernels.obstacle(self.number)
        if obstacle:
            raise CudaUnavailableError(
                f"pufast's kernels, built with {_describe_build(self.kernels)}, cannot run on GPU "
                f"{self.number} ({obstacle}). Install pufast again on this machine, with a CUDA "
                "release that its driver supports, or use device='cpu'."
            )

    @contextmanager
    def current(self) -> Iterator[None]:
        """Work inside runs on this GPU, and running out of its memory is explained."""
        cuda = self.cupy.cuda
        try:
            with cuda.Device(self.number):
                yield
        except cuda.memory.OutOfMemoryError as error:
            raise _out_of_memory(self.number, str(error).rstrip(".")) from error
        except RuntimeError as error:
            # The driver, cuBLAS and cuSPARSE allocate outside CuPy's pool.
            if not any(name in str(error) for name in _ALLOCATION_FAILURES):
                raise
            raise _out_of_memory(self.number, str(error).rstrip(".")) from error

    def where(self) -> Where:
        """The first argument of every kernel: the GPU, the current stream, and an allocator."""
        return self.number, self.cupy.cuda.get_current_stream().ptr, self.cupy.empty

    @cached_property
    def slow_in_double(self) -> bool:
        """Whether float64 arithmetic would hold back a pass, as on all but data-centre cards."""
        return _cost_of_double(self.number) > 4

    def free_bytes(self) -> int:
        """What CuPy could allocate now, counting the blocks that its pool holds for reuse."""
        pool = self.cupy.get_default_memory_pool()
        free = self.cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
        limit = pool.get_limit()
        return int(max(0, min(free, limit - pool.used_bytes())) if limit else free)


@cache
def _cost_of_double(number: int) -> int:
    """Asked once, because the driver is slow to list a GPU's attributes."""
    return int(import_cupy().cuda.Device(number).attributes["SingleToDoublePrecisionPerfRatio"])


def _out_of_memory(number: int, detail: str) -> MemoryError:
    return MemoryError(
        f"GPU {number} is out of memory ({detail}). Pass float32 data or fewer rows at a time, "
        "free other arrays on that GPU, or use device='cpu'."
    )


def _describe_build(kernels: "CompiledKernels") -> str:
    major, minor = divmod(kernels.toolkit_version // 10, 100)
    return f"CUDA {major}.{minor} for architectures {kernels.architectures}"


def describe_cuda() -> str:
    """One line on the CUDA build and the GPU, or on what is missing. It starts CUDA if it can."""
    try:
        build = _describe_build(_import_kernels())
    except CudaUnavailableError:
        return "not built"
    try:
        device = Device()
    except (CudaUnavailableError, MemoryError) as error:
        return f"built with {build}, but not usable. {error}"
    properties = device.cupy.cuda.runtime.getDeviceProperties(device.number)
    return (
        f"{properties['name'].decode()}, {properties['totalGlobalMem'] / 2**30:.0f} GiB; "
        f"built with {build}; CuPy {device.cupy.__version__}"
    )
