"""The choice of device."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from pufast._backend.base import Backend, Matrix
from pufast._backend.cpu import CpuBackend
from pufast._backend.cuda import CudaBackend
from pufast._backend.cuda_arrays import gpu_of, place_beside
from pufast._backend.cuda_device import describe_cuda
from pufast._backend.kernels import Kernels
from pufast._threads import resolve_threads, serial_blas
from pufast._typing import Array

__all__ = [
    "Backend",
    "Kernels",
    "Matrix",
    "deliver",
    "describe_cuda",
    "select_backend",
    "use_backend",
]


def select_backend(device: object, n_jobs: object, *data: Any) -> Backend:
    """The back end for ``device``; ``"auto"`` is where ``data``, as the user gave it, lives.

    The GPU is that of the first array that is on one, or else CuPy's current one. Work on it
    belongs inside `use_backend`.
    """
    if not isinstance(device, str) or device not in ("auto", "cpu", "cuda"):
        raise ValueError(f"device={device!r} is unknown. Choose 'auto', 'cpu' or 'cuda'.")
    threads = resolve_threads(n_jobs)
    if device != "cpu":
        for array in data:
            if (gpu := gpu_of(array)) is not None:
                return CudaBackend(threads, gpu)
    return CudaBackend(threads) if device == "cuda" else CpuBackend(threads)


@contextmanager
def use_backend(device: object, n_jobs: object, *data: Any) -> Iterator[Backend]:
    """The back end for one fit, or any other work that calls BLAS or LAPACK or uses a GPU."""
    backend = select_backend(device, n_jobs, *data)
    on_device = backend.device.current() if isinstance(backend, CudaBackend) else nullcontext()
    with serial_blas(), on_device:
        yield backend


def deliver(backend: Backend, result: Array, given: Any) -> Array:
    """A per-row result, moved to where the user's input ``given`` lives.

    Labels that are not numbers stay on the host, since a GPU array cannot hold them.
    """
    gpu = gpu_of(given)
    if gpu is None or result.dtype.kind not in "biuf":
        return backend.to_host(result)
    return place_beside(result, given, gpu)
