"""Estimates of the class prior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pufast._data.params import check_choice, check_number
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext, open_context
from pufast._fit.options import FitOptions, model_named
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


@dataclass(frozen=True)
class PriorChoice:
    """The arguments ``prior`` and ``label_frequency``."""

    prior: Any = "auto"
    label_frequency: float | None = None

    def check(self, own_methods: tuple[str, ...] = ()) -> "PriorChoice":
        named = isinstance(self.prior, str) and self.prior in METHODS + own_methods
        if not (named or isinstance(self.prior, PriorEstimate)):
            check_number("prior", self.prior, 0, 1, also="'auto' to estimate it")
        if self.label_frequency is not None:
            check_number("label_frequency", self.label_frequency, 0, 1, "(]")
            if self.prior != "auto":
                raise ValueError(
                    "prior and label_frequency each determine the other. Give only one of them."
                )
        return self

    def warn_of_another_scenario(self, scenario: str) -> None:
        if isinstance(self.prior, PriorEstimate) and self.prior.scenario != scenario:
            warn(
                f"prior was estimated with scenario={self.prior.scenario!r}, but this model has "
                f"scenario={scenario!r}. Give both the same. If the estimate is from another "
                "table, pass float() of it."
            )

    @property
    def is_default(self) -> bool:
        return self.prior == "auto" and self.label_frequency is None

    def given(self, labels: PULabels) -> float | None:
        """The prior, or None if it is to be estimated."""
        if self.label_frequency is not None:
            return labels.check_frequency(self.label_frequency)
        return None if isinstance(self.prior, str) else labels.check_prior(float(self.prior))

    def settle(self, context: FitContext) -> float:
        """The given prior, or else its estimate."""
        given = self.given(context.labels)
        return estimate(context, self.prior).prior if given is None else given


def warn_of_assumed_randomness(who: str, prior: float) -> None:
    warn(
        f"{who} is meant for biased labels, but its estimated prior, {prior:.3g}, assumes that "
        "positives were labeled at random. Give prior or label_frequency if you know either."
    )


def _resolve(method: str) -> str:
    return "plateau" if method == "auto" else method


def estimate(context: FitContext, method: str, confidence: float = 0.95) -> PriorEstimate:
    labels, method = context.labels, _resolve(method)
    share = _METHODS[method].find(context.local_sample())
    count = labels.unlabeled * labels.rows_per_weight
    least = 0.0 if labels.censoring else min(0.5 / count, 0.5)
    hidden = min(max(share.value, least), _MOST_HIDDEN)
    # Under censoring the labeled share is part of the prior, and has noise of its own.
    noise = labels.censoring * (1 - hidden) ** 2 * labels.labeled / (labels.total * count)
    if noise and context.groups is not None:
        weight = labels.weighted(context.backend.xp.ones(len(labels.label)))
        noise *= group_effect(context.backend, context.groups, labels.label, weight)
    low, high = (share.quantile((1 + sign * confidence) / 2, noise) for sign in (-1, 1))
    if hidden > 0.75 and share.quantile(0.975, noise) > 0.85:
        warn(
            "The labeled rows look much like the unlabeled ones, so the data hardly bounds the "
            "prior. Either most rows are positive, or the model cannot tell the classes apart and "
            "the estimate is far too high. Give the prior, or columns that tell more."
        )
    low, prior, high = map(labels.prior_from_hidden, (min(low, hidden), hidden, max(high, hidden)))
    return PriorEstimate(
        prior=prior,
        label_frequency=labels.label_frequency(prior),
        n_hidden=hidden * labels.unlabeled,
        interval=(low, high),
        assumption="Positives were labeled at random, and " + _METHODS[method].assumption,
        method=method,
        scenario=context.options.scenario,
    )


def _warn_unused(method: str, context: FitContext, estimator: object) -> None:
    options = context.options
    changed = {
        "model": options.model.name != "linear",
        "estimator": estimator is not None,
        "standardize": not options.model.standardize,
        "cv": not (isinstance(options.cv, int) and options.cv == 5),
    }
    unused, reason = _METHODS[_resolve(method)].unused, f"with method={method!r}"
    if changed["estimator"] and "estimator" not in unused:
        unused, reason = ("model", "standardize"), "beside estimator"
    if method == "likelihood":
        unused += ("model",) * (not context.model.has_coefficients)
        unused += ("cv",) * (not likelihood.needs_folds(context))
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
    options = FitOptions.check(
        scenario=scenario,
        model=model,
        gamma=gamma,
        n_components=n_components,
        standardize=standardize,
        estimator=estimator,
        pos_label=pos_label,
        cv=cv,
        device=device,
        n_jobs=n_jobs,
        random_state=random_state,
    )
    if method == "likelihood" and model_named(model).has_coefficients:
        options = replace(options, model_type=model_named(model))  # it uses no estimator
    with open_context(options, X, y, sample_weight, groups) as context:
        _warn_unused(method, context, estimator)
        result = estimate(context, method, confidence)
    context.report.warn_if_failed("estimate_prior")
    return result
