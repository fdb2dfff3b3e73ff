"""A test of "labeled at random", and what drives the labeling where it is not."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pufast import _prior
from pufast._data.folds import group_numbers
from pufast._data.params import check_choice, check_number
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import roc_auc
from pufast._fit.context import FitContext, open_context
from pufast._fit.options import FitOptions
from pufast._methods import MODELS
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


def _known_prior(labels: PULabels, prior: Any, label_frequency: Any) -> float | None:
    if label_frequency is None:
        return None if prior is None or _is_estimated(prior) else labels.check_prior(float(prior))
    return labels.check_frequency(float(label_frequency))


def _bent_score(labels: PULabels, tested: Array, scores: list[Floats], linear: bool) -> Array:
    """The last score, unless it is linear or hardly better than one that is."""
    sides = [labels.weighted(side * tested) for side in (labels.label, 1 - labels.label)]
    gains = [roc_auc(np, score, *sides) - 0.5 for score in scores]
    return None if linear and gains[0] >= min(0.85 * gains[-1], gains[-1] - 0.02) else scores[-1]


def _directions(context: FitContext, drivers: Drivers) -> dict[Any, int]:
    """By the user's columns, one of which may hold several of the table's."""
    origins = context.table.origin[list(drivers.columns)]
    return {
        context.table.name_of(origin): 0
        if origin in context.table.categorical
        else int(np.sign(slope))
        for origin, slope in zip(origins, drivers.slopes, strict=True)
    }


def _check(
    context: FitContext, given: Any, label_frequency: Any, all_scores: bool
) -> LabelingCheck:
    host, exact = context.backend.to_host, label_frequency is not None
    weight = None if context.labels.weight is None else host(context.labels.weight)
    labels = replace(context.labels, label=host(context.labels.label), weight=weight)
    prior = _known_prior(labels, given, label_frequency)
    groups = None if context.groups is None else group_numbers(context.groups)

    plan = stages(context, labels)
    scores = [
        own_scores(context, plan),
        *(bent_scores(context, labels, plan) if all_scores else []),
    ]
    sets = TopSets.count(labels, scores, plan.fold, groups)
    max_prior = sets.max_prior(exact_frequency=exact)
    p_value = None if prior is None else sets.p_value(prior, exact_frequency=exact)
    rejected = p_value is not None and p_value < LEVEL
    top_rows, top_share = sets.strongest(prior if prior and rejected else max_prior, exact)

    bent = _bent_score(labels, plan.fold >= 0, scores, context.model.is_linear)
    usable = labels.weighted(np.ones(len(plan.fold))) > 0 if bent is None else plan.fold >= 0
    rough = scores[0] if bent is None else bent
    drivers = find_drivers(context, labels, rough, usable, groups, prior, bent)
    directions = _directions(context, drivers)
    typical = rejected and drivers.typicality > 0

    frequency = None if prior is None else labels.label_frequency(prior)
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
    auto = check_choice("model", model, ("auto", *MODELS)) == "auto"
    model = "linear" if auto else model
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
    if estimator is not None and not auto:
        warn("model has no effect beside estimator. Leave it at its default.")
    with open_context(options, X, y, sample_weight, groups) as context:
        result = _check(context, prior, label_frequency, all_scores=auto and estimator is None)
    context.report.warn_if_failed("check_random_labeling")
    return result
