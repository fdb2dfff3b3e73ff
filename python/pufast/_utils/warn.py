"""Warnings that point at the user's line."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import TypeAlias

Notice: TypeAlias = tuple[str, type[Warning]]
_kept: ContextVar[list[Notice] | None] = ContextVar("kept", default=None)

# Context managers and cached properties put the last two between pufast's own frames.
_PASSED_OVER = ("pufast.", "contextlib.", "functools.")


def _is_passed_over(frame: FrameType) -> bool:
    return f"{frame.f_globals.get('__name__')}.".startswith(_PASSED_OVER)


class AssumedRandomnessWarning(UserWarning):
    """Of an estimated prior. Whatever states that caveat beside its count silences this."""


@contextmanager
def kept_back(notices: list[Notice]) -> Iterator[None]:
    """pufast's warnings go into the list, for the caller to issue."""
    token = _kept.set(notices)
    try:
        yield
    finally:
        _kept.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    if (notices := _kept.get()) is not None:
        return notices.append((message, category))
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and _is_passed_over(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listed(items: Sequence[str], most: int = 8) -> str:
    """As in "a, b and c", or "a, b and 12 more"."""
    *first, last = items if len(items) <= most else [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last
