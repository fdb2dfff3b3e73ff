"""What a field of a model file may hold.

A shape names its sizes, as in "width+1". The first use of a name fixes it for the rest of its
record. "columns" (the user's), "width" (after one-hot encoding) and "coded" (the user's, and then
any words) hold for the whole model.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from types import UnionType
from typing import Any, NoReturn, SupportsFloat, TypeGuard

import numpy as np

LARGEST = sys.float_info.max
SHARED_SIZES = ("columns", "width", "coded")
ATOMS = (type(None), bool, int, float, str)
MOST_SCORE = 1e100  # no sum or product of a few such values overflows


class Invalid(ValueError):
    """Content that no model has. The message names the place and what is wrong there."""


@dataclass
class Record:
    """An object as the file has it."""

    tag: str
    fields: dict[str, Any]


def brief(value: object) -> str:
    """For a message, whatever the value's size."""
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    if isinstance(value, Record):
        return f"a record of {brief(value.tag)}"
    if isinstance(value, (*ATOMS, np.number)):
        return f"{value!r:.60}"
    return f"a {type(value).__name__}"


@dataclass(frozen=True)
class Place:
    """Where in the model a value is, and what is known there."""

    path: str
    sizes: dict[str, int]
    build: Callable[[Record, "Place"], Any]

    def at(self, step: str) -> "Place":
        return Place(self.path + step, self.sizes, self.build)

    def refuse(self, value: object, wanted: str) -> NoReturn:
        raise Invalid(f"{self.path} is {brief(value)}, but should be {wanted}")

    def match(self, shape: tuple[int, ...], pattern: str) -> None:
        terms, wanted = pattern.split(), []
        if len(terms) != len(shape):
            raise Invalid(f"{self.path} has {len(shape)} dimensions, but should have {len(terms)}")
        for size, term in zip(shape, terms, strict=True):
            name, _, more = term.partition("+")
            extra = int(more or 0)
            known = int(name) if name.isdigit() else self.sizes.setdefault(name, size - extra)
            wanted.append(max(known, 0) + extra)
        if tuple(wanted) != shape:
            raise Invalid(f"{self.path} has shape {shape}, but should have {tuple(wanted)}")


class Rule:
    tags: tuple[str, ...] = ()
    """The records that it takes."""

    def __call__(self, value: object, place: Place) -> object:
        """The value as the model holds it. Raises `Invalid` unless it is allowed."""
        raise NotImplementedError


def _is_exact_as_float(value: object) -> TypeGuard[SupportsFloat]:
    if type(value) is int or isinstance(value, np.int64):
        return abs(int(value)) < 2**53
    return isinstance(value, float | np.float32)


def _is_integer(value: object) -> TypeGuard[int | np.integer]:
    return type(value) in (int, np.int32, np.int64)


@dataclass(frozen=True)
class Number(Rule):
    low: float = -LARGEST
    high: float = LARGEST

    def __call__(self, value: object, place: Place) -> object:
        if not (_is_exact_as_float(value) and self.low <= float(value) <= self.high):
            place.refuse(value, f"a number in [{self.low:.3g}, {self.high:.3g}]")
        return value


@dataclass(frozen=True)
class WholeNumber(Rule):
    low: int = 0
    high: int = 2**62
    size: str | None = None

    def __call__(self, value: object, place: Place) -> object:
        if not (_is_integer(value) and self.low <= int(value) <= self.high):
            place.refuse(value, f"an integer in [{self.low}, {self.high:.3g}]")
        if self.size:
            place.match((int(value),), self.size)
        return value


@dataclass(frozen=True)
class Typed(Rule):
    kind: type | UnionType

    def __call__(self, value: object, place: Place) -> object:
        if not isinstance(value.item() if isinstance(value, np.generic) else value, self.kind):
            place.refuse(value, f"a {getattr(self.kind, '__name__', self.kind)}")
        return value


@dataclass(frozen=True)
class Choice(Rule):
    options: tuple[object, ...]

    def __call__(self, value: object, place: Place) -> object:
        if not any(isinstance(value, type(each)) and value == each for each in self.options):
            place.refuse(value, f"one of {self.options}")
        return value


