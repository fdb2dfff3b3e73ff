"""Copying a host array to the GPU.

CuPy first copies an array to pinned memory, which its pool then keeps. So a large one goes in
blocks. That first copy is slower than the bus, so several threads make it.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
from numpy.typing import NDArray

from pufast._backend.cuda.device import Device
from pufast._utils.typing import Array

_BLOCK_BYTES = 2**23
_MOST_THREADS = 8


def copy_to_gpu(device: Device, array: NDArray[np.generic], threads: int) -> Array:
    """A contiguous copy, in Fortran order if the array's columns are nearer to that."""
    cupy = device.cupy
    if array.nbytes <= _BLOCK_BYTES or array.ndim not in (1, 2):
        return cupy.asarray(array)
    if array.ndim == 1:
        return copy_to_gpu(device, array[None], threads)[0]
    if abs(array.strides[0]) < abs(array.strides[1]) and len(array) > 1:
        return copy_to_gpu(device, array.T, threads).T
    out = cupy.empty(array.shape, array.dtype.newbyteorder("="))
    stream, entries = cupy.cuda.get_current_stream(), _BLOCK_BYTES // array.itemsize
    height = max(1, entries // array.shape[1])

    def send(corner: tuple[int, int]) -> None:
        block = slice(corner[0], corner[0] + height), slice(corner[1], corner[1] + entries)
        with cupy.cuda.Device(device.number), stream:
            out[block] = cupy.asarray(array[block])
            stream.synchronize()  # or the pinned copies could pile up

    corners = product(range(0, len(array), height), range(0, array.shape[1], entries))
    with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
        list(pool.map(send, corners))
    return out
