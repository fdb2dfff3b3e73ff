"""The CPU quota that Linux's control groups put on this process."""

import math
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


def own_groups() -> list[Path]:
    """This process's folder in each hierarchy that can limit its processor time."""
    try:
        lines = _MEMBERSHIP.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return []
    entries = (line.split(":", 2)[1:] for line in lines if line.count(":") >= 2)
    return [
        _MOUNT / ("cpu" if controllers else "") / path.lstrip("/")
        for controllers, path in entries
        if not controllers or "cpu" in controllers.split(",")
    ]


def _quota_of(folder: Path) -> float:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
        except (OSError, ValueError):  # the other version of cgroups, or a quota of "max"
            continue
        if quota > 0 and period > 0:
            return quota / period
    return math.inf


def cpu_quota() -> float:
    """In cores: the least of its own group's and of those above it, or infinity."""
    folders = (folder for group in own_groups() for folder in (group, *group.parents))
    return min((_quota_of(f) for f in folders if f.is_relative_to(_MOUNT)), default=math.inf)
