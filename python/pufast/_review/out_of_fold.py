"""Scores of every row by a model that has not seen it, for lists and figures that are honest."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import cast

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from pufast._backend import HOST
from pufast._classifiers.answers import FittedState
from pufast._classifiers.base import PUClassifier, fit_opened, hidden_of_scores, opener_of
from pufast._data.copies import units_of
from pufast._data.folds import FEWEST, group_numbers, split
from pufast._data.frames import rows_of
from pufast._data.leaks import inner_fits
from pufast._data.params import check_rng
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import lead_over_luck
from pufast._fit.options import model_named
from pufast._models.base import Fit
from pufast._prior import PriorChoice, PriorEstimate, estimate_prior
from pufast._review.rows import Indexable, as_indexable, read_rows, spaced_rows
from pufast._utils.progress import announce
from pufast._utils.typing import Array, Floats, Given
from pufast._utils.warn import warn
from pufast.metrics._scorers import positive_scores

_SCALE_ROWS = 10_000
_SHARED = ("scenario", "model", "gamma", "n_components", "standardize", "cv", "device", "n_jobs")
_READING = ("model_params", "text", "missing")


@dataclass(frozen=True)
class OutOfFold:
    labeled: Array
    score: Floats
    """Higher is likelier positive, whichever way the labels sort, and the cut is at 0."""
    hidden: Floats | None
    """P(y=1 | x, s=0), or None if the method gives no probabilities."""
    prior: float
    estimate: PriorEstimate | None
    """None if the prior was given. A method that finds its own prior may disagree with it."""
    n_folds: int
    propensity: Floats | None
    """As given or learned, or None if the method has none."""

    @property
    def predicted(self) -> Array:
        return self.score > 0

    def beats_luck(self, labels: PULabels) -> bool:
        """Whether known positives outrank the other rows by more than luck would have them."""
        return lead_over_luck(self.score, labels) > 2

    def order(self) -> Array:
        """The positions of the unlabeled rows, likeliest hidden positive first."""
        rows = np.flatnonzero(~self.labeled)
        keys = [self.score] if self.hidden is None else [self.score, self.hidden]
        return rows[np.lexsort([-key[rows] for key in keys])]


@inner_fits()
def _settle_prior(
    model: PUClassifier, X: Indexable, y: Given, labels: PULabels, per_row: dict[str, Array]
) -> tuple[float, PriorEstimate | None]:
    """One prior for all folds: estimates that differed would shift one fold against the next."""
    given = PriorChoice(model.prior, model.label_frequency).given(labels)
    if given is not None:
        return given, model.prior if isinstance(model.prior, PriorEstimate) else None
    fitted = model if hasattr(model, "pos_label_") else clone(model).fit(X, y, **per_row)
    estimate = FittedState.of(fitted).prior_estimate or estimate_prior(
        X,
        y,
        method=str(model.prior),
        pos_label=fitted.pos_label_,
        random_state=model.random_state,
        estimator=getattr(model, "estimator", None),
        sample_weight=per_row.get("sample_weight"),
        groups=per_row.get("groups"),
        **{name: getattr(model, name) for name in _SHARED + _READING},
    )
    return fitted.prior_ or estimate.prior, estimate


def _check_enough(labels: PULabels, groups: Array | None) -> None:
    for present, name in zip(labels.present(), ("labeled", "unlabeled"), strict=True):
        count = present.sum() if groups is None else len(set(group_numbers(groups)[present]))
        if count < FEWEST:
            units = f"{name} rows" if groups is None else f"groups with {name} rows"
            raise ValueError(
                f"Scoring each row by a model that has not seen it needs at least {FEWEST} "
                f"{units}, and the table has {count}. Add more."
            )


def _folds(
    model: PUClassifier, X: Indexable, labels: PULabels, groups: Array | None
) -> list[tuple[Array, Array]]:
    """Each fold's training rows and held-out rows. Every row is held out at least once."""
    _check_enough(labels, groups)
    rng = check_rng(model.random_state)
    groups = units_of(X, labels, groups) if isinstance(model.cv, Integral) else groups
    masks = list(split(HOST, labels, model.cv, X, groups, rng))
    if not masks or not np.any([test for _, test in masks], axis=0).all():
        warn("cv never holds some rows out, so five folds were used to score every row.")
        masks = list(split(HOST, labels, 5, X, groups, rng))
    return [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in masks if test.any()]


@inner_fits()
def _fit_fold(
    model: PUClassifier,
    X: Indexable,
    labels: PULabels,
    rows: Array,
    prior: float,
    per_row: dict[str, Array],
) -> PUClassifier:
    given = {name: values[rows] for name, values in per_row.items()}
    if labels.censoring:  # the folds' shares of labeled rows differ, and none may pass the prior
        share = np.average(labels.label[rows], weights=given.get("sample_weight"))
        prior = max(prior, float(share) * (1 + 1e-9))
    # A splitter was made for the whole table, and may not suit a part of it.
    cv = model.cv if isinstance(model.cv, Integral) else 5
    part = clone(model).set_params(prior=prior, label_frequency=None, pos_label=None, cv=cv)
    return part.fit(rows_of(X, rows), labels.label[rows].astype(np.int8), **given)


