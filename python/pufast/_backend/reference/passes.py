"""The matrix passes and the row objectives."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, log_expit, logsumexp

from pufast._backend.matrix import GramPass, Matrix, Pass, RiskPass, Sums
from pufast._backend.objectives import RowObjective
from pufast._utils.typing import Array, Floats, Table


def dense(table: Table) -> Floats:
    """A float64 copy."""
    return np.array(table if isinstance(table, np.ndarray) else table.toarray(), float)


def hinge(x: Floats, width: float) -> Floats:
    """max(x, 0), rounded over ``width``, and its two derivatives."""
    if width == 0:
        return np.array([np.maximum(x, 0), np.heaviside(x, 0.5), 0 * x])
    root = np.hypot(x, width)
    return np.array([(x + root) / 2, (1 + x / root) / 2, width**2 / (2 * root**3)])


def loss(name: str, z: Floats, smoothing: float = 0.0) -> Floats:
    """l(z) and its two derivatives."""
    p, q = expit(z), expit(-z)
    if name == "logistic":
        return np.array([-log_expit(z), -q, p * q])
    if name == "squared":
        return np.array([(z - 1) ** 2 / 4, (z - 1) / 2, 0 * z + 0.5])
    if name == "sigmoid":
        return np.array([q, -p * q, p * q * (p - q)])
    sign = {"double-hinge": 1, "ramp": -1}[name]
    return (hinge(1 - z, smoothing) + sign * hinge(-1 - z, smoothing)) * [[0.5], [-0.5], [0.5]]


def row_terms(objective: RowObjective, z: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's parts, gradient and curvature, for scores of shape (n_scores, n_rows)."""
    if objective.n_scores == 1:
        plus = loss(objective.kind, z[0], objective.smoothing)
        minus = loss(objective.kind, -z[0], objective.smoothing) * [[1], [-1], [1]]
        parts = np.array([s * plus, s * minus, (1 - s) * minus])
        mixed = np.tensordot(objective.mix, parts, 1)
        return parts[:, 0], mixed[1:2], mixed[2:3]

    (f, e), (not_f, not_e), log_fe = expit(z), expit(-z), log_expit(z).sum(axis=0)
    if objective.kind != "case-control-likelihood":
        t = objective.offset if objective.kind == "capped-likelihood" else np.inf
        # A row is unlabeled in one of four ways: not f, not e, neither, or both but not h.
        ways = log_expit([[-z[0], z[1]], [z[0], -z[1]], -z, z]).sum(axis=1)
        ways[3] += log_expit(-t)
        log_unlabeled = logsumexp(ways, axis=0)
        r, q, _, missed = np.exp(ways - log_unlabeled)
        r, q = r + missed, q + missed
        value = -s * (log_fe + log_expit(t)) - (1 - s) * log_unlabeled
        slope = (1 - s) * expit(t) * missed - s * expit(-t)
        gradient = [f - s - (1 - s) * q, e - s - (1 - s) * r]
        curvature = [
            f * not_f - (1 - s) * q * (1 - q),
            (1 - s) * (q * r - missed),
            e * not_e - (1 - s) * r * (1 - r),
        ]
    else:
        logit = objective.offset + log_fe
        value = -s * log_expit(logit) - (1 - s) * log_expit(-logit)
        slope, variance = expit(logit) - s, expit(logit) * expit(-logit)
        gradient = [slope * not_f, slope * not_e]
        curvature = [
            variance * not_f**2 - slope * f * not_f,
            variance * not_f * not_e,
            variance * not_e**2 - slope * e * not_e,
        ]
    scale = objective.mix[0]
    return np.array([value, slope, 0 * s]), scale * np.array(gradient), scale * np.array(curvature)


def alone(matrix: Matrix, work: Pass, native_precision: bool = False) -> Sums:
    """What `Matrix.together` is to give for this pass."""
    if isinstance(work, RiskPass):
        parts, gradient = matrix.evaluate(*work, native_precision)
        return Sums(gradient, parts)
    return Sums(matrix.gram(*work) if isinstance(work, GramPass) else matrix.hessian_product(*work))


class ReferenceMatrix:
    """The passes of ``_backend.Matrix``, on a dense float64 copy with a column of ones."""

    def __init__(self, table: Table, centre: Floats | None = None) -> None:
        self.shape: tuple[int, int] = table.shape
        self.values = dense(table)
        self.centred = self.values if centre is None else self.values - centre
        self.design = np.column_stack([self.centred, np.ones(len(self.values))])

    def scores(self, coef: Floats) -> Floats:
        return self.design @ coef

    def scores_of_each(self, coef: Floats) -> Sequence[Floats]:
        return [self.scores(line) for line in coef]

    def together(self, passes: Sequence[Pass], native_precision: bool = False) -> list[Sums]:
        return [alone(self, work, native_precision) for work in passes]

    def evaluate(
        self,
        objective: RowObjective,
        coef: Floats,
        label: Floats,
        weight: Floats | None = None,
        curvature: Floats | None = None,
        native_precision: bool = False,
    ) -> tuple[Floats, Floats]:
        weight = np.ones(len(label)) if weight is None else weight
        parts, gradient, entries = row_terms(objective, coef @ self.design.T, 1.0 * label)
        if curvature is not None:
            curvature[:] = entries * weight
        return parts @ weight, (gradient * weight) @ self.design

    def hessian_product(self, curvature: Floats, vector: Floats) -> Floats:
        blocks = curvature[[[0]] if len(vector) == 1 else [[0, 1], [1, 2]], :]
        return np.einsum("abi,bi->ai", blocks, vector @ self.design.T) @ self.design

    def gram(self, weight: Floats) -> Floats:
        return (self.design.T * weight) @ self.design

    def column_moments(self, weight: Floats | None = None) -> Floats:
        weight = np.ones(len(self.values)) if weight is None else weight
        missing = np.isnan(self.values)
        x = np.where(missing, 0, self.centred)
        other = ~missing & (self.values != 0) & (self.values != 1)
        return weight @ np.array([x, x * x, missing, other])

    def in_single(self) -> None:
        return None


def label_lines(labels: Array, values: Array) -> Array | None:
    """A line for each column, with 1 where it has the second value; None if it has a third."""
    return (values[1] == labels.T).astype(np.uint8) if np.isin(labels, values).all() else None
