"""Errors and warnings that are already worded for the command line."""

import difflib
from collections.abc import Iterable

from pufast._utils.warn import warn


class UsageError(ValueError):
    """A mistake in a file or a flag."""


class Notice(UserWarning):
    """Something that was assumed about a file, or left out of it."""


def notify(message: str) -> None:
    warn(message, Notice)


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 50 else text[:47] + "...")


def listed(values: Iterable[object], most: int = 5) -> str:
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, if one is near."""
    folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(word.casefold(), folded, 1)
    return f" Did you mean {quoted(folded[near[0]])}?" if near else ""
