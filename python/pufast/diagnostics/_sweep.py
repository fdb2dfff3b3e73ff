"""How a classifier's answers move with the prior."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from pufast._backend import HOST
from pufast._classifiers.answers import FittedState
from pufast._classifiers.base import PUClassifier, check_arguments
from pufast._classifiers.together import fitting_beside, in_step
from pufast._data.arrays import as_weights
from pufast._data.labels import read_as
from pufast._data.leaks import inner_fits
from pufast._data.params import check_count, check_number, check_rng
from pufast._data.pu_labels import PULabels
from pufast._fit.context import open_context
from pufast._prior import PriorEstimate
from pufast._utils.typing import Array, Floats, Given
from pufast.metrics._scorers import positive_scores

# The default priors multiply the odds that an unlabeled row is positive by these.
_FACTORS = 4.0 ** np.linspace(-1, 1, 7)


@dataclass(frozen=True, eq=False, repr=False)
class PriorSweep:
    """The result of `sweep_prior`. Arrays have an entry for each prior, or for each row."""

    priors: Floats
    """Rising. The reference is one of them."""
    reference: float
    n_hidden: Floats
    """How many unlabeled rows each prior implies to be positive."""
    share_positive: Floats
    """The share of the population that is called positive."""
    agreement: Floats
    """The share of the unlabeled rows that get the same class as under the reference."""
    top_agreement: Floats
    """The share of the reference's ``top`` likeliest unlabeled rows that are still among them."""
    top: int
    lowest_probability: Floats
    """For each row, over the priors. Only a score, unless ``calibrated``."""
    highest_probability: Floats
    stable: NDArray[np.bool_]
    """For each row, whether its class is the same under every prior."""
    share_stable: float
    """Of the unlabeled rows."""
    calibrated: bool

    def __repr__(self) -> str:
        lines = [f"  prior  hidden positives  called positive  same class  same top {self.top}"]
        shares = self.share_positive, self.agreement, self.top_agreement
        for prior, count, called, same, kept in zip(
            self.priors, self.n_hidden, *shares, strict=True
        ):
            hidden = f"{count:,.0f}" if self.n_hidden[-1] >= 10 else f"{count:.2g}"
            mark = "  (reference)" if prior == self.reference else ""
            lines.append(
                f"{prior:7.3g}{hidden:>18}{called:17.1%}{same:12.1%}"
                f"{kept:{11 + len(str(self.top))}.1%}{mark}"
            )
        lines.append(f"{self.share_stable:.1%} of the unlabeled rows keep their class throughout.")
        return "\n".join(lines)


def _last_step(estimator: BaseEstimator) -> tuple[PUClassifier, str]:
    """The classifier, and the prefix under which a pipeline hands it the arguments of ``fit``."""
    if isinstance(estimator, Pipeline):
        name, step = estimator.steps[-1]
        last, prefix = _last_step(step)
        return last, f"{name}__{prefix}"
    if not isinstance(estimator, PUClassifier):
        raise ValueError(
            f"estimator={estimator!r} has no prior to sweep. Give an instance of a pufast "
            "classifier, such as UPUClassifier(), or a pipeline that ends in one."
        )
    return estimator, ""


def _hidden_chance(model: BaseEstimator, X: Given) -> Floats | None:
    """P(y=1 | x, s=0), if a learned propensity can make its order differ from the score's."""
    while isinstance(model, Pipeline):
        X, model = (model[:-1].transform(X) if len(model) > 1 else X), model[-1]
    learned = FittedState.of(model).propensity is not None
    return model.hidden_positive_proba(X) if learned else None


def _check_priors(priors: Iterable[float | PriorEstimate]) -> list[float]:
    if isinstance(priors, str) or not np.iterable(priors) or not (priors := list(priors)):
        raise ValueError(f"priors={priors!r} cannot be used. Give a list, such as [0.1, 0.2, 0.3].")
    return [
        check_number("priors", float(p) if isinstance(p, PriorEstimate) else p, 0, 1, "[]")
        for p in priors
    ]


def _usable(labels: PULabels, prior: float) -> float:
    """An estimate's interval can reach 0 or 1, where nothing can be fitted."""
    if prior == 1:
        return labels.prior_from_hidden(0.99)
    if prior == 0 and not labels.censoring:
        return min(0.5 / (labels.unlabeled * labels.rows_per_weight), 0.01)
    return labels.check_prior(prior)


def _around(labels: PULabels, reference: float) -> list[float]:
    hidden = (reference - labels.prior_from_hidden(0)) / (1 - labels.prior_from_hidden(0))
    if not 0.001 <= hidden <= 0.99:  # multiples of such odds would all give the same answers
        shares = expit(logit(0.02 if hidden < 0.5 else 0.95) + np.log(_FACTORS))
    else:
        shares = expit(logit(hidden) + np.log(_FACTORS[_FACTORS != 1]))
    return [labels.prior_from_hidden(float(share)) for share in shares]


def _refits(
    model: BaseEstimator, priors: Floats, X: Given, y: Given, keywords: dict[str, Given]
) -> list[BaseEstimator]:
    """A fitted clone for each prior. Outside a pipeline they share the table, and go in step."""
    clones = [clone(model) for _ in priors]
    for each, prior in zip(clones, priors, strict=True):
        _last_step(each)[0].set_params(prior=float(prior), label_frequency=None)
    if not isinstance(model, PUClassifier):
        return [each.fit(X, y, **keywords) for each in clones]
    own = dict(keywords)
    shared = own.pop("sample_weight", None), own.pop("groups", None)
    with open_context(check_arguments(model), X, y, *shared) as context:
        whole = context.model
        fits = (fitting_beside(each, whole.data, whole, per_row=own) for each in clones)
        in_step(fits, context.table.shape)
    return clones


