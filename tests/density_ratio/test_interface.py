"""What all the density-ratio estimators promise."""

import pickle
import signal
import time
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from pufast._backend.cpu import CpuBackend
from pufast.density_ratio import KLIEP, KMM, ULSIF
from pufast.density_ratio._base import fit_tables

EXACT = partial(KMM, solver="exact")
predictors = pytest.mark.parametrize("make", [KMM, ULSIF, KLIEP])
estimators = pytest.mark.parametrize(
    "make", [KMM, EXACT, ULSIF, KLIEP], ids=["KMM", "exact", "ULSIF", "KLIEP"]
)


def shifted(n=200, columns=3, seed=0):
    """A source, a target moved along the first column, and the true ratio at the source."""
    source, target = np.random.default_rng(seed).normal(size=(2, n, columns))
    target[:, 0] += 0.6
    return source, target, np.exp(0.6 * source[:, 0] - 0.18)


def weights(make, source, target, **options):
    return make(random_state=0, **options).fit(source, target).weights_


def rms(values):
    return np.sqrt(np.mean(values**2))


@predictors
@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_normal_over_a_wide_one(make, seed):
    rng = np.random.default_rng(seed)
    model = make(random_state=seed).fit(rng.normal(0, 2, (4000, 1)), rng.normal(0, 1, (4000, 1)))
    x = np.array([0.0, -1, 1, 3])
    assert_allclose(model.predict(x[:, None]), 2 * np.exp(-3 / 8 * x**2), atol=0.2)


@predictors
def test_weights_are_much_nearer_the_true_ratio_than_uniform_ones(make):
    source, target, ratio = shifted(6000)
    assert rms(weights(make, source, target) - ratio) < 0.5 * rms(1 - ratio)


def test_the_relative_ratio():
    source, target, ratio = shifted(3000, 1)
    assert rms(weights(ULSIF, source, target, relative=0.5) - 2 * ratio / (ratio + 1)) < 0.05


@estimators
@pytest.mark.parametrize("shape", [(30, 2), (1100, 10)])
def test_identical_samples_give_ones(make, shape):
    X = np.random.default_rng(0).normal(size=shape)
    assert rms(weights(make, X, X) - 1) < 0.05


@estimators
@pytest.mark.parametrize(("factor", "offset"), [(1000, 0), (1e-30, 0), (1, 1e6)])
def test_units_and_origin_change_nothing(make, factor, offset):
    source, target, _ = shifted()
    moved = weights(make, source * factor + offset, target * factor + offset)
    assert_allclose(moved, weights(make, source, target), atol=1e-4)


@estimators
@pytest.mark.parametrize(
    "forms",
    [
        (np.asfortranarray, np.ndarray.tolist),
        (scipy.sparse.csr_array, scipy.sparse.coo_matrix),
        (scipy.sparse.csc_matrix, np.float32),
        (pd.DataFrame, scipy.sparse.csr_matrix),
    ],
)
def test_storage_changes_nothing(make, forms):
    source, target = (np.where(abs(X) > 0.7, X, 0).astype("f").astype("d") for X in shifted()[:2])
    found = weights(make, forms[0](source), forms[1](target))
    assert_allclose(found, weights(make, source, target), atol=1e-4)


@estimators
def test_very_wide_sparse_tables(make):
    source, target, _ = shifted()
    wide = [scipy.sparse.csr_matrix(X) for X in (source, target)]
    wide = [
        scipy.sparse.csr_matrix((X.data, X.indices * 10**8, X.indptr), (200, 10**9)) for X in wide
    ]
    assert_allclose(weights(make, *wide), weights(make, source, target), atol=1e-4)


@estimators
@pytest.mark.parametrize("gamma", ["auto", 1e6, 1e-12])
@pytest.mark.parametrize("rows", [40, 5000])
def test_duplicate_float32_rows_give_finite_feasible_weights(make, gamma, rows):
    rng = np.random.default_rng(0)
    rows = min(rows, 1200) if make is EXACT else rows
    distinct = rng.normal(size=(300, 4)).astype(np.float32)
    distinct[:, 0] = 1.7e9
    source, target = (
        distinct[rng.integers(top, size=rows)] for top in (rows // 50 + 3, rows // 60 + 2)
    )
    with pytest.warns(UserWarning, match="nearly 1") if gamma == 1e-12 else nullcontext():
        found = weights(make, source, target, gamma=gamma)
    assert ((found >= 0) & (found <= 1000)).all()
    assert abs(found.mean() - 1) < 0.5


@pytest.mark.parametrize("make", [KMM, EXACT])
@pytest.mark.parametrize("gamma", [1e6, 1e-12, 1e300, 1e-300])
def test_kmm_is_feasible_at_any_gamma(make, gamma):
    source, target, _ = shifted()
    with pytest.warns(UserWarning, match="Lower gamma" if gamma > 1 else "Raise gamma"):
        found = weights(make, source, target, gamma=gamma, eps=0.1, B=3)
    assert ((found >= 0) & (found <= 3)).all()
    assert abs(found.mean() - 1) <= 0.1 + 1e-9


@estimators
@pytest.mark.parametrize("sizes", [(1, 1), (1, 30), (30, 1), (2, 2), (3, 700), (700, 3)])
@pytest.mark.parametrize("spread", [0, 1])
def test_tiny_or_constant_samples(make, sizes, spread):
    rng = np.random.default_rng(0)
    found = weights(make, *(5 + spread * rng.normal(size=(n, 40)) for n in sizes))
    assert found.shape == sizes[:1]
    assert np.isfinite(found).all()
    assert found.min() >= 0
    if not spread:
        assert_allclose(found, 1, atol=0.1)


@predictors
def test_predict_agrees_with_the_weights_row_by_row_and_after_pickling(make):
    source, target, _ = shifted(300)
    model = make(random_state=0).fit(source, target)
    assert_allclose(model.predict(source), model.weights_, atol=1e-8)
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict(source[5:6]), model.predict(source)[5]
    )
    assert_array_equal(clone(model).fit(source, target).weights_, model.weights_)
    assert 0 <= model.predict(np.full((1, 3), 1e300))[0] <= 2


