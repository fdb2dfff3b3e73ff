"""Columns that make a matrix singular, an optimum infinite, or a sum cancel."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import pufast
from faults.cases import EVERY, PRIOR, PRIOR_METHODS, advice_is_expected, apart, auc, each
from pufast.density_ratio import KLIEP, KMM, ULSIF

pytestmark = advice_is_expected
X, S, TRUTH = apart(200)
HIDDEN = S == 0
RATIOS = [KMM, ULSIF, KLIEP]


def degenerate(X):
    return np.column_stack([X, X, 3 * X[:, 0], 0 * S, 0.1 + 0 * S])


def timestamps(X):
    """In seconds. Here float32 counts in steps of 128, and its squares cancel entirely."""
    return (1.7e9 + 128 * np.round(8 * X)).astype(np.float32)


def wide(X):
    """Many weak copies of the signal."""
    return X[:, :2].mean(axis=1)[:, None] + np.random.default_rng(1).normal(size=(len(X), 220))


TABLES = {
    "constant and duplicated": degenerate(X),
    "separating": np.column_stack([X, TRUTH, np.where(TRUTH, 1, -1) * (1 + X[:, 2] ** 2)]),
    "timestamps": timestamps(X),
    "more columns than rows": wide(X),
}
tables = pytest.mark.parametrize("name", TABLES)


def untidy(X, index):
    """Each entry in two halves, in reverse order."""
    count = X.shape[1]
    table = scipy.sparse.csr_matrix(X.shape)
    table.data = np.tile(X[:, ::-1] / 2, 2).ravel()
    table.indices = np.tile(np.arange(count, dtype=index)[::-1], 2 * len(X))
    table.indptr = 2 * count * np.arange(len(X) + 1, dtype=index)
    return table


@each(EVERY)
@tables
def test_the_hidden_positives_are_still_found(make, name):
    model = make().fit(TABLES[name], S)
    assert auc(model, TABLES[name][HIDDEN], TRUTH[HIDDEN]) > 0.9
    assert np.isfinite(model.feature_importances_).all()


@each(EVERY)
def test_a_column_that_is_the_label_gives_finite_scores(make):
    table = np.column_stack([X, S])
    assert auc(make().fit(table, S), table, S) > 0.85


@pytest.mark.parametrize("method", PRIOR_METHODS)
def test_the_prior_is_found_about_as_well_as_on_plain_columns(method):
    def error(table):
        return abs(pufast.estimate_prior(table, S, method=method, random_state=0).prior - PRIOR)

    allowed = error(X) + 0.1
    assert [name for name, table in TABLES.items() if error(table) > allowed] == []


@pytest.mark.parametrize("cls", RATIOS)
@tables
def test_a_ratio_still_favours_the_target(cls, name):
    weights = cls(random_state=0).fit(TABLES[name], TABLES[name][TRUTH]).weights_
    assert weights.min() >= 0
    assert weights[TRUTH].mean() > 3 * weights[~TRUTH].mean()


@each(EVERY)
def test_unsorted_and_duplicate_sparse_indices(make):
    tidy = scipy.sparse.csr_matrix(X)
    expected = make().fit(tidy, S).decision_function(tidy)
    table = untidy(X, np.int64)
    model = make().fit(table, S)
    assert_array_equal(table.indices, untidy(X, np.int64).indices, strict=True)
    for rows in (table, untidy(X, np.int32)):
        assert_allclose(model.decision_function(rows), expected, atol=1e-9)


def test_unsorted_and_duplicate_sparse_indices_in_ratios_and_priors():
    def results(source, target):
        priors = [pufast.estimate_prior(source, S, method=m, random_state=0) for m in PRIOR_METHODS]
        ratios = [cls(random_state=0).fit(source, target).predict(source) for cls in RATIOS]
        return np.concatenate([[*map(float, priors)], *ratios])

    expected = results(*map(scipy.sparse.csr_matrix, (X, X[TRUTH])))
    assert_allclose(results(untidy(X, np.int64), untidy(X[TRUTH], np.int32)), expected, atol=1e-9)