def sweep_prior(
    estimator: BaseEstimator,
    X: Given,
    y: Given,
    priors: Iterable[float | PriorEstimate] | None = None,
    *,
    top: int | None = None,
    sample_weight: Given = None,
    **fit_params: Given,
) -> PriorSweep:
    """Refit a classifier under several priors, and show how its answers on these rows move.

    Parameters
    ----------
    estimator : pufast classifier, or a pipeline that ends in one
        It is cloned. The prior that it is given, or else estimates, is the reference.
    X, y
        As in its ``fit``.
    priors : list of float, optional
        The reference is added to them. By default they take the odds that an unlabeled row is
        positive from a quarter to four times the reference's, so none is below the labeled share.
    top : int, optional
        How many of the likeliest unlabeled rows are compared. By default it is the reference's
        number of hidden positives, up to 100.
    sample_weight : array of shape (n_rows,), optional
        Counts as repeated rows in the fits, counts and shares, but not in the top of the ranking.
    **fit_params
        The classifier's other arguments of ``fit``, such as ``groups``.

    Returns
    -------
    An object that prints as a table. For each of its ``priors`` it has ``n_hidden``,
    ``share_positive``, and the ``agreement`` and ``top_agreement`` with the ``reference``. For
    each row it has ``lowest_probability``, ``highest_probability`` and ``stable``.

    Examples
    --------
    >>> from pufast import UPUClassifier
    >>> X, y = [[-2], [-1], [-1], [1], [2], [2]], [0, 0, 0, 0, 1, 1]
    >>> sweep_prior(UPUClassifier(prior=0.5), X, y, [0.4, 0.6]).n_hidden.round(1)
    array([0.4, 1. , 1.6])
    """
    original, prefix = _last_step(estimator)
    priors = None if priors is None else _check_priors(priors)
    top = None if top is None else check_count("top", top)
    keywords = {"sample_weight": sample_weight, **fit_params}
    keywords = {prefix + name: value for name, value in keywords.items() if value is not None}
    model = clone(estimator)
    last = _last_step(model)[0]
    seed = original.random_state
    if not isinstance(seed, int):  # one seed for all, so that the fits differ by the prior alone
        last.set_params(random_state=int(check_rng(last.random_state).integers(2**31 - 1)))

    def answers(model: BaseEstimator) -> tuple[Floats, Floats, Floats]:
        """Each row's score, its probability of being positive and its key in the ranking."""
        column = last.classes_.tolist().index(last.pos_label_)
        score = positive_scores(model, X, last.pos_label_)
        hidden = _hidden_chance(model, X)
        key = score if hidden is None else HOST.to_host(hidden)
        return score, HOST.to_host(model.predict_proba(X))[:, column], key

    estimated = isinstance(original.prior, str) and original.label_frequency is None
    if estimated and getattr(original, "prior_", None) is not None:
        last.set_params(prior=original.prior_)
    central = answers(model.fit(X, y, **keywords))
    if last.prior_ is None:
        raise ValueError(
            f"This {type(last).__name__} uses no prior with these arguments, so there is nothing "
            "to sweep. Give it one, and arguments under which it has an effect."
        )
    reference, size = float(last.prior_), len(central[0])
    classes = FittedState.of(last).classes
    label, weight = read_as(HOST, y, size, classes), as_weights(HOST, sample_weight, size)
    labels = PULabels(label, weight, last.scenario == "censoring")
    others = _around(labels, reference) if priors is None else [_usable(labels, p) for p in priors]
    grid = np.unique([reference, *(p for p in others if abs(p / reference - 1) > 1e-9)])

    unlabeled = labels.weighted(1 - label)
    rows = np.flatnonzero(unlabeled)
    n_hidden = np.array([labels.n_hidden(prior) for prior in grid])
    expected = labels.n_hidden(reference) / labels.unlabeled * len(rows)
    top = min(top or min(100, max(1, round(expected))), len(rows))

    def likeliest(key: Floats) -> Array:
        return np.argsort(-key[rows], kind="stable")[:top]

    # Fits that share a table draw other random numbers than one alone, so a reference that was
    # given is fitted again beside them.
    again = model is last and (not isinstance(last.prior, str) or last.label_frequency is not None)
    with inner_fits(), warnings.catch_warnings():
        # The result shows that, and it is no fault at either end.
        warnings.filterwarnings("ignore", ".*predicts one class only")
        wanted = grid if again else grid[grid != reference]
        refits = dict(zip(wanted, _refits(model, wanted, X, y, keywords), strict=True))
    central = answers(refits[reference]) if again else central
    leaders, stable, table = likeliest(central[2]), np.ones(size, bool), []
    lowest = highest = central[1]
    for prior in grid:
        score, probability, key = central if prior == reference else answers(refits[prior])
        same = (score > 0) == (central[0] > 0)
        lowest, highest = np.minimum(lowest, probability), np.maximum(highest, probability)
        stable &= same
        called = labels.population_sum(score > 0) / labels.population
        kept = np.isin(likeliest(key), leaders).mean()
        table.append((called, np.average(same, weights=unlabeled), kept))
    share_positive, agreement, top_agreement = np.array(table).T
    return PriorSweep(
        priors=grid,
        reference=reference,
        n_hidden=n_hidden,
        share_positive=share_positive,
        agreement=agreement,
        top_agreement=top_agreement,
        top=top,
        lowest_probability=lowest,
        highest_probability=highest,
        stable=stable,
        share_stable=float(np.average(stable, weights=unlabeled)),
        calibrated=bool(last.calibrated_),
    )
