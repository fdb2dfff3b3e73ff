"""The automatic classifier on a flexible model: its fit of the labels, and a second stage."""

from dataclasses import dataclass, replace

import numpy as np

from pufast._backend import Backend
from pufast._classifiers.auto.coefficients import fit_coefficients
from pufast._classifiers.auto.evidence import Evidence, Outcome, Trial, can_compare, weigh
from pufast._classifiers.auto.second_stage import Labeling, SecondStage
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._models.base import Fit, HeldOut
from pufast._models.ensemble.functions import BlendFunction, importances_of_part
from pufast._models.functions import DecisionFunction
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array


@dataclass(frozen=True)
class _CorrectedFit(Fit):
    backend: Backend
    function: BlendFunction
    held: HeldOut

    def scores(self) -> Array:
        return self.backend.to_device(self.held.scores)

    def decision(self, cut: float = 0.0) -> DecisionFunction:
        return replace(self.function, intercept=self.function.intercept - cut)

    @property
    def held_out(self) -> HeldOut:
        return self.held


def _evidence(stage: SecondStage, alpha: float) -> tuple[Evidence, ...]:
    def trial(labeling: Labeling) -> Trial:
        f, of_rows = stage.judged(labeling)
        return Trial(labeling.mechanism, alpha, f > 0, of_rows, float(of_rows.sum()))

    judges, trials = stage.judges, [*map(trial, stage.trials)]
    labels = PULabels(judges.label, judges.weight, stage.rows.labels.censoring)
    return weigh(trials, trials[-1], labels, judges.standard_error)


def _corrected(context: FitContext, stage: SecondStage, first: Fit, alpha: float) -> Outcome:
    """The first fit, with the labeling that the second stage found taken out of it."""
    found, z, labels = stage.found, first.decision(), stage.rows.labels
    importances, functions = importances_of_part(z), []
    for line, by_features in zip(found.lines, stage.functions(found), strict=True):
        parts: tuple[DecisionFunction, ...] = (z, by_features)
        weights = np.array([line[0], 1.0])
        if not line[0]:  # without a gap, e does not depend on z
            parts, weights = parts[1:], weights[1:]
        functions.append(BlendFunction(parts, weights, float(line[-1]), importances))
    f, e = stage.log_odds(found)
    held = replace(first.held_out, scores=f, propensity=e)
    mean = labels.population_sum(sigmoid(np, f)) / labels.population
    return Outcome(
        _CorrectedFit(context.backend, functions[0], held),
        replace(functions[1], ceiling=found.ceiling),
        found.mechanism,
        alpha,
        _evidence(stage, alpha),
        columns=stage.columns_of(found),
        revised_prior=None if stage.known else mean,
    )


def _if_falling(context: FitContext, prior: float, alpha: float) -> Outcome | None:
    """Only a linear model's shape, with the prior, can show that the hardest rows were labeled."""
    plain = context.linear()
    penalty = plain.model.auto_alpha(context.labels.total)
    found = fit_coefficients(plain, prior, penalty, fixed_alpha=False, known=True)
    if found.mechanism != "gap" or found.rising:
        return None
    fit, propensity = context.flexible_model.maximize_likelihood(prior, alpha, found.propensity)
    return replace(found, fit=fit, propensity=propensity, alpha=alpha)


def fit_flexibly(context: FitContext, prior: float, alpha: float, known: bool) -> Outcome:
    labels, model = context.labels, context.flexible_model
    compared = can_compare(labels.labeled * labels.rows_per_weight)
    if compared and known and (falling := _if_falling(context, prior, alpha)):
        return falling
    fit = model.maximize_likelihood(prior, alpha)[0]
    if not compared:
        return Outcome(fit, None, "random", alpha, compared=False)
    context.options.solver.announce("Looking for a bias in the labeling")
    held = fit.held_out
    stage = SecondStage(model.host_rows, model.smooth_members, held.scores, held.mask, prior, known)
    if stage.found is stage.random:
        return Outcome(fit, None, "random", alpha, _evidence(stage, alpha))
    return _corrected(context, stage, fit, alpha)
