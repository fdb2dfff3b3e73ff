"""Checks and warnings that several methods share."""

from pufast._utils.warn import warn


def warn_unused(name: str, reason: str) -> None:
    warn(f"{name} has no effect {reason}. Leave it at its default.")
