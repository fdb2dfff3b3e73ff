"""The report, for Python users."""

import os
from collections.abc import Hashable

from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from pufast._classifiers.pipelines import split_pipeline
from pufast._review.audit import Audit
from pufast._utils.atomic import atomic_write, check_outputs
from pufast._utils.typing import Given
from pufast.plot._report import render


def _last_step(model: BaseEstimator, X: Given, y: Given) -> tuple[BaseEstimator, Given]:
    """A pipeline that is not fitted yet has its transformers fitted, as clones."""
    try:
        check_is_fitted(model)
    except NotFittedError:
        if not isinstance(model, Pipeline):
            raise
        model = clone(model)
        if len(model) > 1:
            X = model[:-1].fit_transform(X, y)
        return model[-1], X
    return split_pipeline(model, X)


def report(
    model: BaseEstimator,
    X: Given,
    y: Given,
    path: str | os.PathLike[str],
    *,
    sample_weight: Given = None,
    groups: Given = None,
    propensity: Given = None,
    checked: Given = None,
    audit: Audit | None = None,
    rows: Given = None,
    id_column: Hashable = None,
    title: str | None = None,
    top: int = 25,
) -> None:
    """Write one self-contained HTML page on the hidden positives, for a reader new to PU learning.

    It refits the model on each fold of its ``cv``, and under several priors. Warnings raised on
    the way are listed in the page. The file is written whole or not at all.

    Parameters
    ----------
    model : pufast classifier, or a pipeline or a fitted search that ends in one
        Fitted on these rows, or else a clone is fitted. It is not changed. A pipeline's
        transformers are not refitted on the folds.
    X, y, sample_weight, groups, propensity
        As in its ``fit``.
    path : path
    checked, audit
        As in `pufast.rank`.
    rows : data frame, optional
        What to show of the top rows, in the order of X. By default X itself.
    id_column : optional
        The column of ``rows`` that identifies a row.
    title : str, optional
    top : int, default=25
        How many of the likeliest hidden positives to list, up to 1,000.
    """
    check_outputs([path])
    if isinstance(model, Pipeline) or hasattr(model, "refit"):
        rows = X if rows is None else rows
        model, X = _last_step(model, X, y)
    page = render(
        model,
        X,
        y,
        sample_weight=sample_weight,
        groups=groups,
        propensity=propensity,
        checked=checked,
        audit=audit,
        rows=rows,
        id_column=id_column,
        title=title,
        top=top,
    )
    with atomic_write(path) as file:
        file.write(page.encode())
