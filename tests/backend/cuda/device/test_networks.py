"""`pufast.torch` on a real GPU. The emulation has no PyTorch to offer."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from problems import logistic_problem

DATA = logistic_problem(600)


@pytest.fixture(scope="module")
def torch(cupy):
    if cupy.__version__ == "stand-in":
        pytest.skip("PyTorch needs a real GPU")
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return torch


def classifier(**settings):
    from pufast.torch import NeuralPUClassifier

    short = {"max_iter": 4, "learning_rate": 0.01, "cv": 2, "random_state": 0}
    return NeuralPUClassifier(prior=DATA.prior, **short, **settings)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("method", ["nnpu", "upu", "wpu", "pusb", "sarpu", "pgpu", "adaptive"])
def test_a_network_learns_on_the_gpu(torch, method):
    model = classifier(method=method, device="cuda").fit(DATA.X, DATA.s)
    scores = model.decision_function(DATA.X)
    assert next(model.network_.parameters()).is_cuda
    assert type(scores) is np.ndarray
    assert roc_auc_score(DATA.y, scores) > 0.85
    assert_allclose(pickle.loads(pickle.dumps(model)).decision_function(DATA.X), scores, atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_network_trains_where_the_tensors_are(torch):
    X, y = (torch.tensor(part, device="cuda") for part in (DATA.X, DATA.s))
    model = classifier().fit(X, y)
    assert next(model.network_.parameters()).is_cuda
    assert_allclose(model.decision_function(X), model.decision_function(DATA.X), atol=1e-5)


@pytest.mark.parametrize("name", ["UPULoss", "NNPULoss", "PUSBLoss"])
def test_a_loss_and_its_gradient_are_the_cpus(torch, name):
    import pufast.torch

    found = []
    for device in ("cuda", "cpu"):
        z = torch.tensor(DATA.X[:, 0], device=device, requires_grad=True)
        loss = getattr(pufast.torch, name)(prior=DATA.prior)(z, torch.tensor(DATA.s, device=device))
        loss.backward()
        found.append([loss.item(), *z.grad.tolist()])
    assert_allclose(*found, rtol=1e-9)
