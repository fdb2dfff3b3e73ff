"""A test of "labeled at random", and what drives the labeling where it is not."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator

from pufast._data.folds import group_numbers
from pufast._data.params import check_choice
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import roc_auc
from pufast._fit.checks import warn_unused
from pufast._fit.context import FitContext, open_context
from pufast._fit.options import FitOptions
from pufast._fit.typing import Folds, Seed
from pufast._methods import MODELS
from pufast._prior import Prior, PriorChoice, PriorEstimate
from pufast._utils.typing import Array, Floats, Given
from pufast.diagnostics import _labeling_summary as words
from pufast.diagnostics._labeling_bound import LEVEL, TopSets
from pufast.diagnostics._labeling_drivers import Drivers, find_drivers
from pufast.diagnostics._labeling_scores import nonlinear_scores, own_scores, stages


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
    columns: tuple[Hashable, ...]
    """Names, or positions in an array, in order of evidence. Empty unless the pattern is theirs."""
    directions: tuple[int, ...]
    """For each column, 1 if higher values are labeled more, -1 if less, and 0 for categories."""
    summary: str

    def __str__(self) -> str:
        return self.summary


def _outside_knowledge(prior: Prior | None, label_frequency: float | None) -> PriorChoice:
    """The checked arguments. An estimated prior assumes what is tested, so it counts as none."""
    choice = PriorChoice("auto" if prior is None else prior, label_frequency)
    choice.check(also="None if you do not know it")
    if label_frequency is not None:
        return PriorChoice(label_frequency=float(label_frequency))
    return PriorChoice() if isinstance(prior, PriorEstimate) else choice


def _nonlinear_score(
    labels: PULabels, tested: Array, scores: list[Floats], linear: bool
) -> Floats | None:
    """The last score, unless it is linear or hardly better than one that is."""
    sides = [labels.weighted(side * tested) for side in (labels.label, 1 - labels.label)]
    gains = [roc_auc(np, score, *sides) - 0.5 for score in scores]
    return None if linear and gains[0] >= min(0.85 * gains[-1], gains[-1] - 0.02) else scores[-1]


def _directions(context: FitContext, drivers: Drivers) -> dict[Hashable, int]:
    """By the user's columns, one of which may hold several of the table's."""
    table = context.table
    origins = table.origin[list(drivers.columns)]
    return {
        table.name_of(origin): 0 if origin in table.categorical else int(np.sign(slope))
        for origin, slope in zip(origins, drivers.slopes, strict=True)
    }


def _check(
    context: FitContext, known: PriorChoice, *, estimated: bool, all_scores: bool
) -> LabelingCheck:
    host, exact = context.backend.to_host, known.label_frequency is not None
    weight = None if context.labels.weight is None else host(context.labels.weight)
    labels = replace(context.labels, label=host(context.labels.label), weight=weight)
    prior = known.given(labels)
    groups = None if context.groups is None else group_numbers(context.groups)

    plan = stages(context, labels)
    scores = [own_scores(context, plan)]
    if all_scores:
        scores += nonlinear_scores(context, labels, plan)
    sets = TopSets.count(labels, scores, plan.fold, groups)
    max_prior = sets.max_prior(exact_frequency=exact)
    p_value = None if prior is None else sets.p_value(prior, exact_frequency=exact)
    rejected = p_value is not None and p_value < LEVEL
    top_rows, top_share = sets.strongest(prior if prior and rejected else max_prior, exact)

    nonlinear = _nonlinear_score(labels, plan.fold >= 0, scores, context.model.is_linear)
    usable = labels.weighted(np.ones(len(plan.fold))) > 0 if nonlinear is None else plan.fold >= 0
    rough = scores[0] if nonlinear is None else nonlinear
    drivers = find_drivers(context, labels, rough, usable, groups, prior, nonlinear)
    directions = _directions(context, drivers)
    typical = rejected and drivers.typicality > 0

    frequency = None if prior is None else labels.label_frequency(prior)
    top = words.top_rows(top_rows, top_share)
    if prior is None or p_value is None or frequency is None:
        sentences = words.without_prior(top, max_prior, estimated=estimated)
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
    X: Given,
    y: Given,
    *,
    prior: Prior | None = None,
    label_frequency: float | None = None,
    scenario: str = "censoring",
    model: str = "auto",
    gamma: float | str = "auto",
    n_components: int = 256,
    estimator: BaseEstimator | None = None,
    standardize: bool = True,
    pos_label: object = None,
    cv: Folds = 5,
    sample_weight: Given = None,
    groups: Given = None,
    device: str = "auto",
    n_jobs: int | None = None,
    random_state: Seed = None,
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
    known = _outside_knowledge(prior, label_frequency)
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
        warn_unused("model", "beside estimator")
    with open_context(options, X, y, sample_weight, groups) as context:
        all_scores = auto and estimator is None
        result = _check(context, known, estimated=prior is not None, all_scores=all_scores)
    context.report.warn_if_failed("check_random_labeling")
    return result
