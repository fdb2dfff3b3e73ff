"""The ways to estimate the prior, and what each assumes."""

from collections.abc import Callable
from dataclasses import dataclass

from pufast._fit.context import FitContext
from pufast._prior import bbe, dedpul, elkan_noto, km2, likelihood, plateau, tice
from pufast._prior.share import Share


@dataclass(frozen=True)
class PriorMethod:
    find: Callable[[FitContext], Share]
    assumption: str
    unused: tuple[str, ...] = ()
    """The arguments of `estimate_prior` that it ignores."""


_PURE_TOP = (
    "the rows that score highest are all positive. "
    "Where the second fails, the estimate is too high."
)
BY_NAME = {
    "plateau": PriorMethod(
        plateau.find,
        "the chance of being positive rises smoothly towards 1 at the top of the ranking. "
        "Where it levels off below 1, the estimate is too high.",
    ),
    "bbe": PriorMethod(bbe.find, _PURE_TOP),
    "dedpul": PriorMethod(dedpul.find, _PURE_TOP),
    "elkan-noto": PriorMethod(
        elkan_noto.find, "the classes do not overlap. Where they do, the estimate is too high."
    ),
    "km2": PriorMethod(
        km2.find,
        "some region holds positives and hardly any negatives. "
        "Where none does, the estimate is too high.",
        ("model", "estimator", "cv"),
    ),
    "likelihood": PriorMethod(
        likelihood.find,
        "the chance of being positive is a logistic function of the model's features. "
        "Where it is not, the estimate can be too high or too low.",
        ("estimator",),
    ),
    "tice": PriorMethod(
        tice.find,
        "a few conditions on the columns pick out a large set of positives alone. "
        "Where they do not, the estimate is too high.",
        ("model", "estimator", "standardize"),
    ),
}
METHODS = ("auto", *BY_NAME)


def warn_of_tails(context: FitContext, method: str) -> None:
    """Unless the method sees only the order of a column's values, or tames them."""
    tamed = method == "tice" or (method == "plateau" and context.model.is_linear)
    if method == "km2" or (context.model.has_coefficients and not tamed):
        context.table.warn_of_tails(", or leave method and model at their defaults")


def resolve(method: str) -> str:
    return "plateau" if method == "auto" else method
