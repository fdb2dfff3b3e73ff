"""Telling whoever waits what a long piece of work is doing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
_PATIENCE = 2.0  # seconds


def announce(step: str) -> None:
    """The start of a step that may take long."""
    if (listener := _listener.get()) is not None:
        listener(step)


@contextmanager
def reported_to(listener: Callable[[str], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def shown_if_slow() -> Iterator[None]:
    """Once the work has taken a while, its step stands on one line of a terminal or a notebook."""
    began, width = time.monotonic(), 0
    watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)

    def show(line: str) -> None:
        nonlocal width
        print(f"\r{' ' * width}\r{line}", end="", file=sys.stderr, flush=True)
        width = len(line)

    def listen(step: str) -> None:
        if watched and (spent := time.monotonic() - began) >= _PATIENCE:
            show(f"pufast: {step} ({spent:.0f} s so far)")

    try:
        with reported_to(listen):
            yield
    finally:
        if width:
            show("")
