"""Checks and warnings that several methods share."""

import numpy as np

from pufast._backend import Backend
from pufast._data.arrays import as_vector
from pufast._utils.typing import Array, Given
from pufast._utils.warn import warn


def warn_unused(name: str, reason: str) -> None:
    warn(f"{name} has no effect {reason}. Leave it at its default.")


def check_held_out(
    has_both: bool, consequence: str, cure: str = "give cv a number of folds"
) -> None:
    """``has_both`` is whether the held-out rows include labeled ones and unlabeled ones."""
    if not has_both:
        raise ValueError(
            f"cv holds out no labeled row, or no unlabeled row, so {consequence}. Use a splitter "
            f"that shuffles or stratifies, or {cure}."
        )


def as_propensity(backend: Backend, given: Given, size: int) -> Array:
    """A vector, from one number or from one for each row. Its values are not checked."""
    values = np.full(size, given) if np.isscalar(given) else given
    return as_vector(backend, values, size, "propensity")


def check_invertible(propensity: Array, ignored: Array) -> None:
    """Refuses a propensity outside (0, 1], at any row but the ``ignored`` ones."""
    valid = ((propensity > 0) & (propensity <= 1)) | ignored
    if not bool(valid.all()):
        row = int(valid.argmin())
        raise ValueError(
            f"propensity is {float(propensity[row])} at row {row}, outside (0, 1]. Give the chance "
            "that the row is labeled if it is positive; an unlabeled row's may be NaN."
        )