@dataclass(frozen=True)
class Array(Rule):
    shape: str
    dtypes: str = "float64"
    low: float = -LARGEST
    high: float = LARGEST

    def __call__(self, value: object, place: Place) -> object:
        if not isinstance(value, np.ndarray) or str(value.dtype) not in self.dtypes.split():
            place.refuse(value, f"an array of {' or '.join(self.dtypes.split())}")
        place.match(value.shape, self.shape)
        for extreme in (float(value.min()), float(value.max())) if value.size else ():
            if not self.low <= extreme <= self.high:
                allowed = f"[{self.low:.3g}, {self.high:.3g}]"
                raise Invalid(f"{place.path} holds {extreme:g}, outside {allowed}")
        return value


@dataclass(frozen=True)
class Table(Rule):
    """Finite, and dense or sparse."""

    shape: str
    tags: tuple[str, ...] = field(default=("csr",), repr=False)

    def __call__(self, value: object, place: Place) -> object:
        if isinstance(value, Record):
            table = Is(self.tags)(value, place)
            place.match(table.shape, self.shape)
        else:
            table = Array(self.shape, "float32 float64")(value, place)
        if 0 in table.shape:
            raise Invalid(f"{place.path} is empty")
        return table


@dataclass(frozen=True)
class Labels(Rule):
    """An array of any dtype, whose items are of one ``kind``."""

    shape: str
    kind: type | UnionType = int | float | str | bytes | np.generic

    def __call__(self, value: object, place: Place) -> object:
        if not isinstance(value, np.ndarray):
            place.refuse(value, "an array")
        place.match(value.shape, self.shape)
        if not all(isinstance(item, self.kind) for item in value):
            place.refuse(value, "an array of names or labels")
        return value


@dataclass(frozen=True)
class Is(Rule):
    tags: tuple[str, ...] = field()

    def __call__(self, value: object, place: Place) -> Any:
        if not (isinstance(value, Record) and value.tag in self.tags):
            place.refuse(value, f"a record of {' or '.join(map(repr, self.tags))}")
        return place.build(value, place)


@dataclass(frozen=True)
class Plain(Rule):
    """Any value in which there are no records but those of ``tags``."""

    tags: tuple[str, ...] = ()

    def __call__(self, value: object, place: Place) -> object:
        if isinstance(value, Record):
            return Is(self.tags)(value, place)
        if isinstance(value, list | tuple):
            return type(value)(self(item, place) for item in value)
        if isinstance(value, dict):
            return {key: self(item, place) for key, item in value.items()}
        if isinstance(value, np.ndarray) and value.dtype == object:
            return np.fromiter((self(item, place) for item in value), object, len(value))
        return value


@dataclass(frozen=True)
class _Around(Rule):
    rule: Rule

    def __post_init__(self) -> None:
        object.__setattr__(self, "tags", self.rule.tags)


@dataclass(frozen=True)
class Tuple(_Around):
    shape: str | None = None

    def __call__(self, value: object, place: Place) -> object:
        if not isinstance(value, tuple):
            place.refuse(value, "a tuple")
        if self.shape:
            place.match((len(value),), self.shape)
        return tuple(self.rule(item, place.at(f"[{at}]")) for at, item in enumerate(value))


class OrNone(_Around):
    def __call__(self, value: object, place: Place) -> object:
        return None if value is None else self.rule(value, place)


class OrAbsent(_Around):
    """An attribute that only some fits set, or that only later releases do."""

    def __call__(self, value: object, place: Place) -> object:
        return self.rule(value, place)


Fields = dict[str, Rule]
FLAG, TEXT, SCORE = Typed(bool), Typed(str), Number(-MOST_SCORE, MOST_SCORE)
SIZE, POSITIVE, SHARE = Number(0), Number(5e-324), Number(0, 1 + 1e-6)
OF_ONE_HOT = Is(("linear", "kernel", "sum", "capped", "ratio"))
FUNCTION = Is((*OF_ONE_HOT.tags, "trees", "gap", "blend"))
