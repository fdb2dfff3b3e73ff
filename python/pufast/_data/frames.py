"""Data frames, and arrays, whose columns are not all plain numbers."""

import datetime as dt
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from pufast._data.lazy import refuse_lazy


def is_mixed_frame(X: Any) -> bool:
    """True for a pandas frame with a column of another type, and for any Polars frame."""
    if not hasattr(X, "columns"):
        return False
    if hasattr(X, "iloc"):
        return any(getattr(dtype, "kind", "O") not in "biufc" for dtype in X.dtypes)
    return type(X).__module__.startswith("polars")


def rows_of(X: Any, rows: Any) -> Any:
    """By position, in the form that the user gave."""
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def as_mixed(X: Any) -> Any:
    """X as a frame or an array if it holds more than plain numbers, and otherwise None."""
    refuse_lazy(X, "X")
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
    elif (mixed := is_mixed_frame(X)) and not hasattr(X, "iloc"):
        mixed = not all(map(_is_polars_number, X.dtypes))
    return X if mixed else None


def _is_no_number(cell: type) -> bool:
    known = str | bytes | dt.date | dt.time | dt.timedelta | np.datetime64 | np.timedelta64
    return issubclass(cell, known) or cell.__module__.startswith("pandas")


def _is_polars_number(dtype: Any) -> bool:
    return bool(dtype.is_numeric() or str(dtype) == "Boolean")


def columns_of(X: Any) -> Iterable[Any]:
    if 0 in X.shape:
        raise ValueError(f"X has shape {X.shape}. Give at least one row and one column.")
    if isinstance(X, np.ndarray):
        return X.T
    return (column for _, column in X.items()) if hasattr(X, "iloc") else X.get_columns()


def refuse_repeated_names(names: Any) -> None:
    if not getattr(names, "is_unique", True):
        raise ValueError(
            f"X has more than one column named {names[names.duplicated()][0]!r}, so results could "
            "not be told apart by name. Rename or drop all but one."
        )


def _not_numbers(label: Any, dtype: Any, name: str) -> ValueError:
    return ValueError(
        f"Column {label!r} of {name} holds {dtype} values, not numbers. Encode it, with "
        "pandas.get_dummies or scikit-learn's OneHotEncoder for instance; or cast it to float if "
        "it is a quantity; or drop it."
    )


def numeric_frame(frame: Any, name: str) -> Any:
    """The values, or an error that names the first column of text, categories or dates.

    Those are refused even if they look like numbers: a postcode has no slope.
    """
    if not hasattr(frame, "iloc"):
        for label, dtype in frame.schema.items():
            if not _is_polars_number(dtype):
                raise _not_numbers(label, dtype, name)
        return frame.cast(float).to_numpy()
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


def match_columns(estimator: Any, X: Any, *, reset: bool = True) -> None:
    """Records the number and the names of X's columns, or checks them against those recorded."""
    if type(X).__module__.startswith("polars") and hasattr(X, "columns"):
        import pandas as pd

        X = pd.DataFrame(columns=X.columns)  # scikit-learn 1.6 sees no names in a Polars 2 frame
    validate_data(estimator, X, reset=reset, skip_check_array=True)
