"""Objects as records, and records as checked objects, by the registry."""

import inspect
from collections.abc import Mapping

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator

from pufast._data.frames import is_pandas
from pufast._data.lazy import is_lazy
from pufast._data.stored import (
    SHARED_SIZES,
    Invalid,
    Is,
    OrAbsent,
    Place,
    Plain,
    Record,
    Rule,
    brief,
)
from pufast._saving.entries import Entry
from pufast._saving.many_labels import BY_LABEL
from pufast._saving.registry import MODELS, REGISTRY
from pufast._saving.values import Writer

_MODEL = Is(tuple(MODELS))
_MOST_NESTING = 8  # of lists and tuples in one field


def _build(record: Record, place: Place) -> object:
    entry, outer = REGISTRY[record.tag], place.sizes
    for name in sorted(record.fields.keys() - entry.fields.keys()):
        raise Invalid(f"{place.path} has the unknown field {brief(name)}")
    sizes = {name: outer[name] for name in SHARED_SIZES if name in outer}
    inside, fields = Place(place.path, sizes, _build), {}
    for name, rule in entry.fields.items():
        if name in record.fields:
            fields[name] = rule(record.fields[name], inside.at(f".{name}"))
        elif not isinstance(rule, OrAbsent):
            raise Invalid(f"{place.path} lacks the field {name!r}")
    try:
        built = (entry.make or entry.cls)(**fields)
        if entry.check:
            entry.check(built, sizes)
    except (OverflowError, TypeError, ValueError) as error:
        raise Invalid(f"in {place.path}, {str(error).rstrip('.'):.300}") from None
    outer.update({name: sizes[name] for name in SHARED_SIZES if name in sizes})
    return built


def build_model(record: object) -> BaseEstimator:
    if isinstance(record, Record) and record.tag not in REGISTRY:
        raise Invalid(f"its kind, {brief(record.tag)}, is unknown")
    return _MODEL(record, Place("model", {}, _build))


def _pack(value: object, rule: Rule, lost: list[str], depth: int = 0) -> object:
    if depth > _MOST_NESTING:
        raise Invalid("a list is nested too deep")
    if type(value) is list or type(value) is tuple:
        return type(value)(_pack(item, rule, lost, depth + 1) for item in value)
    if isinstance(value, scipy.sparse.csr_array):
        value = scipy.sparse.csr_matrix(value)
    for tag in rule.tags:
        if type(value) is REGISTRY[tag].cls:
            return Record(tag, _fields(value, REGISTRY[tag], lost))
    return value


def _kept(value: object, rule: Rule, lost: list[str]) -> object:
    """Packed. Raises `Invalid` unless it can be both written and read."""
    packed = _pack(value, rule, lost)
    Writer()(packed)
    rule(packed, Place("", {}, _build))
    return packed


def _argument(owner: type, name: str, value: object, rule: Rule, lost: list[str]) -> object:
    if BY_LABEL in rule.tags and (isinstance(value, Mapping) or is_pandas(value)):
        value = dict(value.items())
    elif isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    elif hasattr(value, "to_list"):  # an index or a series
        value = value.to_list()
    try:
        return _kept(value, rule, lost)
    except Invalid:
        default = inspect.signature(owner).parameters[name].default
        lost.append(
            f"A model file cannot hold this {name}, {brief(value)}, so {name}={default!r} is saved "
            f"instead. The loaded model predicts the same. Set {name} again before you refit it."
        )
        return default


def _column_name(name: object, lost: list[str]) -> object:
    try:
        return _kept(name, Plain(), lost)
    except Invalid:
        lost.append(f"In propensity_columns_, the name {name!r} is saved as text.")
        return str(name)


def _fields(source: object, entry: Entry, lost: list[str]) -> dict[str, object]:
    found = entry.fields_of(source)
    if entry.arguments and (others := sorted(found.keys() - entry.fields.keys())):
        lost.append(
            f"A model file holds only what fit sets, so {', '.join(others)} of this "
            f"{entry.cls.__name__} is not saved. Set it again after loading."
        )
    if lazy := [name for name, value in found.items() if name.endswith("_") and is_lazy(value)]:
        found = found | {name: np.empty(0, found[name].dtype) for name in lazy}
        lost.append(
            f"A Dask array is saved empty: {', '.join(lazy)}. The loaded model predicts the same. "
            "To keep one in the file, first set it to its compute()."
        )
    fields = {}
    for name, rule in entry.fields.items():
        if name in entry.arguments:
            fields[name] = _argument(entry.cls, name, found[name], rule, lost)
        elif name == "propensity_columns_":
            fields[name] = tuple(_column_name(each, lost) for each in found[name])
        elif name in found:
            fields[name] = _pack(found[name], rule, lost)
    return fields


def pack_model(model: BaseEstimator) -> tuple[object, list[str]]:
    """A record that is sure to load, and a warning for each thing that it lacks."""
    lost: list[str] = []
    for label in getattr(model, "classes_", np.empty(0)):
        try:
            Writer()(label)
        except Invalid:
            raise Invalid(f"its labels are no plain numbers or text, but {brief(label)}") from None
    record = _pack(model, _MODEL, lost)
    build_model(record)
    return record, list(dict.fromkeys(lost))