def test_predict_agrees_with_weights_that_were_fitted_in_float32():
    source, target, _ = shifted(20_000, 4)
    model = KMM(random_state=0).fit(source, target)
    assert model.n_iter_ < 10
    assert_allclose(model.predict(source), model.weights_, atol=0.01)


@estimators
def test_a_column_scale_is_a_scaled_table(make):
    source, target, _ = shifted()
    scale = np.array([3, 0.5, 1])
    found = fit_tables(make(random_state=0), CpuBackend(1), source, target, scale=scale)
    assert_allclose(found, weights(make, source * scale, target * scale), atol=1e-4)


@pytest.mark.parametrize(
    "model", [KMM(tol=1e-9), EXACT(alpha=0.01, tol=1e-13), ULSIF(alpha=0.1, gamma=0.3)], ids=repr
)
def test_row_weights_count_as_repeats(model):
    source, target, _ = shifted(25, 6)
    first, second = np.random.default_rng(1).integers(4, size=(2, 25))
    found = fit_tables(
        model, CpuBackend(1), source, target, source_weight=first * 1.0, target_weight=second * 1.0
    )
    model.fit(source.repeat(first, axis=0), target.repeat(second, axis=0))
    assert_allclose(found.repeat(first), model.weights_, atol=1e-5)


@pytest.mark.parametrize("make", [KMM, ULSIF])
def test_row_weights_can_make_the_ratio(make):
    source, _, ratio = shifted(15_000, 2)
    found = fit_tables(make(random_state=0), CpuBackend(2), source, source, target_weight=ratio)
    assert rms(found - ratio) < 0.3 * rms(1 - ratio)


@estimators
def test_bad_tables(make):
    source, target, _ = shifted(20)
    with pytest.raises(ValueError, match="X_source has 3 columns, but X_target has 2"):
        make().fit(source, target[:, :2])
    with pytest.raises(ValueError, match="0 sample"):
        make().fit(source, target[:0])
    with pytest.raises(ValueError, match="feature names"):
        make().fit(pd.DataFrame(source, columns=[*"abc"]), pd.DataFrame(target, columns=[*"cba"]))
    with pytest.raises(ValueError, match="Rescale the columns"):
        make().fit(source * 1e200, target * 1e200)
    with pytest.raises(NotFittedError):
        make().predict(source)
    with pytest.raises(ValueError, match="expecting 3 features"):
        make().fit(source, target).predict(source[:, :2])
    target[4, 2] = np.nan
    with pytest.raises(ValueError, match="X_target contains NaN in column 2"):
        make().fit(source, target)


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (KMM, "solver", "qp"),
        (KMM, "B", 0.5),
        (KMM, "eps", -1),
        (KMM, "alpha", 0),
        (KMM, "gamma", "scale"),
        (ULSIF, "relative", 1),
        (ULSIF, "alpha", -1),
        (ULSIF, "n_components", 0),
        (KLIEP, "gamma", 0),
        (ULSIF, "gamma", None),
        (KLIEP, "max_iter", 0),
    ],
)
def test_bad_arguments(make, name, value):
    with pytest.raises(ValueError, match=f"{name}={value!r}"):
        make(**{name: value}).fit(*shifted(20)[:2])


@predictors
def test_a_failed_fit_leaves_the_last_one_whole(make):
    source, target, _ = shifted(50)
    model = make(random_state=0).fit(source, target)
    expected = model.predict(source)
    with pytest.raises(ValueError, match="Rescale the columns"):
        model.fit(source[:, :2] * 1e200, target[:, :2] * 1e200)
    assert_array_equal(model.predict(source), expected)


def test_what_exact_kmm_refuses():
    source, target, _ = shifted(20, 1)
    with pytest.raises(ValueError, match="solver='low-rank'"):
        EXACT().fit(source, target).predict(source)
    with pytest.raises(ValueError, match=r"at most 100,000.*solver='low-rank'"):
        EXACT().fit(np.zeros((100_001, 1)), target)


def test_kliep_refuses_kernels_that_reach_no_source_row():
    source, target, _ = shifted(20)
    with pytest.raises(ValueError, match="Lower gamma"):
        KLIEP(gamma=1).fit(source, target + 100)


@pytest.mark.parametrize("make", [KMM, EXACT, KLIEP])
def test_an_unfinished_fit_warns(make):
    source, target, _ = shifted()
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        weights(make, source, target / 2, max_iter=1)
    assert caught[0].filename == __file__


def test_a_signal_stops_a_long_product():
    def interrupt(*_):
        raise KeyboardInterrupt

    X = np.random.default_rng(0).normal(size=(100_000, 100))
    before, start = signal.signal(signal.SIGALRM, interrupt), time.perf_counter()
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    try:
        with pytest.raises(KeyboardInterrupt):
            EXACT(n_jobs=2).fit(X, X)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert time.perf_counter() - start < 5  # the first product alone takes far longer


@predictors
@pytest.mark.parametrize(("spread", "shift"), [(3, 0), (1, 8)])
def test_a_target_beyond_the_sources_support_does_not_inflate_the_weights(make, spread, shift):
    source, target = np.random.default_rng(0).normal(size=(2, 3000, 2))
    assert weights(make, source, spread * target + shift).mean() < 1.5
