"""Data frames whose columns are not all plain numbers."""

from typing import Any

import numpy as np


def is_mixed_frame(X: Any) -> bool:
    """True for a pandas frame with a column of another type, and for any Polars frame."""
    if not hasattr(X, "columns"):
        return False
    if hasattr(X, "iloc"):
        return any(getattr(dtype, "kind", "O") not in "biufc" for dtype in X.dtypes)
    return type(X).__module__.startswith("polars")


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
            if not (dtype.is_numeric() or str(dtype) == "Boolean"):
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
