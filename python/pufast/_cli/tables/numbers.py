"""Numbers as people write them: 1,234.5 and 1.234,5, 12%, $5, (5) and 5-."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pufast._cli.tables.cells import search, substitute

CURRENCY = r"(?:(?:US|R|A|C)?\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF)"
_GROUPS = r"[1-9]\d{0,2}(?:[GROUP '’]\d{3})+|[1-9]\d?(?:GROUP\d\d)+GROUP\d{3}"
_NUMBER = rf"^[-+]?(?:(?:\d+|{_GROUPS})(?:MARK\d*)?|MARK\d+)(?:[eE][-+]?\d+)?$"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass(frozen=True)
class Readings:
    """What some cells mean under each of two conventions, with NaN or NaT for nothing."""

    by: dict[str, np.ndarray]

    @property
    def ambiguous(self) -> np.ndarray:
        first, second = self.by.values()
        return (first != second) & ~np.isnan(first) & ~np.isnan(second)

    @property
    def shown(self) -> set[str]:
        """The conventions that some cell needs."""
        return {convention for convention in self.by if self.only(convention).any()}

    def only(self, convention: str) -> np.ndarray:
        """The cells that have a meaning under this convention alone."""
        (other,) = (values for name, values in self.by.items() if name != convention)
        return ~np.isnan(self.by[convention]) & np.isnan(other)

    def settled(self, convention: str) -> np.ndarray:
        """Each cell under this convention, or under the other if it has no meaning so."""
        (other,) = (values for name, values in self.by.items() if name != convention)
        return np.where(np.isnan(self.by[convention]), other, self.by[convention])


def _floats(text: pa.Array) -> np.ndarray:
    return np.array(text.cast(pa.float64()), float)


def _under(body: pa.Array, mark: str, percent: np.ndarray) -> np.ndarray:
    group = "," if mark == "." else "."
    pattern = _NUMBER.replace("MARK", "\\" + mark).replace("GROUP", "\\" + group)
    valid, values = search(body, pattern), np.full(len(body), np.nan)
    plain = pc.replace_substring(substitute(body.filter(valid), f"[{group} '’+]", ""), mark, ".")
    # Moving the exponent gives 12.3% the very bits of 0.123, and a division would not.
    shift = percent[valid] & ~search(plain, "[eE]")
    values[valid] = _floats(pc.binary_join_element_wise(plain, pc.if_else(shift, "e-2", ""), ""))
    values[np.flatnonzero(valid)[percent[valid] & ~shift]] /= 100
    return values


def read_numbers(text: pa.Array, missing: np.ndarray) -> Readings:
    """The cells with a decimal point, and with a decimal comma."""
    with suppress(pa.ArrowInvalid):
        _floats(text.filter(~missing)[:100])  # a cast is slow to fail
        point = _floats(pc.if_else(missing, None, text))
        comma = np.where(np.array(pc.match_substring(text, "."), bool), np.nan, point)
        either = (np.abs(point) < 1000) & (np.array(pc.binary_length(text)) <= 8)
        either[either] = search(text.filter(either), _EITHER)
        comma[either] = np.round(point[either] * 1000)
        return Readings({".": point, ",": comma})
    negative = search(text, r"^\(.*\)$|^[^-]+-$")
    body = substitute(text, r"^\(([^-+]*)\)$|^([^-+]+)-$", r"\1\2")
    percent = search(body, "%$")
    body = substitute(body, rf"^([-+]?) ?{CURRENCY} ?| ?(?:{CURRENCY}|%)$", r"\1")
    endless = search(text, r"(?i)^[-+]?(inf|infinity|∞)$")
    sign = np.where(negative, -1.0, 1.0)
    return Readings(
        {mark: np.where(endless, np.inf, sign * _under(body, mark, percent)) for mark in ".,"}
    )
