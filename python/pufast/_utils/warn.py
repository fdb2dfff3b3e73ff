"""Warnings that point at the user's line."""

import sys
import warnings
from collections.abc import Sequence
from types import FrameType


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pufast."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listed(items: Sequence[str], most: int = 8) -> str:
    """As in "a, b and c", or "a, b and 12 more"."""
    *first, last = items if len(items) <= most else [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last
