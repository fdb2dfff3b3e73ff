"""Estimates of the class prior."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pufast._backend import use_backend
from pufast._data.params import check_choice, check_number
from pufast._fit.context import FitContext, FitOptions
from pufast._prior import bbe, dedpul, elkan_noto, km2, likelihood, plateau, tice
from pufast._prior.rows import group_effect
from pufast._prior.share import Share
from pufast._utils.warn import warn


@dataclass(frozen=True)
class _Method:
    find: Callable[[FitContext], Share]
    assumption: str
    unused: tuple[str, ...] = ()


_PURE_TOP = (
    "the rows that score highest are all positive. "
    "Where the second fails, the estimate is too high."
)
_METHODS = {
    "plateau": _Method(
        plateau.find,
        "the chance of being positive rises smoothly towards 1 at the top of the ranking. "
        "Where it levels off below 1, the estimate is too high.",
    ),
    "bbe": _Method(bbe.find, _PURE_TOP),
    "dedpul": _Method(dedpul.find, _PURE_TOP),
    "elkan-noto": _Method(
        elkan_noto.find, "the classes do not overlap. Where they do, the estimate is too high."
    ),
    "km2": _Method(
        km2.find,
        "some region holds positives and hardly any negatives. "
        "Where none does, the estimate is too high.",
        ("model", "estimator", "cv"),
    ),
    "likelihood": _Method(
        likelihood.find,
        "the chance of being positive is a logistic function of the model's features. "
        "Where it is not, the estimate can be too high or too low.",
        ("estimator",),
    ),
    "tice": _Method(
        tice.find,
        "a few conditions on the columns pick out a large set of positives alone. "
        "Where they do not, the estimate is too high.",
        ("model", "estimator", "standardize"),
    ),
}
METHODS = ("auto", *_METHODS)
_MOST_HIDDEN = 0.99


@dataclass(frozen=True)
class PriorEstimate:
    """The result of `estimate_prior`. ``float()`` of it is its ``prior``."""

    prior: float
    """P(y=1) in the population."""
    label_frequency: float
    """The share of the table's positives that are labeled."""
    n_hidden: float
    """How many of the unlabeled rows are positive."""
    interval: tuple[float, float]
    """For the prior. It covers sampling noise, not a failure of the assumption."""
    assumption: str
    method: str
    scenario: str

    def __float__(self) -> float:
        return self.prior


def _resolve(method: str) -> str:
    return "plateau" if method == "auto" else method


def estimate(context: FitContext, method: str, confidence: float = 0.95) -> PriorEstimate:
    sample, method = context.sample, _resolve(method)
    share = _METHODS[method].find(context.local_sample())
    count = sample.unlabeled * sample.rows_per_weight
    least = 0.0 if sample.censoring else min(0.5 / count, 0.5)
    hidden = min(max(share.value, least), _MOST_HIDDEN)
    # Under censoring the labeled share is part of the prior, and has noise of its own.
    noise = sample.censoring * (1 - hidden) ** 2 * sample.labeled / (sample.total * count)
    if noise and context.groups is not None:
        weight = sample.weighted(context.backend.xp.ones(len(sample.label)))
        noise *= group_effect(context.backend, context.groups, sample.label, weight)
    low, high = (share.quantile((1 + sign * confidence) / 2, noise) for sign in (-1, 1))
    if hidden > 0.75 and share.quantile(0.975, noise) > 0.85:
        warn(
            "The labeled rows look much like the unlabeled ones, so the data hardly bounds the "
            "prior. Either most rows are positive, or the model cannot tell the classes apart and "
            "the estimate is far too high. Give the prior, or columns that tell more."
        )
    low, prior, high = map(sample.prior_from_hidden, (min(low, hidden), hidden, max(high, hidden)))
    return PriorEstimate(
        prior=prior,
        label_frequency=sample.label_frequency(prior),
        n_hidden=hidden * sample.unlabeled,
        interval=(low, high),
        assumption="Positives were labeled at random, and " + _METHODS[method].assumption,
        method=method,
        scenario=context.settings.scenario,
    )


def _warn_unused(method: str, context: FitContext) -> None:
    settings = context.settings
    changed = {
        "model": settings.model != "linear",
        "estimator": settings.estimator is not None,
        "standardize": not settings.standardize,
        "cv": not (isinstance(settings.cv, int) and settings.cv == 5),
    }
    unused, reason = _METHODS[_resolve(method)].unused, f"with method={method!r}"
    if changed["estimator"] and "estimator" not in unused:
        unused, reason = ("model", "standardize"), "beside estimator"
    if method == "likelihood":
        unused += ("model",) * (settings.model != "rbf") + ("cv",) * (
            not likelihood.needs_folds(context)
        )
    for name in unused:
        if changed[name]:
            warn(f"{name} has no effect {reason}. Leave it at its default.")


def estimate_prior(
    X: Any,
    y: Any,
    *,
    method: str = "auto",
    confidence: float = 0.95,
    scenario: str = "censoring",
    model: str = "linear",
    gamma: float | str = "auto",
    n_components: int = 256,
    estimator: Any = None,
    standardize: bool = True,
    pos_label: Any = None,
    cv: Any = 5,
    sample_weight: Any = None,
    groups: Any = None,
    device: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> PriorEstimate:
    """Estimate P(y=1) from known positives and unlabeled rows.

    The data alone only bound the prior from above, and only if positives were labeled at random:
    read the result's ``assumption``.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_rows, n_columns)
    y : array of shape (n_rows,)
        1 for a known positive, 0 for an unlabeled row.
    method : {"auto", "plateau", "bbe", "dedpul", "elkan-noto", "km2", "likelihood", "tice"}
        "auto" is "plateau", the level that the chance of being labeled tends to at the top of a
        held-out ranking. "likelihood" fits that chance as a multiple of a logistic model. The
        others are those of Garg et al. (2021), Ivanov (2020), Elkan and Noto (2008), Ramaswamy,
        Scott and Tewari (2016), and Bekker and Davis (2018).
    confidence : float
        The level of the result's ``interval``.
    estimator : classifier, optional
        Scores the rows in place of ``model``, for "plateau", "bbe", "dedpul" and "elkan-noto".

    The other arguments are those of the classifiers and of their ``fit``.

    Returns
    -------
    An object with ``prior``, ``label_frequency``, ``n_hidden``, ``interval``, ``assumption`` and
    ``method``. ``float()`` of it is the prior, and a classifier takes it as ``prior``.
    """
    check_choice("method", method, METHODS)
    check_number("confidence", confidence, 0, 1)
    settings = FitOptions(
        scenario, model, gamma, n_components, standardize, pos_label, cv, random_state, estimator
    )
    with use_backend(device, n_jobs, X) as backend:
        context = FitContext(backend, settings, X, y, sample_weight, groups)
        _warn_unused(method, context)
        result = estimate(context, method, confidence)
    settings.control.warn_if_failed("estimate_prior")
    return result
