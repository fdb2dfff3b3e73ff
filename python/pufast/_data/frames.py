"""Data frames, and arrays, whose columns are not all plain numbers.

Narwhals tells which library a frame is from, and that library reads it. A Narwhals frame would
refuse repeated names, has no type for sparse or complex columns, and is slower for each column.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable, Iterable
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeGuard, TypeVar

import numpy as np
from narwhals.stable.v2 import dependencies as nw
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from pufast._data.lazy import refuse_lazy
from pufast._utils.typing import Array, Floats

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from typing_extensions import Self, TypeIs

Frame: TypeAlias = "pd.DataFrame | pl.DataFrame"
Column: TypeAlias = "pd.Series | pl.Series | np.ndarray"


class _Indexable(Protocol):
    def __getitem__(self, rows: Array, /) -> Self: ...


_Rows = TypeVar("_Rows", bound=_Indexable)


def _is_native(X: object) -> bool:
    """Narwhals objects to being asked which library its own frames are from."""
    return not (nw.is_narwhals_dataframe(X) or nw.is_narwhals_series(X))


def is_pandas(X: object) -> TypeGuard[pd.DataFrame | pd.Series]:
    """True for a frame or a series of pandas, Modin or cuDF, and false for one of Dask."""
    return _is_native(X) and (nw.is_pandas_like_dataframe(X) or nw.is_pandas_like_series(X))


def _is_polars_frame(X: object) -> TypeIs[pl.DataFrame]:
    return _is_native(X) and nw.is_polars_dataframe(X)


def is_mixed_frame(X: object) -> TypeGuard[Frame]:
    """True for a pandas frame with a column of another type, and for any Polars frame."""
    if is_pandas(X) and X.ndim == 2:
        return any(getattr(dtype, "kind", "O") not in "biufc" for dtype in X.dtypes)
    return _is_polars_frame(X)


def rows_of(X: _Rows, rows: Array) -> _Rows:
    """By position, in the form that the user gave."""
    return X.iloc[rows] if is_pandas(X) else X[rows]


def as_mixed(X: object) -> Frame | np.ndarray | None:
    """X as a frame or an array if it holds more than plain numbers, and otherwise None."""
    refuse_lazy(X, "X")
    _refuse_bare_text(X)
    if isinstance(X, list | tuple):
        with suppress(ValueError):  # rows of unequal length are reported where numbers are read
            X = np.array(X, object) if np.asarray(X).dtype.kind in "OSU" else None
    if isinstance(X, np.ndarray):
        if X.ndim != 2 or X.dtype.kind not in "OSUTmM":
            return None
        if np.ma.is_masked(X):
            X = np.where(np.ma.getmaskarray(X), np.array(None), X.astype(object))
        X = np.asarray(X)
        mixed = X.dtype.kind != "O" or any(map(_is_no_number, set(map(type, X.flat))))
        return X if mixed else None
    if _is_polars_frame(X):
        return None if all(map(_is_polars_number, X.dtypes)) else X
    return X if is_mixed_frame(X) else None


def _refuse_bare_text(X: object) -> None:
    flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    if flat and isinstance(X, Iterable) and any(isinstance(cell, str) for cell in islice(X, 10)):
        raise ValueError(
            "X is a single sequence of strings, but must be a table. Give a data frame with that "
            "one column, such as pandas.DataFrame({'text': X})."
        )


def _is_no_number(cell: type) -> bool:
    known = str | bytes | dt.date | dt.time | dt.timedelta | np.datetime64 | np.timedelta64
    return issubclass(cell, known) or cell.__module__.startswith("pandas")


def _is_polars_number(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or str(dtype) == "Boolean"


def columns_of(X: Frame | np.ndarray) -> Iterable[Column]:
    if 0 in X.shape:
        raise ValueError(f"X has shape {X.shape}. Give at least one row and one column.")
    if isinstance(X, np.ndarray):
        return X.T
    return X.get_columns() if _is_polars_frame(X) else (column for _, column in X.items())


def refuse_repeated_names(names: pd.Index | None) -> None:
    if names is not None and not getattr(names, "is_unique", True):
        raise ValueError(
            f"X has more than one column named {names[names.duplicated()][0]!r}, so results could "
            "not be told apart by name. Rename or drop all but one."
        )


def _not_numbers(label: Hashable, dtype: object, name: str) -> ValueError:
    return ValueError(
        f"Column {label!r} of {name} holds {dtype} values, not numbers. Encode it, with "
        "pandas.get_dummies or scikit-learn's OneHotEncoder for instance; or cast it to float if "
        "it is a quantity; or drop it."
    )


def numeric_frame(frame: Frame, name: str) -> Floats:
    """The values, or an error that names the first column of text, categories or dates.

    Those are refused even if they look like numbers: a postcode has no slope.
    """
    if _is_polars_frame(frame):
        import polars as pl

        for label, dtype in frame.schema.items():
            if not _is_polars_number(dtype):
                raise _not_numbers(label, dtype, name)
        return frame.cast(pl.Float64).to_numpy()
    values = np.empty(frame.shape, order="F")
    for position in range(frame.shape[1]):
        column = frame.iloc[:, position]
        cells, kind = column.astype(object).where(column.notna(), np.nan), column.dtype.kind
        text = kind in "OSU" and any(issubclass(t, str | bytes) for t in set(map(type, cells)))
        if text or kind in "mM" or column.dtype.name == "category":
            raise _not_numbers(column.name, column.dtype, name)
        try:
            values[:, position] = cells
        except (TypeError, ValueError):
            raise _not_numbers(column.name, column.dtype, name) from None
    return values


def match_columns(estimator: BaseEstimator, X: object, *, reset: bool = True) -> None:
    """Records the number and the names of X's columns, or checks them against those recorded."""
    if _is_polars_frame(X):
        import pandas as pd

        X = pd.DataFrame(columns=X.columns)  # scikit-learn 1.6 sees no names in a Polars 2 frame
    validate_data(estimator, X, reset=reset, skip_check_array=True)
