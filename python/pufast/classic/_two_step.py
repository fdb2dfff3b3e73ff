"""Two-step learning: mine reliable negatives, then learn from them and the known positives."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from pufast._data import stored
from pufast._data.params import check_choice, check_number
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import weights_at_or_above
from pufast._fit.context import FitContext
from pufast._models.base import Fit, Learner
from pufast._models.ratio_sample import column_sums
from pufast._utils.typing import Array, Given
from pufast._utils.warn import warn
from pufast.classic._base import PriorFreeClassifier
from pufast.classic._biased import costed

_OWN, _OTHER = 16.0, 4.0  # the published weights of the two classes in a Rocchio prototype


def _balanced(learner: Learner, labels: PULabels) -> Fit:
    return learner.fit(labels.label, costed(labels, labels.unlabeled / labels.labeled).weight)


def below_spies(context: FitContext, learner: Learner, noise: float) -> Array:
    """The labeled rows of each fold in turn hide among the unlabeled, and the folds then vote."""
    labels, xp = context.labels, context.backend.xp
    votes, voters = xp.zeros(len(labels.label)), 0
    for _, test in context.folds():
        spies = labels.label * test
        if not bool((weight := labels.weighted(spies)).any()):
            continue
        hidden = PULabels(labels.label - spies, labels.weight, labels.censoring)
        scores = _balanced(learner, hidden).scores()
        values, above = weights_at_or_above(xp, scores[weight > 0], weight[weight > 0])
        least = float(values[int((above >= (1 - noise - 1e-12) * above[-1]).argmax())])
        votes += scores < least - 1e-9  # a copy of that spy is not below it
        voters += 1
    if not voters:
        raise ValueError(
            "cv holds out no labeled row, so there is no spy. Use a splitter that shuffles or "
            "stratifies, or give cv a number of folds."
        )
    return votes > voters / 2


def nearer_unlabeled_prototype(context: FitContext) -> Array:
    """By cosine, about the columns' mean if they are standardised and otherwise about 0."""
    backend, labels, scale = context.backend, context.labels, context.model.kernel_scale
    origin = context.table.columns.mean * context.options.model.standardize
    table, centre = context.table.values, backend.to_device(origin[None])
    squares = backend.kernels.distances(table, centre, scale)[:, 0]
    inverse = (squares > 0) / backend.xp.sqrt(backend.xp.maximum(squares, 1e-300))
    matrix, means = backend.matrix(table), []
    scale = np.ones(len(origin)) if scale is None else scale
    for side, size in ((labels.label, labels.labeled), (1 - labels.label, labels.unlabeled)):
        weight = labels.weighted(side * inverse) / size
        means.append((column_sums(matrix, weight) - float(weight.sum()) * origin) * scale)
    prototypes = (_OWN * own - _OTHER * other for own, other in (means, means[::-1]))
    positive, negative = (vector / (np.linalg.norm(vector) or 1.0) for vector in prototypes)
    coef = (positive - negative) * scale
    return matrix.scores(np.append(coef, -coef @ origin)) < 0


@dataclass(kw_only=True, eq=False, repr=False)
class TwoStepClassifier(PriorFreeClassifier):
    """Find unlabeled rows that are surely negative, and learn them against the known positives.

    Assumes that the classes hardly overlap, and needs no prior. If one is given, the cut is where
    that share of the population is positive. ``predict_proba`` is not a probability.

    The mining is part of ``fit``, so cross-validation judges it too. A score on the mined rows
    would flatter: they are chosen to be easy, even in pure noise.

    Parameters
    ----------
    method : {"spies", "rocchio"}, default="spies"
        Take the rows that score below labeled rows hidden among them (Liu, Lee, Yu and Li 2002),
        with the labeled rows of each fold of ``cv`` as spies in turn. Or take those nearer to the
        unlabeled rows' prototype than to the positives' (Li and Liu 2003); for the published
        cosine on text, set ``standardize=False``.
    noise : float, default=0.1
        The share of the spies that may score below the threshold.
    estimator : classifier, optional
        Any scikit-learn classifier, in place of ``model``.
    (shared parameters)

    Attributes
    ----------
    reliable_negative_ : boolean array of shape (n_rows,)
        The training rows that were mined. ``prior_`` is None unless a prior was given or its
        method named.
    estimator_ : classifier
        The last fit of ``estimator``, if one was given.
    (shared attributes)

    Examples
    --------
    >>> from pufast.classic import TwoStepClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> TwoStepClassifier(method="rocchio").fit(X, y).reliable_negative_
    array([ True,  True,  True, False, False, False])
    """

    method: str = "spies"
    noise: float = 0.1
    estimator: BaseEstimator | None = None

    __pufast_stored__: ClassVar[stored.Fields] = {
        "reliable_negative_": stored.Array("rows", "bool")
    }

    def _check_own_arguments(self) -> None:
        check_choice("method", self.method, ("spies", "rocchio"))
        check_number("noise", self.noise, 0, 1, "[)")
        if self.method == "rocchio":
            self._warn_unused(("noise",), "with method='rocchio'")
        elif self.estimator is not None:
            self._warn_unused(("standardize",), "beside estimator")

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        labels, prior = context.labels, self._optional_prior(context)
        self.alpha_ = context.model.chosen_alpha(2 * min(labels.labeled, labels.unlabeled))
        learner = context.model.learner(self.alpha_)
        unlabeled = labels.weighted(1 - labels.label) > 0
        if self.method == "spies":
            reliable = unlabeled & below_spies(context, learner, self.noise)
        else:
            reliable = unlabeled & nearer_unlabeled_prototype(context)
        self.reliable_negative_ = context.backend.to_host(reliable)
        if not self.reliable_negative_.any():
            warn(
                "No unlabeled row is a reliable negative, so all of them were taken as negatives. "
                "The labeled rows look like the others: give columns that tell more."
            )
            reliable = unlabeled
        fit = _balanced(learner, labels.reweighted(labels.label + reliable))
        return fit, 0.0 if prior is None else self._cut_at_prior(context, fit.scores(), prior)
