"""The choice of device."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np

from pufast._backend.base import Backend
from pufast._backend.cpu import CpuBackend
from pufast._backend.cuda import CudaBackend
from pufast._backend.cuda.arrays import gpu_of, is_gpu_sparse, place_beside
from pufast._backend.cuda.device import describe_cuda
from pufast._backend.kernels import Kernels
from pufast._backend.matrix import Matrix
from pufast._utils.threads import resolve_threads, serial_blas
from pufast._utils.typing import Array, Given

__all__ = [
    "HOST",
    "Backend",
    "CpuBackend",
    "Kernels",
    "Matrix",
    "deliver",
    "describe_cuda",
    "gpu_of",
    "prediction_device",
    "receive",
    "select_backend",
    "use_backend",
    "use_device",
]

HOST = CpuBackend(1)
"""For reading input only. Its `matrix` would keep a sparse table for ever."""


def _is_one_row(array: Given) -> bool:
    return type(array) is np.ndarray and array.ndim == 2 and len(array) == 1


def select_backend(device: object, n_jobs: object, *data: Given) -> Backend:
    """The back end for ``device``; ``"auto"`` is where ``data``, as the user gave it, lives.

    The GPU is that of the first array that is on one, or else CuPy's current one. Work on it
    belongs inside `use_device`.
    """
    if not isinstance(device, str) or device not in ("auto", "cpu", "cuda"):
        raise ValueError(f"device={device!r} is unknown. Choose 'auto', 'cpu' or 'cuda'.")
    if device != "cuda" and n_jobs is None and len(data) == 1 and _is_one_row(data[0]):
        return CpuBackend(1)  # asking how many threads are allowed would take longer than the row
    threads = resolve_threads(n_jobs)
    if device != "cpu":
        for array in data:
            if (gpu := gpu_of(array)) is not None:
                return CudaBackend(threads, gpu)
    return CudaBackend(threads) if device == "cuda" else CpuBackend(threads)


def _is_borrowed(backend: CudaBackend, array: Given) -> bool:
    own = isinstance(array, backend.xp.ndarray) or is_gpu_sparse(array)
    return not own and gpu_of(array) is not None


@contextmanager
def _on_gpu(backend: CudaBackend, data: tuple[Given, ...]) -> Iterator[Backend]:
    with backend.device.current():
        try:
            yield backend
        finally:  # another library reuses an input's memory without waiting for our stream
            if any(_is_borrowed(backend, array) for array in data):
                backend.xp.cuda.get_current_stream().synchronize()


def use_device(device: object, n_jobs: object, *data: Given) -> AbstractContextManager[Backend]:
    """The back end, with its GPU current and a lack of GPU memory explained, if it has one."""
    backend = select_backend(device, n_jobs, *data)
    return _on_gpu(backend, data) if isinstance(backend, CudaBackend) else nullcontext(backend)


@contextmanager
def use_backend(device: object, n_jobs: object, *data: Given) -> Iterator[Backend]:
    """`use_device`, for one fit or any other work that also calls BLAS or LAPACK."""
    with use_device(device, n_jobs, *data) as backend, serial_blas():
        yield backend


def prediction_device(device: object) -> object:
    """A fitted model predicts where the rows are, so one fitted on a GPU needs none later."""
    return "auto" if isinstance(device, str) and device == "cuda" else device


def receive(backend: Backend, given: Given) -> Given:
    """The user's input: moved to the back end if it is on a GPU, and otherwise untouched."""
    return given if gpu_of(given) is None else backend.to_device(given)


def deliver(backend: Backend, result: Array, given: Given) -> Array:
    """A per-row result, moved to where the user's input ``given`` lives.

    Labels that are not numbers stay on the host, since a GPU array cannot hold them.
    """
    gpu = gpu_of(given)
    if gpu is None or result.dtype.kind not in "biuf":
        return backend.to_host(result)
    return place_beside(result, given, gpu)
