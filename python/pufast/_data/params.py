"""Checks of single arguments. Each error names the argument and what it accepts."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TypeGuard

import numpy as np
from sklearn.utils import check_random_state


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool)


def check_choice(name: str, value: object, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(repr(choice) for choice in choices)
        raise ValueError(f"{name}={value!r} is unknown. Choose one of {listed}.")
    return value


def check_number(
    name: str,
    value: object,
    low: float = 0.0,
    high: float = math.inf,
    ends: str = "()",
    *,
    also: str = "",
) -> float:
    """A number in an interval, whose ``ends`` are written as in mathematics: "()", "[)", ...

    ``also`` names the other values that the argument takes, for the message.
    """
    if _is_number(value):
        above = value >= low if ends[0] == "[" else value > low
        below = value <= high if ends[1] == "]" else value < high
        if above and below:
            return float(value)
    raise ValueError(
        f"{name}={value!r} cannot be used. Give a number in {ends[0]}{low:g}, {high:g}{ends[1]}"
        + (f", or {also}." if also else ".")
    )


def check_auto(name: str, value: object, ends: str = "()") -> float | None:
    """A positive number, or None for ``"auto"``."""
    if isinstance(value, str) and value == "auto":
        return None
    return check_number(name, value, ends=ends, also="'auto'")


def check_count(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name}={value!r} cannot be used. Give an integer of at least {least}.")
    if int(value) > most:
        raise ValueError(f"{name}={value!r} cannot be used. Give an integer of at most {most}.")
    return int(value)


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name}={value!r} cannot be used. Give True or False.")
    return bool(value)


def check_rng(random_state: object) -> np.random.Generator:
    """A generator from None (NumPy's global state), a seed, a RandomState or a Generator."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    return np.random.default_rng(check_count("random_state", random_state, least=0))
