"""The table with the answers in it, in a form that every PU classifier learns from without bias.

Rows that were asked about are no random sample of their class, so they cannot join the labeled
positives or the known negatives. But they were chosen by their columns alone, so their answers
follow P(y | x, unlabeled). Each answer adds what the row would have been, on average, had it been
drawn and labeled like the rest: more weight as an unlabeled row and, if it is positive, a labeled
copy. That changes the distribution of x and the prior, but neither P(y | x) nor the propensity.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from pufast._backend.cpu import CpuBackend
from pufast._sample import Sample
from pufast._typing import Array, Floats
from pufast._validation.frames import as_mixed

HOST = CpuBackend(1)


def indexable(X: Any) -> Any:
    if scipy.sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "shape"):
        return X
    return np.asarray(X) if (mixed := as_mixed(X)) is None else mixed


def take(X: Any, rows: Array) -> Any:
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


@dataclass(frozen=True)
class Pool:
    """The rows as they were given. The sample always has weights."""

    X: Any
    sample: Sample
    groups: Any
    prior: float
    propensity: Floats
    """Each row's chance of being labeled if it is positive, over the mean of that chance."""

    def with_answers(self, rows: Array, answers: Floats) -> tuple[Array, Sample, float]:
        """The positions in X of the larger table's rows, its sample, and its prior.

        Every answer has a copy, if only of weight 0, so that later tables extend earlier ones.
        """
        sample = self.sample
        weight = sample.weighted(np.ones(len(sample.label)))
        c, relative = sample.label_frequency(self.prior), self.propensity[rows]
        missed = np.maximum(1 - c * relative, 0) if sample.censoring else 1 - c
        unlabeled = weight[rows] * ~np.isnan(answers) * missed / c
        labeled = weight[rows] * (answers == 1) * relative
        weight[rows] += unlabeled
        larger = Sample(
            np.append(sample.label, np.ones(len(rows))),
            np.append(weight, labeled),
            sample.censoring,
        )
        found = unlabeled[answers == 1].sum() + sample.censoring * labeled.sum()
        prior = float(self.prior * sample.population + found) / larger.population
        return np.append(np.arange(len(weight)), rows), larger, prior

    def resampled(self, numbers: Array, rng: np.random.Generator) -> Sample:
        """A Bayesian bootstrap of the units that ``numbers`` gives, with each side's total kept."""
        sample = self.sample
        drawn = sample.reweighted(rng.exponential(size=numbers.max() + 1)[numbers])
        factors = sample.labeled / drawn.labeled, sample.unlabeled / drawn.unlabeled
        return drawn.reweighted(np.where(sample.label > 0, *factors))


def read_rows(given: Any, label: Floats) -> Array:
    rows = np.atleast_1d(HOST.to_host(given))
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise ValueError(
            f"rows holds {rows.dtype} values in shape {rows.shape}. Give positions in X, as ask "
            "returns them; for a mask, numpy.flatnonzero(mask)."
        )
    rows = rows.astype(np.intp)
    if (outside := (rows < 0) | (rows >= len(label))).any():
        raise ValueError(
            f"rows holds {rows[outside][0]}, but X has {len(label)} rows. Give positions counted "
            "from 0, not the labels of a frame's index."
        )
    if (labeled := label[rows] > 0).any():
        raise ValueError(
            f"Row {rows[labeled][0]} is a known positive in y already. Leave it out, or correct y "
            "and call fit again."
        )
    distinct, counts = np.unique(rows, return_counts=True)
    if (counts > 1).any():
        raise ValueError(f"rows holds {distinct[counts.argmax()]} twice. Give one answer for it.")
    return rows


def read_answers(given: Any, size: int, classes: list[Any], positive: Any) -> Floats:
    """1 for a positive, 0 for a negative, and NaN where nobody could tell."""
    cells = np.atleast_1d(np.array(given.tolist() if hasattr(given, "tolist") else given, object))
    if cells.shape != (size,):
        raise ValueError(
            f"answers has shape {cells.shape}, but there are {size} rows. Give one for each."
        )
    # Where y is made of numbers or flags, 0 and 1 might mean its values.
    plain = positive == 1 or not isinstance(positive, Real)

    def read(cell: Any) -> float:
        if pd.isna(cell):
            return np.nan
        if isinstance(cell, bool | np.bool_) and not isinstance(positive, bool):
            return float(cell)
        if cell in classes:
            return float(cell == positive)
        if plain and cell in (0, 1):
            return float(cell)
        raise ValueError(
            f"answers holds {cell!r}. Give True for a positive and False for a negative, or one of "
            f"y's values {classes}; or None for a row that nobody could tell."
        )

    return np.array([read(cell) for cell in cells], float)
