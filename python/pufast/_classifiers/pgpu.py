"""Relabeling by the probabilistic gap."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, clone

from pufast._classifiers.base import PUClassifier
from pufast._classifiers.wpu import hidden_probability, labeling_scores
from pufast._data import stored
from pufast._data.params import check_count, check_number
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import cut_at_share, mean_of_lowest
from pufast._fit.context import FitContext
from pufast._models.base import Fit, Learner
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, Given
from pufast.density_ratio import KMM
from pufast.density_ratio._base import expansion_of, fit_tables

if TYPE_CHECKING:
    from torch import Tensor

_RULES = ("prior", "smallest", "cv")
_LABELED_ABOVE = (0.98, 0.95, 0.9, 0.8, 0.7, 0.6, 0.45)  # the boundaries that "cv" tries
_CENTRES = 64  # more give the classifier nothing, and cost time as their square
# KMM stores features of its rows, so on a long table it sees this many kept rows and this many of
# the population, and then weights the rest.
_MATCHED_ROWS = 100_000

_Vector = TypeVar("_Vector", Array, "Tensor")


def relabel(label: _Vector, gap: _Vector, boundary: float) -> tuple[_Vector, _Vector]:
    """Masks of the rows that become positive, and of those that become negative."""
    positive = (label > 0) | (gap > 0)
    return positive, ~positive & (gap <= boundary)


@dataclass(kw_only=True, eq=False, repr=False)
class PGPUClassifier(PUClassifier):
    """Keep the rows whose class is clear, reweight them to match the population, and classify.

    Assumes that the positives nearest to the class boundary are the least likely to be labeled
    (He, Liu, Webb and Tao 2018). A row's gap is 2 P(labeled | x) - 1. Labeled rows and rows with a
    gap above 0 become positive, unlabeled rows at or below the boundary become negative, and the
    rest are dropped. ``predict_proba`` is not a probability.

    Parameters
    ----------
    boundary : {"prior", "smallest", "cv"} or float in [-1, 0], default="prior"
        The gap that a share ``prior`` of the population exceeds; the mean of the labeled rows'
        ``n_smallest`` smallest gaps, which is the published rule and fails where the classes
        overlap; or the one that does best on held-out rows. It is never above 0.
    n_smallest : int, default=3
    kmm : bool or KMM, default=True
        Weight the kept rows by kernel mean matching, on 64 kernel centres or with this instance's
        settings.
    estimator : classifier, optional
        Any scikit-learn classifier, in place of ``model``.
    (shared parameters)

    Attributes
    ----------
    gap_ : array of shape (n_rows,)
        Each training row's gap.
    boundary_ : float
    relabeled_ : int8 array of shape (n_rows,)
        1 for a row made positive, -1 for one made negative, and 0 for one dropped.
    weights_ : array of shape (n_rows,)
        What the last fit multiplies each row's weight by, and 0 for a dropped row.
    estimator_ : classifier
        The last fit of ``estimator``, if one was given.
    (shared attributes)

    Examples
    --------
    >>> from pufast import PGPUClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> PGPUClassifier(prior=0.5, random_state=0).fit(X, y).relabeled_
    array([-1, -1, -1,  0,  1,  1], dtype=int8)
    """

    boundary: float | str = "prior"
    n_smallest: int = 3
    kmm: bool | KMM = True
    estimator: BaseEstimator | None = None

    _for_biased_labels: ClassVar[bool] = True

    __pufast_stored__: ClassVar[stored.Fields] = {
        "prior_": stored.OrNone(stored.SHARE),
        "boundary_": stored.Number(),
        "gap_": stored.Array("rows"),
        "relabeled_": stored.Array("rows", "int8", -1, 1),
        "weights_": stored.Array("rows", low=0),
    }

    def _check_own_arguments(self) -> None:
        if not (isinstance(self.boundary, str) and self.boundary in _RULES):
            check_number("boundary", self.boundary, -1, 0, "[]", also="'prior', 'smallest' or 'cv'")
        check_count("n_smallest", self.n_smallest)
        if self.boundary != "smallest":
            self._warn_unused(("n_smallest",), "unless boundary='smallest'")
        if not isinstance(self.kmm, bool | np.bool_ | KMM):
            raise ValueError(
                f"kmm={self.kmm!r} cannot be used. Give True, False or a pufast.density_ratio.KMM."
            )

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        labels, to_host = context.labels, context.backend.to_host
        needed = self.boundary == "prior" or not labels.censoring
        self.prior_ = self._needed_prior(context) if needed else self._prior_choice.given(labels)
        self.alpha_ = context.model.chosen_alpha(labels.total)
        self.calibrated_ = False
        learner = context.model.learner(self.alpha_)

        gap = self._gap(context, labeling_scores(context, learner))
        if isinstance(self.boundary, str):  # a rule always leaves one row to be made negative
            lowest = float(gap[labels.weighted(1 - labels.label) > 0].min())
            self.boundary_ = min(0.0, max(lowest, self._apply_rule(context, learner, gap)))
        else:
            self.boundary_ = float(self.boundary)
        fit, relabeled, weights = self._refit(context, labels, learner, gap, self.boundary_)
        if fit is None:
            raise ValueError(
                f"No unlabeled row has a gap at or below the boundary, {self.boundary_:.3g}, so "
                "none can be made negative. Raise boundary, or use boundary='prior'; if over half "
                "of all rows are labeled, take another method."
            )
        self.gap_, self.weights_ = to_host(gap), to_host(weights)
        self.relabeled_ = to_host(relabeled.astype(np.int8))
        return fit, 0.0

    def _gap(self, context: FitContext, log_odds: Array) -> Array:
        labels, xp = context.labels, context.backend.xp
        if self.prior_ is None or labels.censoring:
            return 2 * sigmoid(xp, log_odds) - 1
        c = labels.label_frequency(self.prior_)
        return 2 * c * hidden_probability(xp, log_odds, c) - 1

    def _apply_rule(self, context: FitContext, learner: Learner, gap: Array) -> float:
        labels = context.labels
        if self.boundary == "prior":
            assert self.prior_ is not None
            return cut_at_share(context.backend, gap, labels.population_weight, self.prior_)
        labeled = labels.weighted(labels.label)
        if self.boundary == "smallest":
            evidence = labeled * labels.rows_per_weight
            return mean_of_lowest(context.backend, gap, evidence, self.n_smallest)

        candidates = {
            min(0.0, cut_at_share(context.backend, gap, labeled, share)) for share in _LABELED_ABOVE
        }
        return self._cross_validate(context, learner, gap, sorted(candidates))

    def _cross_validate(
        self, context: FitContext, learner: Learner, gap: Array, candidates: list[float]
    ) -> float:
        """The candidate with the best held-out estimate of accuracy, or without a prior r²/m."""
        labels = context.labels

        def sizes(rows: Array) -> list[float]:
            return [float(labels.weighted(labels.label * rows).sum()), labels.population_sum(rows)]

        totals, hits = np.zeros(2), np.zeros((len(candidates), 2))
        for train, test in context.folds():
            seen = labels.reweighted(train.astype(float))
            if not context.model.memorizes:  # if it does, the gaps are already out of fold
                gap = self._gap(context, learner.fit(seen.label, seen.weight).scores())
            totals += sizes(test)
            for position, boundary in enumerate(candidates):
                fit = self._refit(context, seen, learner, gap, boundary)[0]
                hits[position] += sizes(test if fit is None else test & (fit.scores() > 0))
        recall, share = (hits / np.maximum(totals, 1e-300)).T
        if self.prior_ is None:
            return candidates[int(np.argmax(recall**2 / np.where(share > 0, share, np.inf)))]
        return candidates[int(np.argmax(2 * self.prior_ * recall - share))]

    def _refit(
        self, context: FitContext, labels: PULabels, learner: Learner, gap: Array, boundary: float
    ) -> tuple[Fit | None, Array, Array]:
        """The classifier, or None if no row is negative; the new labels; and the weights."""
        positive, negative = relabel(labels.label, gap, boundary)
        relabeled = positive.astype(float) - negative
        kept = labels.weighted(positive | negative) > 0
        weights = kept.astype(float)
        if not labels.censoring:
            weights *= 1 + labels.label * (self._labeled_weight(labels, positive) - 1)
        if not bool((kept & negative).any()):
            return None, relabeled, weights
        if self.kmm:
            matched = labels
            if not labels.censoring:
                matched = labels.reweighted(context.backend.xp.where(kept, weights, 1.0))
            weights[kept] *= self._match(context, matched, kept)
        return learner.fit(positive.astype(float), labels.weighted(weights)), relabeled, weights

    def _labeled_weight(self, labels: PULabels, positive: Array) -> float:
        """Under case-control |L| is arbitrary, and must not set the balance of the classes.

        L stands in for the positives of M that the gap leaves out. It is given a quarter of their
        weight, and KMM supplies the rest where M has rows to match.
        """
        assert self.prior_ is not None
        expected = self.prior_ * labels.unlabeled
        found = labels.population_sum(positive)
        return min(1.0, max(expected - found, expected / 10) / (4 * labels.labeled))

    def _match(self, context: FitContext, labels: PULabels, kept: Array) -> Array:
        """The weights that make the kept rows resemble the population."""
        backend, table, population = context.backend, context.table.values, labels.population_weight
        matcher = clone(self.kmm) if isinstance(self.kmm, KMM) else KMM(n_components=_CENTRES)
        if matcher.device not in ("auto", backend.name):
            raise ValueError(
                f"kmm asks for device={matcher.device!r}, but this fit runs on {backend.name!r}. "
                "Set device on the classifier, and leave the KMM's at 'auto'."
            )
        if matcher.random_state is None:
            matcher.set_params(random_state=int(context.rng.integers(2**31 - 1)))

        fit = partial(fit_tables, matcher, backend, scale=context.model.kernel_scale)
        low_rank = matcher.solver != "exact"
        if low_rank and len(kept) <= 2 * _MATCHED_ROWS:
            # With a weight of 0 on the dropped rows, one table and its features serve both sides.
            of_kept = labels.weighted(kept.astype(float))
            return fit(table, table, source_weight=of_kept, target_weight=population)[kept]

        def draw(size: int) -> Array:
            positions = context.rng.choice(size, _MATCHED_ROWS, replace=False)
            return backend.to_device(np.sort(positions))

        rows = backend.xp.flatnonzero(kept)
        source, target = rows, table
        sampled = low_rank and len(rows) > _MATCHED_ROWS
        if sampled:
            source, drawn = rows[draw(len(rows))], draw(len(labels.label))
            target, population = target[drawn], None if population is None else population[drawn]
        weight = None if labels.weight is None else labels.weight[source]
        weights = fit(table[source], target, source_weight=weight, target_weight=population)
        if not sampled:
            return weights
        return expansion_of(matcher).scores(backend, table)[rows].clip(0, matcher.B)
