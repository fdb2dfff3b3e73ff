'''Timing, memory and suites of cases, shared by every benchmark.

A benchmark module is a `Suite` of cases, each a function that yields rows::

    suite = Suite("Kernels")
    run = suite.run

    @suite.case
    def rbf_matvec():
        """What is compared and how. The manual prints this under the table."""
        ours = measure(lambda: ops.rbf_matvec(X, Y, w, gamma=1))
        peer = fastest({"NumPy in tiles": lambda: tiled(X, Y, w)})
        yield compare("`rbf_matvec`", ours, peer, faster(8), quality=describe_error)

    if __name__ == "__main__":
        suite.main()

``python benchmarks/kernels.py rbf`` then runs the cases whose names contain "rbf".
'''

import argparse
import ctypes
import gc
import inspect
import math
import multiprocessing
import os
import platform
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
from threadpoolctl import threadpool_limits

from figures import format_figure as format_figure
from figures import verdict as verdict
from layout import cells, markdown
from pufast import _core
from records import Plot as Plot
from records import Points as Points
from records import Row
from records import Table as Table
from records import Target as Target
from records import faster as faster
from records import within as within

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("PUFAST_DATA", ROOT.parent / "shared" / "data"))
CORES = joblib.cpu_count()
# Idle BLAS and OpenMP threads spin for up to a tenth of a second before they sleep.
PAUSE = 0.15


class Unavailable(Exception):
    """Raised by a case that cannot run here. The table gives the reason in its place."""


def data_folder(name):
    """The folder of one real data set."""
    if not (DATA / name).is_dir():
        raise Unavailable(f"needs the data set `{name}`; set PUFAST_DATA to the folder above it")
    return DATA / name


@dataclass(frozen=True)
class Timing:
    """The best time of a call, what it returned, and how it was run."""

    seconds: float
    result: Any = None
    name: str = ""
    threads: int | None = None

    @property
    def label(self):
        if self.threads is None:
            return self.name
        return f"{self.name}, {self.threads} thread{'s' * (self.threads > 1)}"


@contextmanager
def limit_threads(count):
    """Limit BLAS, OpenMP, PyTorch and so pufast too. None changes nothing."""
    torch = sys.modules.get("torch") if count else None
    before = torch.get_num_threads() if torch else None
    with threadpool_limits(count):
        try:
            if torch:
                torch.set_num_threads(count)
            yield
        finally:
            if torch:
                torch.set_num_threads(before)


def measure(call, *, name="", threads=None, repeats=7, budget=1.5, number=1, pause=PAUSE):
    """The best time of ``call()`` in ``repeats`` runs after a warm-up.

    Runs stop early once ``budget`` seconds are spent, so a call that takes longer runs once, and
    ``budget=0`` means no warm-up. For very short work, each run averages ``number`` calls.
    """
    gc.collect()
    time.sleep(pause)
    best = math.inf
    with limit_threads(threads):
        deadline = time.perf_counter() + budget
        for _ in range(repeats + 1):
            start = time.perf_counter()
            for _ in range(number):
                result = call()
            end = time.perf_counter()
            best = min(best, (end - start) / number)
            if end > deadline:
                break
    return Timing(best, result, name, threads)


