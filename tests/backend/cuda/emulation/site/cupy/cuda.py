"""Two pretended GPUs, their streams and memory, and a log of what crosses to and from them."""

import ctypes
import itertools
import os
from contextlib import contextmanager
from types import MappingProxyType, SimpleNamespace

_kernels = ctypes.CDLL(os.environ["PUFAST_EMULATED_MODULE"])
_device = ctypes.c_int.in_dll(_kernels, "emulated_device")
_stream = ctypes.c_size_t.in_dll(_kernels, "emulated_stream")
_handles = itertools.count(0x1000, 0x100)

traffic = SimpleNamespace(uploads=[], downloads=[])
"""The bytes of each copy. Every download also waits for the GPU. Real CuPy has no such log."""


class _Setting:
    """Holds a value of the emulation's for the length of a ``with`` block."""

    def __init__(self, variable, value):
        self._variable, self._value, self._before = variable, value, []

    def __enter__(self):
        self._before.append(self._variable.value)
        self._variable.value = self._value
        return self

    def __exit__(self, *error):
        self._variable.value = self._before.pop()

    def synchronize(self):
        pass


class Device(_Setting):
    attributes = MappingProxyType(
        {"MemoryClockRate": 1000, "GlobalMemoryBusWidth": 64, "SingleToDoublePrecisionPerfRatio": 2}
    )

    def __init__(self, device=None):
        self.id = _device.value if device is None else int(device)
        super().__init__(_device, self.id)


class Stream(_Setting):
    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else next(_handles)
        super().__init__(_stream, self.ptr)


def get_current_stream():
    stream = Stream(null=True)
    stream.ptr = stream._value = _stream.value
    return stream


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"cudaError {status}")


class OutOfMemoryError(MemoryError):
    pass


class MemoryPool:
    """It counts nothing: a limit refuses any one array that is larger."""

    _limit = 0

    def set_limit(self, size):
        self._limit = size

    def get_limit(self):
        return self._limit

    def used_bytes(self):
        return 0

    def free_bytes(self):
        return 0

    def malloc(self, size):
        if 0 < self._limit < size:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes.")


_pool = MemoryPool()
_allocators = [_pool.malloc]


def get_default_memory_pool():
    return _pool


def set_allocator(allocator=None):
    """Each array here has memory of its own, whatever the allocator."""


@contextmanager
def using_allocator(allocator):
    _allocators.append(allocator)
    try:
        yield
    finally:
        _allocators.pop()


def reserve(size):
    _allocators[-1](size)


memory = SimpleNamespace(OutOfMemoryError=OutOfMemoryError)
runtime = SimpleNamespace(
    CUDARuntimeError=CUDARuntimeError,
    getDevice=lambda: _device.value,
    getDeviceCount=lambda: 2,
    getDeviceProperties=lambda device: {"name": b"Emulation", "totalGlobalMem": 2**31},
    memGetInfo=lambda: (2**31, 2**31),
)
