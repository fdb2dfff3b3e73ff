"""A strict stand-in for CuPy, on host memory. For tests only.

It has only the names and parameters in ``api.json``, which ``record_api.py`` took from CuPy 13.6
and 14.2. NumPy does the arithmetic, behind arrays that refuse what CuPy's refuse.
"""

from types import SimpleNamespace

import numpy as np

from cupy import cuda
from cupy._array import API, array, asarray, empty, from_dlpack, function, ndarray
from cupy.cuda import get_default_memory_pool

__all__ = ["array", "asarray", "cuda", "empty", "from_dlpack", "get_default_memory_pool", "ndarray"]
__version__ = "stand-in"

linalg = SimpleNamespace(**{name: function(np.linalg, "linalg", name) for name in API["linalg"]})


def asnumpy(a, stream=None, order="C"):
    return a.get(order=order) if isinstance(a, ndarray) else np.asarray(a, order=order)


def empty_like(prototype, dtype=None):
    return empty(prototype.shape, dtype or prototype.dtype)


def __getattr__(name):
    if name not in API["cupy"]:
        raise AttributeError(f"module 'cupy' has no attribute {name!r}")
    return getattr(np, name) if API["cupy"][name] == "numpy" else function(np, "cupy", name)