def fastest(calls, *, threads=None, accept=None, **options):
    """The best `Timing` among ``calls``, a dict of name to call, over the thread counts.

    ``threads`` defaults to one, half the cores and all of them. ``accept(result)`` rules out
    answers that are not good enough. Other options go to `measure`.
    """
    counts = threads or sorted({1, max(1, CORES // 2), CORES})
    timings, serial = [], {}
    for count in counts:
        for name, call in calls.items():
            # Even a perfect gain from threads could not make up this much.
            if name in serial and any(serial[name] / count > t.seconds for t in timings):
                continue
            timing = measure(call, name=name, threads=count, **options)
            if count == 1:
                serial[name] = timing.seconds
            if accept is None or accept(timing.result):
                timings.append(timing)
    if not timings:
        raise Unavailable(f"no answer from {', '.join(calls)} was good enough to compare with")
    return min(timings, key=lambda timing: timing.seconds)


def in_child(function, *arguments):
    """``function(*arguments)`` in a new interpreter. All three, and the result, must pickle."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@dataclass(frozen=True)
class Footprint:
    """The most resident memory that a call added, its time, and what it returned."""

    bytes: int
    seconds: float
    result: Any = None


def _peak_resident():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def footprint(call):
    """The `Footprint` of one ``call()`` in this process; see `added_memory`.

    Only Linux can reset the peak. Elsewhere an earlier, higher peak hides part of the figure.
    """
    gc.collect()
    if sys.platform == "linux":
        # Freed memory that malloc still holds would be reused without being counted.
        getattr(ctypes.CDLL(None), "malloc_trim", lambda pad: None)(0)
        Path("/proc/self/clear_refs").write_text("5")
    before, start = _peak_resident(), time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    return Footprint(max(0, _peak_resident() - before), seconds, result)


def _prepared_footprint(prepare, *arguments):
    return footprint(prepare(*arguments))


def added_memory(prepare, *arguments):
    """The `Footprint`, in a new interpreter, of the call that ``prepare(*arguments)`` returns.

    ``prepare`` is a module-level function that builds the input, which is not counted.
    """
    return in_child(_prepared_footprint, prepare, *arguments)


def compare(work, ours, peer, target=None, *, quality=None, sound=True):
    """The `Row` for two timings. ``quality(result)`` describes each answer in a few words."""
    described = [quality(timing.result) if quality else "" for timing in (ours, peer)]
    return Row(work, ours.seconds, peer.label, peer.seconds, target, *described, sound=bool(sound))


def version(package):
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def describe_machine(packages=("numpy", "scipy", "scikit-learn")):
    """The processor, cores, memory, instruction set and versions, in one line."""
    processor = platform.processor() or platform.machine()
    if sys.platform == "linux":
        _, found, rest = Path("/proc/cpuinfo").read_text().partition("model name")
        processor = rest.split("\n")[0].strip(" \t:") if found else processor
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = ", ".join(f"{name} {version(name)}" for name in packages if version(name))
    return (
        f"{processor}, {CORES} cores, {memory:.0f} GiB, {_core.active_isa()} kernels; "
        f"{platform.system()}, Python {platform.python_version()}, {versions}"
    )


class Suite:
    """The cases of one benchmark module, which is one section of the manual's page."""

    def __init__(self, title):
        self.title = title
        self.cases = {}

    def case(self, function):
        """Register a function that yields `Row`, `Table` and `Plot` items."""
        self.cases[function.__name__] = function
        return function

    def method(self, name):
        return inspect.getdoc(self.cases[name]) or ""

    def select(self, only=()):
        words = [only] if isinstance(only, str) else only
        return [name for name in self.cases if not words or any(word in name for word in words)]

    def run_case(self, name):
        """The items of one case. Progress goes to standard error."""
        items, start = [], time.perf_counter()
        try:
            for item in self.cases[name]():
                items.append(item)
                if isinstance(item, Row):
                    print("  " + " | ".join(filter(None, cells(item))), file=sys.stderr)
        except Unavailable as reason:
            items.append(Row(f"`{name}`", None, quality=f"not run: {reason}"))
        except ModuleNotFoundError as error:
            if (error.name or "pufast").startswith("pufast"):
                raise
            items.append(Row(f"`{name}`", None, quality=f"not run: needs `{error.name}`"))
        finally:  # joblib's idle workers would keep this process alive for five minutes
            for worker in multiprocessing.active_children():
                worker.terminate()
        print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
        return items

    def run(self, only=()):
        """The items of every case whose name contains one of the words in ``only``."""
        return [item for name in self.select(only) for item in self.run_case(name)]

    def main(self):
        parser = argparse.ArgumentParser(description=f"{self.title}: prints a table.")
        parser.add_argument("only", nargs="*", help="parts of: " + ", ".join(self.cases))
        only = parser.parse_args().only
        if not self.select(only):
            parser.error("no such case. The cases are " + ", ".join(self.cases))
        print(f"\n{markdown(self.run(only))}\n\n{describe_machine()}")
