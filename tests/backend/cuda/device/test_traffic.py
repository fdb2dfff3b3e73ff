"""How often the host waits for the GPU, and how many bytes cross. The emulation counts them."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from gpu_fits import PRIOR, problem, samples
from pufast import NNPUClassifier, PUSBClassifier, SARPUClassifier, UPUClassifier, estimate_prior
from pufast._backend.cuda import upload as cuda_upload
from pufast._backend.cuda.kernels import CudaKernels
from pufast._backend.matrix import GramPass, ProductPass, RiskPass
from pufast._backend.objectives import RowObjective
from pufast._data.folds import split
from pufast._data.pu_labels import PULabels
from pufast._models.centres import draw_positions
from pufast.density_ratio import KMM
from strategies import LAYOUTS, lay_out


@pytest.mark.parametrize("stored", [True, False], ids=["stored", "matrix-free"])
def test_exact_kmm_stays_on_the_gpu_between_its_checks(gpu, traffic, monkeypatch, stored):
    if not stored:
        monkeypatch.setattr(CudaKernels, "storage_limit", lambda self: 0)
    source, target = samples()
    waits = []
    for steps in (10, 30):
        traffic.downloads.clear()
        settings = {"solver": "exact", "gamma": 0.5, "tol": 1e-15, "max_iter": steps}
        settings["random_state"] = 0
        with pytest.warns(UserWarning, match="did not converge"):
            model = KMM(device="cuda", **settings).fit(source, target)
        waits.append(len(traffic.downloads))
    assert waits[1] - waits[0] == 2
    with pytest.warns(UserWarning, match="did not converge"):
        assert_allclose(model.weights_, KMM(**settings).fit(source, target).weights_, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix], ids=["dense", "sparse"])
def test_a_batch_has_one_upload_and_one_wait(gpu, traffic, form):
    X, y = problem()
    matrix, label = gpu.matrix(gpu.to_device(form(X))), gpu.to_device(y * 1.0)
    coef = np.zeros((20, 5))
    passes = [RiskPass(RowObjective("logistic", (1, 0, 1)), line[None], label) for line in coef]
    passes += [ProductPass(label[None], coef[:1]), GramPass(label)] * 3
    matrix.together(passes)  # the first also prepares the matrix
    traffic.uploads.clear()
    traffic.downloads.clear()
    matrix.together(passes)
    assert (traffic.uploads, len(traffic.downloads)) == ([23 * 4 * 8], 1)
    matrix.scores_of_each(coef)
    assert (traffic.uploads[1:], len(traffic.downloads)) == ([20 * 4 * 8], 1)


@pytest.mark.parametrize(("count", "reads"), [(1, 1), (8, 1), (9, 2), (24, 3)])
def test_eight_lines_share_a_read(gpu, monkeypatch, count, reads):
    """A read of a dense table asks for one array, to hold its blocks' sums."""
    matrix, asked = gpu.matrix(gpu.to_device(problem()[0])), []
    number, stream, allocate = gpu.device.where()
    where = number, stream, lambda size: asked.append(size) or allocate(size)
    monkeypatch.setattr(gpu.device, "where", lambda: where)
    matrix.together([ProductPass(gpu.xp.ones((1, 300)), np.ones((1, 5)))] * count)
    assert len(asked) == reads


def test_a_fit_uploads_the_data_once_and_then_only_small_vectors(gpu, traffic):
    X, y = problem(2000)
    model = NNPUClassifier(prior=PRIOR, device="cuda").fit(X, y)
    small = 8 * (X.shape[1] + 1) ** 2
    assert [size for size in traffic.uploads if size > small] == [X.nbytes, len(y)]
    assert max(traffic.downloads) <= small
    assert type(model.predict(X)) is np.ndarray


@pytest.mark.parametrize("method", [UPUClassifier, NNPUClassifier, PUSBClassifier, SARPUClassifier])
def test_rows_on_the_gpu_never_cross_to_the_host(gpu, traffic, method):
    X, y = map(gpu.to_device, problem(1000))
    traffic.uploads.clear()
    method(prior=PRIOR).fit(X, y).predict_proba(X)
    assert max(traffic.uploads + traffic.downloads) < len(y)


@pytest.mark.parametrize("layout", LAYOUTS[:6])
def test_no_more_than_a_block_of_a_host_table_is_pinned(gpu, traffic, monkeypatch, layout):
    monkeypatch.setattr(cuda_upload, "_BLOCK_BYTES", 4000)
    table = lay_out(problem(2000)[0], layout)
    gpu.to_device(table)
    assert max(traffic.uploads) <= 4000
    assert sum(traffic.uploads) == table.nbytes


@pytest.mark.parametrize(("form", "each"), [(np.asarray, 2), (scipy.sparse.csr_matrix, 3)])
def test_minibatches_wait_once_an_epoch_and_not_once_a_step(gpu, traffic, form, each):
    """For theta and for its risk; and for a check of sparse indices."""
    X, y = problem(6000)
    X, y, counts = gpu.to_device(form(X)), gpu.to_device(y), []
    for epochs in (1, 3):
        traffic.downloads.clear()
        traffic.uploads.clear()
        with pytest.warns(ConvergenceWarning):
            NNPUClassifier(prior=PRIOR, alpha=0.01, batch_size=64, max_iter=epochs).fit(X, y)
        counts.append(np.array([len(traffic.downloads), sum(traffic.uploads)]))
    waits, sent = (counts[1] - counts[0]) / 2
    assert waits == each
    assert sent < 9 * len(y)


@pytest.mark.parametrize("labeled", [40, 150_000])
def test_the_folds_of_a_long_table_are_drawn_on_the_gpu(gpu, traffic, labeled):
    sample = PULabels((gpu.xp.arange(300_000) < labeled).astype(float), None, censoring=True)
    traffic.downloads.clear()
    assert len(list(split(gpu, sample, 5, None, None, np.random.default_rng(0)))) == 5
    assert len(traffic.downloads) <= 4
    assert sum(traffic.uploads + traffic.downloads) < 200


def test_centres_are_drawn_by_weight_on_the_gpu(gpu, traffic):
    weight = (gpu.xp.arange(100_000) % 3).astype(float)
    draw_positions(gpu, len(weight), 256, np.random.default_rng(0), weight)
    assert len(traffic.downloads) <= 4
    assert sum(traffic.uploads + traffic.downloads) < 25 * 256


def test_the_prior_moves_no_more_bytes_for_a_longer_table(gpu, traffic):
    moved = []
    for rows in (210_000, 420_000):
        X = gpu.to_device(np.linspace(0, 1, rows)[:, None])
        y = (X[:, 0] > 0.5) & (gpu.xp.arange(rows) % 20 > 0)
        traffic.uploads.clear()
        traffic.downloads.clear()
        estimate_prior(X, y, cv=2, random_state=0)
        moved.append(sum(traffic.uploads + traffic.downloads))
    assert moved[1] < 1.01 * moved[0]
