"""The automatic classifier on a linear or a kernel model.

Such a model can use a propensity to mend its own shape, and so buy a better fit of the labels with
a wrong classifier. So the two stages first run on the ensemble, which is the referee.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np

from pufast._backend import CpuBackend
from pufast._classifiers.auto.evidence import TIE, Outcome, can_compare, weigh
from pufast._classifiers.auto.likelihood import Likelihood, Shape
from pufast._classifiers.auto.search import Candidate, Search
from pufast._classifiers.auto.second_stage import SecondStage
from pufast._classifiers.risk import effective_rows
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._models.base import Risk
from pufast._models.coefficients import CoefficientFit
from pufast._models.ensemble.fitting import fit_stack
from pufast._models.ensemble.rows import HostRows
from pufast._models.ensemble.smooth import SmoothMembers
from pufast._models.functions import CappedFunction, DecisionFunction, SumFunction, capped
from pufast._models.propensity import JointFeatures, joint_features
from pufast._solvers.adaptive import T
from pufast._solvers.design import Design
from pufast._utils.links import log_sigmoid, sigmoid
from pufast._utils.typing import Array, Floats

_FEWEST_LABELED = 10  # to learn anything from held-out rows
# The search sees all of a short table, and part of a long one.
FEW_ROWS, _MOST_ROWS = 10_000, 100_000
_REFEREE_TREES = 96  # it only has to tell large differences
_SLACK = 0.005  # of the rows, by which its own noise may misjudge a classifier


def _usual(context: FitContext, prior: float) -> Floats:
    """A rough classifier for random labeling, with scores of a moderate size."""
    labels, model = context.labels, context.coefficient_model
    rough = model.auto_alpha(effective_rows(labels.labeled, prior))
    problem = model.problem(Risk.unbiased(labels, "logistic", prior), rough)
    theta = model.solve(problem, rough=True).theta[0]
    z = model.feature_map.design.scores(np.append(theta[:-1], 0.0))
    spread = (float(labels.weighted(z * z).sum()) / labels.total) ** 0.5
    return theta * min(3 / max(spread, 3.0), 10 / max(abs(theta[-1]), 10.0))


def _thin(
    likelihood: Likelihood, pilot: Floats, rng: np.random.Generator
) -> tuple[Likelihood, Array | slice]:
    """A weighted sample of a long table's rows to search on, and their positions.

    Unlabeled rows that ``pilot`` calls surely negative say little, so few of them are kept.
    """
    backend, labels = likelihood.design.backend, likelihood.labels
    xp, size = backend.xp, len(labels.label)
    if size <= FEW_ROWS:
        return likelihood, slice(None)
    labeled = float(labels.label.sum())
    expected = sigmoid(xp, likelihood.design.scores(pilot)) * labeled / (likelihood.prior * size)
    chance = xp.maximum(expected / 0.15, max(2 * labeled, FEW_ROWS / 2) / size)
    chance = xp.where(labels.label > 0, 1.0, xp.minimum(chance, 1.0))
    share = min(1.0, max(_MOST_ROWS / float(chance.sum()), FEW_ROWS / labeled))
    rows = backend.collect(xp.flatnonzero(backend.uniform(chance, rng) < share * chance))
    kept = PULabels(labels.label[rows], labels.weighted(1 / chance)[rows], labels.censoring)
    return replace(likelihood, design=likelihood.design.take(rows), labels=kept), rows


def _joint(
    context: FitContext, design: Design, rows: Array | slice, chosen: Array | None
) -> JointFeatures:
    values, columns = context.table.values, context.table.columns
    if chosen is not None and not isinstance(rows, slice):
        values = values[rows]
    feature_map = replace(context.model.feature_map, design=design)
    standardize = context.options.model.standardize
    return joint_features(context.backend, feature_map, values, columns, standardize, chosen)


def _on(joint: JointFeatures, likelihood: Likelihood) -> Likelihood:
    visible = np.ones(joint.penalty.shape[1]) if joint.free is None else joint.free[0]
    return replace(likelihood, design=joint.design, penalty=joint.penalty[0], visible=visible)


def _propensity(joint: JointFeatures, u: Floats) -> DecisionFunction:
    if joint.appended is None:
        return joint.feature_map.decision(u)
    by_score = joint.feature_map.decision(np.append(joint.narrow(u)[:-1], 0.0))
    return SumFunction((by_score, joint.propensity_function(u)))


@dataclass(frozen=True)
class _Referee:
    """The ensemble's view of the rows that the search sees."""

    stage: SecondStage
    positive: Floats
    """Each row's chance of being positive, under the labeling that it found."""
    of_rows: Floats
    """Each row's held-out log-likelihood, weighted as a candidate's is."""

    @classmethod
    def of(
        cls,
        context: FitContext,
        some: Likelihood,
        at: Array | slice,
        folds: list[tuple[Array, Array]],
        known: bool,
    ) -> "_Referee":
        backend, to_host = context.backend, context.backend.to_host
        labels = some.labels.on_host(backend)
        among = at if isinstance(at, slice) else to_host(at)
        rows = HostRows(
            CpuBackend(backend.threads),
            to_host(context.table.values if isinstance(at, slice) else context.table.values[at]),
            (),
            labels,
            some.rows_per_weight,
            None if context.dependent is None else context.dependent[among],
            int(context.cv)
            if isinstance(context.cv, Integral)
            else [(to_host(a), to_host(b)) for a, b in folds],
            context.rng,
            context.options.solver.announce,
        )
        members, scored = SmoothMembers(rows), rows.holdout.scored
        stacked = fit_stack(rows, members, _REFEREE_TREES)
        stage = SecondStage(rows, members, stacked.scores, scored, some.prior, known)
        signed = (2 * labels.label - 1) * capped(np, stacked.scores, stacked.ceiling)
        of_rows = labels.weighted(log_sigmoid(np, signed) * scored) * some.rows_per_weight
        return cls(stage, sigmoid(np, stage.log_odds(stage.found)[0]), of_rows)

    def _mistakes(self, called: Array) -> float:
        """The share of the population that it takes to be misclassified."""
        rows = self.stage.rows
        wrong = np.where(rows.backend.to_host(called), 1 - self.positive, self.positive)
        return rows.labels.population_sum(wrong) / rows.labels.population

    def allows(
        self, candidate: Candidate, random: Candidate, error: Callable[[Array], float]
    ) -> bool:
        """Whether the candidate gains by the labeling, and not by mending the model's shape.

        It does if it explains the labels as well as the ensemble, or if the ensemble finds it no
        worse a classifier. But a flexible score cannot tell a falling propensity from a class in
        the middle of a range, and so cannot judge that classifier. There half of the ensemble's
        gain will do, provided that random labeling is ruled out.
        """
        stage = self.stage
        if not (candidate.falls or stage.exceeds or candidate.mechanism == stage.found.mechanism):
            return False
        behind = self.of_rows - stage.rows.backend.to_host(candidate.of_rows)
        if behind.sum() <= TIE * error(behind):
            return True
        if not candidate.falls:
            return self._mistakes(candidate.called) <= self._mistakes(random.called) + _SLACK
        return stage.exceeds and behind.sum() < candidate.total - random.total


