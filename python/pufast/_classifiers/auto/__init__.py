"""PU learning when nobody knows how the labeled positives were chosen."""

from dataclasses import dataclass
from typing import ClassVar

from pufast._backend import Backend, deliver
from pufast._classifiers.auto.coefficients import fit_coefficients
from pufast._classifiers.auto.evidence import MECHANISMS, explain
from pufast._classifiers.auto.flexible import fit_flexibly
from pufast._classifiers.base import PUClassifier
from pufast._data import stored
from pufast._fit.context import FitContext
from pufast._models.base import Fit
from pufast._prior import warn_of_assumed_randomness
from pufast._prior.estimation import revised
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, Given


@dataclass(kw_only=True, eq=False, repr=False)
class AutoPUClassifier(PUClassifier):
    """Find out how the positives were labeled, and correct for it.

    It first fits the labels with a flexible model. It then asks whether they are better explained
    as P(labeled | x) = f(x) e(x), where f is the classifier and the propensity e rises or falls
    with f's score ("gap") or depends on a few columns ("attributes"). If not, e is constant
    ("random"). Only held-out labels count as evidence, and f is calibrated on held-out scores.

    Give the prior if you know it. Without it, labeling that favours the clearest positives cannot
    be told from random labeling of fewer positives.

    Parameters
    ----------
    (shared parameters)

    Attributes
    ----------
    mechanism_ : {"random", "gap", "attributes"}
        The way of labeling that was chosen.
    propensity_columns_ : tuple
        The names, or positions, of the columns that labeling was found to depend on.
    evidence_ : tuple
        For each mechanism that was fitted: ``mechanism``, ``alpha``, its held-out
        ``log_likelihood`` less that of random labeling, the ``standard_error`` of that, and the
        share of rows that it ``reclassified``.
    explanation_ : str
        The choice and its grounds, in plain sentences.
    (shared attributes)

    Examples
    --------
    >>> from pufast import AutoPUClassifier
    >>> from pufast.datasets import label_positives, make_two_gaussians
    >>> X, truth, p = make_two_gaussians(5000, prior=0.3, return_posterior=True, random_state=0)
    >>> y = label_positives(truth, 0.3, mechanism="hardest", posterior=p, random_state=0)
    >>> AutoPUClassifier(prior=0.3, random_state=0).fit(X, y).mechanism_
    'gap'
    """

    _for_biased_labels: ClassVar[bool] = True

    __pufast_stored__: ClassVar[stored.Fields] = {
        "propensity": stored.OrNone(stored.FUNCTION),
        "mechanism_": stored.Choice(MECHANISMS),
        "evidence_": stored.Tuple(stored.Is(("evidence",))),
        "propensity_columns_": stored.Tuple(stored.Plain()),
        "explanation_": stored.TEXT,
    }

    def predict_propensity(self, X: Given) -> Array:
        """The chance that each row is labeled if it is positive.

        Under case-control it is known only up to a factor.
        """

        def finish(backend: Backend, u: Array) -> Array:
            if self._propensity is None:
                return deliver(backend, backend.xp.full(len(u), self._label_frequency), X)
            return deliver(backend, sigmoid(backend.xp, u), X)

        self._check_fitted()
        return self._score_rows(X, self._propensity or self._decision, finish)

    def _solve(self, context: FitContext, **per_row: Given) -> tuple[Fit, float]:
        self.prior_ = prior = self._needed_prior(context, warns=False)
        alpha = context.model.chosen_alpha(context.labels.total)
        estimated = self._prior_estimate is not None
        if context.model.has_coefficients:
            fixed_alpha = not isinstance(self.alpha, str)
            outcome = fit_coefficients(context, prior, alpha, fixed_alpha, known=not estimated)
        else:
            outcome = fit_flexibly(context, prior, alpha, known=not estimated)
        if self._prior_estimate is not None and outcome.revised_prior is not None:
            self._prior_estimate = revised(
                self._prior_estimate, context.labels, outcome.revised_prior
            )
            self.prior_ = prior = self._prior_estimate.prior
        elif isinstance(self.prior, str) and estimated:
            warn_of_assumed_randomness(type(self).__name__, prior)
        self.calibrated_, self.alpha_, self._propensity = True, outcome.alpha, outcome.propensity
        self.mechanism_, self.evidence_ = outcome.mechanism, outcome.evidence
        self.propensity_columns_ = tuple(dict.fromkeys(map(context.table.name_of, outcome.columns)))
        self.explanation_ = explain(outcome, self.propensity_columns_, prior, estimated)
        context.options.solver.say(self.explanation_)
        return outcome.fit, 0.0
