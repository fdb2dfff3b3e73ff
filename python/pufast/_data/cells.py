"""Reads one column of a data frame, or of an array of objects, whatever its cells hold."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Complex, Real
from typing import TYPE_CHECKING, SupportsFloat, cast

import numpy as np
from narwhals.stable.v2.dependencies import is_polars_series
from numpy.typing import NDArray

from pufast._data.frames import Column
from pufast._utils.typing import Csr, Floats

if TYPE_CHECKING:
    import pandas as pd

NUMBERS, CATEGORIES, NOTHING, TEXT = "numbers", "categories", "nothing", "text"
DATES, ZONED_DATES = "dates without a time zone", "dates with a time zone"
DURATIONS, TIMES = "durations", "times of day"
_EPOCH = dt.date(1970, 1, 1).toordinal()


def kind_of(value: object) -> str:
    """What a cell holds. Text is a category even if it looks like a number."""
    if isinstance(value, str):
        return CATEGORIES
    if isinstance(value, dt.timedelta | np.timedelta64):
        return DURATIONS
    if isinstance(value, Real | Decimal | np.bool_):
        return NUMBERS
    if isinstance(value, Complex):
        raise TypeError("complex numbers")
    if isinstance(value, dt.date | np.datetime64) or hasattr(value, "start_time"):
        return DATES if getattr(value, "tzinfo", None) is None else ZONED_DATES
    return TIMES if isinstance(value, dt.time) else CATEGORIES


def _quantity(value: object) -> float:
    """A date in days since 1970 UTC; a duration or a time of day in seconds."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(_from_clock(np.asarray(value)))
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    value = getattr(value, "start_time", value)
    if isinstance(value, dt.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, dt.datetime):
        seconds = _quantity(value.time()) - (value.utcoffset() or dt.timedelta()).total_seconds()
        return value.toordinal() - _EPOCH + seconds / 86400
    if isinstance(value, dt.date):
        return value.toordinal() - _EPOCH
    return float(cast(SupportsFloat, value))  # what `kind_of` calls a number


def _from_clock(values: np.ndarray) -> Floats:
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    return (values - np.datetime64(0, "s")) / np.timedelta64(1, "D")


@dataclass(frozen=True)
class Cells:
    """A column as quantities, or as positions among its distinct values."""

    kind: str | None
    """None where the column's type does not say, and only its values can."""
    values: np.ndarray
    """Floats, NaN where missing; or with ``distinct``, positions in it, -1 where missing."""
    distinct: list[object] | None = None
    words: Csr | None = None
    """Of free text: the weight of each word in each row. ``values`` is then the cells' lengths."""

    def kinds(self) -> set[str]:
        """What the cells hold; empty if all are missing."""
        if self.distinct is None:
            return set() if np.isnan(self.values).all() else {str(self.kind)}
        if set(map(type, self.distinct)) == {str}:
            return {CATEGORIES}
        return set(map(kind_of, self.distinct))

    def quantities(self) -> Floats:
        if self.distinct is None:
            return self.values
        return np.array([*map(_quantity, self.distinct), np.nan])[self.values]

    def only(self, rows: NDArray[np.bool_]) -> Cells:
        """The column with every cell outside this mask of rows made missing."""
        if self.distinct is None:
            return replace(self, values=np.where(rows, self.values, np.nan))
        used = np.flatnonzero(np.bincount(self.values[rows] + 1)[1:])
        moved = np.full(len(self.distinct) + 1, -1)
        moved[used] = np.arange(len(used))
        values = np.where(rows, moved[self.values], -1)
        return Cells(self.kind, values, [self.distinct[at] for at in used])

    def without(self, missing: tuple[float | str, ...]) -> Cells:
        """The column with these values made missing. A number also matches its own spelling."""
        numbers = [value for value in missing if not isinstance(value, str)]
        if self.distinct is None:
            if not numbers or self.kind != NUMBERS:
                return self
            with np.errstate(over="ignore"):  # the column may have been float32
                return self.only(~np.isin(self.values, [*numbers, *np.array(numbers, np.float32)]))
        if not missing:
            return self
        absent = {*missing, *(str(number).removesuffix(".0") for number in numbers)}
        return self.only(np.array([*(x not in absent for x in self.distinct), False])[self.values])


def _to_pandas(column: pd.Series | np.ndarray) -> pd.Series:
    """An Arrow-backed column, or one of an array, in one of pandas' own types."""
    import pandas as pd

    if isinstance(column, np.ndarray):
        return pd.Series(column, dtype=object if column.dtype.kind in "OSUT" else None)
    if isinstance(column.dtype, pd.ArrowDtype):
        import pyarrow

        return pyarrow.array(column.array).to_pandas(date_as_object=False)
    return column


def read_cells(column: Column, as_categories: bool = False) -> Cells:
    """Raises TypeError for cells that are neither a quantity nor a category, such as lists."""
    if not as_categories and isinstance(column, np.ndarray) and column.dtype.kind in "SUT":
        try:  # an array of strings has turned its numbers into text too
            return Cells(NUMBERS, column.astype(float))
        except ValueError:
            pass
    if not is_polars_series(column):
        series = _to_pandas(column)
    elif column.dtype.is_numeric() and not as_categories:
        return Cells(NUMBERS, column.cast(float).to_numpy())
    else:
        series = column.to_pandas()
    kind = series.dtype.kind
    if kind == "c":
        raise TypeError("complex numbers")
    if as_categories or kind not in "biufmM":
        positions, distinct = series.array.factorize()
        declared = series.dtype.name == "category"
        return Cells(CATEGORIES if declared else None, positions, list(distinct.astype(object)))
    if kind in "biuf":
        return Cells(NUMBERS, series.to_numpy(float, na_value=np.nan))
    if getattr(series.dtype, "tz", None) is not None:
        return Cells(ZONED_DATES, _from_clock(series.dt.tz_convert(None).to_numpy()))
    return Cells(DURATIONS if kind == "m" else DATES, _from_clock(series.to_numpy()))
