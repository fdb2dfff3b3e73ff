"""How one class is taken apart and put together."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator

from pufast._data.no_data import NoData
from pufast._data.stored import OrAbsent, Rule

# A field's name is for ever, and a private attribute's is not: rename one on the right only.
_PRIVATE = {
    "censoring": "_censoring",
    "encoder": "_encoder",
    "expansion": "_model",
    "greatest_weight": "_upper",
    "importances": "_importances",
    "known_negative_share": "_known_share",
    "labeled_share": "_label_frequency",
    "linear_link": "_linear_link",
    "link_slope": "_factor",
    "no_data": "_no_data",
    "prior_estimate": "_prior_estimate",
    "propensity": "_propensity",
    "propensity_given": "_propensity_given",
    "rescaled": "_rescaled",
    "scorer": "_decision",
    "sign": "_sign",
}
_FIELDS = {attribute: name for name, attribute in _PRIVATE.items()}

Sizes = dict[str, int]
Check = Callable[[Any, Sizes], None]
"""Of an object of the entry's own class."""


@dataclass(frozen=True)
class Entry:
    cls: type
    fields: dict[str, Rule]
    check: Check | None = None
    """Raises `Invalid` if the object's fields, each of them sound, do not agree."""
    parts: Callable[[Any], dict[str, object]] | None = None
    """The object's fields, if they are not its attributes."""
    make: Callable[..., object] | None = None
    """The object from its fields, if the class does not take them."""
    arguments: tuple[str, ...] = ()
    """Of an estimator: the fields that its class takes. The others are set on it afterwards."""

    def fields_of(self, source: object) -> dict[str, Any]:
        if self.parts:
            return self.parts(source)
        return {name: getattr(source, name) for name in self.fields}


def estimator(
    cls: type, argument: Rule, fitted: dict[str, Rule], check: Check | None = None
) -> Entry:
    """An argument that a file lacks takes its default, so a release may add one."""
    names = tuple(sorted(inspect.signature(cls).parameters))

    def make(**fields: object) -> BaseEstimator:
        model = cls(**{name: fields.pop(name) for name in names if name in fields})
        if "no_data" in fitted:  # which an older file lacks
            fields.setdefault("no_data", NoData())
        vars(model).update({_PRIVATE.get(name, name): value for name, value in fields.items()})
        return model

    def parts(model: BaseEstimator) -> dict[str, object]:
        # An attribute that someone added under a private one's field name must not pass for it.
        return {
            _FIELDS.get(name, f"{name} (added)" if name in _PRIVATE else name): value
            for name, value in model.__getstate__().items()
        }

    rules = dict.fromkeys(names, OrAbsent(argument)) | fitted
    return Entry(cls, rules, check, parts if fitted else None, make, names)
