"""One hypothesis about the labeling: its fit, and the likelihood of labels that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from pufast._backend.objectives import RowObjective
from pufast._data.pu_labels import PULabels
from pufast._models.functions import capped
from pufast._solvers.adaptive import A, T, TiedProblem
from pufast._solvers.design import Design
from pufast._solvers.newton import minimize
from pufast._solvers.options import SolverOptions
from pufast._solvers.problem import Constraint
from pufast._utils.links import log_sigmoid
from pufast._utils.typing import Array, ArrayModule, Floats

# Under case-control the labels fix the propensity only up to a factor, so its mean is set to this.
_CASE_CONTROL_FREQUENCY = 0.1
_LEAST_GAIN = 0.2  # in log-likelihood


@dataclass(frozen=True)
class Shape:
    """What the propensity may depend on: the classifier's score, and these columns of a design."""

    gap: bool = False
    columns: tuple[int, ...] = ()

    @property
    def mechanism(self) -> str:
        return "attributes" if self.columns else "gap" if self.gap else "random"


@dataclass(frozen=True)
class Likelihood:
    """P(labeled | x) = sigma(z) sigma(t) sigma(a + g z + v · x); sigma(z) averages the prior."""

    design: Design
    labels: PULabels
    prior: float
    penalty: Floats
    """On the coefficients of z, at alpha = 1."""
    visible: Floats
    """1 for each coefficient that z may use."""
    rows_per_weight: float

    @property
    def rows(self) -> float:
        """How many rows' worth of evidence the labels hold."""
        return self.labels.total * self.rows_per_weight

    @property
    def frequency(self) -> float:
        if not self.labels.censoring:
            return _CASE_CONTROL_FREQUENCY
        return min(self.labels.label_frequency(self.prior), 0.999)

    @cached_property
    def objective(self) -> RowObjective:
        return self.labels.likelihood(
            1 / self.labels.total, self.prior, self.frequency, capped=True
        )

    def start(self, w: Floats, g: float = 0.0) -> Floats:
        """A propensity of the right mean at g = 0, with room under its ceiling to rise."""
        ceiling = min(2 * self.frequency, (1 + self.frequency) / 2)
        return np.append(w, [logit(ceiling), g, logit(self.frequency / ceiling)])[None]

    def problem(
        self, shape: Shape, alpha: float, *, exact: bool = False, tied_penalty: bool = True
    ) -> TiedProblem:
        """Unless ``exact``, the mean is held only to within about a hundredth of the prior."""
        labels, prior, count = self.labels, self.prior, len(shape.columns)
        mean, share = labels.population_mean(), labels.labeled / labels.total
        hold = Constraint(mean, -np.inf, np.inf, prior, 0.0, 50 * share / (prior - prior**2) ** 2)
        # Weak normal priors on v, t, g and a, which also settle what the labels leave open.
        own = np.append(np.full(count, 0.25), [0.1, 0.15, 0.1]) / self.rows
        if tied_penalty:  # or a column would join the propensity just to escape the penalty on w
            own[:count] += 4 * alpha * self.penalty[list(shape.columns)]
        return TiedProblem(
            self.design,
            self.objective,
            labels.label,
            labels.weight,
            np.append(alpha * self.penalty, own)[None],
            min(share, prior),
            np.concatenate([self.visible, np.ones(count), [shape != Shape(), shape.gap, 1]])[None],
            hold if exact else None,
            columns=np.array(shape.columns, np.intp),
            soft=hold,
        )

    @property
    def solver(self) -> SolverOptions:
        """Limits that leave the log-likelihood far nearer its maximum than any choice turns on."""
        return SolverOptions(min(0.3 / self.rows, 1e-3), 40, least_gain=_LEAST_GAIN / self.rows)

    def labeled_log_odds(self, z: Array, u: Array) -> Array:
        """Each row's log-odds of being labeled, from those of f and of e."""
        xp = self.design.backend.xp
        both = log_sigmoid(xp, z) + log_sigmoid(xp, u)
        if self.labels.censoring:
            return both - xp.log(xp.maximum(-xp.expm1(both), 1e-300))
        return both + self.objective.offset

    def of_rows(self, z: Array, u: Array) -> Array:
        """Each row's log-likelihood, from the same."""
        signs = 2 * self.labels.label - 1
        return log_sigmoid(self.design.backend.xp, signs * self.labeled_log_odds(z, u))

    def weighted(self, factor: Array) -> "Likelihood":
        return replace(self, labels=self.labels.reweighted(factor.astype(float)))

    def raw_scores(self, shape: Shape, thetas: Floats) -> list[Sequence[Array]]:
        """Each row's z under each theta; and then its v · x, if the shape has columns."""
        w = thetas[:, 0, : len(self.penalty)]
        v = np.zeros_like(w)
        v[:, list(shape.columns)] = thetas[:, 0, w.shape[1] : T]
        return [self.design.scores_of_each(coef) for coef in ((w, v) if shape.columns else (w,))]


@dataclass(frozen=True)
class Calibration:
    """Takes a raw z to ``slope z + shift``, and then v · x to ``a + g z + factor v · x``."""

    slope: float
    shift: float
    factor: float
    ceiling: float
    g: float
    a: float

    def scores(self, xp: ArrayModule, z: Array, by_columns: Array) -> tuple[Array, Array]:
        """The log-odds of f and of e."""
        z = self.slope * z + self.shift
        return z, capped(xp, self.a + self.g * z + self.factor * by_columns, self.ceiling)

    def apply(self, theta: Floats, width: int) -> Floats:
        """The same, on the parameters of a fit whose z has ``width`` coefficients."""
        w, v = self.slope * theta[0, :width], self.factor * theta[0, width:T]
        w[-1] += self.shift
        return np.concatenate([w, v, [self.ceiling, self.g, self.a]])[None]


def calibrate(
    whole: Likelihood, shape: Shape, z: Array, by_columns: Array, tail: Floats
) -> Calibration:
    """The likeliest calibration of held-out scores, which a penalty shrinks and noise blurs.

    ``whole`` gives the rows and the prior, and ``tail`` the start for t, g and a.
    """
    backend, labels = whole.design.backend, whole.labels
    table = backend.xp.stack([z, by_columns], axis=1)
    mean = np.array([float(labels.weighted(side).sum()) / labels.total for side in table.T])
    variance = [float(labels.weighted(side**2).sum()) / labels.total for side in table.T] - mean**2
    spread = np.sqrt(np.maximum(variance, 1e-12))
    design = Design(backend, table, None, mean, 1 / spread, np.ones(2))
    small = replace(whole, design=design, penalty=np.eye(3)[0], visible=1 - np.eye(3)[1])
    alpha = 1 / (max(10.0, 2 * spread[0]) ** 2 * small.rows)
    problem = small.problem(Shape(shape.gap, (1,) if shape.columns else ()), alpha, exact=True)
    start = np.concatenate([[spread[0], 0.0, mean[0]], spread[1:][: len(shape.columns)], tail])
    start[A] += mean[1]
    found = minimize(problem, start[None], SolverOptions(1e-4, 40)).theta[0]
    (slope, _, shift), (t, g, a) = found[:3], found[T:]
    if slope < 0.01 * min(spread[0], 1.0):  # no signal: folds make noise look like its reverse
        slope, shift = 0.01 * min(spread[0], 1.0), logit(whole.prior)
    slope, factor = slope / spread[0], found[3] / spread[1] if shape.columns else 0.0
    return Calibration(
        *map(float, (slope, shift - slope * mean[0], factor, t, g, a - factor * mean[1]))
    )
