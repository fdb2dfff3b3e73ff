"""How one class is taken apart and put together."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pufast._saving.rules import Rule


@dataclass(frozen=True)
class Entry:
    cls: type
    fields: dict[str, Rule]
    check: Callable[[Any, dict[str, int]], None] | None = None
    """Raises `Invalid` if the object's fields, each of them sound, do not agree."""
    parts: Callable[[Any], dict[str, Any]] | None = None
    """The object's fields, if they are not its attributes."""
    make: Callable[..., Any] | None = None
    """The object from its fields, if the class does not take them."""
    arguments: tuple[str, ...] = ()
    """Of an estimator: the fields that its class takes. The others are set on it afterwards."""


def estimator(cls: type, argument: Rule, fitted: dict[str, Rule], check: Any = None) -> Entry:
    names = tuple(sorted(inspect.signature(cls).parameters))

    def make(**fields: Any) -> Any:
        model = cls(**{name: fields.pop(name) for name in names})
        vars(model).update(fields)
        return model

    parts = (lambda model: dict(model.__getstate__())) if fitted else None
    return Entry(cls, dict.fromkeys(names, argument) | fitted, check, parts, make, names)
