"""The ask-and-tell loop."""

import copy
import warnings
from contextlib import suppress
from numbers import Integral

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from pufast._backend import HOST
from pufast._classifiers.answers import FittedState
from pufast._classifiers.base import BaseClassifier, PUClassifier
from pufast._classifiers.nnpu import NNPUClassifier
from pufast._data.arrays import as_weights
from pufast._data.folds import check_groups, group_numbers
from pufast._data.frames import rows_of
from pufast._data.labels import read_as
from pufast._data.leaks import inner_fits
from pufast._data.params import check_choice, check_count, check_rng
from pufast._data.pu_labels import PULabels
from pufast._fit.typing import Seed
from pufast._prior import PriorEstimate
from pufast._review.answers import read_answered, read_answers, refuse_labeled
from pufast._review.out_of_fold import out_of_fold
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, Floats, Given
from pufast.active._strategies import BY_VARIANCE, STRATEGIES, History, density, merit
from pufast.active._table import Pool, indexable


def _scores(model: BaseClassifier, X: Given) -> Floats:
    """Positive for the positive class."""
    return FittedState.of(model).sign * np.asarray(HOST.to_host(model.decision_function(X)), float)


def _relative_propensity(model: BaseClassifier, X: Given, labels: PULabels, z: Floats) -> Floats:
    if FittedState.of(model).propensity is None:
        return np.ones(len(z))
    e, f = HOST.to_host(model.predict_propensity(X)), sigmoid(np, z)
    if labels.censoring:
        return e / labels.label_frequency(model.prior_)
    return e * labels.population_sum(f) / labels.population_sum(f * e)


def _for_checking_the_prior(
    model: BaseClassifier, pool: Pool, y: Given, z: Floats
) -> Floats | None:
    """Scores that did not see a row's label, where that matters; None if the prior was given."""
    if not isinstance(model.prior, str | PriorEstimate) or model.label_frequency is not None:
        return None
    if not isinstance(model, PUClassifier) or hasattr(model, "coef_"):
        return z
    with warnings.catch_warnings(), suppress(ValueError):  # too few labels to hold any out
        warnings.simplefilter("ignore")  # the fit has raised them
        weight = pool.labels.weight
        return out_of_fold(model, pool.X, y, groups=pool.groups, sample_weight=weight).score
    return z


@inner_fits()
def _refit(
    last: BaseClassifier, X: Given, labels: PULabels, prior: float, groups: Array | None
) -> BaseClassifier:
    """A new model. The last one is left as it is, though a warm start goes on from it."""
    model = copy.copy(last) if getattr(last, "warm_start", False) else clone(last)
    model.set_params(prior=prior, label_frequency=None, pos_label=last.pos_label_)
    classes = FittedState.of(last).classes
    y = classes.values[np.where(labels.label > 0, classes.positive, 1 - classes.positive)]
    return model.fit(X, y, labels.weight, groups=groups)


