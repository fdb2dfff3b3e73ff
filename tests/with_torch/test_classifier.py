"""The classifier that trains a network."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.estimator_checks import check_estimator

from problems import logistic_problem, posterior

torch = pytest.importorskip("torch", reason="pufast.torch needs PyTorch")
pt = pytest.importorskip("pufast.torch")
nn = torch.nn

METHODS = ("wpu", "upu", "nnpu", "pusb", "sarpu", "pgpu", "adaptive")
P, TEST = logistic_problem(600), logistic_problem(4000, seed=9)


def quick(**options):
    defaults = {"prior": P.prior, "max_iter": 2, "early_stopping": False, "random_state": 0}
    return pt.NeuralPUClassifier(**{**defaults, "learning_rate": 0.01, "n_jobs": 1, **options})


def linear(**options):
    defaults = {"network": lambda: nn.Linear(4, 1), "learning_rate": 0.05, "max_iter": 5, "cv": 2}
    return quick(**{**defaults, **options})


def error(model):
    return np.abs(model.predict_proba(TEST.X)[:, 1] - posterior(TEST.X)).mean()


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
@pytest.mark.parametrize("method", METHODS)
def test_each_method_nears_the_bayes_rule(method, scenario):
    p = logistic_problem(4000, scenario=scenario)
    model = linear(method=method, prior=p.prior, scenario=scenario).fit(p.X, p.s)
    assert (model.predict(TEST.X) == (posterior(TEST.X) > 0.5)).mean() > 0.92
    assert model.calibrated_ == (method not in ("pusb", "pgpu"))
    assert not model.calibrated_ or error(model) < 0.08


@pytest.mark.parametrize("method", ["sarpu", "adaptive", "known"])
def test_labeling_by_an_attribute_is_corrected(method):
    p = logistic_problem(6000, propensity=lambda X: expit(2 * X[:, 3]))
    if method == "known":
        model = linear(method="sarpu", prior="auto").fit(p.X, p.s, propensity=p.propensity)
        assert model.prior_ == pytest.approx(p.prior, abs=0.03)
    else:
        model = linear(method=method, max_iter=12).fit(p.X, p.s, attributes=p.X[:, 3])
        learned = model.predict_propensity(p.X, attributes=p.X[:, 3])
        assert np.abs(learned - p.propensity)[p.y == 1].mean() < 0.06
        with pytest.raises(ValueError, match="predict_propensity"):
            model.hidden_positive_proba(p.X)
    assert error(model) < 0.06 < 0.12 < error(linear().fit(p.X, p.s))


def test_the_adaptive_likelihood_finds_the_gap_and_counts_the_hidden_positives():
    p = logistic_problem(5000, propensity=posterior)
    model = linear(method="adaptive", prior=p.prior, max_iter=10).fit(p.X, p.s)
    assert np.abs(model.predict_propensity(p.X) - p.propensity)[p.y == 1].mean() < 0.08
    hidden = model.hidden_positive_proba(p.X[p.s == 0]).sum()
    assert hidden == pytest.approx((p.y - p.s).sum(), rel=0.15)


@pytest.mark.parametrize(("method", "rate"), [("nnpu", 1e-3), ("adaptive", 3e-3)])
def test_a_prior_of_one_percent_with_batches_of_64(method, rate):
    rng = np.random.default_rng(0)
    y = np.arange(40_000) % 100 == 0
    X = rng.normal(size=(40_000, 4)) + 2.5 * y[:, None]
    s = y & (rng.random(40_000) < 0.4)
    model = quick(method=method, prior=0.01, batch_size=64, learning_rate=rate, max_iter=5)
    called = model.fit(X[:8000], s[:8000]).predict(X[8000:])
    assert min(called[y[8000:]].mean(), y[8000:][called].mean()) > 0.8


def test_the_prior_is_estimated_and_a_warm_start_keeps_it():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.3
    X, s = rng.normal(size=(2000, 4)) + 2 * y[:, None], y & (rng.random(2000) < 0.5)
    model = linear(prior="auto", warm_start=True, max_iter=2).fit(X, s)
    prior = model.prior_
    assert prior == pytest.approx(0.3, abs=0.04)
    assert model.fit(X, s | (y & (X[:, 0] < 1))).prior_ == prior
    with pytest.warns(UserWarning, match="meant for biased labels"):
        linear(prior="auto", method="pusb", max_iter=1).fit(X, s)


@pytest.mark.parametrize("method", ["nnpu", "wpu", "pgpu", "adaptive"])
def test_known_negatives_are_learned(method):
    """The last column marks 30 rows that look like positives and are not."""
    X = np.c_[P.X[:, :3], np.zeros(600)]
    X[np.flatnonzero((P.s == 0) & (posterior(P.X) > 0.7))[:30], 3] = 1
    known = X[:, 3] > 0
    before, after = (
        linear(method=method).fit(X, P.s, known_negative=mask).decision_function(X[known]).mean()
        for mask in (None, known)
    )
    assert after < min(0, before - 0.5)


@pytest.mark.parametrize("method", ["nnpu", "wpu", "adaptive"])
def test_known_negatives_drawn_at_random_bring_no_bias(method):
    p = logistic_problem(4000)
    known = (p.y == 0) & (np.arange(4000) % 2 == 0)
    assert error(linear(method=method).fit(p.X, p.s, known_negative=known)) < 0.06


@pytest.mark.parametrize("method", ["nnpu", "wpu", "pusb", "pgpu", "adaptive"])
def test_under_case_control_known_negatives_are_a_sample_of_their_own(method):
    p, extra = logistic_problem(3000, scenario="case-control"), TEST.X[TEST.y == 0]
    X, s = np.r_[p.X, extra], np.r_[p.s, np.zeros(len(extra), int)]
    model = linear(method=method, prior=p.prior, scenario="case-control")
    model.fit(X, s, known_negative=np.arange(len(s)) >= len(p.s))
    best = posterior(p.X) > 0.5
    assert model.predict(p.X).mean() == pytest.approx(best.mean(), abs=0.06)
    assert not model.calibrated_ or error(model) < 0.06


@pytest.mark.parametrize("loss", ["sigmoid", "ramp"])
def test_a_bounded_loss_finds_a_rare_class(loss):
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.05
    X, s = rng.normal(size=(3000, 4)) + 2 * y[:, None], y & (rng.random(3000) < 0.5)
    called = quick(prior=0.05, loss=loss, learning_rate=1e-3, max_iter=4).fit(X, s).predict(X)
    assert min(called[y].mean(), y[called].mean()) > 0.75


def test_early_stopping_keeps_the_best_epoch():
    X = np.c_[P.X, np.random.default_rng(0).normal(size=(600, 40))]
    options = {"method": "upu", "early_stopping": True, "n_iter_no_change": 3, "tol": 0}
    model = quick(max_iter=50, **options).fit(X, P.s)
    assert model.n_iter_ == model.best_iter_ + 3 == len(model.loss_curve_)
    assert model.validation_scores_.argmax() + 1 == model.best_iter_
    with pytest.warns(ConvergenceWarning):
        short = quick(max_iter=model.best_iter_, **options).fit(X, P.s)
    assert_array_equal(short.decision_function(X), model.decision_function(X))


class Spy(nn.Linear):
    """Notes the rows that it is trained on, by their numbers in the last column."""

    def __init__(self):
        super().__init__(4, 1)
        self.seen = set()

    def forward(self, x):
        if self.training:
            self.seen.update(x[:, -1].int().tolist())
        return super().forward(x[:, :-1])


def spied(model):
    seen = set(model.network_.seen)
    model.network_.seen.clear()
    return seen


def test_what_is_held_out_and_a_warm_start():
    X, groups, weight = np.c_[P.X, np.arange(600)], np.arange(600) // 3, np.arange(600) >= 30
    model = linear(network=Spy, cv=5, max_iter=1, early_stopping=True, warm_start=True)
    seen = spied(model.fit(X, P.s, weight, groups=groups))
    held = np.array(sorted(set(range(30, 600)) - seen))
    assert min(seen) >= 30
    assert 100 < len(held) < 130
    assert not set(groups[held]) & set(groups[list(seen)])

    answered = held[P.s[held] == 0][0]
    model.fit(X, P.s, weight, groups=groups, known_negative=np.arange(600) == answered)
    assert spied(model) == seen | set(np.flatnonzero(groups == groups[answered]))

    model = linear(network=Spy, max_iter=1, early_stopping=True, warm_start=True)
    model.set_params(cv=PredefinedSplit([0] * 200 + [-1] * 400))
    assert spied(model.fit(X, P.s)) == set(range(200, 600))


def test_a_warm_start_goes_on_and_a_failed_fit_loses_nothing():
    model = linear(warm_start=True, max_iter=1, learning_rate=0.02)
    errors = [error(model.fit(P.X, P.s)) for _ in range(3)]
    assert errors[2] < errors[1] < errors[0]
    with pytest.raises(ValueError, match=r"NaN|diverged"):
        model.fit(P.X * 1e300, P.s)
    assert error(model) == errors[2]


def test_a_network_that_ends_up_ranking_backwards_is_reported():
    network = nn.Linear(4, 1)
    with torch.no_grad():
        network.weight[:] = torch.tensor(P.X[P.s == 0].mean(axis=0) - P.X[P.s == 1].mean(axis=0))
    with pytest.warns(ConvergenceWarning, match="known positives below the other rows"):
        quick(network=network, learning_rate=1e-6).fit(P.X, P.s)
    assert quick(network=network, learning_rate=0.1).fit(P.X, P.s).score(P.X, P.s) > 0.6


def test_images_with_the_users_network_which_is_left_alone():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.4
    images = rng.integers(4, size=(400, 1, 6, 6), dtype=np.uint8)  # the frozen norm scales nothing
    images[y, :, 2:4] += 4
    s = y & (rng.random(400) < 0.5)
    torch.manual_seed(0)
    layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.1), nn.Flatten()
    network = nn.Sequential(*layers, nn.Linear(64, 1))
    network[:2].requires_grad_(False)
    weights, state = copy.deepcopy(network.state_dict()), torch.get_rng_state()

    model = quick(network=network, prior=y.mean(), batch_size=64).fit(images, s)

    assert (model.predict(images) == y).mean() > 0.97
    assert all(torch.equal(weights[name], value) for name, value in network.state_dict().items())
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(model.network_[0].weight, network[0].weight)
    assert torch.equal(model.network_[1].running_mean, network[1].running_mean)
    z = model.decision_function(images)
    raw = model.network_(torch.tensor(images).float()).detach().numpy().ravel()
    assert_allclose(raw + model.offset_, z, atol=1e-4)
    assert_allclose(model.decision_function(images[:1]), z[:1], atol=1e-4)
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(images), z)
    assert_array_equal(
        model.fit(torch.tensor(images), torch.tensor(s)).decision_function(images), z
    )
    assert not np.allclose(
        model.set_params(random_state=1).fit(images, s).decision_function(images), z
    )
    with pytest.raises(ValueError, match=r"shape \(1, 6, 6\)"):
        model.predict(images[:, :, :5])


def test_tokens_reach_an_embedding_as_integers():
    tokens = (P.X[:, :1] * 2).clip(-4, 4).astype(int) + 4
    model = quick(network=lambda: nn.EmbeddingBag(9, 1).half(), learning_rate=0.1).fit(tokens, P.s)
    assert_array_equal(model.predict([[1], [7]]), [0, 1])


def test_every_form_of_a_table_gives_the_same_model():
    expected = quick(max_iter=1).fit(P.X, P.s).decision_function(P.X)
    frame = pd.DataFrame(P.X, columns=list("abcd"))
    for X in (frame, scipy.sparse.csr_array(P.X), P.X.tolist(), P.X * 1e4 + 1e9):
        assert_allclose(quick(max_iter=1).fit(X, P.s).decision_function(X), expected, atol=1e-3)


def test_text_gaps_and_a_positive_label_that_sorts_first():
    frame = pd.DataFrame({"sign": np.where(P.X[:, 0] > 0, "up", "down"), "b": P.X[:, 1]})
    frame.loc[::7, "b"] = np.nan
    labels = np.where(P.s, "fraud", "unknown")
    model = quick(pos_label="fraud").fit(frame, labels)
    new = pd.DataFrame({"sign": ["up", "down"], "b": np.nan})
    assert model.predict(new).tolist() == ["fraud", "unknown"]
    assert model.decision_function(new)[0] < 0 < model.predict_proba(new)[0, 0] - 0.5
    assert model.score(frame, labels) > 0.7


def test_weights_count_as_repeated_rows():
    p = logistic_problem(4000)
    weight = np.where(p.X[:, 0] > 0, 4, 1)
    prior = np.average(p.y, weights=weight)
    model = linear(prior=prior).fit(p.X, p.s, weight)
    assert error(model) < 0.05
    assert np.average(model.predict_proba(p.X)[:, 1], weights=weight) == pytest.approx(prior)


@pytest.mark.parametrize(
    ("options", "keywords", "message"),
    [
        ({"method": "pu"}, {}, "method='pu' is unknown"),
        ({"prior": 0.01}, {}, "below the labeled share"),
        ({"network": "resnet"}, {}, "Give a torch.nn.Module"),
        ({"network": nn.Linear(4, 2)}, {}, "one output"),
        ({"network": nn.Linear(4, 1).requires_grad_(False)}, {}, "no parameter to train"),
        ({"network": nn.Sequential(nn.Linear(4, 1), nn.Sigmoid())}, {}, "ends with Sigmoid"),
        ({"network": nn.Linear(5, 1)}, {}, r"cannot read rows of shape \(4,\)"),
        ({}, {"X": P.X * 1e200}, "squares overflow"),
        ({}, {"known_negative": P.s}, "is labeled positive in y"),
        ({}, {"known_negative": np.arange(600)}, "must be a mask"),
        ({}, {"known_negative": [3, 4]}, "known_negative has shape"),
        ({"scenario": "case-control"}, {"known_negative": P.s == 0}, "shows the population"),
        ({}, {"propensity": 0.5}, "propensity is for method='sarpu'"),
        ({}, {"attributes": P.X}, "attributes is for"),
        ({"method": "sarpu"}, {"propensity": 0}, r"outside \(0, 1\]"),
        ({"method": "sarpu", "prior": "auto"}, {"propensity": 0.01}, "stand for"),
        ({"method": "adaptive"}, {"attributes": P.X[:5]}, "attributes has 5 rows"),
        ({}, {"X": np.where(P.X > 2, np.inf, P.X)}, "infinity"),
        ({"early_stopping": True}, {"y": np.arange(600) < 1}, "early_stopping=False"),
    ],
)
def test_bad_input(options, keywords, message):
    with pytest.raises(ValueError, match=message):
        quick(**options).fit(**{"X": P.X, "y": P.s, **keywords})


def test_an_unused_argument_warns_and_verbose_prints(capsys):
    with pytest.warns(UserWarning, match="beta has no effect"):
        quick(method="upu", beta=0.1, max_iter=1, verbose=True).fit(P.X, P.s)
    with pytest.warns(UserWarning, match="tol has no effect"):
        quick(tol=0.1, max_iter=1).fit(P.X, P.s)
    assert capsys.readouterr().err.startswith("epoch 1: loss")


def test_a_missing_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="finds no GPU"):
        quick(device="cuda").fit(P.X, P.s)


# The checks fit on noise, with labels such as 1 and 2, which rightly draws our warnings.
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks():
    random = "Weighted and repeated rows are drawn into different batches."
    expected = {f"check_sample_weight_equivalence_on_{k}_data": random for k in ("dense", "sparse")}
    model = quick(prior="auto", label_frequency=0.99, max_iter=1)
    results = check_estimator(model, expected_failed_checks=expected, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
