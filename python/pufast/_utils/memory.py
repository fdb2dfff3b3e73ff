"""How much more memory this process can take."""

import os
import re
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
_CGROUP_FILES = [
    ("memory.max", "memory.current"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"),
]


def _number(path: Path, pattern: str = r"^(\d+)") -> int | None:
    try:
        found = re.search(pattern, path.read_text())
    except OSError:
        return None
    return int(found[1]) if found else None


def spare_bytes() -> int:
    """What the machine has available, or what the container's limit leaves if that is less."""
    kilobytes = _number(Path("/proc/meminfo"), r"MemAvailable:\s*(\d+)")
    if kilobytes is None:
        spare = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4
    else:
        spare = 1024 * kilobytes
    for limit_file, used_file in _CGROUP_FILES:
        limit, used = _number(_CGROUP / limit_file), _number(_CGROUP / used_file)
        if limit is not None and used is not None:
            spare = min(spare, max(0, limit - used))
    return spare
