"""The risks and gradients of many problems over one table."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from pufast._backend import Backend
from pufast._backend.matrix import RiskPass
from pufast._backend.objectives import RowObjective
from pufast._data.arrays import as_array, as_vector, as_weights
from pufast._data.label_table import label_lines
from pufast._data.params import check_number
from pufast._utils.typing import Array, Floats, Given, Table


def _check_count(name: str, found: int, count: int) -> None:
    if found != count:
        raise ValueError(
            f"coef has {count} columns, one for each problem, but {name} is for {found}. Give "
            f"{name} for each problem, or one for all."
        )


def _for_each(
    backend: Backend, given: Given, count: int, name: str, low: float, high: float
) -> Floats:
    values = backend.to_host(as_array(backend, given))
    if values.ndim:
        _check_count(name, values.size, count)
    return np.broadcast_to(
        [check_number(name, v, low, high) for v in values.ravel().tolist()], count
    )


def _thetas(backend: Backend, coef: Array, intercept: Given) -> Floats:
    slopes = backend.to_host(as_vector(backend, coef.ravel(), coef.size, "coef")).reshape(
        coef.shape
    )
    if not np.isfinite(slopes).all():
        raise ValueError("coef contains NaN or infinity. Give finite coefficients.")
    intercepts = _for_each(backend, intercept, coef.shape[1], "intercept", -np.inf, np.inf)
    return np.ascontiguousarray(np.vstack([slopes, intercepts]).T)


def _labels(backend: Backend, y: Given, size: int, count: int) -> Sequence[Array]:
    cells = as_array(backend, y)
    if cells.ndim == 1:
        return [label_lines(backend, cells[:, None], size)[0]] * count
    lines = label_lines(backend, cells, size)
    _check_count("y", len(lines), count)
    return lines


def _weights(backend: Backend, given: Given, size: int, count: int) -> Sequence[Array | None]:
    if (table := as_array(backend, given)).ndim < 2:
        return [as_weights(backend, given, size)] * count
    _check_count("sample_weight", table.shape[1], count)
    with suppress(ValueError):  # one check for all, since a GPU is waited for at each
        lines = as_weights(backend, table.T.ravel(), size * count, all_zero=True)
        assert lines is not None
        return list(lines.reshape(count, size))
    return [
        as_weights(backend, column, size, f"column {at} of sample_weight", all_zero=True)
        for at, column in enumerate(table.T)
    ]


def _sizes(backend: Backend, labels: Sequence[Array], weights: Sequence[Array | None]) -> Floats:
    """Of L and of U, in each problem."""
    xp, sizes = backend.xp, []
    for label, weight in zip(labels, weights, strict=True):
        if weight is None:
            sizes.append((labeled := xp.count_nonzero(label), len(label) - labeled))
        else:
            sizes.append(((weight * label).sum(), (weight * (1 - label)).sum()))
    flat = backend.to_host(xp.stack([xp.asarray(size) for pair in sizes for size in pair]))
    return flat.reshape(-1, 2).T


def _inverse(sizes: Floats) -> Floats:
    """A mean over no rows counts as 0."""
    return np.divide(1.0, sizes, out=np.zeros(len(sizes)), where=sizes > 0)


def risks_and_gradients(
    backend: Backend,
    table: Table,
    y: Given,
    coef: Array,
    intercept: Given,
    prior: Given,
    loss: str,
    non_negative: bool,
    censoring: bool,
    sample_weight: Given,
) -> tuple[Floats, Floats]:
    """Each problem's risk, and its line of the gradient with the intercept's entry last."""
    (size, width), count = table.shape, coef.shape[1]
    if len(coef) != width or not count:
        raise ValueError(
            f"coef has shape {coef.shape}, but X has {width} columns. Give it a row for each "
            "column of X, and a column for each problem."
        )
    thetas, priors = (
        _thetas(backend, coef, intercept),
        _for_each(backend, prior, count, "prior", 0, 1),
    )
    labels, weights = (
        _labels(backend, y, size, count),
        _weights(backend, sample_weight, size, count),
    )
    labeled, unlabeled = _sizes(backend, labels, weights)
    positive, each = priors * _inverse(labeled), _inverse(unlabeled + censoring * labeled)
    mixes, matrix = (
        np.column_stack([positive, censoring * each - positive, each]),
        backend.matrix(table),
    )

    def evaluate(problems: Array) -> tuple[Floats, Floats]:
        passes = [
            RiskPass(
                RowObjective(loss, tuple(mixes[at])), thetas[at, None], labels[at], weights[at]
            )
            for at in problems
        ]
        gradients, parts = zip(*matrix.together(passes, native_precision=True), strict=True)
        return np.vstack(gradients), np.array(parts)

    gradients, parts = evaluate(np.arange(count))
    negative = (parts * mixes)[:, 1:].sum(axis=1)
    if non_negative and len(clipped := np.flatnonzero(negative < 0)):
        mixes[clipped, 1:] = 0.0
        gradients[clipped] = evaluate(clipped)[0]
    return (parts * mixes).sum(axis=1), gradients
