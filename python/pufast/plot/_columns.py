"""One column of the user's table, whatever kind of table it is."""

from __future__ import annotations

from collections.abc import Hashable
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from pufast._backend import HOST
from pufast._review.rows import Indexable
from pufast.plot._axes import column_name

if TYPE_CHECKING:
    import pandas as pd


def names_of(X: object) -> list[Hashable]:
    """Empty unless it is a data frame."""
    return list(getattr(X, "columns", ()))


def position_of(X: Indexable, column: Hashable) -> int:
    """A name comes before a position."""
    names = names_of(X)
    if column in names:
        return names.index(column)
    if isinstance(column, Integral) and 0 <= int(column) < X.shape[1]:
        return int(column)
    raise ValueError(
        f"X has no column {column!r}. Give a column's name, or a position below {X.shape[1]}."
    )


def read_column(X: Any, position: int) -> tuple[str, pd.Series]:
    """Its name, and its values as a pandas Series. X is a frame, an array or a sparse matrix."""
    import pandas as pd

    if hasattr(X, "columns"):
        values = X.iloc[:, position] if hasattr(X, "iloc") else X.to_series(position).to_pandas()
        return column_name(X.columns[position]), values.reset_index(drop=True)
    values = HOST.to_host(X[:, [position]])
    values = values.toarray() if scipy.sparse.issparse(values) else np.asarray(values)
    return f"Column {position}", pd.Series(values.ravel())


def is_quantity(values: pd.Series) -> bool:
    """Whether the values have an order, and more than two levels."""
    return bool(values.dtype.kind in "iufmM" and values.nunique() > 2)
