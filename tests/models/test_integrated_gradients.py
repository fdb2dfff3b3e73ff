"""The closed form of the kernels' integrated gradients against quadrature."""

import numpy as np
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pufast._backend import CpuBackend
from pufast._models.contributions import Credit, as_dense
from pufast._models.expansion import KernelExpansion
from pufast._models.integrated_gradients import of_kernels
from strategies import rngs


def by_quadrature(X, centres, kernels, baseline):
    nodes, weights = np.polynomial.legendre.leggauss(120)
    squares, total = kernels.gamma * kernels.scale**2, 0.0
    for t, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        apart = (baseline + t * (X - baseline))[:, None] - centres
        heights = kernels.coef * np.exp(-(apart**2) @ squares)
        total -= 2 * weight * squares * np.einsum("ic,icj->ij", heights, apart)
    return total * (X - baseline)


@given(rngs, st.integers(1, 6), st.sampled_from([1e-4, 0.3, 4.0]), st.booleans(), st.booleans())
def test_terms_are_the_integrals(rng, width, gamma, sparse_centres, sparse):
    X, centres = (rng.normal(size=(n, width)) * (rng.random((n, width)) < 0.7) for n in (9, 5))
    stored = scipy.sparse.csr_matrix(centres) if sparse_centres else centres
    kernels = KernelExpansion(stored, rng.normal(size=5), gamma, rng.random(width) + 0.5, 0.7)
    centred = rng.random(width) < 0.5
    credit, mean = Credit(np.arange(width), width, sparse, centred), rng.normal(size=width)
    baseline = credit.baseline(mean)
    X[:3] = baseline, baseline + 1e-13, centres[0]

    found = of_kernels(scipy.sparse.csr_matrix(X) if sparse else X, kernels, mean, credit)

    assert_allclose(as_dense(found.terms), by_quadrature(X, centres, kernels, baseline), atol=1e-10)
    assert_allclose(found.constant, kernels.scores(CpuBackend(1), baseline[None])[0], atol=1e-10)


def test_a_row_beyond_every_kernel_blames_the_column_that_took_it_there():
    kernels = KernelExpansion(np.array([[0.0, 1.0]]), np.array([2.0]), 1.0, None)
    X, credit = (
        np.array([[1e300, 1.0], [1e9, 1.0]]),
        Credit(np.arange(2), 2, False, np.ones(2, bool)),
    )
    found = of_kernels(X, kernels, np.zeros(2), credit)
    assert_allclose(found.terms, [[-2 / np.e, 0]] * 2, atol=1e-8)
