"""These tests run on a real GPU if there is one. ``../test_emulation.py`` runs them without."""

import os

import pytest

from pufast._backend import select_backend, use_backend
from pufast._backend.cuda.arrays import CudaUnavailableError

EMULATED_MODULE = os.environ.get("PUFAST_EMULATED_MODULE")


def _why_there_is_no_gpu():
    try:
        select_backend("cuda", 1)
    except CudaUnavailableError as error:
        if os.environ.get("PUFAST_NEEDS_GPU"):
            raise
        return str(error).split(". ")[0]
    return None


class Skipped(pytest.Module):
    def collect(self):
        pytest.skip(f"no GPU to test on: {_why_there_is_no_gpu()}")


def pytest_pycollect_makemodule(module_path, parent):
    return Skipped.from_parent(parent, path=module_path) if _why_there_is_no_gpu() else None


@pytest.fixture(scope="module")
def gpu():
    """The back end, on a stream of its own: work queued on any other would race with it."""
    with use_backend("cuda", 1) as backend, backend.xp.cuda.Stream(non_blocking=True):
        # To compute-sanitizer a block of the pool is one array, so it would see no overrun in it.
        if os.environ.get("PUFAST_WITHOUT_POOL"):
            backend.xp.cuda.set_allocator(None)
        yield backend


@pytest.fixture(scope="module")
def cupy(gpu):
    return gpu.xp


@pytest.fixture
def traffic(cupy):
    """The sizes of the copies to and from the GPU since the test began."""
    if not EMULATED_MODULE:
        pytest.skip("only the stand-in for CuPy logs its copies")
    cupy.cuda.traffic.uploads.clear()
    cupy.cuda.traffic.downloads.clear()
    return cupy.cuda.traffic


@pytest.fixture(scope="module")
def place(gpu):
    """Puts a table from `strategies.lay_out` on the GPU, with its strides and its index types."""

    def put(table):
        if not hasattr(table, "strides"):
            placed = gpu.to_device(table)
            placed.indices = placed.indices.astype(table.indices.dtype)
            placed.indptr = placed.indptr.astype(table.indptr.dtype)
            return placed
        base = table if table.base is None else table.base
        if base is table:
            return gpu.to_device(table)
        (n, d), whole = table.shape, gpu.to_device(base)
        if base.shape == table.shape:
            return whole[::-1]
        if table.strides == base.strides:
            return whole[1 : n + 1, 1 : d + 1]
        return whole[1:-1:2, 1:-1:2]

    return put
