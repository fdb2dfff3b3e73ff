"""How many threads to use, and keeping BLAS's threads out of their way."""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

import joblib
from threadpoolctl import LibController, ThreadpoolController

from pufast._utils.quota import cpu_quota


@functools.cache
def _libraries() -> list[LibController]:
    # These imports load the BLAS and OpenMP libraries that threadpoolctl's limits are set on.
    import scipy.linalg  # noqa: F401
    import sklearn.utils  # noqa: F401

    return list(ThreadpoolController().lib_controllers)


@functools.cache
def _cores() -> int:
    """Cores that the affinity mask and the CPU quota leave to this process.

    joblib sees only the topmost group's quota, and would start a thread for a sliver of a core.
    """
    return max(1, int(min(joblib.cpu_count(), cpu_quota() + 0.5)))


class _BlasLimit:
    """BLAS's thread count is global, so fits in several Python threads share one limit."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.original: dict[LibController, int] = {}

    def acquire(self) -> None:
        with self.lock:
            self.holders += 1
            if self.holders == 1:
                counts = {lib: lib.num_threads for lib in _libraries() if lib.user_api == "blas"}
                self.original = {lib: count for lib, count in counts.items() if count != 1}
                for library in self.original:
                    library.set_num_threads(1)

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                for library, count in self.original.items():
                    library.set_num_threads(count)
                self.original = {}


_blas = _BlasLimit()


def _after_fork() -> None:
    _blas.lock = threading.Lock()
    _cores.cache_clear()


os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Run BLAS on one thread.

    After each small factorisation its idle threads spin for milliseconds, on the very cores that
    the next pass needs.
    """
    _blas.acquire()
    try:
        yield
    finally:
        _blas.release()


def allowed_threads() -> int:
    """Every core allowed by threadpoolctl, ``OMP_NUM_THREADS`` and the CPU quota."""
    with _blas.lock:
        limits = [_blas.original.get(lib) or lib.num_threads for lib in _libraries()]
    setting = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limits.append(int(setting) if setting.isdecimal() else 0)
    return min([_cores(), *(limit for limit in limits if limit and limit > 0)])


def resolve_threads(n_jobs: object) -> int:
    """The thread count for ``n_jobs``: None or -1 is all that are allowed, -2 all but one."""
    if n_jobs is None:
        return allowed_threads()
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or int(n_jobs) == 0:
        raise ValueError(
            f"n_jobs={n_jobs!r} is not a number of threads. Give a positive integer, or None "
            "or -1 for every core that is allowed."
        )
    count = int(n_jobs)
    return min(count, 1024) if count > 0 else max(1, allowed_threads() + 1 + count)
