"""Every estimator on the GPU, against the same fit on the CPU."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

import pufast
from gpu_fits import PRIOR, assert_same_fit, name_of, problem, samples
from pufast import (
    AutoPUClassifier,
    NNPUClassifier,
    PGPUClassifier,
    PUSBClassifier,
    SARPUClassifier,
    UPUClassifier,
    WPUClassifier,
)
from pufast._backend.cuda.device import Device
from pufast.density_ratio import KLIEP, KMM, ULSIF

SIX = [
    WPUClassifier,
    UPUClassifier,
    NNPUClassifier,
    PUSBClassifier,
    SARPUClassifier,
    PGPUClassifier,
]
RATIOS = {
    "low-rank KMM": KMM(n_components=16, random_state=0),
    "exact KMM": KMM(solver="exact", alpha=1e-2, tol=1e-8, random_state=0),
    "tight KMM": KMM(n_components=16, B=1.5, eps=0.0, random_state=0),
    "exact, tight KMM": KMM(solver="exact", alpha=1e-2, B=1.5, eps=0.0, tol=1e-8, random_state=0),
    "uLSIF": ULSIF(n_components=16, random_state=0),
    "relative uLSIF": ULSIF(n_components=16, relative=0.2, gamma=0.3, alpha=0.1, random_state=0),
    "KLIEP": KLIEP(n_components=16, tol=1e-8, random_state=0),
}


@pytest.mark.parametrize("method", SIX)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix], ids=["dense", "sparse"])
def test_each_method(gpu, method, form):
    X, y = problem()
    assert_same_fit(gpu, method(prior=PRIOR), form(X), y, tolerance=1e-4)


@pytest.mark.parametrize("method", SIX)
def test_each_method_with_a_kernel_weights_and_gaps(gpu, method):
    X, y = problem(200)
    X[::17, 1] = np.nan
    model = method(prior=PRIOR, model="rbf", n_components=12, scenario="case-control")
    weight = np.random.default_rng(0).integers(4, size=200).astype(float)
    assert_same_fit(gpu, model, np.asfortranarray(X), y, tolerance=1e-3, sample_weight=weight)


@pytest.mark.parametrize(
    "model",
    [
        UPUClassifier(),
        UPUClassifier(prior=PRIOR, loss="double-hinge"),
        UPUClassifier(prior=PRIOR, loss="squared", standardize=False),
        NNPUClassifier(prior=PRIOR, loss="sigmoid"),
        NNPUClassifier(prior=PRIOR, batch_size=64, tol=1.0),
        WPUClassifier(weighted=False, cv=KFold(3)),
        WPUClassifier(prior=PRIOR, estimator=GaussianNB()),
        PUSBClassifier(prior=PRIOR, method="density-ratio"),
        PUSBClassifier(prior=PRIOR, method="density-ratio", model="rbf", n_components=12),
        SARPUClassifier(prior=PRIOR, propensity_features=[1]),
        SARPUClassifier(prior=PRIOR, propensity_features=[1], model="rbf", n_components=12),
        PGPUClassifier(boundary="smallest", n_smallest=20, kmm=False),
        PGPUClassifier(prior=PRIOR, boundary="cv", cv=2, kmm=False),
    ],
    ids=name_of,
)
def test_each_variant(gpu, model):
    assert_same_fit(gpu, clone(model), *problem(), tolerance=1e-3)


@pytest.mark.filterwarnings("ignore:.*(assumes that positives|predicts one class)")
@pytest.mark.parametrize("prior", [0.3, "auto"])
def test_the_automatic_classifier_on_a_sample_of_the_rows(gpu, monkeypatch, prior):
    monkeypatch.setattr("pufast._classifiers.auto.coefficients.FEW_ROWS", 500)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = (rng.random(1000) < 0.8 * np.exp(-2 * ((X - 0.7) ** 2).sum(axis=1))).astype(int)
    model = AutoPUClassifier(prior=prior, alpha=1e-3, cv=2)
    model = assert_same_fit(gpu, model, X, y, tolerance=1e-2)
    assert [item.mechanism for item in model.evidence_][:2] == ["random", "gap"]
    assert "curved boundary" in model.explanation_


@pytest.mark.parametrize("method", [*SIX, AutoPUClassifier])
def test_the_ensemble_grows_on_the_host(gpu, method):
    model = "forest" if method is UPUClassifier else "ensemble"
    assert_same_fit(gpu, method(prior=PRIOR, model=model, cv=2), *problem(), tolerance=1e-3)


def test_float32_data(gpu):
    X, y = problem()
    assert_same_fit(gpu, UPUClassifier(prior=PRIOR), X.astype(np.float32), y, tolerance=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        *(method(prior=PRIOR) for method in SIX),
        UPUClassifier(prior=PRIOR, loss="double-hinge"),
        AutoPUClassifier(prior=PRIOR, cv=2),
    ],
    ids=name_of,
)
def test_a_card_that_is_slow_in_double_gets_the_same_fit(gpu, monkeypatch, model):
    monkeypatch.setattr(Device, "slow_in_double", True)
    X, y = problem()
    assert_same_fit(gpu, clone(model), X.astype(np.float32), y, tolerance=1e-3)


@pytest.mark.parametrize(("tol", "most"), [(1e-6, 1), (1e-12, 4)])
def test_such_a_card_uses_float64_only_to_finish(gpu, monkeypatch, tol, most):
    monkeypatch.setattr(Device, "slow_in_double", True)
    types, sums = [], gpu.device.kernels.sums

    def spy(where, matrix, slopes, problems, out):
        types.extend(slopes.dtype.name for each in problems if len(each) > 2)  # not products
        sums(where, matrix, slopes, problems, out)

    monkeypatch.setattr(gpu.device.kernels, "sums", spy)
    X, y = problem(2000)
    model = UPUClassifier(prior=PRIOR, tol=tol)
    assert_same_fit(gpu, model, X.astype(np.float32), y, tolerance=100 * tol)
    assert types == sorted(types)
    assert 1 <= types.count("float64") <= most < types.count("float32")


@pytest.mark.parametrize("weighted", [False, True])
def test_a_table_long_enough_for_the_solver_to_sample_it(gpu, weighted):
    X, y = problem(60_000, width=16)
    per_row = {"sample_weight": np.arange(60_000) % 3} if weighted else {}
    assert_same_fit(gpu, UPUClassifier(prior=PRIOR), X, y, tolerance=1e-4, **per_row)


def test_data_too_wide_for_a_gram_matrix(gpu):
    X, y = problem(100)
    noise = scipy.sparse.random(100, 5000, density=0.002, random_state=0)
    X = scipy.sparse.hstack([X[:, :3], noise], format="csr")
    assert_same_fit(gpu, UPUClassifier(prior=PRIOR, alpha=1.0), X, y, tolerance=1e-3)


def test_groups_and_propensities_on_the_gpu(gpu):
    X, y = problem()
    assert_same_fit(gpu, WPUClassifier(), X, y, groups=np.arange(300) // 3)
    assert_same_fit(gpu, SARPUClassifier(), X, y, propensity=np.linspace(0.4, 0.6, 300))
    model = assert_same_fit(gpu, SARPUClassifier(prior=PRIOR), X, y, tolerance=1e-4)
    assert_allclose(model.predict_propensity(gpu.to_device(X)).get(), model.predict_propensity(X))


@pytest.mark.parametrize("method", pufast._prior.METHODS[1:])
def test_estimate_prior(gpu, method):
    X, y = problem()
    expected = pufast.estimate_prior(X, y, method=method, random_state=0)
    found = pufast.estimate_prior(*map(gpu.to_device, (X, y)), method=method, random_state=0)
    assert [found.prior, *found.interval] == pytest.approx([expected.prior, *expected.interval])
    assert b"cupy" not in pickle.dumps(found)


@pytest.mark.parametrize("name", RATIOS)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix], ids=["dense", "sparse"])
def test_each_density_ratio(gpu, name, form):
    source, target = map(form, samples())
    expected = clone(RATIOS[name]).fit(source, target)
    model = clone(RATIOS[name]).fit(gpu.to_device(source), gpu.to_device(target))
    assert expected.weights_.std() > 0.1
    assert model.gamma_ == pytest.approx(expected.gamma_)
    assert_allclose(model.weights_.get(), expected.weights_, atol=1e-3)
    assert b"cupy" not in pickle.dumps(model)
    if not name.startswith("exact"):
        ratio = model.predict(gpu.to_device(target)).get()
        assert_allclose(ratio, expected.predict(target), atol=1e-3)


@pytest.mark.parametrize("name", ["low-rank KMM", "uLSIF", "KLIEP"])
def test_samples_long_enough_to_be_drawn_from(gpu, name):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(12_000, 2)), rng.normal(0.4, 0.8, size=(11_000, 2))
    expected = clone(RATIOS[name]).fit(source, target).weights_
    found = clone(RATIOS[name]).fit(gpu.to_device(source), gpu.to_device(target)).weights_
    assert_allclose(found.get(), expected, atol=1e-3)


def test_models_predict_in_a_process_without_cupy_or_a_gpu(gpu, tmp_path):
    X, y = problem(150)
    table, labels = gpu.to_device(X), gpu.to_device(y)
    models = [method(prior=PRIOR, device="cuda").fit(table, labels) for method in SIX]
    models.append(UPUClassifier(prior=PRIOR, model="rbf", n_components=8).fit(table, labels))
    ratios = [kind(n_components=8, device="cuda") for kind in (KMM, ULSIF, KLIEP)]
    cases = [(model.decision_function, model.decision_function(table).get()) for model in models]
    cases += [(r.fit(table, table[labels > 0]).predict, r.predict(table).get()) for r in ratios]
    (tmp_path / "models").write_bytes(pickle.dumps((X, cases)))
    script = """if True:
        import pickle, sys
        sys.modules["cupy"] = sys.modules["cupyx"] = sys.modules["pufast._cuda"] = None
        X, cases = pickle.loads(open(sys.argv[1], "rb").read())
        print(max(abs(predict(X) - expected).max() for predict, expected in cases))
    """
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "LD_PRELOAD": ""}
    command = [sys.executable, "-c", script, tmp_path / "models"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) < 1e-5
