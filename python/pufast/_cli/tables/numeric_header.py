"""A header that is made of numbers, such as gene,0,1,2, or years, or wavelengths."""

import re
from collections.abc import Sequence

import numpy as np

_PLAIN = re.compile(r"[-+]?\d{1,15}([.,]\d+)?([eE][-+]?\d\d?)?")
_FEWEST_ROWS = 5
_CHANCE = 0.002


def _number(cell: str) -> float:
    return float(cell.replace(",", ".")) if _PLAIN.fullmatch(cell) else np.nan


def _evenly_spaced(rows: np.ndarray) -> np.ndarray:
    steps = np.diff(rows)
    return np.asarray((np.isclose(steps, steps[..., :1]) & (steps != 0)).all(axis=-1))


def is_numeric_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row's numbers run in order, in a way that the rows below make unlikely in data."""
    places = [place for place, cell in enumerate(row) if _PLAIN.fullmatch(cell)][:50]
    if len(places) < 2 or len(below) < _FEWEST_ROWS:
        return False
    own = np.array([_number(row[place]) for place in places])
    body = np.array([[_number(other[place]) for place in places] for other in below])
    if len(own) == 2:
        fractions = (body % 1 > 0).mean(axis=0) > 0.8
        return bool(fractions.all() and own[0] % 1 == 0 and own[1] == own[0] + 1)
    if _evenly_spaced(own) and _evenly_spaced(body).mean() < 0.1:
        # The rarest is left out, because the first of a column of row numbers is always rare.
        shares = np.sort(((body == own).sum(axis=0) + 0.2) / len(body))
        return bool(shares[1:].prod() < _CHANCE)
    low, high = np.fmin.reduce(body), np.fmax.reduce(body)
    far = (own < low - (high - low)) | (own > high + (high - low))
    in_order = abs(np.sign(np.diff(own)).sum()) == len(own) - 1
    return bool(len(own) >= 5 and in_order and far.mean() > 0.5)
