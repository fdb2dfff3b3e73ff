"""Dates as people write them. A time with an offset becomes UTC."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pufast._cli.tables.cells import search, substitute
from pufast._cli.tables.numbers import Readings

_MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    "sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DAY, _YEAR, _END = r"(\d\d?)(?:st|nd|rd|th)?", r"(\d{4}|\d\d)", r"($|,? |t)"
_ISO = (
    r"^(?P<year>\d{4})-(?P<month>\d\d?)-(?P<day>\d\d?)(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)


def _year_first(text: pa.Array) -> pa.Array:
    """Rewrites the forms that leave no doubt as to which part is the day."""
    text = substitute(text, rf"^(\d{{4}})[/.](\d\d?)[/.](\d\d?){_END}", r"\1-\2-\3\4")
    text = substitute(text, rf"^(\d\d?)\.(\d\d?)\.(\d{{4}}){_END}", r"\3-\2-\1\4")
    text = substitute(text, rf"^(\d\d)\.(\d\d)\.(\d\d){_END}", r"y\3-\2-\1\4")
    if search(text, _MONTHS).any():
        text = substitute(text, rf"^{_DAY}\.?[- ]({_MONTHS})[-., ]+{_YEAR}{_END}", r"y\3-\2-\1\4")
        text = substitute(text, rf"^({_MONTHS})\.? {_DAY},? {_YEAR}{_END}", r"y\3-\1-\2\4")
        for number, month in enumerate(_MONTHS.split("|"), 1):
            text = substitute(text, f"-{month}-", f"-{number}-")
    return text


def _instants(text: pa.Array) -> np.ndarray:
    """From text that starts with its year, or with "y" and a year that may lack its century."""
    if search(text, "^y").any():
        for pattern, century in (
            (r"^y(\d{4}-)", ""),
            (r"^y([0-6]\d-)", "20"),
            (r"^y(\d\d-)", "19"),
        ):
            text = substitute(text, pattern, century + r"\1")
    parts, result = pc.extract_regex(text, _ISO), np.full(len(text), "NaT", "datetime64[us]")
    found = np.flatnonzero(np.array(parts.is_valid(), bool))
    parts = parts.drop_null()

    def number(name: str) -> np.ndarray:
        return np.array(pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()), float)

    month, day, hour, minute, second = map(number, ("month", "day", "hour", "minute", "second"))
    months = (12 * (number("year") - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype(np.int64).astype("timedelta64[D]")
    real = (days.astype("datetime64[M]") == months) & (month >= 1) & (month <= 12)
    real &= (hour <= 24) & (minute < 60) & (second < 61)
    half = parts.field("half")
    hour = np.where(search(half, "m"), hour % 12 + 12 * search(half, "p"), hour)
    east = np.where(search(parts.field("sign"), "-"), -1, 1)
    minute += 60 * hour - east * (60 * number("hours") + number("minutes"))
    time = np.round((60 * minute + second) * 1e6).astype(np.int64).astype("timedelta64[us]")
    result[found[real]] = (days + time)[real]
    return result


def doubtful_centuries(lower: pa.Array, instants: np.ndarray) -> np.ndarray:
    """Two-digit years from 40 to 69, which are read as 20xx but may well be years of birth."""
    late = instants >= np.datetime64("2040")
    late[late] = ~search(lower.filter(late), r"(^|[^-+\d]|\w-)[2-9]\d{3}(\D|$)")
    return late


def read_dates(lower: pa.Array) -> Readings:
    """Lower-case cells with the day before the month, and with the month before the day."""
    text, either = _year_first(lower), rf"^(\d\d?)[-/](\d\d?)[-/]{_YEAR}{_END}"
    if not search(text, either).any():
        return Readings(dict.fromkeys(("dmy", "mdy"), _instants(text)))
    orders = {"dmy": r"y\3-\2-\1\4", "mdy": r"y\3-\1-\2\4"}
    return Readings({name: _instants(substitute(text, either, to)) for name, to in orders.items()})
