"""The second stage: whether a small model of the labeling, on top of a flexible score, is needed.

The score z was fitted to the labels with no theory of how they were chosen, so it can follow any
curved class. Bias shows in two ways that such a class cannot imitate. Under random labeling no set
of rows is labeled more often than all positives are, and that ceiling is the same everywhere.

z has the bias folded into it, and cannot be taken apart again. A linear score can, by subtracting
a column's term. So the classifier f is a blend of the two.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, rel_entr

from pufast._classifiers.auto.likelihood import Likelihood, Shape
from pufast._data.pu_labels import PULabels
from pufast._models.ensemble.functions import SmoothFunction
from pufast._models.ensemble.rows import HostRows
from pufast._models.ensemble.smooth import SmoothMembers
from pufast._models.ensemble.stack import Judges
from pufast._models.functions import capped
from pufast._solvers.adaptive import T
from pufast._solvers.design import Design
from pufast._solvers.newton import minimize
from pufast._utils.typing import Floats, Table

# The gain in log-likelihood that a finding needs. Under random labeling, the best of a few dozen
# columns, or of all the top sets of a ranking, reaches it in about one fit in fifty.
_NEEDED = 5.0
_SCORES = 2  # z, and the linear member's
_TRIED = 3  # columns are screened, and so many are fitted; the labeling gets at most as many
# Of a labeled row's propensity, and of the positives. Under real biases by a column, at most a
# twentieth of the positives that were found had so low a propensity.
_HARDLY, _MOST_UNSEEN = 1 / 30, 0.25
_SLOPE_PENALTY = 0.04  # on the slopes of the two scores, which are already near 1 or 0


def _squared(values: Table) -> Table:
    return values**2 if isinstance(values, np.ndarray) else values.power(2)


@dataclass(frozen=True)
class Labeling:
    """A fit of P(labeled | x) = f e, in which both are linear in the scores and a few features."""

    features: tuple[int, ...]
    gap: bool
    log_likelihood: float
    theta: Floats
    lines: Floats
    """For f and for e: the slopes of the two scores and of those features, and the intercept."""

    @property
    def mechanism(self) -> str:
        return Shape(self.gap, self.features).mechanism

    @property
    def ceiling(self) -> float:
        return float(self.theta[0, T])

    def log_odds(self, table: Floats) -> tuple[Floats, Floats]:
        """Of f and of e, from a column for each score and for each of its features."""
        f, e = (table @ line[:-1] + line[-1] for line in self.lines)
        return f, capped(np, e, self.ceiling)


class SecondStage:
    """``z`` is each row's held-out log-odds of being positive, as if labeling were random.

    Only a prior that is ``known`` is held to. An estimate assumes what is in question.
    """

    def __init__(
        self,
        rows: HostRows,
        members: SmoothMembers,
        z: Floats,
        scored: Floats,
        prior: float,
        known: bool,
    ) -> None:
        self.rows, self.z, self.prior, self.known = rows, z, prior, known
        self.judges = judges = Judges.draw(rows, z, scored)
        self._z, (linear, self._linear) = z[judges.at], members.linear
        self._scores = np.column_stack([self._z, linear[judges.at]])
        self._held_linear = linear
        self._labels = PULabels(judges.label, judges.weight, rows.labels.censoring)
        self._smooth = rows.smooth_sample.features
        self._features = rows.smooth_at(judges.at)
        self.random = self._fit(())
        self.trials = [self.random]
        """The best fit of each mechanism that was tried."""
        self.exceeds = known and self._top_excess() > _NEEDED
        """Whether some rows are labeled more often than random labeling and the prior allow."""
        if self.exceeds:
            self.trials.append(self._fit((), gap=True))
        by_columns, likeliest = self._by_columns()
        if by_columns.features:
            self.trials.append(by_columns)
        self.found = self.trials[-1]
        self.suspects = self.columns_of(
            likeliest if self.exceeds and not by_columns.features else by_columns
        )
        """The columns that were found, or one that explains an excess as well as the gap does."""

    def _top_excess(self) -> float:
        """The most evidence, over the ranking's top sets, for a share above the ceiling."""
        order, ceiling = np.argsort(-self._z), self._labels.label_frequency(self.prior)
        weight = self.judges.weight[order]
        sizes = np.cumsum(weight)
        share = (np.cumsum(weight * self.judges.label[order]) / sizes).clip(ceiling, 1)
        ends = np.append(np.diff(self._z[order]) < 0, True)
        evidence = sizes * (rel_entr(share, ceiling) + rel_entr(1 - share, 1 - ceiling))
        return float(evidence[ends].max())

    def _table(self, features: tuple[int, ...]) -> Floats:
        values = self._features[:, list(features)]
        return np.hstack(
            [self._scores, values if isinstance(values, np.ndarray) else values.toarray()]
        )

    def _likelihood(self, features: tuple[int, ...] = ()) -> Likelihood:
        """Of the judges, with the features standardised among the labeled rows."""
        table, width = self._table(features), _SCORES + len(features)
        labeled = table[self.judges.label > 0]
        offset, spread = (
            labeled.mean(axis=0),
            np.maximum(labeled.std(axis=0), table.std(axis=0) / 3),
        )
        offset[:_SCORES], spread[:_SCORES] = 0.0, 1.0
        design = Design(self.rows.backend, table, None, offset, 1 / spread, np.ones(width))
        penalty = np.concatenate([[_SLOPE_PENALTY] * _SCORES, np.ones(len(features)), [0.0]])
        return Likelihood(design, self._labels, self.prior, penalty, np.ones(width + 1), 1.0)

    def _fit(
        self,
        features: tuple[int, ...],
        gap: bool = False,
        seen: int | None = None,
        blind: int = 0,
    ) -> Labeling:
        """f sees all these features, and e the first ``seen`` of them; by default all.

        f does not see the first ``blind`` of the scores.
        """
        likelihood = self._likelihood(features)
        likelihood.visible[:blind] = 0.0
        count = len(features) if seen is None else seen
        shape = Shape(gap, tuple(range(_SCORES, _SCORES + count)))
        start = likelihood.start(np.eye(len(likelihood.visible))[blind] * (blind < _SCORES))
        problem = likelihood.problem(shape, 1 / likelihood.rows, tied_penalty=False)
        if not self.known:  # nor may the ceiling, which starts near the estimate's, hold e down
            assert problem.free is not None
            problem.free[0, T] = 1.0
            problem = replace(problem, soft=None)
        solver = likelihood.solver
        if count:  # where e starts near 1 its slopes hardly matter, and the first steps gain little
            solver = replace(solver, least_gain=solver.least_gain / 10)
        point = minimize(problem, np.insert(start, [T] * count, 0.0, axis=1), solver)
        lines = likelihood.design.coefficients(problem.both(point.theta))
        return Labeling(features, gap, -point.value * likelihood.rows, point.theta, lines)

    def _screen(self, base: Labeling) -> Floats:
        """For each feature, about what the likelihood would gain if the ceiling moved with it.

        This is the score test of a slope in log e, allowing for one in the log-odds of f.
        """
        label, weight, values = self.judges.label, self.judges.weight, self._features
        own = self._table(base.features)
        z, u = base.log_odds(own)
        g = expit(self._likelihood().labeled_log_odds(z, u))
        not_f, information = expit(-z), weight * g / (1 - g + 1e-12)
        residual = weight * (label - g) / (1 - g + 1e-12)
        fitted = np.column_stack([own * not_f[:, None], not_f, own[:, _SCORES:], np.ones(len(g))])
        weighted = fitted * information[:, None]
        inverse = np.linalg.inv(fitted.T @ weighted + 0.1 * np.eye(fitted.shape[1]))
        residual -= weighted @ (inverse @ (fitted.T @ residual))
        by_e, by_f = values.T @ weighted, values.T @ (weighted * not_f[:, None])
        squares = _squared(values)
        ee, ef, ff = (squares.T @ (information * not_f**power) for power in range(3))
        mean = values.T @ label / label.sum()
        spread = np.maximum(squares.T @ label / label.sum() - mean**2, 0)
        ee += spread / 4 - (by_e @ inverse * by_e).sum(axis=1)
        ef -= (by_e @ inverse * by_f).sum(axis=1)
        ff += spread + 1e-12 - (by_f @ inverse * by_f).sum(axis=1)
        slope = values.T @ residual - ef / ff * (values.T @ (residual * not_f))
        gains = slope**2 / (2 * np.maximum(ee - ef**2 / ff, 1e-9)) * (spread > 1e-9)
        gains[list(base.features)] = 0.0
        return gains

    def _by_columns(self) -> tuple[Labeling, Labeling]:
        """Adds features to e while each gains more than the best of so many would by chance.

        It never gets over half of the columns, or it could pass for the classifier. The second
        result is the likeliest fit, though it may be no better than one that puts the feature in f.
        """
        found = likeliest = self.random
        gained = 0.0
        needed = max(_NEEDED, math.log(self._features.shape[1]) + 1)
        for count in range(min(_TRIED, self.rows.table.shape[1] // 2)):
            gains, best = self._screen(found), (needed, found)
            if not count:
                gains = np.maximum(gains, self._screen(self._fit((), blind=1)))
            for feature in np.argsort(-gains)[:_TRIED].tolist():
                if (gains[feature] < needed / 4 and not self.exceeds) or not gains[feature]:
                    break
                trial = self._fit((*found.features, feature))
                gains_enough = trial.log_likelihood > found.log_likelihood + best[0]
                if gains_enough and (self.known or not self._invents_positives(trial)):
                    likeliest = max(likeliest, trial, key=lambda each: each.log_likelihood)
                    rival = self._fit(trial.features, self.exceeds and not count, seen=count)
                    gain = trial.log_likelihood - max(rival.log_likelihood, found.log_likelihood)
                    best = max(best, (gain, trial), key=lambda pair: pair[0])
            if best[1] is found:
                break
            gained, found = gained + best[0], best[1]
        if found.features and not self.known and self._is_mirrored(found):
            found = self.random
        if found.features and not self.exceeds:
            found = self._damped(found, (needed / gained) ** 2)
        return found, likeliest

    def _invents_positives(self, labeling: Labeling) -> bool:
        """Whether many of its positives lie where hardly any row is labeled.

        Such an e is another edge of the class, which the first stage was too coarse to draw. Only a
        prior could vouch for the positives beyond it.
        """
        f, e = map(expit, labeling.log_odds(self._table(labeling.features)))
        unseen = e < _HARDLY * np.median(e[self.judges.label > 0])
        return bool(np.average(unseen, weights=self.judges.weight * f + 1e-300) > _MOST_UNSEEN)

    def _is_mirrored(self, found: Labeling) -> bool:
        """Whether f needs no more features than e has. Only a prior could then tell the two apart.

        To take the class for the labeling would turn the ranking upside down.
        """
        values, count = self._features, len(found.features)
        each = np.full(values.shape[0], 1 / values.shape[0])
        variance = _squared(values).T @ each - (values.T @ each) ** 2
        strength = self._linear.coef[:-1] ** 2 * variance
        strength[list(found.features)] = -1.0
        others = np.argsort(-strength)[:count].tolist()
        simple = self._fit((*found.features, *others), seen=count, blind=_SCORES)
        return simple.log_likelihood > found.log_likelihood - _NEEDED

    def _damped(self, found: Labeling, doubt: float) -> Labeling:
        """Drawn towards random labeling, since a narrow win may be luck and can spoil the order."""
        plain = self._fit(found.features, seen=0)
        theta, lines = found.theta.copy(), found.lines + doubt * (plain.lines - found.lines)
        theta[0, T] += doubt * (plain.ceiling - found.ceiling)
        return replace(found, theta=theta, lines=lines)

    # What was found, for all the rows

    def columns_of(self, labeling: Labeling) -> tuple[int, ...]:
        """The table's columns that its features come from."""
        return tuple(dict.fromkeys(self._smooth.origin[list(labeling.features)].tolist()))

    def _by_features(self, labeling: Labeling) -> Floats:
        coef = np.zeros((2, self._features.shape[1] + 1))
        coef[:, list(labeling.features)] = labeling.lines[:, _SCORES:-1]
        return coef

    def functions(self, labeling: Labeling) -> list[SmoothFunction]:
        """For f and for e, the log-odds without the term of z and the intercept."""
        coef = self._by_features(labeling) + np.outer(labeling.lines[:, 1], self._linear.coef)
        return [SmoothFunction(self._smooth, each, mean=self._linear.mean) for each in coef]

    def log_odds(self, labeling: Labeling) -> tuple[Floats, Floats]:
        """Each row's held-out log-odds of f and of e."""
        f, e = (
            line[0] * self.z + line[1] * self._held_linear + line[-1] for line in labeling.lines
        )
        for total, coef in zip((f, e), self._by_features(labeling), strict=True):
            if coef.any():
                total += SmoothFunction(self._smooth, coef).scores(
                    self.rows.backend, self.rows.table
                )
        return f, capped(np, e, labeling.ceiling)

    def judged(self, labeling: Labeling) -> tuple[Floats, Floats]:
        """Each judge's log-odds of f, and its log-likelihood times its weight."""
        f, e = labeling.log_odds(self._table(labeling.features))
        return f, self.judges.weight * self._likelihood().of_rows(f, e)
