"""One of our classifiers inside a scikit-learn pipeline or search."""

from sklearn.pipeline import Pipeline

from pufast._classifiers.prediction import Predictor
from pufast._utils.typing import Array, Given


def _transforms(step: object) -> bool:
    """A step may be switched off, or be a sampler, which acts only during a fit."""
    return not (step is None or isinstance(step, str) or hasattr(step, "fit_resample"))


def split_pipeline(model: object, X: Given) -> tuple[Predictor, Given]:
    """The classifier that a fitted pipeline or search ends in, and X as it reaches that classifier.

    They may be nested in any way. A bare classifier comes back as it is.
    """
    steps = []
    while not isinstance(model, Predictor):
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if _transforms(step)]
            model = model.steps[-1][1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "refit"):
            raise ValueError(
                f"This {type(model).__name__} has no best_estimator_. Fit it first, with "
                "refit=True."
            )
        else:
            found = repr(model) if isinstance(model, str | type) else f"a {type(model).__name__}"
            raise TypeError(
                f"model is, or ends in, {found}. Give a fitted pufast classifier, or a pipeline "
                "or a search that ends in one."
            )
    model._check_fitted()  # noqa: SLF001 (an unfitted step may fail with any error)
    for step in steps:
        X = step.transform(X)
    return model, X


def hidden_positive_proba(model: object, X: Given, *, propensity: Given = None) -> Array:
    """The chance that each unlabeled row is positive, from a pipeline or a search.

    scikit-learn's wrappers pass on only the methods that they know. This transforms X as the
    wrapper would, and calls the classifier's own ``hidden_positive_proba``.

    Parameters
    ----------
    model : estimator
        A fitted pufast classifier, or a ``Pipeline`` or a search such as ``GridSearchCV`` that
        ends in one.
    X : array, sparse matrix or data frame of shape (n_rows, n_columns)
        As for ``model.predict``.
    propensity : float or array of shape (n_rows,), optional
        The chance that each row is labeled if it is positive. For a classifier that was given
        ``propensity`` in ``fit``.

    Returns
    -------
    array of shape (n_rows,)

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from sklearn.pipeline import make_pipeline
    >>> from pufast import UPUClassifier, hidden_positive_proba
    >>> from pufast.datasets import label_positives, make_two_gaussians
    >>> X, truth = make_two_gaussians(2000, random_state=0)
    >>> y = label_positives(truth, 0.3, random_state=0)
    >>> pipeline = make_pipeline(PCA(2), UPUClassifier(prior=0.5)).fit(X, y)
    >>> hidden_positive_proba(pipeline, X[:5]).shape
    (5,)
    """
    classifier, rows = split_pipeline(model, X)
    return classifier.hidden_positive_proba(rows, propensity=propensity)
