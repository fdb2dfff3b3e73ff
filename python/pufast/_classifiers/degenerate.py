"""The signs that a fit is of no use, though its solver converged."""

from pufast._data.glimpse import scored_rows
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._models.base import Fit
from pufast._utils.typing import Array
from pufast._utils.warn import warn

_LONG = 50_000  # rows, beyond which a few are looked at before all


def only_class(labels: PULabels, positive: Array) -> str | None:
    """The class that every training row is put in, if they are all put in one."""
    share = float(labels.weighted(positive).sum()) / labels.total
    return None if 0 < share < 1 - 1e-12 else "positive" if share else "negative"


def only_class_of_fit(context: FitContext, fit: Fit, cut: float) -> str | None:
    """`only_class`, without scoring all of a long table where a few rows settle it."""
    labels, size = context.labels, len(context.labels.label)
    if size > _LONG:
        rows = scored_rows(size, context.backend.xp)
        rows = rows if labels.weight is None else rows[labels.weight[rows] > 0]
        scores = fit.some_scores(rows) if len(rows) else None
        if scores is not None and 0 < int((scores > cut).sum()) < len(rows):
            return None
    return only_class(labels, fit.scores() > cut)


def warn_of_one_class(who: str, only: str, advice: str = "") -> None:
    warn(
        f"{who} predicts one class only: every training row is {only}. Check the prior, the "
        f"scenario and alpha, or rank by decision_function.{advice}"
    )


def warn_if_degenerate(who: str, ran_away: bool, only: str | None, standardize: bool) -> None:
    """``only`` is the result of `only_class`."""
    if ran_away:
        warn(
            f"{who}'s coefficients ran away: along some column nothing but a very weak penalty "
            "bounds the risk. Raise alpha, or set standardize=True."
        )
    if only:
        unscaled = "" if standardize else " With large columns, set standardize=True."
        warn_of_one_class(who, only, unscaled)
