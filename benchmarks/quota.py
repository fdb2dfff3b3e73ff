"""Running a function in a child process that is held to a CPU quota. Linux only."""

import multiprocessing
import os
import signal
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

from pufast._utils import quota as _quota
from pufast._utils import threads as _threads

PERIOD = 100_000  # microseconds, the kernel's default


def _write_quota(folder, cores, unified):
    quota = round(cores * PERIOD)
    if unified:
        (folder / "cpu.max").write_text(f"{quota} {PERIOD}")
    else:
        (folder / "cpu.cfs_period_us").write_text(str(PERIOD))
        (folder / "cpu.cfs_quota_us").write_text(str(quota))


def _enter_new_group(stack, pid, cores):
    """Moves a process to a new group below ours, if we may make one. No other is changed."""
    for parent in _quota.own_groups():
        unified = (parent / "cgroup.subtree_control").exists()
        try:
            if unified and "cpu" not in (parent / "cgroup.subtree_control").read_text().split():
                continue
            if not unified and not (parent / "cpu.cfs_quota_us").exists():
                continue
            group = parent / f"pufast-benchmark-{pid}"
            group.mkdir()
            stack.callback(group.rmdir)
            _write_quota(group, cores, unified)
            (group / "cgroup.procs").write_text(str(pid))
        except OSError:
            continue
        return True
    return False


def _used_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _throttle(pid, cores, future):
    """As the kernel does, stops the process for the rest of a period whose share it has used."""
    seconds, allowed = PERIOD / 1e6, _used_seconds(pid)
    while not future.done():
        end = time.monotonic() + seconds
        allowed = min(allowed, _used_seconds(pid)) + cores * seconds
        while time.monotonic() < end and _used_seconds(pid) < allowed:
            if wait([future], timeout=0.005).done:
                return
        if (left := end - time.monotonic()) > 0:
            os.kill(pid, signal.SIGSTOP)
            try:
                time.sleep(left)
            finally:
                os.kill(pid, signal.SIGCONT)


def _call(function, mock=None):
    if mock:
        _quota._MEMBERSHIP, _quota._MOUNT = mock / "cgroup", mock
    _threads._cores.cache_clear()
    return function()


def under_quota(function, cores):
    """``function()`` in a child with a quota of ``cores``, and what kind of quota that was."""
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack, ProcessPoolExecutor(1, mp_context=spawn) as pool:
        pid = pool.submit(os.getpid).result()
        if _quota.cpu_quota() == cores or _enter_new_group(stack, pid, cores):
            return pool.submit(_call, function).result(), "a real cgroup"
        mock = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (mock / "cgroup").write_text("0::/\n")
        _write_quota(mock, cores, unified=True)
        future = pool.submit(_call, function, mock)
        _throttle(pid, cores, future)
        return future.result(), "simulated by signals"