def _choose(trials: list[Candidate], error: Callable[[Array], float]) -> Candidate:
    """The first that no later one clearly beats."""
    best = trials[0]
    for trial in trials[1:]:
        margin = 0 if trial.falls and best.falls else TIE
        if trial.total > best.total + margin * error(trial.of_rows - best.of_rows):
            best = trial
    return best


def fit_coefficients(
    context: FitContext, prior: float, alpha: float, fixed_alpha: bool, known: bool
) -> Outcome:
    """``alpha`` is where the search for the penalty starts, unless it is fixed."""
    feature_map, labels = context.model.feature_map, context.labels
    width, usual = len(feature_map.penalty), _usual(context, prior)
    each = labels.rows_per_weight
    whole = Likelihood(feature_map.design, labels, prior, feature_map.penalty, np.ones(width), each)
    if labels.labeled * each < _FEWEST_LABELED:
        problem = whole.problem(Shape(), alpha, exact=True)
        theta = context.coefficient_model.solve(problem, whole.start(usual)).theta
        fit = CoefficientFit(feature_map, theta[0, :width])
        return Outcome(fit, None, "random", alpha, compared=False)

    some, rows = _thin(whole, usual, context.rng)
    folds, error = context.folds_among(rows), partial(context.standard_error, rows=rows)
    referee, places, chosen = None, None, None
    columns: tuple[int, ...] = ()
    if can_compare(some.labels.labeled * each):
        referee = _Referee.of(context, some, rows, folds, known)
        places = columns = referee.stage.suspects
        if columns and context.model.has_kernel:  # they are appended to its features
            chosen, places = np.array(columns), tuple(range(width - 1, width - 1 + len(columns)))
    joint = _joint(context, some.design, rows, chosen)
    search = Search(_on(joint, some), folds, context.options.solver, fixed_alpha)
    found = search.run(joint.widen(usual), alpha, places)
    if referee and referee.stage.found.gap:  # on a tie, the earlier one is kept
        found.sort(key=lambda candidate: bool(candidate.shape.columns))
    random, *others = found
    # A falling propensity mirrors a rising one with the classes swapped, so it must beat them all.
    winner = _choose(found, error)
    others = [other for other in others if other is winner or not other.falls]
    allowed = [other for other in others if referee and referee.allows(other, random, error)]
    best = _choose([random, *allowed], error)
    evidence = weigh(found, best, search.scored.labels, error)
    misfit = best is random and winner is not random

    best = search.settle(best)
    shape, theta = best.shape, best.theta
    if not shape.columns:  # which spares a kernel model the copy that appending them takes
        theta, chosen = np.append(joint.narrow(theta[0, :T]), theta[0, T:])[None], None
    joint = _joint(context, feature_map.design, slice(None), chosen)
    problem = _on(joint, whole).problem(shape, best.alpha)
    theta = context.coefficient_model.solve(problem, theta).theta
    z, u = problem.both(best.calibration.apply(theta, problem.width))
    propensity = None
    if shape != Shape():
        propensity = CappedFunction(_propensity(joint, u), best.calibration.ceiling)
    return Outcome(
        CoefficientFit(feature_map, joint.narrow(z)),
        propensity,
        shape.mechanism,
        best.alpha,
        evidence,
        not best.falls,
        tuple(dict.fromkeys(context.table.origin[list(columns)].tolist())) if shape.columns else (),
        misfit,
        compared=referee is not None,
    )
