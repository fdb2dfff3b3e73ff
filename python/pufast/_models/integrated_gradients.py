"""Integrated gradients (Sundararajan, Taly and Yan 2017) of a weighted sum of RBF kernels.

Let u be a row and v a centre, both less the baseline, and let k(t) = exp(-gamma |t u - v|^2). The
line comes nearest to the centre at t = m = u.v / |u|^2. Column j's integral is then exactly

    u_j^2 / |u|^2 (k(1) - k(0))  +  2 gamma I u_j (v_j - m u_j),

where I, the integral of k from 0 to 1, is a sum of two error functions. The second part sums to 0
over the columns, so the terms add up to k(1) - k(0) however I is rounded.
"""

import numpy as np
import scipy.sparse
from scipy.special import erf

from pufast._models.contributions import Contributions, Credit, Terms, as_dense, sparse_distances
from pufast._models.expansion import KernelExpansion
from pufast._utils.typing import Floats, Table

_BLOCK_ENTRIES = 2**20
_FARTHEST = 1e100  # every kernel is 0 long before, and squares stay finite


def _moved(table: Table, baseline: Floats, scale: Floats, sparse: bool) -> Terms:
    """Less the baseline, and then scaled."""
    if sparse:
        moved = sparse_distances(table, baseline, scale)
        np.clip(moved.data, -_FARTHEST, _FARTHEST, out=moved.data)
        return moved
    return ((as_dense(table) - baseline) * scale).clip(-_FARTHEST, _FARTHEST)


def _integrals(u: Terms, centres: Terms, squares: Floats, coef: Floats) -> Terms:
    """At gamma = 1. ``centres`` has a column for each, and ``squares`` their squared lengths."""
    length = np.sqrt((u * u).sum(axis=1))[:, None]
    length[length < 1 / _FARTHEST] = 1.0  # a row at the baseline has no terms, whatever this is
    along = as_dense(u @ centres) / length
    peak = coef * np.exp(-np.maximum(squares - along**2, 0.0))
    rise = peak * np.exp(-((length - along) ** 2)) - coef * np.exp(-squares)
    pull = peak * (erf(length - along) + erf(along)) * (np.sqrt(np.pi) / length)
    own = (rise / length - pull * along).sum(axis=1, keepdims=True) / length
    if isinstance(u, np.ndarray):
        return u * (own * u + pull @ centres.T)
    row = np.repeat(np.arange(len(own)), np.diff(u.indptr))
    towards = np.einsum("ij,ij->i", pull[row], as_dense(centres[u.indices]))
    values = u.data * (own[row, 0] * u.data + towards)
    return scipy.sparse.csr_array((values, u.indices, u.indptr), shape=u.shape)


def of_kernels(
    table: Table, kernels: KernelExpansion, mean: Floats, credit: Credit
) -> Contributions:
    """Along the straight line from the baseline to each row of a finite table."""
    (rows, width), count = table.shape, len(kernels.coef)
    baseline = credit.baseline(mean)
    scale = np.sqrt(kernels.gamma) * (np.ones(width) if kernels.scale is None else kernels.scale)
    centres = _moved(kernels.centres, baseline, scale, credit.sparse).T
    squares = (centres * centres).sum(axis=0)
    if credit.sparse:
        centres = scipy.sparse.csr_array(centres)
        entries = count * (1 + table.size // rows + np.count_nonzero(baseline))
    else:
        entries = count + width
    step, blocks = max(1, _BLOCK_ENTRIES // entries), []
    for start in range(0, rows, step):
        u = _moved(table[start : start + step], baseline, scale, credit.sparse)
        blocks.append(credit.summed(_integrals(u, centres, squares, kernels.coef)))
    terms = scipy.sparse.vstack(blocks, "csr") if credit.sparse else np.vstack(blocks)
    return Contributions(terms, float(kernels.coef @ np.exp(-squares) + kernels.offset))
