"""One PU classifier for each of many labels."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain
from numbers import Integral

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from pufast._backend import HOST, deliver, prediction_device, use_backend
from pufast._classifiers.auto import AutoPUClassifier
from pufast._classifiers.base import PUClassifier, check_arguments
from pufast._classifiers.prediction import answers_of_each
from pufast._classifiers.together import fitting_beside, in_step
from pufast._data.arrays import as_weights
from pufast._data.frames import is_pandas, match_columns
from pufast._data.label_table import label_names, labeled_positions
from pufast._data.params import check_choice, check_rng
from pufast._data.ranking import roc_auc
from pufast._fit.checks import warn_unused
from pufast._fit.options import FitOptions
from pufast._fit.typing import Seed
from pufast._models.contributions import as_dense
from pufast._multilabel.notices import Notices, named
from pufast._multilabel.problems import BACKGROUNDS, Problems
from pufast._multilabel.ranking import LabelRanking, rank_label
from pufast._prior import Prior
from pufast._solvers.steps import Steps
from pufast._utils.progress import shown_if_slow
from pufast._utils.rollback import restored_on_failure
from pufast._utils.typing import Array, Given
from pufast._utils.warn import AssumedRandomnessWarning, warn

Opener = Callable[[FitOptions], AbstractContextManager[Problems]]


@dataclass(kw_only=True, eq=False, repr=False)
class MultiLabelPUClassifier(ClassifierMixin, BaseEstimator):
    """Learn many labels over one table, each from its own known positives.

    The table is read and encoded once. The fits share its features and, where they can, its passes.

    Parameters
    ----------
    estimator : pufast classifier, optional
        It is cloned for each label. By default that of `rank`,
        ``AutoPUClassifier(model="ensemble")``.
    background : {"all", "unlabeled", "labeled"}, default="all"
        Which rows are unlabeled for a label: all the others, those with no label at all, or those
        with another label. The last cancels a bias that all labels share, such as where people
        looked. The first is the censoring scenario, and the others are case-control.
    prior : float, "auto", or a list or a dict with one for each label, default="auto"
        The share of positives among all rows or, under case-control, in the background.
    device, n_jobs, random_state, verbose
        As for any classifier. These and ``prior`` replace the estimator's own, unless they are left
        at their defaults. A label whose prior is "auto" or is not given gets the estimator's.

    Attributes
    ----------
    labels_ : array of shape (n_labels,)
        The names of Y's columns, or their positions.
    estimators_ : list
        Each label's fitted classifier, or None if it was skipped.
    skipped_ : tuple
        The labels that had under three known positives, or under three unlabeled rows. Every row
        gets the same score for such a label, which follows its share of labeled rows.
    prior_ : array of shape (n_labels,)
        The prior that was used. Where none was, it is the share of labeled rows.
    classes_ : array of shape (n_labels,)
        The labels' positions, as in scikit-learn's multi-label classifiers. With one label it is
        [0, 1], which is what its scorers expect.

    Examples
    --------
    >>> from pufast import MultiLabelPUClassifier, UPUClassifier
    >>> X = [[-3], [-2], [-2], [-1], [1], [2], [2], [3]]
    >>> Y = [[1, 0], [1, 0], [1, 0], [0, 0], [0, 0], [0, 1], [0, 1], [0, 1]]
    >>> model = MultiLabelPUClassifier(estimator=UPUClassifier(), prior=0.5).fit(X, Y)
    >>> model.predict([[-1], [1]])
    array([[1, 0],
           [0, 1]])
    """

    estimator: PUClassifier | None = None
    background: str = "all"
    prior: Prior | Sequence[Prior] | Mapping[Hashable, Prior] = "auto"
    device: str = "auto"
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: bool | int = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class, tags.classifier_tags.multi_label = False, True
        tags.target_tags.single_output, tags.target_tags.multi_output = False, True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    # Fitting

    def _template(self) -> PUClassifier:
        """The estimator as each label gets it, but for the prior."""
        check_choice("background", self.background, BACKGROUNDS)
        if not isinstance(self.estimator, PUClassifier | None):
            raise ValueError(
                f"estimator={self.estimator!r:.80} cannot be used. Give an instance of one of "
                "pufast's classifiers of tables, such as UPUClassifier(). For a pipeline, make "
                "MultiLabelPUClassifier its last step."
            )
        model = clone(self.estimator or AutoPUClassifier(model="ensemble"))
        if self.background == "all" and model.scenario == "case-control":
            warn_unused("The estimator's scenario", "with background='all', which is censoring")
        model.scenario = "censoring" if self.background == "all" else "case-control"
        for name in ("device", "n_jobs", "random_state", "verbose"):
            if getattr(self, name) != getattr(MultiLabelPUClassifier, name):
                setattr(model, name, getattr(self, name))
        if not isinstance(model.random_state, Integral):  # so that no label's draws move another's
            model.random_state = int(check_rng(model.random_state).integers(2**31 - 1))
        return model

    def _priors(self, names: list[Hashable]) -> list[Prior]:
        prior = self.prior
        if isinstance(prior, Mapping) or is_pandas(prior):
            given = dict(prior.items())
            if strays := [name for name in given if name not in names]:
                raise ValueError(f"prior names {named(strays)}, which Y lacks. Use Y's columns.")
            return [given.get(name, "auto") for name in names]
        if isinstance(prior, str) or not np.iterable(prior):
            return [prior] * len(names)
        if len(priors := list(prior)) != len(names):
            raise ValueError(
                f"prior has {len(priors)} values, but Y has {len(names)} labels. Give one value, "
                "or one for each label."
            )
        return priors

    def _fit(
        self, X: Given, Y: Given, sample_weight: Given, groups: Given, ranks: bool
    ) -> dict[Hashable, LabelRanking]:
        @contextmanager
        def opener(options: FitOptions) -> Iterator[Problems]:
            with use_backend(options.device, options.n_jobs, X) as backend:
                yield Problems.read(backend, options, self.background, X, Y, sample_weight, groups)

        return self._fit_opened(opener, ranks)

    def _fit_opened(self, opener: Opener, ranks: bool) -> dict[Hashable, LabelRanking]:
        rankings: dict[Hashable, LabelRanking] = {}
        template, notices = self._template(), Notices()
        options = check_arguments(template)

        def fitting(at: int) -> Steps[None]:
            model, name = clone(template).set_params(pos_label=None), problems.names[at]
            if not (isinstance(priors[at], str) and priors[at] == "auto"):
                model.set_params(prior=priors[at], label_frequency=None)
            options.solver.announce(f"Fitting label {at + 1:,} of {len(models):,}")
            data = problems.data(at)
            fit, cut = yield from fitting_beside(model, *data, context_type=problems.context_type)
            models[at] = model
            if ranks:
                rankings[name] = rank_label(problems, at, model, fit, cut)

        with restored_on_failure(self), opener(options) as problems:
            priors, skipped = self._priors(problems.names), _skipped(problems)
            models: list[PUClassifier | None] = [None] * len(priors)
            _ = problems.whole
            fitted = [at for at in range(len(models)) if at not in skipped]
            fits = (notices.of(problems.names[at], fitting(at)) for at in fitted)
            in_step(fits, problems.shape_here)
            match_columns(self, problems.raw.given)
            self._keep(problems, models)
        notices.issue(*(AssumedRandomnessWarning,) * ranks)
        return {name: rankings[name] for name in problems.names if name in rankings}

    def _keep(self, problems: Problems, models: list[PUClassifier | None]) -> None:
        self.n_features_in_, shares = problems.raw.shape[1], problems.shares()
        self.estimators_, self.classes_ = models, np.arange(max(len(models), 2))
        self.labels_ = np.fromiter(problems.names, object, len(models))
        used = [getattr(model, "prior_", None) for model in models]
        self.prior_ = np.array([prior or share for prior, share in zip(used, shares, strict=True)])

    def fit(
        self, X: Given, Y: Given, sample_weight: Given = None, *, groups: Given = None
    ) -> "MultiLabelPUClassifier":
        """Learn each label from its known positives and its background.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_columns)
        Y : array, sparse matrix or data frame of shape (n_rows, n_labels)
            1 where a row is known to have a label, and 0 or a blank everywhere else.
        sample_weight, groups : arrays of shape (n_rows,), optional
            As for any classifier.
        """
        self._fit(X, Y, sample_weight, groups, ranks=False)
        return self

    def fit_rank(
        self, X: Given, Y: Given, sample_weight: Given = None, *, groups: Given = None
    ) -> dict[Hashable, LabelRanking]:
        """`fit`, and rank the table's own rows, each by models that did not see it.

        Returns
        -------
        dict
            For each label that was not skipped, an object with the ``order``, ``probability``,
            ``n_hidden``, ``interval``, ``basis`` and ``caveats`` of `rank`, and each row's
            ``score``. The order has every row that lacks the label, and the count is of the
            label's background. ``probability`` is None if the estimator gives none.
        """
        with shown_if_slow():
            return self._fit(X, Y, sample_weight, groups, ranks=True)

    # Predicting

    def _fitted(self) -> dict[int, PUClassifier]:
        if not hasattr(self, "estimators_"):
            raise NotFittedError("This MultiLabelPUClassifier is not fitted yet. Call fit first.")
        return {at: model for at, model in enumerate(self.estimators_) if model is not None}

    @property
    def skipped_(self) -> tuple[Hashable, ...]:
        fitted = self._fitted()
        return tuple(name for at, name in enumerate(self.labels_) if at not in fitted)

    def _answers(self, X: Given, kind: str, of_skipped: Callable[[Array], Array]) -> Array:
        """``of_skipped`` gives a skipped label's answer from its score."""
        fitted = self._fitted()
        first = next(iter(fitted.values()))
        n_jobs = first.n_jobs if self.n_jobs is None else self.n_jobs
        with use_backend(prediction_device(first.device), n_jobs, X) as backend:
            constant = backend.to_device(of_skipped(logit(self.prior_)))
            found = answers_of_each(backend, fitted.values(), X, kind)
            one = next(found)
            answers = backend.xp.zeros((len(one), 1), constant.dtype) + constant
            for at, column in zip(fitted, chain([one], found), strict=True):
                answers[:, at] = column
            return deliver(backend, answers, X)

    def decision_function(self, X: Given) -> Array:
        """Each row's unclipped score for each label. Above 0 means that it has the label."""
        return self._answers(X, "score", lambda z: z)

    def predict(self, X: Given) -> Array:
        """1 for each label that a row truly has, and 0 for the others."""
        return self._answers(X, "class", lambda z: (z > 0).astype(int))

    def predict_proba(self, X: Given) -> Array:
        """The probability that each row truly has each label.

        For an estimator whose ``calibrated_`` is false, it is only a score with 0.5 at the cut.
        """
        return self._answers(X, "probability", expit)

    def hidden_positive_proba(self, X: Given) -> Array:
        """The chance that each row has each label, given that it is not known to."""
        return self._answers(X, "hidden", lambda z: np.minimum(expit(z), expit(-z)))

    def contributions(self, X: Given) -> Array:
        """Each label's ``contributions``, in one array: (n_rows, n_labels, n_columns + 1)."""
        found = {at: as_dense(model.contributions(X)) for at, model in self._fitted().items()}
        size, width = next(iter(found.values())).shape
        terms = np.zeros((size, len(self.prior_), width))
        terms[:, :, -1] = logit(self.prior_)
        for at, each in found.items():
            terms[:, at] = each
        return terms

    def score(self, X: Given, Y: Given, sample_weight: Given = None) -> float:
        """The ROC AUC of labeled against other rows, as a mean over the labels that have both."""
        scores = HOST.to_host(self.decision_function(X))
        size, count = scores.shape
        labeled = labeled_positions(HOST, Y, size, getattr(self.estimator, "pos_label", None))
        names, known = label_names(Y, len(labeled)), self.labels_.tolist()
        by_position = not hasattr(Y, "columns") or (
            known == list(range(count)) and set(names) != set(known)
        )
        if len(names) != count or (names != known and not by_position):
            raise ValueError(
                f"Y has {named(names)}, but the model has {named(known)}. Use those, in that order."
            )
        weight = as_weights(HOST, 1.0 if sample_weight is None else sample_weight, size)
        assert weight is not None
        areas = []
        for z, rows in zip(scores.T, labeled, strict=True):
            positive = np.bincount(rows, weight[rows], size)
            if positive.any() and (weight - positive).any():
                areas.append(roc_auc(np, z, positive, weight - positive))
        if not areas:
            raise ValueError("No label of Y has both labeled and other rows. Score more rows.")
        return float(np.mean(areas))


def fit_problems(model: MultiLabelPUClassifier, opener: Opener) -> None:
    """`fit`, on data that the caller reads in its own way."""
    model._fit_opened(opener, ranks=False)  # noqa: SLF001


def _skipped(problems: Problems) -> dict[int, str]:
    """The labels that cannot be fitted, with a warning. If that is all of them, an error."""
    skipped, sentences = dict(problems.shortages()), []
    for cause in dict.fromkeys(skipped.values()):
        names = [problems.names[at] for at, each in skipped.items() if each == cause]
        sentences.append(cause.format(named(names)))
    if len(skipped) == len(problems.names):
        raise ValueError(" ".join(["No label can be fitted.", *sentences]))
    for sentence in sentences:
        warn(f"{sentence} Until then such a label is skipped, and every row gets one score for it.")
    return skipped
