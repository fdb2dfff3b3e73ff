"""Brings the records of an older format version up to date."""

from collections.abc import Callable

from pufast._data.stored import Invalid, Record

STEPS: list[Callable[[Record], Record]] = []
"""``STEPS[n - 1]`` turns any record of version n into one of version n + 1. Only ever append."""


def current_version() -> int:
    return len(STEPS) + 1


def _apply(step: Callable[[Record], Record], value: object) -> object:
    """To every record, the innermost first."""
    if isinstance(value, Record):
        return step(Record(value.tag, {k: _apply(step, v) for k, v in value.fields.items()}))
    if isinstance(value, list | tuple):
        return type(value)(_apply(step, item) for item in value)
    return value


def migrate(model: object, version: int) -> object:
    try:
        for step in STEPS[version - 1 :]:
            model = _apply(step, model)
    except (AttributeError, LookupError, TypeError, ValueError) as error:  # nothing is checked yet
        raise Invalid(f"it is not a model of format version {version} ({error!r:.200})") from None
    return model