def _hidden(fit: PUClassifier, X: Given, labels: PULabels, propensity: Floats | None) -> Floats:
    if propensity is None or not labels.censoring:
        return HOST.to_host(fit.hidden_positive_proba(X))
    filled = np.where(np.isnan(propensity), labels.label_frequency(fit.prior_), propensity)
    return HOST.to_host(fit.hidden_positive_proba(X, propensity=filled))


def holds_out_all(model: PUClassifier) -> bool:
    return model_named(model.model).holds_out_all and getattr(model, "estimator", None) is None


def _in_one_fit(
    model: PUClassifier, X: Indexable, y: Given, labels: PULabels, per_row: dict[str, Array]
) -> OutOfFold:
    """Fits a model whose members hold every row out by themselves."""
    groups = per_row.get("groups")
    _check_enough(labels, groups)
    cv = model.cv
    if not isinstance(cv, Integral):
        model.cv = _folds(model, X, labels, groups)
    own: dict[str, Given] = {
        name: per_row[name] for name in per_row.keys() - {"sample_weight", "groups"}
    }
    opener = opener_of(X, y, per_row.get("sample_weight"), groups, own)
    try:
        fit, cut = fit_opened(model, opener)
        n_folds = int(cv) if isinstance(cv, Integral) else len(cast(list[object], model.cv))
    finally:
        model.cv = cv
    return replace(held_out_by_fit(model, fit, cut, X, y, labels, per_row), n_folds=n_folds)


def held_out_by_fit(
    model: PUClassifier,
    fit: Fit,
    cut: float,
    X: Indexable,
    y: Given,
    labels: PULabels,
    per_row: dict[str, Array],
) -> OutOfFold:
    """Of a model that `holds_out_all`, from the fit that it has just made."""
    held, state, known = fit.held_out, FittedState.of(model), per_row.get("propensity")
    prior, estimate = _settle_prior(model, X, y, labels, per_row)
    e = None if state.propensity is None or held.propensity is None else expit(held.propensity)
    if known is not None:
        e = np.where(np.isnan(known), labels.label_frequency(prior), known)
    score = held.scores - cut
    hidden = hidden_of_scores(model, score, e) if model.calibrated_ else None
    if e is None and hasattr(model, "predict_propensity"):
        e = np.full(len(score), labels.label_frequency(prior))
    return OutOfFold(
        labels.label > 0, score, hidden, prior, estimate, 1, e if known is None else known
    )


def warn_of_luck(scored: OutOfFold, labels: PULabels) -> None:
    if not scored.beats_luck(labels):
        warn(
            "The ranking is no better than luck: known positives do not score clearly higher "
            "than other rows. Label more positives, or add columns that tell more."
        )


def fit_and_hold_out(
    model: PUClassifier, X: Given, y: Given, groups: Given = None, sample_weight: Given = None
) -> OutOfFold:
    """Fits the model itself, and gives the scores of `out_of_fold`. Warns if they are no use."""
    X = as_indexable(X)
    labels, per_row = read_rows(model, X, y, sample_weight, groups, None)
    if holds_out_all(model):
        scored = _in_one_fit(model, X, y, labels, per_row)
    else:
        model.fit(X, y, sample_weight, groups=groups)
        scored = out_of_fold(model, X, y, groups=groups, sample_weight=sample_weight)
    warn_of_luck(scored, labels)
    return scored


def out_of_fold(
    model: PUClassifier,
    X: Given,
    y: Given,
    *,
    groups: Given = None,
    sample_weight: Given = None,
    propensity: Given = None,
) -> OutOfFold:
    """Refit clones of a pufast classifier on the folds of its ``cv``.

    If it is already fitted, on these rows, its prior is reused. ``propensity`` is for SAR-PU.
    """
    X = as_indexable(X)
    labels, per_row = read_rows(model, X, y, sample_weight, groups, propensity)
    if holds_out_all(model):
        return _in_one_fit(clone(model), X, y, labels, per_row)
    size, known = X.shape[0], per_row.get("propensity")
    folds = _folds(model, X, labels, per_row.get("groups"))

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        prior, estimate = _settle_prior(model, X, y, labels, per_row)
        common = rows_of(X, spaced_rows(size, _SCALE_ROWS))
        score, scaled, hidden, chance, times = np.zeros((5, size))
        learned = known is None and hasattr(model, "predict_propensity")
        calibrated, spreads = True, []
        for train, test in folds:
            fit, held = _fit_fold(model, X, labels, train, prior, per_row), rows_of(X, test)
            z = positive_scores(fit, held, 1)
            spreads.append(float(positive_scores(fit, common, 1).std()) or 1.0)
            score[test] += z
            scaled[test] += z / spreads[-1]
            times[test] += 1
            if calibrated := calibrated and fit.calibrated_:
                e = None if known is None else known[test]
                hidden[test] += _hidden(fit, held, labels, e)
            if learned:
                chance[test] += HOST.to_host(fit.predict_propensity(held))
            announce(f"{len(spreads)} of {len(folds)} folds done")
    for message, category in dict.fromkeys((str(w.message), w.category) for w in caught):
        warn(message, category)

    # Probabilities mean the same in every fold. Other scores share their cut, but not their scale.
    score = (score if calibrated else scaled * np.mean(spreads)) / times
    return OutOfFold(
        labeled=labels.label > 0,
        score=score,
        hidden=hidden / times if calibrated else None,
        prior=prior,
        estimate=estimate,
        n_folds=len(folds),
        propensity=chance / times if learned else known,
    )
