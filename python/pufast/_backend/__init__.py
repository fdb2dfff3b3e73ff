"""The choice of device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pufast._backend.base import Backend, Matrix
from pufast._backend.cpu import CpuBackend
from pufast._threads import resolve_threads, serial_blas
from pufast._typing import Array

__all__ = ["Backend", "Matrix", "deliver", "select_backend", "use_backend"]


def select_backend(device: object, n_jobs: object, *data: Any) -> Backend:
    """The back end for ``device``; ``"auto"`` is where ``data``, as the user gave it, lives."""
    if device == "cuda":
        raise RuntimeError("This build of pufast has no CUDA back end. Use device='cpu'.")
    if device not in ("auto", "cpu"):
        raise ValueError(f"device={device!r} is unknown. Choose 'auto', 'cpu' or 'cuda'.")
    return CpuBackend(resolve_threads(n_jobs))


@contextmanager
def use_backend(device: object, n_jobs: object, *data: Any) -> Iterator[Backend]:
    """The back end for one fit, or any other work that also calls BLAS or LAPACK."""
    backend = select_backend(device, n_jobs, *data)
    with serial_blas():
        yield backend


def deliver(backend: Backend, result: Array, given: Any) -> Array:
    """A per-row result, moved to where the user's input ``given`` lives."""
    return backend.to_host(result)
