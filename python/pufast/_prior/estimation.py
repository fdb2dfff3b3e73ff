"""From a method's share of hidden positives to the prior and its interval."""

from dataclasses import replace

from sklearn.base import BaseEstimator

from pufast._data.params import check_choice, check_number
from pufast._data.pu_labels import PULabels
from pufast._fit.checks import warn_unused
from pufast._fit.context import FitContext, open_context
from pufast._fit.options import FitOptions, model_named
from pufast._fit.typing import Folds, MissingValues, ModelParams, Seed, TextColumns
from pufast._prior import likelihood
from pufast._prior.methods import BY_NAME, METHODS, resolve, warn_of_tails
from pufast._prior.result import PriorEstimate
from pufast._utils.typing import Given
from pufast._utils.warn import warn

_MOST_HIDDEN = 0.99


def estimate(context: FitContext, method: str, confidence: float = 0.95) -> PriorEstimate:
    labels, method = context.labels, resolve(method)
    share = BY_NAME[method].find(context.local_sample())
    count = labels.unlabeled * labels.rows_per_weight
    least = 0.0 if labels.censoring else min(0.5 / count, 0.5)
    hidden = min(max(share.value, least), _MOST_HIDDEN)
    # Under censoring the labeled share is part of the prior, and has noise of its own.
    noise = labels.censoring * (1 - hidden) ** 2 * labels.labeled / (labels.total * count)
    if noise and context.dependent is not None:
        noise *= context.label_effect()
    high = max(share.quantile((1 + confidence) / 2, noise), hidden)
    if hidden > 0.75 and share.quantile(0.975, noise) > 0.85:
        warn(
            "The labeled rows look much like the unlabeled ones, so the data hardly bounds the "
            "prior. Either most rows are positive, or the model cannot tell the classes apart and "
            "the estimate is far too high. Give the prior, or columns that tell more."
        )
    # Any labels can also come from overlapping classes in which no positive is hidden.
    low, prior, high = map(labels.prior_from_hidden, (0.0, hidden, high))
    return PriorEstimate(
        prior=prior,
        label_frequency=labels.label_frequency(prior),
        n_hidden=hidden * labels.unlabeled,
        interval=(low, high),
        assumption="Positives were labeled at random, and " + BY_NAME[method].assumption,
        method=method,
        scenario=context.options.scenario,
    )


def revised(before: PriorEstimate, labels: PULabels, prior: float) -> PriorEstimate:
    """Once labeling was found to depend on some columns. The interval covers both estimates."""
    prior = min(max(prior, labels.prior_from_hidden(1e-9)), labels.prior_from_hidden(_MOST_HIDDEN))
    low, high = before.interval
    return replace(
        before,
        prior=prior,
        label_frequency=labels.label_frequency(prior),
        n_hidden=labels.n_hidden(prior),
        interval=(low, min(high + max(prior - before.prior, 0.0), 1.0)),
        assumption="A positive's chance of being labeled is logistic in the columns that were "
        "found, and the rows that score highest are all positive. Where they are not, the "
        "estimate is too high.",
    )


def _warn_of_unused_arguments(method: str, context: FitContext) -> None:
    options = context.options
    changed = {
        "model": options.model.name != "linear",
        "estimator": options.model.estimator is not None,
        "standardize": not options.model.standardize,
        "cv": not (isinstance(options.cv, int) and options.cv == 5),
    }
    unused, reason = BY_NAME[resolve(method)].unused, f"with method={method!r}"
    if changed["estimator"] and "estimator" not in unused:
        unused, reason = ("model", "standardize"), "beside estimator"
    if method == "likelihood":
        unused += ("model",) * (not context.model.has_coefficients)
        unused += ("cv",) * (not likelihood.needs_folds(context))
    for name in unused:
        if changed[name]:
            warn_unused(name, reason)


def estimate_prior(
    X: Given,
    y: Given,
    *,
    method: str = "auto",
    confidence: float = 0.95,
    scenario: str = "censoring",
    model: str = "linear",
    gamma: float | str = "auto",
    n_components: int = 256,
    estimator: BaseEstimator | None = None,
    standardize: bool = True,
    model_params: ModelParams = None,
    text: TextColumns = "auto",
    missing: MissingValues = "auto",
    pos_label: object = None,
    cv: Folds = 5,
    sample_weight: Given = None,
    groups: Given = None,
    device: str = "auto",
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> PriorEstimate:
    """Estimate P(y=1) from known positives and unlabeled rows.

    The data alone only bound the prior from above, and only if positives were labeled at random:
    read the result's ``assumption``.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_rows, n_columns)
    y : array of shape (n_rows,)
        1 for a known positive, 0 for an unlabeled row.
    method : {"auto", "plateau", "bbe", "dedpul", "elkan-noto", "km2", "likelihood", "tice"}
        "auto" is "plateau", the level that the chance of being labeled tends to at the top of a
        held-out ranking. "likelihood" fits that chance as a multiple of a logistic model. The
        others are those of Garg et al. (2021), Ivanov (2020), Elkan and Noto (2008), Ramaswamy,
        Scott and Tewari (2016), and Bekker and Davis (2018).
    confidence : float
        The level of the result's ``interval``. That always starts where no positive is hidden.
    estimator : classifier, optional
        Scores the rows in place of ``model``, for "plateau", "bbe", "dedpul" and "elkan-noto".

    The other arguments are those of the classifiers and of their ``fit``.

    Returns
    -------
    An object with ``prior``, ``label_frequency``, ``n_hidden``, ``interval``, ``assumption`` and
    ``method``. ``float()`` of it is the prior, and a classifier takes it as ``prior``.
    """
    check_choice("method", method, METHODS)
    check_number("confidence", confidence, 0, 1)
    options = FitOptions.check(
        scenario=scenario,
        model=model,
        gamma=gamma,
        n_components=n_components,
        standardize=standardize,
        model_params=model_params,
        text=text,
        missing=missing,
        estimator=estimator,
        pos_label=pos_label,
        cv=cv,
        device=device,
        n_jobs=n_jobs,
        random_state=random_state,
    )
    if method == "likelihood" and model_named(model).has_coefficients:
        options = replace(options, model_type=model_named(model))  # it uses no estimator
    with open_context(options, X, y, sample_weight, groups) as context:
        _warn_of_unused_arguments(method, context)
        warn_of_tails(context, resolve(method))
        context.warn_of_leaks()
        result = estimate(context, method, confidence)
    context.report.warn_if_failed("estimate_prior")
    return result
