"""No modelling argument is silently ignored: it changes the result, or a message names it."""

import inspect
import warnings
from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import pufast
from faults.cases import EVERY, LINEAR, PRIOR_METHODS, WRAPPERS, Case, apart, each
from pufast import classic
from pufast.density_ratio import KLIEP, KMM, ULSIF

X, S, TRUTH = apart(160, gap=2.5)
X = X * [0.01, 30, 0.5]
NOT_OF_THE_MODEL = {"device", "n_jobs", "verbose", "random_state", "tol", "max_iter"}
# The first that differs from the estimator's own value is tried.
OTHERS = {
    "alpha": [0.3],
    "B": [1.5],
    "batch_size": [100],
    "beta": [0.5],
    "boundary": [-0.8],
    "confidence": [0.5],
    "cost": [7],
    "cv": [2],
    "discount": [0.1],
    "eps": [0],
    "estimator": [LogisticRegression(C=0.01)],
    "eta": [0.5],
    "gamma": [0.7],
    "kmm": [False],
    "label_frequency": [0.3],
    "learning_rate": [0.5],
    "loss": ["squared", "logistic"],
    "max_samples": [10],
    "method": ["density-ratio", "risk"],
    "min_propensity": [0.5],
    "missing": [list(X[::2, 0])],
    "model": ["rbf", "linear"],
    "model_params": [{"learning_rate": 0.5}],
    "n_components": [5],
    "n_estimators": [6],
    "n_smallest": [10],
    "noise": [0.4],
    "pos_label": [0],
    "prior": [0.4],
    "propensity_features": [[2]],
    "radius": [3],
    "relative": [0.5],
    "scenario": ["case-control"],
    "solver": ["exact", "low-rank"],
    "standardize": [False],
    "text": [[0]],
    "weighted": [False, True],
}


def outcome(fit, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return fit(**options), " ".join(str(each.message) for each in caught)
        except ValueError as error:
            return None, str(error)


def ignored(fit, usual, others=OTHERS, skip=frozenset()):
    """Those of the arguments that change nothing, and that no message names."""
    before, said = outcome(fit)
    assert before is not None, said
    silent = []
    for name in sorted(usual.keys() - NOT_OF_THE_MODEL - skip):
        value = next(each for each in others[name] if each != usual[name])
        after, message = outcome(fit, **{name: value})
        if np.array_equal(after, before) and message.count(name) <= said.count(name):
            silent.append(name)
    return silent


@each(EVERY + [Case(cls, own={"estimator": LogisticRegression()}) for cls in WRAPPERS])
def test_classifiers(make):
    def scores(**options):
        return make(**options).fit(X, S).decision_function(X)

    two_steps = {"method": ["spies", "rocchio"]} if make.cls is classic.TwoStepClassifier else {}
    skip = {"cv"}  # every method accepts it, as the manual says, and uses it if it needs folds
    if make not in LINEAR:  # these are read before the model matters
        skip |= {"label_frequency", "pos_label", "prior", "scenario"}
        skip |= set() if "estimator" in make.own else {"model"}
    assert ignored(scores, make().get_params(deep=False), OTHERS | two_steps, skip) == []


@pytest.mark.parametrize(
    "make",
    [KMM, partial(KMM, solver="exact"), ULSIF, KLIEP],
    ids=["KMM", "exact", "ULSIF", "KLIEP"],
)
def test_density_ratios(make):
    def weights(**options):
        return make(random_state=0, **options).fit(X, X[TRUTH]).weights_

    assert ignored(weights, make().get_params()) == []


@pytest.mark.parametrize("method", PRIOR_METHODS)
def test_the_prior(method):
    def estimate(**options):
        found = pufast.estimate_prior(X, S, method=method, random_state=0, **options)
        return found.prior, *found.interval

    usual = {n: p.default for n, p in inspect.signature(pufast.estimate_prior).parameters.items()}
    assert ignored(estimate, usual, skip={"X", "y", "method", "sample_weight", "groups"}) == []
