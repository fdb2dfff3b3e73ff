"""Turns what users pass, of any shape, into batches for a network."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.utils.data import DataLoader, Dataset

from pufast._backend import HOST
from pufast._data.arrays import (
    as_table,
    as_vector_or_constant,
    as_weights,
    check_propensity,
    refuse_non_finite,
)
from pufast._data.labels import Classes, encode_labels
from pufast._data.lazy import refuse_lazy
from pufast._data.pu_labels import PULabels
from pufast._utils.typing import Array, Csr, Floats, Given, Names
from pufast.pnu._sides import read_known_negative

_BLOCK = 2**21  # entries
_NOT_A_MASK = (
    "known_negative must be a mask: True at each row that is known to be negative, and False at "
    "every other."
)

Inputs: TypeAlias = Array | Csr
"""What a network reads: an array of two or more dimensions and any real type, or a CSR matrix."""


def on_host(values: Given) -> Given:
    """A tensor as a NumPy array, and anything else as it is."""
    if not isinstance(values, torch.Tensor):
        return values
    values = values.detach().to_dense().cpu()
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy()


def as_rows(X: Given, name: str = "X", names: Names | None = None) -> Inputs:
    """Checked, with no infinity. It may be the user's own: never write to it."""
    names, X = getattr(X, "columns", names), on_host(X)
    if isinstance(X, Dataset | DataLoader):
        raise TypeError(
            f"{name} is a {type(X).__name__}, but an array or a tensor of all the rows is needed. "
            "Stack them, or write the training loop with one of the losses."
        )
    if isinstance(X, list | tuple):
        X = np.asarray([on_host(row) for row in X])
    rows = _as_numbers(X, name)
    if rows.dtype.kind == "f":
        flat = rows.reshape(len(rows), -1) if isinstance(rows, np.ndarray) else rows
        refuse_non_finite(HOST, flat, name, allow_nan=True, names=names)
    return rows


def _as_numbers(X: Given, name: str) -> Inputs:
    """`as_table`, but rows keep their shape, and a plain array its type."""
    if not isinstance(X, np.ndarray) or X.ndim < 2:
        return as_table(HOST, X, name)
    if type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "biuf" and X.itemsize <= 8:
        if not X.size:
            as_table(HOST, np.empty((len(X), math.prod(X.shape[1:]))), name)  # raises
        return X
    if X.ndim == 2:
        return as_table(HOST, X, name)
    return _dense(as_table(HOST, X.reshape(len(X), -1), name)).reshape(X.shape)


def _dense(block: Inputs) -> Array:
    return block if isinstance(block, np.ndarray) else block.toarray()


@dataclass(frozen=True)
class Scaling:
    """Fills NaN with the training mean and then, if ``scale`` is set, standardises."""

    mean: Floats
    centre: Floats | None
    scale: Floats | None

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def fit(cls, X: Inputs, weight: Floats | None, standardize: bool) -> "Scaling":
        """A table's columns are scaled each on its own, but the pixels of an image all alike."""
        step, shape = max(1, _BLOCK // math.prod(X.shape[1:])), X.shape[1:]
        weight = np.ones(X.shape[0]) if weight is None else weight

        def blocks() -> Iterator[tuple[Floats, Floats]]:
            for start in range(0, X.shape[0], step):
                block, w = _dense(X[start : start + step]), weight[start : start + step]
                yield block.reshape(len(block), -1)[w > 0].astype(np.float64), w[w > 0]

        total, count, other = np.zeros((3, math.prod(shape)))
        for block, w in blocks():
            seen = ~np.isnan(block)
            total += w @ np.where(seen, block, 0)
            count += w @ seen
            other += (seen & (block != 0) & (block != 1)).any(axis=0)
        mean = total / np.where(count > 0, count, 1)
        if not standardize:
            return cls(mean.reshape(shape), None, None)
        pool = (lambda v: v) if len(shape) == 1 else (lambda v: np.full_like(v, v.mean()))
        centre = pool(mean)
        squares = sum(
            w @ np.where(np.isnan(block), 0, block - centre) ** 2 for block, w in blocks()
        )
        deviation = np.sqrt(pool(squares / weight.sum()))
        if not np.isfinite(deviation).all():
            raise ValueError("X holds values so large that their squares overflow. Rescale it.")
        varies = deviation > 1e-12 * np.abs(centre)
        scale = np.where(pool(other) > 0, 1 / np.where(varies, deviation, 1), 1) * varies
        return cls(*(vector.reshape(shape) for vector in (mean, centre, scale)))

    def __call__(self, block: Inputs) -> Array:
        block = _dense(block)
        if block.dtype.kind == "f" and (missing := np.isnan(block)).any():
            block = np.where(missing, self.mean, block)
        if self.scale is None:
            return block.astype(block.dtype.newbyteorder("="), order="C", copy=False)
        block = block - self.centre
        block *= self.scale
        return block


def as_attributes(given: Given, size: int) -> Inputs:
    refuse_lazy(given, "attributes")
    given = cast(ArrayLike, on_host(given))
    table = as_rows(np.asarray(given)[:, None] if np.ndim(given) == 1 else given, "attributes")
    if table.shape[0] != size:
        raise ValueError(
            f"attributes has {table.shape[0]} rows, but X has {size}. Give one for each."
        )
    return table


def read_labels(
    y: Given, sample_weight: Given, size: int, pos_label: object, censoring: bool
) -> tuple[Classes, PULabels]:
    classes, label = encode_labels(HOST, on_host(y), size, pos_label)
    return classes, PULabels(label, as_weights(HOST, on_host(sample_weight), size), censoring)


def as_negative_mask(given: Given, label: Array) -> Array:
    return read_known_negative(HOST, on_host(given), label, _NOT_A_MASK) > 0


def inverse_propensity(given: Given, label: Array) -> Floats:
    """1/e at the labeled rows, and 1 elsewhere."""
    e = as_vector_or_constant(HOST, on_host(given), len(label), "propensity")
    check_propensity(e, needed=label > 0)
    return 1 / np.maximum(np.where(label > 0, e, 1.0), 1e-12)
