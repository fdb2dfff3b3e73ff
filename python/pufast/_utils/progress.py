"""Telling whoever waits what a long piece of work is doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

progress: ContextVar[Callable[[str], None] | None] = ContextVar("progress", default=None)
"""Who is to hear of each step."""


@contextmanager
def reported_to(listener: Callable[[str], None]) -> Iterator[None]:
    token = progress.set(listener)
    try:
        yield
    finally:
        progress.reset(token)
