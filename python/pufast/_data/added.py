"""The columns that pufast adds to a table. They are never learned from."""

import re
from typing import TYPE_CHECKING, cast

from narwhals.stable.v2 import from_native

from pufast._utils.typing import Given
from pufast._utils.warn import warn

if TYPE_CHECKING:
    from narwhals.stable.v2.typing import IntoDataFrame

CHECKED, LABEL = "pu_checked", "pu_label"
AUDIT = ("pu_stratum", "pu_stratum_size", "pu_stratum_drawn", "pu_audit_rows", "pu_audit_found")
_SCORES = ("pu_rank", "pu_score", "pu_hidden_probability", "pu_probability", "pu_predicted")


def base_name(name: object) -> str:
    """Without the number that it gets where the table has one of that name already."""
    return re.sub(r"_\d+$", "", str(name))


def is_added(name: object) -> bool:
    return base_name(name) in (*_SCORES, "pu_reasons", CHECKED, LABEL, *AUDIT)


def passes_over(name: object, label: str) -> bool:
    """`is_added`, with a warning if so."""
    if added := is_added(name):
        warn(f"Column {label} of X was written by pufast, so it is ignored. Drop it.")
    return added


def added_columns(X: Given) -> list[str]:
    return [*filter(is_added, getattr(X, "columns", ()))]


def without_added_columns(X: Given) -> Given:
    if not (added := added_columns(X)):
        return X
    return from_native(cast("IntoDataFrame", X), eager_only=True).drop(added).to_native()
