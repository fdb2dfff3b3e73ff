"""model="trees" in the six classifiers and in estimate_prior."""

import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit

import pufast
from problems import SIX, logistic_problem, posterior, pu_risks
from pufast import NNPUClassifier, SARPUClassifier, UPUClassifier, WPUClassifier
from pufast._backend.cpu import CpuBackend
from pufast._backend.objectives import LOSSES
from pufast._fit.context import read_context
from pufast._fit.options import FitOptions
from pufast._models.tree_sums import read_trees


def ring(n=2000, seed=0, scenario="censoring", propensity=lambda X: 0.4):
    """Positives inside a circle, which no plane cuts out, beside a column of noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2 * n, 3))
    y = np.hypot(X[:, 0], X[:, 1]) < 1
    first, e = np.arange(2 * n) < n, np.broadcast_to(propensity(X), 2 * n)
    s = y & first & (rng.random(2 * n) < e)
    rows = first if scenario == "censoring" else s | ~first
    return SimpleNamespace(X=X[rows], s=s[rows] * 1, y=y[rows] * 1, e=e[rows], prior=y.mean())


RING, NEW = ring(), ring(seed=1)


def trees(method=WPUClassifier, **options):
    return method(**{"model": "trees", "prior": RING.prior, "random_state": 0, **options})


def accuracy(model, new=NEW):
    return np.mean(model.predict(new.X) == new.y)


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
@pytest.mark.parametrize("method", SIX)
def test_each_method_finds_a_ring_in_silence(method, scenario, capfd):
    data = ring(scenario=scenario)
    model = trees(method, scenario=scenario).fit(data.X, data.s)
    assert accuracy(model) > 0.88  # a plane gets 0.61
    assert model.feature_importances_[2] < model.feature_importances_[:2].min() / 2
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("method", [UPUClassifier, NNPUClassifier])
def test_every_loss(method, loss):
    model = trees(method, loss=loss).fit(RING.X, RING.s)
    positive, negative = pu_risks(loss, model.decision_function(RING.X), RING.s, RING.prior)
    assert accuracy(model) > 0.88
    assert model.risk_ == pytest.approx(
        positive + (max(negative, 0) if method is NNPUClassifier else negative)
    )
    assert np.mean((model.predict_proba(NEW.X)[:, 1] - NEW.y) ** 2) < 0.1


@pytest.mark.parametrize("method", [WPUClassifier, UPUClassifier, SARPUClassifier])
def test_probabilities_follow_the_posterior(method):
    data, new = logistic_problem(4000), logistic_problem(seed=1).X
    model = trees(method, prior=data.prior).fit(data.X, data.s)
    assert np.abs(model.predict_proba(new)[:, 1] - posterior(new)).mean() < 0.11


def test_a_prior_too_high_does_not_make_upu_run_away_and_nnpu_holds_n_up():
    negative = {}
    for method in (UPUClassifier, NNPUClassifier):
        model = trees(method, prior=0.55, max_iter=5000).fit(RING.X, RING.s)
        z = model.decision_function(RING.X)
        negative[method] = pu_risks("logistic", z, RING.s, 0.55)[1]
        assert model.n_iter_ < model.max_iter
        assert z.max() < 15
    assert negative[UPUClassifier] < -0.2
    assert negative[NNPUClassifier] > -0.06


def test_propensities_known_and_learned():
    data = ring(4000, propensity=lambda X: expit(2 * X[:, 2] - 0.5))
    known = trees(SARPUClassifier).fit(data.X, data.s, propensity=np.maximum(data.e, 0.02))
    learned = trees(SARPUClassifier, propensity_features=[2]).fit(data.X, data.s)
    assert accuracy(known) > accuracy(trees(UPUClassifier).fit(data.X, data.s)) + 0.03
    assert accuracy(learned) > 0.93
    assert np.abs(learned.predict_propensity(data.X) - data.e).mean() < 0.12


@pytest.mark.parametrize("method", SIX)
def test_few_rows_and_few_positives(method):
    rng = np.random.default_rng(0)
    y = np.arange(400) < 40
    X = rng.normal(size=(400, 6)) + np.outer(y, [4, 0, 0, 0, 0, 0])
    model = trees(method, prior=0.1).fit(X, np.arange(400) < 16)
    assert model.score(X[16:], y[16:]) > 0.9
    assert np.mean(model.predict(X) == y) > 0.92


def test_gaps_and_categories_are_signals():
    rng = np.random.default_rng(0)
    town, gap = rng.integers(40, size=3000), rng.random(3000) < 0.5
    y = (town % 3 == 0) ^ gap
    age = np.where(gap, np.nan, rng.normal(size=3000))
    frame = pd.DataFrame({"noise": rng.normal(size=3000), "town": town.astype(str), "age": age})
    model = trees(prior=y.mean()).fit(frame, y & (rng.random(3000) < 0.5))
    assert np.mean(model.predict(frame) == y) > 0.95
    assert model.named_importances_.idxmin() == "noise"
    assert np.isfinite(model.decision_function(frame.assign(town="new", noise=np.nan))).all()


def test_our_kernel_predicts_as_lightgbm_does():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(2000, 2)), rng.integers(70, size=(2000, 2))])
    X[:, 1:3][rng.random((2000, 2)) < 0.2] = np.nan
    target = np.nansum(np.sin(X), axis=1) + np.isnan(X).sum(axis=1)
    data = lightgbm.Dataset(X, target, categorical_feature=[2, 3])
    booster = lightgbm.train({"verbosity": -1, "min_data_per_group": 5, "num_threads": 1}, data, 20)
    forest, gains = read_trees(booster.dump_model()["tree_info"], 1.0, 4)
    X[:50, 3] = 99
    assert len(forest.sets)
    assert_allclose(forest.scores(X, 1), booster.predict(X), atol=1e-12)
    assert_allclose(gains, booster.feature_importance("gain"), rtol=1e-4)


@pytest.mark.parametrize("layout", [scipy.sparse.csr_array, scipy.sparse.csc_matrix, np.float32])
def test_other_layouts(layout):
    model = trees().fit(layout(RING.X), RING.s)
    assert accuracy(model) > 0.88
    assert_array_equal(model.predict(layout(NEW.X)), model.predict(NEW.X))


@pytest.mark.parametrize("method", [WPUClassifier, UPUClassifier, SARPUClassifier])
def test_weights(method):
    """Rows of weight 0 carry false labels, and the scale of relative weights means nothing."""
    X, s = np.vstack([RING.X, NEW.X]), np.r_[RING.s, 1 - NEW.y]
    weight = np.repeat([1.0, 0.0], 2000)
    small, large = (trees(method).fit(X, s, weight * scale) for scale in (2.0**-10, 2.0**10))
    assert accuracy(small) > 0.88
    assert_allclose(small.decision_function(X), large.decision_function(X), atol=1e-6)


def test_groups_keep_copies_from_passing_for_signal():
    rng = np.random.default_rng(0)
    X, s = rng.normal(size=(200, 5)).repeat(8, axis=0), (rng.random(200) < 0.3).repeat(8)
    X += 1e-5 * rng.normal(size=X.shape)  # exact copies need no groups
    options = FitOptions.check(model="trees", cv=5, random_state=0)
    spread = []
    for groups in (None, np.arange(200).repeat(8)):
        task = read_context(CpuBackend(1), options, X, s, None, groups)
        scores, scored = task.model.held_out
        assert scored.all()
        spread.append(scores[s].mean() - scores[~s].mean())
    assert spread[0] > 1
    assert spread[1] < 0.2


def test_a_single_split():
    model = trees(cv=ShuffleSplit(1, test_size=0.3, random_state=0)).fit(RING.X, RING.s)
    assert accuracy(model) > 0.88


def test_the_prior_is_estimated_with_trees():
    estimate = pufast.estimate_prior(RING.X, RING.s, model="trees", random_state=0)
    assert estimate.prior == pytest.approx(RING.prior, abs=0.06)


def test_the_same_seed_gives_the_same_bits():
    X, s = RING.X[:500], RING.s[:500]
    first, second, other = (
        trees(UPUClassifier, random_state=seed).fit(X, s).decision_function(X) for seed in (0, 0, 1)
    )
    assert_array_equal(first, second)
    assert (first != other).any()


def test_prediction_needs_no_lightgbm_and_a_fit_says_how_to_get_it(monkeypatch):
    model = trees().fit(RING.X, RING.s)
    stored = pickle.dumps(model)
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert_array_equal(pickle.loads(stored).predict_proba(NEW.X), model.predict_proba(NEW.X))
    with pytest.raises(ImportError, match=r'pip install "\.\[trees\]"'):
        trees().fit(RING.X, RING.s)


FORK = """
import os, signal, lightgbm, numpy as np, pufast
from pufast._models import fold_booster
fold_booster._VALUES_A_THREAD = 1
X = np.random.default_rng(0).normal(size=(300, 2))
s = (X[:, 0] > 0) & (np.arange(300) % 2 == 0)
lightgbm.train({"num_threads": 2, "verbosity": -1}, lightgbm.Dataset(X, s), 2)
model = pufast.UPUClassifier(model="trees", prior=0.5, n_jobs=2, random_state=0, tol=0.01)
before = model.fit(X, s).decision_function(X)
if not os.fork():
    signal.alarm(100)
    os._exit(int((model.fit(X, s).decision_function(X) != before).any()))
