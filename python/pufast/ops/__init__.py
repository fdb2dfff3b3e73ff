"""The fast kernels, for other libraries: no scaling, no penalty, and results where the input is."""

from typing import TypeGuard

import numpy as np

from pufast._backend import Backend, deliver, use_backend
from pufast._backend.objectives import LOSSES
from pufast._data.arrays import as_array, as_table, as_vector, as_weights, refuse_non_finite
from pufast._data.labels import encode_labels
from pufast._data.params import check_choice, check_flag, check_number
from pufast._data.pu_labels import SCENARIOS, PULabels
from pufast._utils.typing import Array, Floats, Given, Table
from pufast.ops._kernels import rbf_kernel, rbf_matvec
from pufast.ops._many import risks_and_gradients

__all__ = ["rbf_kernel", "rbf_matvec", "risk_and_gradient"]


def _has_shape(value: Given, *shapes: tuple[int, ...]) -> TypeGuard[Array]:
    """True only of an array, from whichever library."""
    return getattr(value, "shape", None) in shapes


def _as_theta(backend: Backend, coef: Given, intercept: Given, n_columns: int) -> Floats:
    """One row on the host. They may be shaped as a classifier's ``coef_`` and ``intercept_``."""
    if _has_shape(coef, (1, n_columns)):
        coef = coef[0]
    if _has_shape(intercept, (), (1,)):
        intercept = intercept.item()
    slopes = backend.to_host(as_vector(backend, coef, n_columns, "coef", each="column"))
    theta = np.append(slopes, check_number("intercept", intercept, -np.inf))[None]
    if not np.isfinite(slopes).all():
        raise ValueError("coef contains NaN or infinity. Give finite coefficients.")
    return theta


def _refuse_overflow(backend: Backend, X: Given, table: Table, *sums: Floats) -> None:
    if not all(np.isfinite(each).all() for each in sums):
        refuse_non_finite(backend, table, names=getattr(X, "columns", None))
        raise ValueError(f"The scores overflow {table.dtype}. Scale X or coef down.")


def risk_and_gradient(
    X: Given,
    y: Given,
    coef: Given,
    intercept: Given,
    *,
    prior: Given,
    loss: str = "logistic",
    non_negative: bool = False,
    scenario: str = "censoring",
    sample_weight: Given = None,
) -> tuple[float | Array, Array, float | Array]:
    """The PU risk of the scores ``X @ coef + intercept`` and its gradient, in one read of X.

    With a column of ``coef`` for each of k problems, that one read serves them all. ``y`` and
    ``sample_weight`` may then have a column for each, and ``intercept`` and ``prior`` an entry. The
    rows may be a minibatch: a problem may have no labeled row there, or more than its prior allows.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_rows, n_columns)
        Finite. Dense float32 rows are multiplied in float32; all sums over rows end in float64.
    y : array of shape (n_rows,)
        1 for a known positive, 0 (or -1) for an unlabeled row.
    coef : array of shape (n_columns,) or (n_columns, k)
    intercept : float
    prior : float
        P(y=1) in the population.
    loss : {"logistic", "squared", "double-hinge", "sigmoid", "ramp"}
        At a kink the gradient is the mean of the two sides'.
    non_negative : bool
        Clip the estimate of the negatives' loss at 0, as nnPU does. The gradient is that of the
        clipped risk, and takes a second read where the clip is active.
    scenario : {"censoring", "case-control"}
    sample_weight : array of shape (n_rows,), optional
        Counts as repeated rows.

    Returns
    -------
    risk : float, or array of shape (k,)
    grad_coef : float64 array of shape (n_columns,) or (n_columns, k)
    grad_intercept : float, or array of shape (k,)
    """
    check_choice("loss", loss, LOSSES)
    check_choice("scenario", scenario, SCENARIOS)
    check_flag("non_negative", non_negative)
    with use_backend("auto", None, X) as backend:
        table = as_table(backend, X)
        n_rows, n_columns = table.shape
        if (lines := as_array(backend, coef)).ndim == 2 and lines.shape != (1, n_columns):
            given = y, lines, intercept, prior, loss, non_negative
            risks, gradients = risks_and_gradients(
                backend, table, *given, scenario == "censoring", sample_weight
            )
            _refuse_overflow(backend, X, table, risks, gradients)
            results = risks, gradients[:, :-1].T, gradients[:, -1]
            risks, slopes, intercepts = (
                deliver(backend, backend.to_device(np.ascontiguousarray(each)), X)
                for each in results
            )
            return risks, slopes, intercepts
        prior = check_number("prior", prior, 0, 1)
        _, label = encode_labels(backend, y, n_rows, pos_label=1)
        weight = as_weights(backend, sample_weight, n_rows)
        labels = PULabels(label, weight, scenario == "censoring")
        labels.check_prior(prior)
        theta = _as_theta(backend, coef, intercept, n_columns)

        matrix, objective = backend.matrix(table), labels.unbiased_risk(loss, prior)
        parts, gradient = matrix.evaluate(objective, theta, label, weight, native_precision=True)
        _refuse_overflow(backend, X, table, parts, gradient)
        positive, negative = labels.risks(parts, prior)
        if non_negative and negative < 0:
            objective, negative = labels.positive_risk(loss, prior), 0.0
            _, gradient = matrix.evaluate(objective, theta, label, weight, native_precision=True)
        slopes = deliver(backend, backend.to_device(gradient[0, :-1]), X)
        return positive + negative, slopes, float(gradient[0, -1])
