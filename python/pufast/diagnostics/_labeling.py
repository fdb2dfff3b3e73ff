"""A test of "labeled at random", and what drives the labeling where it is not."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pufast import _prior
from pufast._backend import use_backend
from pufast._data.folds import group_numbers
from pufast._data.params import check_choice, check_number
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import roc_auc
from pufast._fit.context import FitContext, FitOptions
from pufast._utils.typing import Array, Floats
from pufast._utils.warn import warn
from pufast.diagnostics import _labeling_summary as words
from pufast.diagnostics._labeling_bound import LEVEL, TopSets
from pufast.diagnostics._labeling_drivers import Drivers, find_drivers
from pufast.diagnostics._labeling_scores import bent_scores, own_scores, stages


@dataclass(frozen=True)
class LabelingCheck:
    """The result of `check_random_labeling`. ``print()`` of it gives its ``summary``."""

    p_value: float | None
    """Of "labeled at random, with this prior". None without a prior."""
    prior: float | None
    label_frequency: float | None
    """The most that random labeling lets any set of rows have labeled, noise apart."""
    top_share: float
    """The labeled share of the top-scoring rows that speak most against random labeling."""
    max_prior: float
    """Random labeling is rejected at the 5% level for any prior above this."""
    pattern: str
    """What the labeling seems to follow: "columns", "typicality" or "unclear"."""
    columns: tuple[Any, ...]
    """Names, or positions in an array, in order of evidence. Empty unless the pattern is theirs."""
    directions: tuple[int, ...]
    """For each column, 1 if higher values are labeled more, -1 if less, and 0 for categories."""
    summary: str

    def __str__(self) -> str:
        return self.summary


def _is_estimated(prior: Any) -> bool:
    named = isinstance(prior, str) and prior in _prior.METHODS
    return named or isinstance(prior, _prior.PriorEstimate)


def _check_prior(prior: Any, label_frequency: Any) -> None:
    if prior is not None and not _is_estimated(prior):
        check_number("prior", prior, 0, 1, also="None if you do not know it")
    if label_frequency is not None:
        check_number("label_frequency", label_frequency, 0, 1, "(]")
        if prior not in (None, "auto"):
            raise ValueError(
                "prior and label_frequency each determine the other. Give only one of them."
            )


def _known_prior(sample: PULabels, prior: Any, label_frequency: Any) -> float | None:
    if label_frequency is None:
        return None if prior is None or _is_estimated(prior) else sample.check_prior(float(prior))
    return sample.check_frequency(float(label_frequency))


def _bent_score(sample: PULabels, tested: Array, scores: list[Floats], linear: bool) -> Array:
    """The last score, unless it is linear or hardly better than one that is."""
    sides = [sample.weighted(side * tested) for side in (sample.label, 1 - sample.label)]
    gains = [roc_auc(np, score, *sides) - 0.5 for score in scores]
    return None if linear and gains[0] >= min(0.85 * gains[-1], gains[-1] - 0.02) else scores[-1]


def _directions(context: FitContext, drivers: Drivers) -> dict[Any, int]:
    """By the user's columns, one of which may hold several of the table's."""
    origins = context.origin[list(drivers.columns)]
    return {
        context.label(origin): 0 if origin in context.categorical else int(np.sign(slope))
        for origin, slope in zip(origins, drivers.slopes, strict=True)
    }


def _check(
    context: FitContext, given: Any, label_frequency: Any, all_scores: bool
) -> LabelingCheck:
    host, exact = context.backend.to_host, label_frequency is not None
    weight = None if context.sample.weight is None else host(context.sample.weight)
    sample = replace(context.sample, label=host(context.sample.label), weight=weight)
    prior = _known_prior(sample, given, label_frequency)
    groups = None if context.groups is None else group_numbers(context.groups)

    plan = stages(context, sample)
    scores = [
        own_scores(context, plan),
        *(bent_scores(context, sample, plan) if all_scores else []),
    ]
    sets = TopSets.count(sample, scores, plan.fold, groups)
    max_prior = sets.max_prior(exact_frequency=exact)
    p_value = None if prior is None else sets.p_value(prior, exact_frequency=exact)
    rejected = p_value is not None and p_value < LEVEL
    top_rows, top_share = sets.strongest(prior if prior and rejected else max_prior, exact)

    linear = context.settings.model == "linear" and context.settings.estimator is None
    bent = _bent_score(sample, plan.fold >= 0, scores, linear)
    usable = sample.weighted(np.ones(len(plan.fold))) > 0 if bent is None else plan.fold >= 0
    rough = scores[0] if bent is None else bent
    drivers = find_drivers(context, sample, rough, usable, groups, prior, bent)
    directions = _directions(context, drivers)
    typical = rejected and drivers.typicality > 0

    frequency = None if prior is None else sample.label_frequency(prior)
    top = words.top_rows(top_rows, top_share)
    if prior is None or p_value is None or frequency is None:
        sentences = words.without_prior(top, max_prior, estimated=given is not None)
    else:
        sentences = words.with_prior(top, max_prior, prior, frequency, p_value)
    sentences += words.pattern(context, drivers, rejected) if prior or directions else []
    return LabelingCheck(
        p_value=p_value,
        prior=prior,
        label_frequency=frequency,
        top_share=top_share,
        max_prior=max_prior,
        pattern="columns" if directions else "typicality" if typical else "unclear",
        columns=tuple(directions),
        directions=tuple(directions.values()),
        summary=" ".join(sentences),
    )


def check_random_labeling(
    X: Any,
    y: Any,
    *,
    prior: Any = None,
    label_frequency: float | None = None,
    scenario: str = "censoring",
    model: str = "auto",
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
) -> LabelingCheck:
    """Test whether the known positives were picked at random from all the positives.

    If they were, no set of rows can be labeled more often than the positives as a whole are. The
    test looks for such a set among the top-scoring held-out rows, and holds its level whether or
    not the model is right. It cannot see a bias that never lifts a set above that share, such as
    one towards hard cases.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_rows, n_columns)
    y : array of shape (n_rows,)
        1 for a known positive, 0 for an unlabeled row.
    prior : float, optional
        P(y=1), known from outside these labels. One that is too high also rejects. Without it there
        is no p-value. "auto" and the result of `estimate_prior` assume random labeling, so they
        count as no prior.
    label_frequency : float, optional
        The share of the positives that are labeled, in place of ``prior``.
    model : str
        What scores the rows. "auto" tries a linear model, a smoother and small boosted trees.
    estimator : classifier, optional
        Scores the rows in place of ``model``.
    groups : array of shape (n_rows,), optional
        Needed wherever rows depend on each other, as copies or one patient's visits do.

    The other arguments are those of the classifiers and of their ``fit``.

    Returns
    -------
    An object with ``p_value``, ``prior``, ``label_frequency``, ``top_share``, ``max_prior``,
    ``pattern``, ``columns``, ``directions`` and a ``summary`` in plain words.
    """
    _check_prior(prior, label_frequency)
    auto = check_choice("model", model, ("auto", "linear", "rbf", "trees")) == "auto"
    model = "linear" if auto else model
    settings = FitOptions(
        scenario, model, gamma, n_components, standardize, pos_label, cv, random_state, estimator
    )
    if estimator is not None and not auto:
        warn("model has no effect beside estimator. Leave it at its default.")
    with use_backend(device, n_jobs, X) as backend:
        context = FitContext(backend, settings, X, y, sample_weight, groups)
        result = _check(context, prior, label_frequency, all_scores=auto and estimator is None)
    settings.control.warn_if_failed("check_random_labeling")
    return result
