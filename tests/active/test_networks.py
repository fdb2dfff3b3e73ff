"""The loop around a network."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from problems import logistic_problem, posterior
from pufast.active import ActiveLearner

torch = pytest.importorskip("torch", reason="pufast.torch needs PyTorch")
pt = pytest.importorskip("pufast.torch")

P = logistic_problem(1500, propensity=lambda X: 0.04)


def network(**options):
    defaults = {"prior": P.prior, "warm_start": True, "max_iter": 1, "learning_rate": 0.01}
    return pt.NeuralPUClassifier(n_jobs=1, **defaults, **options)


@pytest.mark.parametrize("strategy", ["uncertainty-density", "window-variance"])
def test_a_network_goes_on_training_on_a_tensor_of_images(strategy):
    images = torch.tensor(P.X.reshape(-1, 1, 2, 2))
    model = network(early_stopping=False)
    learner = ActiveLearner(estimator=model, strategy=strategy, warm_up=3, random_state=0)
    start = learner.fit(images, torch.tensor(P.s)).estimator_
    before = start.predict_proba(images)[:, 1]
    for _ in range(4):
        rows = learner.ask(60)
        learner.tell(torch.tensor(rows), torch.tensor(P.y[rows]))
    after = learner.estimator_.predict_proba(images)[:, 1]
    assert learner.estimator_._fits == 6
    assert np.abs(after - posterior(P.X)).mean() < 0.8 * np.abs(before - posterior(P.X)).mean()
    assert_array_equal(start.predict_proba(images)[:, 1], before)


def test_the_held_out_rows_stay_held_out_and_take_their_copies_along():
    learner = ActiveLearner(estimator=network(), random_state=0).fit(P.X, P.s)
    held = learner.estimator_._last.held
    for _ in range(2):
        rows = learner.ask(30)
        learner.tell(rows, P.y[rows])
    assert_array_equal(learner.estimator_._last.held, np.append(held, held[learner.rows_]))
