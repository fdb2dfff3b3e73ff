import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from problems import logistic_problem, pu_risks
from pufast import NNPUClassifier
from pufast._backend.cpu import CpuBackend
from pufast._backend.objectives import CONVEX_LOSSES, LOSSES
from pufast._data.pu_labels import PULabels
from pufast._solvers.design import Design
from pufast._solvers.minibatch import Schedule, batch_gradient


@pytest.mark.parametrize(("beta", "mix"), [(0.0, [0, -0.3]), (5.0, [1, 1])])
def test_the_correction_step_is_taken_below_minus_beta(beta, mix):
    X, s, theta = np.array([[2.0], [1], [-1], [-2]]), np.array([1.0, 1, 0, 0]), np.array([2.0, 0])
    design = Design(CpuBackend(1), X, None, np.zeros(1), np.ones(1), np.ones(1))

    def risks(theta):
        return np.array(pu_risks("logistic", X @ theta[:1] + theta[1], s, 0.5, "case-control"))

    assert -5 < risks(theta)[1] < 0
    expected = [(risks(theta + h) - risks(theta - h)) @ mix / 2e-6 for h in 1e-6 * np.eye(2)]
    batch, schedule = PULabels(s, None, censoring=False), Schedule(4, beta, 0.3, 0.1)
    gradient = batch_gradient(design, batch, "logistic", 0.5, theta[None], schedule)
    assert_allclose(gradient[0], expected, atol=1e-8)


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
@pytest.mark.parametrize("loss", LOSSES)
def test_minibatches_come_near_the_full_batch_optimum(loss, scenario):
    """Labeled rows are oversampled here, so this fails if the weights do not undo that."""
    data = logistic_problem(3000, scenario=scenario, propensity=lambda X: 0.15)
    weight = np.random.default_rng(0).integers(3, size=len(data.s))
    options = {"prior": data.prior, "loss": loss, "alpha": 0.02, "scenario": scenario}
    full, batches = (
        NNPUClassifier(batch_size=size, random_state=0, **options).fit(data.X, data.s, weight)
        for size in (None, 512)
    )
    assert batches.risk_ == pytest.approx(full.risk_, abs=0.005)
    if loss in CONVEX_LOSSES:  # the others have several minima
        assert np.mean(batches.predict(data.X) == full.predict(data.X)) > 0.97


def test_every_batch_has_a_labeled_row_even_at_a_prior_of_one_percent():
    rng = np.random.default_rng(0)
    y = np.arange(4000) < 40
    X = rng.normal(size=(4000, 2)) + 4 * y[:, None]
    model = NNPUClassifier(prior=0.01, batch_size=64, random_state=0).fit(X, np.arange(4000) < 15)
    assert y[np.argsort(-model.decision_function(X))[:40]].mean() > 0.9
    assert model.predict(X)[y].mean() > 0.5 > 50 * model.predict(X)[~y].mean()


def test_too_few_epochs_warn():
    data = logistic_problem()
    with pytest.warns(ConvergenceWarning, match="max_iter=2 epochs"):
        NNPUClassifier(prior=0.4, alpha=0.01, batch_size=64, max_iter=2).fit(data.X, data.s)


@pytest.mark.parametrize("loss", ["sigmoid", "ramp"])
@pytest.mark.parametrize(("seed", "alpha"), [(0, "auto"), (1, "auto"), (2, 1e-4)])
def test_a_bounded_loss_in_small_batches_finds_rare_positives(loss, seed, alpha):
    rng = np.random.default_rng(seed)
    y = np.r_[np.ones(20, bool), rng.random(3000) < 0.01]
    X, s = rng.normal(size=(3020, 2)) + 3 * y[:, None], np.arange(3020) < 20
    options = {"prior": 0.01, "scenario": "case-control", "loss": loss, "alpha": alpha}
    called = NNPUClassifier(batch_size=64, random_state=0, **options).fit(X, s).predict(X)
    assert called[y].mean() > 0.5 > 50 * called[~y].mean()
