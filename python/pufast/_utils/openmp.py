"""Keeps another library's OpenMP threads from spinning while other work has the cores.

Those threads wait for each other in a busy loop. If one of them has lost its core, the rest burn a
whole time slice at every barrier. OpenMP reads its waiting policy only when it is loaded, so that
cannot be changed from here.
"""

import hashlib
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, BrokenBarrierError

from threadpoolctl import ThreadpoolController

_TRIAL = 0.02  # seconds: several of the scheduler's time slices
_ENOUGH = 0.75  # of a core; a thread that shares one gets a half
_INTERVAL = 100 * _TRIAL


def cores_are_free(threads: int) -> bool:
    """Whether so many threads would each have a core to themselves. It tries that for a moment."""
    began: list[float] = []
    barrier, block = Barrier(threads, lambda: began.append(time.monotonic()), 1.0), bytes(2**18)

    def share_of_a_core(_: int) -> float:
        try:
            barrier.wait()
        except BrokenBarrierError:
            return 0.0
        used = time.thread_time()
        while (spent := time.monotonic() - began[0]) < _TRIAL:
            hashlib.sha256(block)  # it releases the interpreter's lock
        return (time.thread_time() - used) / spent

    with ThreadPoolExecutor(threads) as pool:
        return min(pool.map(share_of_a_core, range(threads))) >= _ENOUGH


class TeamSwitch:
    """Turns the calling thread's OpenMP teams off while the cores are busy.

    The library still splits its work for ``threads``, and one thread does every part. So its
    results do not depend on how busy the machine was.
    """

    def __init__(self, threads: int) -> None:
        self._threads, self._free, self._tried = threads, True, -math.inf
        self._levels: list[tuple[Callable[[int], object], int]] = []
        """For each OpenMP runtime, what sets how deeply teams may nest, and its usual value."""
        if threads > 1:
            for runtime in ThreadpoolController().select(user_api="openmp").lib_controllers:
                usual = runtime.dynlib.omp_get_max_active_levels()
                self._levels.append((runtime.dynlib.omp_set_max_active_levels, usual))

    def follow_load(self) -> None:
        if self._levels and time.monotonic() > self._tried + _INTERVAL:
            # One trial can fail by chance, as when the library's last team is still spinning.
            self._free = cores_are_free(self._threads) or cores_are_free(self._threads)
            self._tried = time.monotonic()
        for set_levels, usual in self._levels:
            set_levels(usual if self._free else 0)

    def restore(self) -> None:
        """Before GCC 11 the setting is the whole process's, and not one thread's."""
        for set_levels, usual in self._levels:
            set_levels(usual)
