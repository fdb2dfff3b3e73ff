"""Many problems and many labels over one table on the GPU, against the CPU."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone

from pufast import AutoPUClassifier, MultiLabelPUClassifier, NNPUClassifier, UPUClassifier
from pufast.ops import risk_and_gradient

pytestmark = pytest.mark.filterwarnings("ignore:.*assumes that positives were labeled at random")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 5)) * (RNG.random((400, 5)) < 0.9)
TRUTH = RNG.random((400, 3)) < expit(5 * X[:, :3] - 3)
Y = (TRUTH & (RNG.random(TRUTH.shape) < 0.5)).astype(int)
WEIGHT = np.arange(400) % 3 + 0.5
BACKGROUNDS = ["all", "unlabeled", "labeled"]
each_form = pytest.mark.parametrize(
    "form", [np.asarray, scipy.sparse.csr_matrix], ids=["dense", "sparse"]
)


def linear(**options):
    given = {"estimator": UPUClassifier(tol=1e-9), "prior": 0.3, "random_state": 0}
    return MultiLabelPUClassifier(**(given | options))


def ensemble(**options):
    estimator = AutoPUClassifier(model="ensemble", model_params={"n_estimators": 16})
    return MultiLabelPUClassifier(estimator=estimator, random_state=0, **options)


each_model = pytest.mark.parametrize("make", [linear, ensemble])


def assert_same_answers(gpu, model, expected, table, tolerance=1e-5):
    placed = gpu.to_device(table)
    assert np.ptp(expected.decision_function(table), axis=0)[-1] > 1
    for name in ("decision_function", "predict_proba", "hidden_positive_proba", "predict"):
        wanted = getattr(expected, name)(table)
        on_gpu, on_host = getattr(model, name)(placed), getattr(model, name)(table)
        assert (type(on_gpu), type(on_host)) == (gpu.xp.ndarray, np.ndarray)
        for found in (on_gpu.get(), on_host):
            assert_allclose(found, wanted, rtol=tolerance, atol=tolerance, strict=True)
    assert_allclose(model.prior_, expected.prior_, rtol=tolerance)
    assert b"cupy" not in pickle.dumps(model)


@each_form
@pytest.mark.parametrize("shared", [False, True], ids=["own", "shared"])
@pytest.mark.parametrize("non_negative", [False, True])
def test_the_risks_of_many_problems(gpu, form, shared, non_negative):
    rng = np.random.default_rng(0)
    y, weight = np.tile(Y, 4), rng.integers(3, size=(400, 12))
    coef, intercept = 3 * np.tile(np.eye(5, 3), 4) + rng.normal(size=(5, 12)) / 9, np.arange(12) / 9
    prior = np.linspace(0.1, 0.9, 12)
    given = [form(X), y[:, 0] if shared else y, coef, intercept, prior]
    given.append(weight[:, 0] if shared else weight)

    def call(X, y, coef, intercept, prior, weight, non_negative=non_negative):
        options = {"prior": prior, "sample_weight": weight, "non_negative": non_negative}
        return risk_and_gradient(X, y, coef, intercept, **options)

    assert 1 < np.count_nonzero(call(*given, True)[0] > call(*given, False)[0]) < 12
    placed = [gpu.to_device(each) for each in given]
    for arguments in (placed, [placed[0], *given[1:]]):
        for found, expected in zip(call(*arguments), call(*given), strict=True):
            assert type(found) is gpu.xp.ndarray
            assert_allclose(found.get(), expected, rtol=0, atol=1e-12, strict=True)


@pytest.mark.parametrize("weighted", [False, True])
def test_more_problems_take_no_more_waits(gpu, traffic, weighted):
    waits = []
    for count in (2, 20):
        table, y = gpu.to_device(X), gpu.to_device(np.tile(Y[:, :1], count))
        coef, weight = gpu.xp.ones((5, count)), gpu.xp.ones(y.shape) if weighted else None
        traffic.uploads.clear()
        traffic.downloads.clear()
        risk_and_gradient(table, y, coef, 0.0, prior=0.3, sample_weight=weight)
        waits.append((len(traffic.uploads), len(traffic.downloads)))
        assert max(traffic.uploads + traffic.downloads) < 8 * len(X)
    assert waits[0] == waits[1]


def test_faults_in_many_problems_are_named(gpu):
    table, y, coef = gpu.to_device(X), gpu.to_device(Y), gpu.xp.ones((5, 3))
    with pytest.raises(ValueError, match="y holds 2"):
        risk_and_gradient(table, 2 * y, coef, 0.0, prior=0.3)
    with pytest.raises(ValueError, match="y is for 2"):
        risk_and_gradient(table, y[:, :2], coef, 0.0, prior=0.3)
    for bad in (-1, np.nan, np.inf):
        weight = gpu.xp.ones(y.shape)
        weight[7, 1] = bad
        with pytest.raises(ValueError, match="column 1 of sample_weight"):
            risk_and_gradient(table, y, coef, 0.0, prior=0.3, sample_weight=weight)
    table[3, 2] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        risk_and_gradient(table, y, coef, 0.0, prior=0.3)


@each_form
@pytest.mark.parametrize("background", BACKGROUNDS)
@pytest.mark.parametrize("method", [UPUClassifier, NNPUClassifier])
def test_linear_labels(gpu, form, background, method):
    model, table = linear(estimator=method(tol=1e-9), background=background), form(X)
    expected = clone(model).fit(table, Y, WEIGHT)
    model.fit(*map(gpu.to_device, (table, Y, WEIGHT)))
    assert_same_answers(gpu, model, expected, table)
    placed = gpu.to_device(table)
    assert_allclose(model.contributions(placed), expected.contributions(table), atol=1e-5)
    assert model.score(placed, gpu.to_device(Y)) == pytest.approx(expected.score(table, Y))


@pytest.mark.parametrize("background", BACKGROUNDS)
def test_ensembles(gpu, background):
    expected = ensemble(background=background).fit(X, Y)
    model = ensemble(background=background).fit(gpu.to_device(X), gpu.to_device(Y))
    assert_same_answers(gpu, model, expected, X)


@pytest.mark.parametrize("background", BACKGROUNDS)
def test_kernel_models_with_estimated_priors_groups_and_a_sparse_table_of_labels(gpu, background):
    estimator = UPUClassifier(model="rbf", n_components=12, tol=1e-9, cv=2)
    model, groups = linear(estimator=estimator, background=background, prior="auto"), np.arange(400)
    expected = clone(model).fit(X, Y, groups=groups // 2)
    labels = gpu.to_device(scipy.sparse.csr_matrix(Y * 1.0))
    model.fit(gpu.to_device(X), labels, groups=gpu.to_device(groups // 2))
    assert_same_answers(gpu, model, expected, X, 1e-3)


@each_model
def test_host_data_with_the_gpu_asked_for(gpu, make):
    assert_same_answers(gpu, make(device="cuda").fit(X, Y), make().fit(X, Y), X)


def test_the_table_is_uploaded_once_and_the_labels_share_their_passes(gpu, traffic, monkeypatch):
    batches, sums = [], gpu.device.kernels.sums
    monkeypatch.setattr(gpu.device.kernels, "sums", lambda *a: batches.append(0) or sums(*a))
    linear(device="cuda").fit(X, Y[:, :1])
    alone = len(batches)
    traffic.uploads.clear()
    linear(device="cuda").fit(X, np.tile(Y[:, :1], 12))
    assert traffic.uploads.count(X.nbytes) == 1
    assert 0 < len(batches) - alone <= alone


@each_model
@pytest.mark.parametrize("background", BACKGROUNDS)
def test_rankings(gpu, make, background):
    expected = make(background=background).fit_rank(X, Y, WEIGHT)
    found = make(background=background).fit_rank(*map(gpu.to_device, (X, Y, WEIGHT)))
    assert list(found) == list(expected) == [0, 1, 2]
    for ours, theirs in zip(found.values(), expected.values(), strict=True):
        for name in ("score", "probability", "n_hidden", "interval"):
            assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, atol=1e-5)
        assert_array_equal(np.sort(ours.order), np.sort(theirs.order))
        assert_allclose(theirs.score[ours.order], theirs.score[theirs.order], atol=1e-5)
        assert ours.basis == theirs.basis


@each_model
def test_a_skipped_label(gpu, make):
    labels = np.column_stack([np.arange(400) < 2, Y[:, 0]])
    with pytest.warns(UserWarning, match="under 3 known positives for label 0"):
        expected = make().fit(X, labels)
    with pytest.warns(UserWarning, match="under 3 known positives for label 0"):
        model = make().fit(gpu.to_device(X), gpu.to_device(labels))
    assert model.skipped_ == (0,)
    assert_same_answers(gpu, model, expected, X)
