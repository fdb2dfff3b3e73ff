"""Results go to standard output, and everything else to standard error."""

import json
import math
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TextIO

from pufast._cli.tables.messages import Notice
from pufast._cli.wording import describe_warning


@dataclass(frozen=True)
class Result:
    facts: Mapping[str, object]
    """What --json prints."""
    lines: list[str]
    aside: bool = False
    """Whether standard output is taken by the rows themselves."""


def _strict(value: object) -> object:
    if isinstance(value, dict):
        return {name: _strict(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _print(line: str, stream: TextIO) -> None:
    """One line, in which a file's text can neither move the cursor nor fail to be encoded."""
    line = re.sub(r"[\0-\x1f\x7f-\x9f\u2028\u2029]", " ", line)
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


class Console:
    """Off a terminal, warnings wait for the end, so that a failure is a single line."""

    def __init__(self) -> None:
        self.terminal = self._showing = sys.stderr.isatty()
        self._warnings: dict[str, str] = {}
        self._status = ""

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings.values())

    def progress(self, status: str) -> None:
        if self._showing and (status or self._status):
            status = status[: shutil.get_terminal_size().columns - 1]
            print(f"\r{' ' * len(self._status)}\r{status}", end="", file=sys.stderr, flush=True)
            self._status = status

    def make_room(self, rows_on_stdout: bool) -> None:
        """Stops the progress line if rows may be about to appear on the same screen."""
        self.progress("")
        self._showing &= not rows_on_stdout

    def say(self, message: str) -> None:
        self.progress("")
        _print(f"pufast: {message}", sys.stderr)

    def collect(self, message: Warning | str, *where: object, **more: object) -> None:
        text = gist = describe_warning(message)
        if not isinstance(message, Notice):  # each fold repeats it, with other figures
            gist = re.sub(r"('[^']*')|\d[-+\d.,e]*", r"\1", text)
        if gist not in self._warnings:
            self._warnings[gist], status = text, self._status
            if self.terminal:
                self.say(f"warning: {text}")
                self.progress(status)

    def show(self, result: Result, *, as_json: bool) -> None:
        self.progress("")
        for text in () if self.terminal else self.warnings:
            self.say(f"warning: {text}")
        if as_json:
            facts = _strict({**result.facts, "warnings": self.warnings})
            print(json.dumps(facts, indent=2, allow_nan=False))
            return
        for line in result.lines:
            _print(line, sys.stderr if result.aside else sys.stdout)
