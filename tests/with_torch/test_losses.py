"""The losses against the compiled core, and on awkward batches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from problems import logistic_problem
from pufast import PGPUClassifier, ops
from pufast._backend.cpu import CpuBackend
from pufast._backend.objectives import LOSSES, RowObjective
from pufast._classifiers.wpu import hidden_probability
from pufast._data.pu_labels import SCENARIOS, PULabels
from strategies import rngs

torch = pytest.importorskip("torch", reason="pufast.torch needs PyTorch")
pt = pytest.importorskip("pufast.torch")

scenarios = st.sampled_from(SCENARIOS)


class Case:
    """Random scores and labels. The core sees the identity table, so its coef are the scores."""

    def __init__(self, rng, scenario):
        n, size = rng.integers(2, 30), rng.choice([0.5, 3, 300])
        self.z, self.u = size * rng.normal(size=(2, n))
        if rng.random() < 0.2:
            self.z = rng.integers(-2, 3, n).astype(float)  # on the kinks
        self.s = np.array([1, 0, *(rng.random(n - 2) < 0.3)], float)
        self.w = rng.uniform(0.1, 3, n) if rng.random() < 0.5 else np.ones(n)
        self.labels = PULabels(self.s, self.w, scenario == "censoring")
        self.share = self.labels.labeled / self.labels.total
        self.prior = float(rng.uniform(self.share, 1))

    def core(self, objective, scores=None, label=None, weight=None):
        scores = np.atleast_2d(self.z if scores is None else scores)
        parts, gradient = (
            CpuBackend(1)
            .matrix(np.eye(len(self.z)))
            .evaluate(
                objective,
                np.column_stack([scores, np.zeros(len(scores))]),
                self.s if label is None else label,
                self.w if weight is None else weight,
            )
        )
        return parts @ objective.mix, gradient[:, :-1].squeeze()

    def cross_entropy(self, target, weight):
        each = 1 / weight.sum()
        return self.core(RowObjective("logistic", (each, 0, each)), None, target, weight)

    def likelihood(self, u):
        offset = logit(self.share) - np.log(self.prior * 0.2)
        kind = "censoring-likelihood" if self.labels.censoring else "case-control-likelihood"
        return self.core(RowObjective(kind, (1 / self.labels.total, 0, 0), 0, offset), [self.z, u])

    def ours(self, criterion, **keywords):
        z = torch.tensor(self.z, requires_grad=True)
        value = criterion(z, self.s, self.w, **keywords)
        value.backward()
        return value.item(), z.grad.numpy()


def assert_same(ours, theirs):
    for actual, expected in zip(ours, theirs, strict=True):
        assert_allclose(actual, expected, rtol=1e-9, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize("loss", LOSSES)
@given(rngs, scenarios, st.sampled_from([0, 0.1]), st.sampled_from([1, 0.001]))
def test_the_risks_and_the_correction_step(loss, rng, scenario, beta, discount):
    case, options = Case(rng, scenario), {"loss": loss, "scenario": scenario}
    unbiased = case.core(case.labels.unbiased_risk(loss, case.prior))
    assert_same(case.ours(pt.UPULoss(case.prior, **options)), unbiased)

    negative, slope = case.core(case.labels.negative_risk(loss, case.prior))
    value, gradient = case.ours(pt.NNPULoss(case.prior, beta=beta, discount=discount, **options))
    clipped = ops.risk_and_gradient(
        case.z[:, None], case.s, [1.0], 0.0, prior=case.prior, non_negative=True,
        sample_weight=case.w, **options,
    )  # fmt: skip
    assert value == pytest.approx(clipped[0], abs=1e-9)
    if abs(negative + beta) > 1e-12:
        assert_same([gradient], [unbiased[1] if negative >= -beta else -discount * slope])


@pytest.mark.parametrize(("momentum", "corrects"), [(0, True), (0.9, False), ("auto", False)])
def test_one_batch_without_hidden_positives_is_not_corrected(momentum, corrects):
    criterion = pt.NNPULoss(0.01, momentum=momentum, labeled_share=0.003)
    labels = [1] * 16 + [0] * 48

    def slope(hidden):
        z = torch.tensor([4.0] * (16 + hidden) + [-9.0] * (48 - hidden), requires_grad=True)
        criterion(z, labels).backward()
        return z.grad[0].item()

    assert slope(2) < 0
    assert (slope(0) > 0) == corrects
    assert [slope(0) for _ in range(20)][-1] > 0


def test_the_case_worked_by_hand():
    z, s = torch.tensor([10.0, 10, -10, -10]), [1, 1, 0, 0]
    options = {"loss": "sigmoid", "scenario": "case-control"}
    assert pt.UPULoss(0.5, **options)(z, s).item() == pytest.approx(-0.5, abs=1e-3)
    assert pt.NNPULoss(0.5, **options)(z, s).item() == pytest.approx(0, abs=1e-3)


@given(rngs, scenarios)
def test_pusb_is_the_logistic_risk(rng, scenario):
    case = Case(rng, scenario)
    for clipped, same in ((True, pt.NNPULoss), (False, pt.UPULoss)):
        criterion = pt.PUSBLoss(case.prior, non_negative=clipped, scenario=scenario)
        assert_same(case.ours(criterion), case.ours(same(case.prior, scenario=scenario)))


@pytest.mark.parametrize(("scenario", "cut"), [("censoring", 4.5), ("case-control", 3.5)])
def test_pusb_cuts_the_population_at_the_prior(scenario, cut):
    criterion = pt.PUSBLoss(0.5, scenario=scenario)
    assert criterion.threshold(torch.arange(10.0), [0] * 8 + [1] * 2) == cut


@given(rngs, scenarios)
def test_wpu(rng, scenario):
    case = Case(rng, scenario)
    odds = case.u.clip(-40, 40)
    hidden = hidden_probability(np, odds, case.labels.label_frequency(case.prior))
    expected = case.cross_entropy(np.maximum(case.s, hidden), case.labels.population_weight)
    criterion = pt.WPULoss(case.prior, scenario=scenario)
    assert_same(case.ours(criterion, labeling_scores=odds), expected)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_pgpu_is_stationary_at_the_cores_solution(scenario):
    p = logistic_problem(300, scenario=scenario)
    model = PGPUClassifier(prior=p.prior, scenario=scenario, alpha=0, random_state=0).fit(p.X, p.s)
    z = torch.tensor(model.decision_function(p.X), requires_grad=True)
    weight = np.where(model.relabeled_ == 0, 1, model.weights_)
    pt.PGPULoss(model.boundary_)(z, p.s, weight, gap=model.gap_).backward()
    assert np.abs(z.grad.numpy()).sum() > 0.01
    assert_allclose(z.grad.numpy() @ p.X, 0, atol=1e-5)


@given(rngs)
def test_pgpu(rng):
    case = Case(rng, "censoring")
    gap = rng.uniform(-1, 1, len(case.s))
    positive = (case.s > 0) | (gap > 0)
    expected = case.cross_entropy(positive * 1.0, case.w * (positive | (gap <= -0.4)))
    assert_same(case.ours(pt.PGPULoss(-0.4), gap=gap), expected)


@given(rngs, scenarios)
def test_sarpu_with_known_propensities(rng, scenario):
    case = Case(rng, scenario)
    e = np.where(case.s > 0, rng.uniform(0.05, 1, len(case.s)), np.nan)
    weighted = case.labels.reweighted(np.where(case.s > 0, 1 / e, 1))
    if scenario == "censoring":
        prior, expected = None, case.cross_entropy(np.nan_to_num(1 / e), case.w)
    else:
        prior = case.prior
        expected = case.core(weighted.unbiased_risk("logistic", prior), weight=weighted.weight)
    criterion = pt.SARPULoss(prior, non_negative=False, scenario=scenario)
    assert_same(case.ours(criterion, propensity=e), expected)


@given(rngs, scenarios)
def test_sarpu_with_learned_propensities(rng, scenario):
    case = Case(rng, scenario)
    u = torch.tensor(case.u, requires_grad=True)
    value, gradient = case.ours(pt.SARPULoss(case.prior, scenario=scenario), propensity_scores=u)
    assert_same((value, [gradient, u.grad.numpy()]), case.likelihood(case.u))


@given(rngs, scenarios)
def test_the_adaptive_likelihood(rng, scenario):
    case = Case(rng, scenario)
    x, (a, g, *v) = rng.normal(size=(len(case.s), 2)), rng.normal(size=4)
    criterion = pt.AdaptiveLoss(case.prior, n_attributes=2, l1=0.1, scenario=scenario).double()
    values = {"a": a, "g": g, "v": v}
    criterion.load_state_dict({k: torch.tensor(values[k]) for k in values}, strict=False)
    value, (dz, du) = case.likelihood(a + g * case.z + x @ v)
    expected = value + 0.1 * np.abs(v).sum(), dz + g * du
    assert_same(case.ours(criterion, attributes=x), expected)
    slopes = [part.grad.numpy() for part in criterion.parameters()]
    assert_same(slopes, [du.sum(), du @ case.z, du @ x + 0.1 * np.sign(v)])


@pytest.mark.parametrize("prior", [0.2, 0.6])
def test_the_mean_is_held_to_the_prior(prior):
    p = logistic_problem(500)
    X, coef = torch.tensor(np.c_[p.X, np.ones(500)]), torch.zeros(5).double().requires_grad_()
    criterion = pt.AdaptiveLoss(prior)
    optimizer = torch.optim.Adam([coef, *criterion.parameters()], lr=0.03)
    for _ in range(500):
        optimizer.zero_grad()
        criterion(X @ coef, p.s).backward()
        optimizer.step()
    assert expit((X @ coef).detach().numpy()).mean() == pytest.approx(prior, abs=0.01)


def every_loss(scenario, **options):
    """Each loss as a function of scores and labels."""
    options["scenario"] = scenario

    def given(criterion, name, value):
        return lambda z, s: criterion(z, s, **{name: torch.full_like(z, value)})

    return [
        *(kind(0.4, loss=loss, **options) for kind in (pt.UPULoss, pt.NNPULoss) for loss in LOSSES),
        pt.PUSBLoss(0.4, **options),
        pt.AdaptiveLoss(0.4, **options),
        given(pt.WPULoss(0.4, **options), "labeling_scores", -2),
        given(pt.PGPULoss(-0.25, labeled_share=options.get("labeled_share")), "gap", -0.5),
        given(pt.SARPULoss(0.4, **options), "propensity", 0.5),
        given(pt.SARPULoss(0.4, **options), "propensity_scores", 1),
    ]


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("share", [None, 0.1])
def test_awkward_batches_give_finite_values_and_gradients(scenario, dtype, share):
    dtype = getattr(torch, dtype)
    top = torch.finfo(dtype).max
    for labels in ([0] * 6, [1] * 6, [1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1], []):
        for number, criterion in enumerate(every_loss(scenario, labeled_share=share)):
            scores = [top, -np.inf, 1, -top, np.inf, 0][: len(labels)]
            z = torch.tensor(scores, dtype=dtype, requires_grad=True)
            value = criterion(z, labels)
            value.backward()
            assert value.isfinite(), (number, labels)
            assert z.grad.isfinite().all(), (number, labels)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_loses_nothing_beyond_its_input(dtype):
    p = logistic_problem(5000)
    z = torch.tensor(30 * p.X[:, 0]).to(getattr(torch, dtype))
    for criterion in every_loss("censoring"):
        with torch.autocast("cpu", z.dtype):
            value = criterion(z[:, None], p.s).item()
        assert value == pytest.approx(criterion(z.double(), p.s).item(), rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_labeled_share_undoes_oversampling(scenario):
    p = logistic_problem(200)
    z, rows = torch.tensor(p.X[:, 0]), np.repeat(np.arange(200), 1 + 9 * p.s)
    pairs = every_loss(scenario), every_loss(scenario, labeled_share=p.s.mean())
    for plain, reweighted in zip(*pairs, strict=True):
        if isinstance(plain, pt.AdaptiveLoss):
            reweighted.load_state_dict(plain.state_dict())
        assert reweighted(z[rows], 2 * p.s[rows] - 1).item() == pytest.approx(plain(z, p.s).item())


def test_oversampling_without_labeled_share_warns():
    with pytest.warns(UserWarning, match="give labeled_share"):
        pt.NNPULoss(0.01)(torch.zeros(64), [1] * 16 + [0] * 48)


def test_a_loss_of_the_core_without_a_formula_for_tensors_is_refused(monkeypatch):
    monkeypatch.setattr("pufast.torch._batch.LOSSES", (*LOSSES, "exponential"))
    message = "loss='exponential' has no formula for tensors"
    for kind in (pt.UPULoss, pt.NNPULoss):
        with pytest.raises(ValueError, match=message):
            kind(0.5, loss="exponential")
    with pytest.raises(ValueError, match=message):  # before X is read
        pt.NeuralPUClassifier(loss="exponential").fit(None, None)
    criterion = pt.UPULoss(0.5)
    criterion.loss = "exponential"
    with pytest.raises(ValueError, match=message):
        criterion(torch.zeros(2), [0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda z: pt.NNPULoss(1.2), "prior=1.2"),
        (lambda z: pt.NNPULoss(None), "prior=None"),
        (lambda z: pt.NNPULoss(0.1, labeled_share=0.2), "below labeled_share"),
        (lambda z: pt.UPULoss(0.5)(z, [0, 2]), "labels is 2 at row 1"),
        (lambda z: pt.UPULoss(0.5)(z, [0, 1, 0]), "there are 2 scores"),
        (lambda z: pt.UPULoss(0.5)(z, [0, 1], [1, -1]), "weight is -1"),
        (lambda z: pt.UPULoss(0.5)(torch.zeros(2, 2), [0, 1]), "one output"),
        (lambda z: pt.SARPULoss()(z, [0, 1]), "either propensity"),
        (lambda z: pt.SARPULoss()(z, [0, 1], propensity=[1, 0]), "propensity is 0"),
        (lambda z: pt.SARPULoss(scenario="case-control"), "do not determine the prior"),
        (lambda z: pt.PGPULoss(0)(z, [0, 1], gap=[0, np.nan]), "gap is nan"),
        (lambda z: pt.AdaptiveLoss(0.5, n_attributes=1)(z, [0, 1]), "attributes has shape"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.zeros(2))
