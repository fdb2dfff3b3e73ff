"""The compiled fit of the prior's curves against the NumPy reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from pufast import _core
from pufast._backend.reference.plateau import fit_curves
from pufast._prior.plateau import _BASIS, _MEAN, _PRECISION
from strategies import rngs


def problem(rng, count, rows):
    ranks = np.linspace(-3, 3, len(_BASIS))
    both = rng.poisson(rows * np.exp(-(ranks**2) / 2))
    labeled = rng.binomial(both, 0.3 * expit(-rng.uniform(0, 4) * ranks))
    start = _MEAN + 0.3 * rng.normal(size=(count, len(_MEAN)))
    return (
        1.0 * labeled,
        1.0 * both - labeled,
        _BASIS,
        _MEAN,
        _PRECISION,
        rng.normal(size=count),
        start,
    )


@pytest.mark.usefixtures("isa")
@given(rngs, st.integers(1, 26), st.sampled_from([0.5, 20, 3000]))
def test_fit_curves(rng, count, rows):
    given = problem(rng, count, rows)
    for actual, expected in zip(_core.fit_curves(*given), fit_curves(*given), strict=True):
        assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("short", range(7))
def test_an_argument_of_the_wrong_shape_is_refused(short):
    given = list(problem(np.random.default_rng(0), 3, 20))
    given[short] = given[short][1:]
    with pytest.raises(ValueError, match="of shape"):
        _core.fit_curves(*given)
