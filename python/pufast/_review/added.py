"""The columns that pufast adds to a table. They are never learned from."""

import re

CHECKED = "pu_checked"
AUDIT = ("pu_stratum", "pu_stratum_size", "pu_stratum_drawn", "pu_audit_rows", "pu_audit_found")
_SCORES = ("pu_rank", "pu_score", "pu_hidden_probability", "pu_probability", "pu_predicted")


def base_name(name: object) -> str:
    """Without the number that it gets where the table has one of that name already."""
    return re.sub(r"_\d+$", "", str(name))


def is_added(name: object) -> bool:
    return base_name(name) in (*_SCORES, "pu_reasons", CHECKED, *AUDIT)
