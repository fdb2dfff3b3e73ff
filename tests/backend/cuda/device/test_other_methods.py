"""`classic`, `pnu`, `smi` and `diagnostics` on the GPU, against the CPU."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

from gpu_fits import PRIOR, assert_same_fit, name_of, problem
from pufast import SARPUClassifier, UPUClassifier, diagnostics, smi
from pufast.classic import (
    BaggingPUClassifier,
    BiasedSVMClassifier,
    CentroidClassifier,
    TwoStepClassifier,
    WeightedLogisticClassifier,
)
from pufast.pnu import AUCClassifier, PNUClassifier

either_form = pytest.mark.parametrize(
    "form", [np.asarray, scipy.sparse.csr_matrix], ids=["dense", "sparse"]
)
KERNEL = {"model": "rbf", "n_components": 12}


@either_form
@pytest.mark.parametrize(
    "model",
    [
        BaggingPUClassifier(n_estimators=5),
        BiasedSVMClassifier(prior=PRIOR, tol=1e-4),
        CentroidClassifier(prior=PRIOR),
        TwoStepClassifier(cv=2),
        TwoStepClassifier(method="rocchio", prior=PRIOR),
        WeightedLogisticClassifier(cv=2),
    ],
    ids=name_of,
)
def test_each_classic_method(gpu, model, form):
    X, y = problem()
    assert_same_fit(gpu, clone(model), form(X), y, tolerance=1e-3)


@pytest.mark.parametrize("estimator", [None, GaussianNB()], ids=["linear", "outside"])
def test_bagging_with_weights_and_groups_keeps_its_scores_on_the_host(gpu, estimator):
    X, y = problem()
    per_row = {"sample_weight": np.arange(300) % 3 + 1.0, "groups": np.arange(300) // 2}
    model = BaggingPUClassifier(n_estimators=5, estimator=estimator, random_state=0)
    expected = clone(model).fit(X, y, **per_row).oob_decision_function_
    found = assert_same_fit(gpu, model, X, y, tolerance=1e-3, **per_row).oob_decision_function_
    assert_allclose(found, expected, atol=1e-3, strict=True)


@either_form
@pytest.mark.parametrize(
    "model",
    [
        PNUClassifier(prior=PRIOR, cv=2),
        PNUClassifier(prior="energy", eta=-0.5, scenario="case-control"),
        AUCClassifier(prior=PRIOR, cv=2),
        AUCClassifier(prior="energy", eta=0.5, **KERNEL),
    ],
    ids=name_of,
)
def test_each_method_with_known_negatives(gpu, model, form):
    X, y = problem()
    negative = (y == 0) & (X[:, :3] @ [3, -2, 1] < -1) & (np.arange(300) % 2 == 0)
    assert_same_fit(gpu, clone(model), form(X), y, tolerance=1e-3, known_negative=negative)


def on_both(gpu, function, *arrays, **options):
    """The results for the arrays on the GPU, and for the same on the host."""
    found = function(*map(gpu.to_device, arrays), **options)
    assert b"cupy" not in pickle.dumps(found)
    return found, function(*arrays, **options)


@either_form
@pytest.mark.parametrize("options", [KERNEL, {"model": "linear"}], ids=["rbf", "linear"])
def test_mutual_information_and_its_test(gpu, form, options):
    X, y = problem()
    data, options = (form(X), y), {"random_state": 0, **options}
    found, expected = on_both(gpu, smi.estimate_smi, *data, prior=PRIOR, cv=2, **options)
    assert expected > 0.05
    assert found == pytest.approx(expected, rel=1e-6)
    found, expected = on_both(gpu, smi.independence_test, *data, n_permutations=9, **options)
    assert found.statistic == pytest.approx(expected.statistic, rel=1e-6)
    assert found.p_value == expected.p_value == 0.1


@either_form
def test_the_ranking_of_columns(gpu, form):
    X, y = problem()
    found, expected = on_both(gpu, smi.rank_features, form(X), y, prior=PRIOR, random_state=0)
    assert found.columns == expected.columns
    assert_allclose(found.scores, expected.scores, strict=True)


@either_form
@pytest.mark.parametrize("options", [{"model": "auto"}, KERNEL], ids=["auto", "rbf"])
def test_the_check_of_random_labeling(gpu, form, options):
    X, y = problem()
    options = {"prior": 0.6, "cv": 3, "random_state": 0, **options}
    found, expected = on_both(gpu, diagnostics.check_random_labeling, form(X), y, **options)
    assert found.summary == expected.summary
    assert [found.p_value, found.max_prior] == pytest.approx([expected.p_value, expected.max_prior])


@pytest.mark.parametrize("method", [UPUClassifier, SARPUClassifier])
def test_a_sweep_of_the_prior(gpu, method):
    def sweep(X, y, weight):
        return diagnostics.sweep_prior(method(prior=PRIOR), X, y, [0.5], sample_weight=weight)

    found, expected = on_both(gpu, sweep, *problem(), np.arange(300) % 3 + 1.0)
    assert repr(found) == repr(expected)
    assert_array_equal(found.stable, expected.stable, strict=True)
    assert_allclose(found.highest_probability, expected.highest_probability, atol=1e-4, strict=True)