class ActiveLearner(BaseEstimator):
    """Propose unlabeled rows to check, and learn from the answers (Han, Chen and Xu).

    `fit` is the warm-up. Then `ask` and `tell` take turns. A row's loss is its sigmoid loss as a
    negative: near 0.5 at the cut, and near 1 for a sure positive.

    Parameters
    ----------
    estimator : PU classifier, optional
        Any of pufast's, by default `NNPUClassifier`. It is cloned. A `NeuralPUClassifier` with
        ``warm_start=True`` goes on training at each fit, and any other starts anew.
    strategy : str, default="least-confidence"
        "least-confidence" asks for the losses nearest 0.5, and "uncertainty-density" prefers those
        among many similar rows. "variance" asks for the losses that varied most over all fits, and
        "window-variance" over the last ``window``. "largest-loss" asks for those nearest 1, which
        finds the most positives. "random" is the yardstick.
    window : int, default=5
    warm_up : int or "auto", default="auto"
        The number of fits before the first question: by default 1, or ``window`` for the two
        variances. Without a warm start the added fits are on resampled rows.
    random_state : int, RandomState or Generator, optional
        Orders tied rows, and seeds an estimator that has no seed.

    Attributes
    ----------
    estimator_ : PU classifier
        The latest model. Its ``prior_`` is that of the table with the answers weighted in.
    prior_ : float
        The population's prior, as the warm-up was given it or estimated it. An estimate is
        replaced while the answers refute it.
    rows_, answers_ : arrays of shape (n_told,)
        The positions that were told, in order, and their answers: 1, 0, or NaN for "cannot tell".

    Examples
    --------
    >>> from pufast import NNPUClassifier
    >>> from pufast.active import ActiveLearner
    >>> X, y = [[-3], [-2], [0], [2], [2], [3]], [0, 0, 0, 0, 1, 1]
    >>> learner = ActiveLearner(estimator=NNPUClassifier(prior=0.5), strategy="largest-loss")
    >>> learner.fit(X, y).ask(1)
    array([3])
    >>> learner.tell([3], [True]).ask(1)
    array([2])
    """

    def __init__(
        self,
        *,
        estimator: BaseClassifier | None = None,
        strategy: str = "least-confidence",
        window: int = 5,
        warm_up: int | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.estimator, self.strategy, self.window = estimator, strategy, window
        self.warm_up, self.random_state = warm_up, random_state

    def _warm_up_fits(self) -> int:
        varies = check_choice("strategy", self.strategy, STRATEGIES) in BY_VARIANCE
        window = check_count("window", self.window, least=2)
        if isinstance(self.warm_up, str) and self.warm_up == "auto":
            return window if varies else 1
        return check_count("warm_up", self.warm_up, least=1 + varies)

    def _new_model(self, seed: int) -> BaseClassifier:
        given = NNPUClassifier() if self.estimator is None else self.estimator
        if not isinstance(given, BaseClassifier):
            raise ValueError(
                f"estimator={given!r} cannot be used. Give an instance of one of pufast's "
                "classifiers. WPUClassifier(estimator=...) wraps any other classifier or pipeline."
            )
        model = clone(given)
        return model.set_params(random_state=seed) if model.random_state is None else model

    def fit(
        self, X: Given, y: Given, sample_weight: Given = None, *, groups: Given = None
    ) -> "ActiveLearner":
        """Warm up on known positives and unlabeled rows, and forget any earlier answers.

        The arguments are as for the estimator's ``fit``. X is kept, not copied: do not change it.
        """
        fits, rng = self._warm_up_fits(), check_rng(self.random_state)
        seed = int(rng.integers(2**31 - 1))
        model = self._new_model(seed).fit(X, y, sample_weight, groups=groups)
        if getattr(model, "prior_", None) is None:
            raise ValueError(
                f"Answers are weighted by the prior, but this {type(model).__name__} estimates "
                "none. Give it prior or label_frequency, or prior='bbe' to estimate it."
            )
        X = indexable(X)
        z, size = _scores(model, X), X.shape[0]
        label = read_as(HOST, y, size, FittedState.of(model).classes)
        given = as_weights(HOST, sample_weight, size)
        weight = np.ones(size) if given is None else given.copy()
        labels = PULabels(label, weight, model.scenario == "censoring")
        groups, prior = check_groups(HOST, groups, size), model.prior_
        pool = Pool(X, labels, groups, prior, np.ones(size))
        first = _for_checking_the_prior(model, pool, y, z)

        history, units = History.empty(size), np.arange(size) if groups is None else groups
        for _ in range(fits - 1):
            if getattr(model, "warm_start", False):
                model, earlier = _refit(model, X, labels, prior, groups), z
                z = _scores(model, X)
            else:
                drawn = pool.resampled(group_numbers(units), rng)
                earlier = _scores(_refit(model, X, drawn, prior, groups), X)
            history = history.after(earlier, self.window)

        self._pool = Pool(
            X, labels, groups, prior, _relative_propensity(model, X, labels, z), first
        )
        self._history, self._order = history.after(z, self.window), rng.permutation(size)
        self._seed = seed
        self._density: Floats | None = None
        self.estimator_, self.prior_ = model, prior
        self.rows_: Array = np.zeros(0, np.intp)
        self.answers_ = np.zeros(0)
        return self

    def _check_fitted(self) -> None:
        if not hasattr(self, "estimator_"):
            raise NotFittedError("This ActiveLearner has not warmed up yet. Call fit first.")

    def ask(self, n_rows: int = 1) -> Array:
        """The positions in X of the unlabeled rows that are most worth checking, best first.

        There are fewer when the rows run out. Until `tell`, asking again gives the same rows.
        """
        self._check_fitted()
        n_rows, pool = check_count("n_rows", n_rows), self._pool
        strategy, labels = check_choice("strategy", self.strategy, STRATEGIES), pool.labels
        if strategy in BY_VARIANCE and self._history.count < 2:
            raise ValueError(
                f"strategy={strategy!r} needs the losses of two fits, but there has been one. Call "
                "fit with this strategy set, or tell some answers first."
            )
        if strategy == "uncertainty-density" and self._density is None:
            weight = labels.weighted(np.ones(len(labels.label)))
            self._density = density(pool.X, labels.label, weight, self.estimator_, self._seed)
        still_open = labels.weighted(1 - labels.label) > 0
        still_open[self.rows_] = False
        rows = self._order[still_open[self._order]]
        merits = merit(strategy, self._history, self._density)[rows]
        return rows[np.argsort(-merits, kind="stable")[:n_rows]]

    def tell(self, rows: Given, answers: Given) -> "ActiveLearner":
        """Take the true classes of some unlabeled rows, and fit again.

        With no rows it only fits again, which trains a warm-started network further. If it fails,
        the learner stays as it was.

        Parameters
        ----------
        rows : array of integers
            Positions in X. They need not come from `ask`, but must not have been picked by their
            class. Telling a row again corrects its answer.
        answers : array of the same length
            True for a positive and False for a negative, or the two values of y, which come first
            if ``pos_label`` is False. None or NaN marks a row that nobody could tell, which is not
            asked about again.
        """
        self._check_fitted()
        pool, last = self._pool, self.estimator_
        window = check_count("window", self.window, least=2)
        rows = read_answered(rows, len(self._order), "rows")
        refuse_labeled(rows, pool.labels.label, "fit")
        answers = read_answers(answers, len(rows), FittedState.of(last).classes)
        known = np.full(len(self._order), np.nan)
        known[self.rows_], known[rows] = self.answers_, answers
        told = np.append(self.rows_, rows[~np.isin(rows, self.rows_)])

        pool = pool.in_light_of(told, known[told])
        positions, labels, prior = pool.with_answers(told, known[told])
        groups = None if pool.groups is None else pool.groups[positions]
        if groups is None and isinstance(last.cv, Integral):
            groups = positions  # a copy must not vouch for its row across folds
        model = _refit(last, rows_of(pool.X, positions), labels, prior, groups)
        self._history = self._history.after(_scores(model, pool.X), window)
        self.estimator_, self.rows_, self.answers_ = model, told, known[told]
        self.prior_ = pool.prior
        return self
