"""The CUDA back end. CuPy owns the memory and the streams; the kernels borrow both."""

import importlib
from typing import Any

import numpy as np
import scipy.sparse

from pufast._backend.base import Backend
from pufast._backend.cuda.arrays import as_cupy, gpu_of, is_gpu_sparse, on_host
from pufast._backend.cuda.device import Device
from pufast._backend.cuda.kernels import CudaKernels
from pufast._backend.cuda.matrix import CudaDenseMatrix, CudaSparseMatrix
from pufast._backend.cuda.protocols import Cupy, CupySparse, GpuArray
from pufast._backend.cuda.upload import copy_to_gpu
from pufast._backend.draws import can_reserve, reserve
from pufast._utils.typing import Array, Floats, Moved, Table


class CudaBackend(Backend):
    """Use it inside ``device.current()``, as `use_device` does.

    It packs no table: a sparse pass here keeps two copies, and gathers where a dense one streams.
    """

    name = "cuda"
    block_entries = 2**26

    def __init__(self, threads: int, number: int | None = None) -> None:
        self.threads = threads
        self.device = Device(number)
        self.xp: Cupy = self.device.cupy
        self.sparse: CupySparse = importlib.import_module("cupyx.scipy.sparse")
        self.kernels = CudaKernels(self.device)

    def _bring(self, array: GpuArray) -> GpuArray:
        if array.device.id == self.device.number:
            return array
        # CuPy queues the copy on this GPU's stream, which does not wait for the other GPU's work.
        with array.device:
            array = self.xp.ascontiguousarray(array).reshape(array.shape)
            array.device.synchronize()
        copy = self.xp.asarray(array)
        self.xp.cuda.get_current_stream().synchronize()  # the other pool may now reuse the source
        return copy

    def to_device(self, array: Any) -> Any:
        gpu = gpu_of(array)
        if scipy.sparse.issparse(array):
            if array.nnz >= 2**31:  # CuPy 13 would wrap its row pointers around
                raise ValueError(
                    f"The sparse matrix stores {array.nnz:,} entries, but on a GPU the limit is "
                    "2**31 - 1. Pass fewer rows, or use device='cpu'."
                )
            parts = array.data[: array.nnz], array.indices[: array.nnz], array.indptr
        elif is_gpu_sparse(array) and gpu != self.device.number:
            parts = array.data, array.indices, array.indptr
        elif is_gpu_sparse(array):
            return array
        elif gpu is None:
            return copy_to_gpu(self.device, np.asarray(array), self.threads)
        else:
            return self._bring(as_cupy(array))
        return self.sparse.csr_matrix(tuple(map(self.to_device, parts)), shape=array.shape)

    def to_host(self, array: Moved) -> Moved:
        return on_host(array)

    def uniform(self, like: Array, rng: np.random.Generator) -> Array:
        if not can_reserve(rng):
            return super().uniform(like, rng)
        state, out = reserve(rng, len(like)).state["state"], self.xp.empty(len(like))
        words = *divmod(state["state"], 2**64), *divmod(state["inc"], 2**64)
        self.device.kernels.uniform(self.device.where(), words, out)
        return out

    def matrix(
        self, table: Table, centre: Floats | None = None
    ) -> CudaDenseMatrix | CudaSparseMatrix:
        if is_gpu_sparse(table):
            return CudaSparseMatrix(self.device, table)
        return CudaDenseMatrix(self.device, table, centre)