assert os.wait()[1] == 0
"""


def test_a_forked_child_can_fit_after_its_parent_used_openmp():
    environment = {**os.environ, "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    subprocess.run([sys.executable, "-c", FORK], check=True, timeout=200, env=environment)


@pytest.mark.parametrize("method", [WPUClassifier, UPUClassifier, SARPUClassifier])
@pytest.mark.parametrize("value", [1.0, np.nan])
def test_constant_columns_give_the_prior(method, value, capfd):
    X = np.full((2000, 2), value)
    with pytest.warns(UserWarning, match="one class only"):
        model = trees(method).fit(X, RING.s)
    assert_allclose(model.predict_proba(X)[:, 1], RING.prior, atol=1e-3)
    assert capfd.readouterr() == ("", "")


def test_each_argument_acts_or_warns():
    X, s = RING.X, RING.s
    usual = trees(UPUClassifier).fit(X, s)
    assert trees(UPUClassifier, tol=0.05).fit(X, s).n_iter_ < usual.n_iter_
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        held = trees(UPUClassifier, alpha=20 * usual.alpha_, max_iter=30).fit(X, s)
    assert held.n_iter_ == 30
    assert held.decision_function(X).std() < usual.decision_function(X).std() / 2
    with pytest.warns(UserWarning, match="standardize has no effect"):
        trees(UPUClassifier, standardize=False).fit(X, s)
    with pytest.raises(ValueError, match="takes no batch_size"):
        trees(NNPUClassifier, batch_size=64).fit(X, s)


def test_bad_input():
    infinite = np.where(np.arange(3) == 1, np.inf, RING.X)
    with pytest.raises(ValueError, match="infinity in column 1"):
        trees().fit(infinite, RING.s)
    with pytest.raises(ValueError, match="infinity in column 1"):
        trees(UPUClassifier).fit(RING.X, RING.s).predict(infinite)
    with pytest.raises(ValueError, match="cv holds out no labeled row"):
        trees(cv=[(np.arange(2000), np.flatnonzero(RING.s == 0))]).fit(RING.X, RING.s)
    options = FitOptions.check(model="trees", cv=5, random_state=0)
    with pytest.raises(ValueError, match="CPU only"):
        read_context(SimpleNamespace(name="cuda"), options, RING.X, RING.s, None, None)


def test_nnpu_says_where_the_trees_rate_is_set():
    model = NNPUClassifier(model="trees", prior=0.5, learning_rate=0.1, tol=0.01)
    with pytest.warns(UserWarning, match="model_params={'learning_rate': 0.1}") as caught:
        model.fit(RING.X, RING.s)
    assert not any("batch_size" in str(each.message) for each in caught)
