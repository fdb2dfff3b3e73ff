"""Arrays that users keep on a GPU. Nothing here imports CuPy until it meets one."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from pufast._backend.cuda.protocols import Cupy, GpuCsr
from pufast._utils.typing import Array, Given

if TYPE_CHECKING:
    from torch import Tensor
    from typing_extensions import TypeIs

_DLPACK_CUDA = (2, 13)  # device memory, and managed memory


class CudaUnavailableError(RuntimeError):
    """Work was meant for a GPU, and something that it needs is missing."""


def import_cupy() -> Cupy:
    try:
        importlib.import_module("cupyx.scipy.sparse")
        return importlib.import_module("cupy")
    except ImportError as error:
        state = (
            "is not installed" if error.name in ("cupy", "cupyx") else f"fails to load ({error})"
        )
        raise CudaUnavailableError(
            f"pufast needs CuPy to use a GPU, and CuPy {state}. Run `pip install cupy-cuda13x` "
            "(cupy-cuda12x for CUDA 12), or use device='cpu'."
        ) from error


def is_gpu_sparse(array: Given) -> "TypeIs[GpuCsr]":
    sparse = sys.modules.get("cupyx.scipy.sparse")
    return sparse is not None and bool(sparse.issparse(array))


def _is_tensor(array: Given) -> "TypeIs[Tensor]":
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def gpu_of(array: Any) -> int | None:
    """The number of the GPU that holds ``array``, or None if no GPU does."""
    if type(array) is np.ndarray or array is None:
        return None
    if hasattr(type(array), "__dlpack_device__"):
        try:
            kind, number = array.__dlpack_device__()
        except (TypeError, ValueError, BufferError):  # such as an Arrow array of text
            return None
        return int(number) if kind in _DLPACK_CUDA else None
    return int(array.data.device.id) if is_gpu_sparse(array) else None


def _exportable(array: Any) -> Any:
    """PyTorch exports no tensor that records gradients, and NumPy has no bfloat16."""
    if not _is_tensor(array):
        return array
    if array.layout is not sys.modules["torch"].strided:
        raise TypeError(
            "Sparse PyTorch tensors are not read. Pass tensor.to_dense(), or a "
            "cupyx.scipy.sparse.csr_matrix."
        )
    array = array.detach()
    return array.float() if array.is_floating_point() and array.element_size() < 4 else array


def as_cupy(array: Any) -> Any:
    """CuPy's view of an array on a GPU. Work on CuPy's current stream waits for its producer's."""
    cupy = import_cupy()
    if isinstance(array, cupy.ndarray) or is_gpu_sparse(array):
        return array
    return cupy.from_dlpack(_exportable(array))


def on_host(array: Any) -> Any:
    """A NumPy or SciPy copy of an array on a GPU. Anything else is returned as it is."""
    if gpu_of(array) is None:
        return array
    if _is_tensor(array):
        return _exportable(array).cpu().numpy()
    if is_gpu_sparse(array):
        return array.get()
    return as_cupy(array).get(order="A")  # C order would first copy a column-major table on the GPU


def place_beside(result: Array, given: Given, gpu: int) -> Array:
    """``result`` on ``gpu``: a tensor if ``given`` is one, and otherwise a CuPy array."""
    if _is_tensor(given):
        torch = sys.modules["torch"]
        tensor = torch.tensor(result) if gpu_of(result) is None else torch.from_dlpack(result)
        return tensor.to(given.device)
    cupy = import_cupy()
    with cupy.cuda.Device(gpu):
        return cupy.asarray(result)
