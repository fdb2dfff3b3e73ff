"""What may come from a GPU, where results go, and on which device and stream."""

import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from pufast import UPUClassifier, ops
from pufast._backend import describe_cuda, use_device
from pufast._backend.cuda import upload as cuda_upload
from pufast._data.arrays import as_table
from pufast.density_ratio import ULSIF
from strategies import LAYOUTS, lay_out

rng = np.random.default_rng(0)
X = np.round(3 * rng.normal(size=(200, 3)))
y = ((X[:, 0] + rng.normal(size=200) > 1) & (rng.random(200) < 0.6)).astype(int)
COEF = np.array([0.3, -0.2, 0.1])


def classifier(**settings):
    return UPUClassifier(prior=0.4, **settings)


@pytest.fixture(scope="module")
def fitted():
    return classifier().fit(X, y)


@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_matrix])
def test_ops_give_cupy_for_cupy(gpu, form):
    host = form(X)
    table, weights = gpu.to_device(host), np.linspace(-1, 1, 200)
    expected = ops.risk_and_gradient(host, y, COEF, 0.5, prior=0.4, sample_weight=abs(weights))
    arrays = map(gpu.to_device, (y, COEF, np.array(0.5)))
    found = ops.risk_and_gradient(
        table, *arrays, prior=0.4, sample_weight=gpu.xp.asarray(abs(weights))
    )
    assert_allclose(np.hstack([found[0], found[1].get(), found[2]]), np.hstack(expected), atol=1e-6)

    kernel = ops.rbf_kernel(table, host[:7], gamma=0.1).get()
    assert_allclose(kernel, ops.rbf_kernel(host, host[:7], gamma=0.1), atol=1e-5, strict=True)
    sums = ops.rbf_matvec(table, table, gpu.to_device(weights), gamma=0.1).get()
    assert_allclose(sums, ops.rbf_matvec(host, host, weights, gamma=0.1), atol=1e-4, strict=True)
    assert type(ops.rbf_kernel(host[:7], table, gamma=0.1)) is np.ndarray


def test_a_table_on_the_gpu_is_used_where_it_lies(gpu):
    view = gpu.to_device(X)[::2, ::-1]
    assert as_table(gpu, view) is view
    sparse = gpu.to_device(scipy.sparse.csr_matrix(X))
    assert as_table(gpu, sparse).data.data.ptr == sparse.data.data.ptr


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float16])
@pytest.mark.parametrize("label_type", [bool, np.uint8, np.float32])
def test_other_number_types(gpu, fitted, dtype, label_type):
    table = gpu.to_device(X.astype(dtype))
    model = classifier().fit(table, gpu.to_device(y.astype(label_type)))
    assert_allclose(model.coef_, fitted.coef_, rtol=1e-6)
    assert_array_equal(
        model.predict(table).get(), fitted.predict(X).astype(label_type), strict=True
    )


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_sparse_formats_with_repeated_entries(gpu, fitted, layout):
    halves = scipy.sparse.csr_matrix(X / 2)
    doubled = np.repeat(halves.data, 2), np.repeat(halves.indices, 2), 2 * halves.indptr
    host = scipy.sparse.csr_matrix(doubled, shape=X.shape).asformat(layout)
    table = getattr(gpu.sparse, f"{layout}_matrix")(host)
    assert_allclose(classifier().fit(table, y).coef_, fitted.coef_, rtol=1e-6)
    kernel = ops.rbf_kernel(table, table, gamma=0.1).get()
    assert_allclose(kernel, ops.rbf_kernel(X, X, gamma=0.1), atol=1e-12)
    assert_array_equal(table.data.get(), host.data)


def test_text_labels_come_back_on_the_host(gpu, fitted):
    names = np.array(["unknown", "fraud"])
    model = classifier(pos_label="fraud").fit(gpu.to_device(X), names[y])
    assert_array_equal(model.predict(gpu.to_device(X)), names[fitted.predict(X)], strict=True)


def test_the_cpu_takes_arrays_from_the_gpu_and_answers_there(gpu, fitted):
    table, labels, weight = map(gpu.to_device, (X, y, np.ones(200)))
    for model in classifier(device="cpu").fit(table, labels, weight), classifier().fit(X, labels):
        assert_allclose(model.predict_proba(table).get(), fitted.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("layout", LAYOUTS[:6])
@pytest.mark.parametrize("block", [16, 1000])
def test_a_large_table_is_uploaded_whole_in_any_layout(gpu, monkeypatch, layout, block):
    monkeypatch.setattr(cuda_upload, "_BLOCK_BYTES", block)
    table = lay_out(X, layout)
    table.flags.writeable = False
    placed = cuda_upload.copy_to_gpu(gpu.device, table, threads=3)
    assert placed.flags.f_contiguous == (layout in ("F", "column view"))
    assert_array_equal(placed.get(), X, strict=True)
    assert_array_equal(gpu.to_device(table[:, 1]).get(), X[:, 1], strict=True)
    assert_array_equal(gpu.to_device(table.astype(">f4")).get(), X.astype("f4"), strict=True)


def changed(array, place, value):
    array = np.array(array, float)
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("table", "labels", "weight", "message"),
    [
        (X[:, 0], y, None, r"shape \(200,\).*reshape"),
        (X[:0], y[:0], None, "at least one row"),
        (X + 1j, y, None, "complex128 values"),
        (changed(X, (7, 2), np.inf), y, None, "infinity in column 2, first at row 7"),
        (scipy.sparse.csr_matrix(changed(X, (7, 2), np.inf)), y, None, "column 2, first at row 7"),
        (X, y[1:], None, "200 rows and 199 labels"),
        (X, changed(y, 0, 2), None, "3 label values"),
        (X, changed(y, 0, np.nan), None, "y contains NaN"),
        (X, 0 * y, None, "no labeled row"),
        (X, y, changed(np.ones(200), 5, -1), "-1.0 at row 5"),
        (X, y, np.ones(3), r"shape \(3,\)"),
    ],
)
def test_bad_input_on_the_gpu(gpu, table, labels, weight, message):
    arrays = [part if part is None else gpu.to_device(part) for part in (table, labels, weight)]
    with pytest.raises(ValueError, match=message):
        classifier().fit(*arrays)


def test_a_corrupt_sparse_matrix_is_refused_before_it_is_converted(gpu):
    table = gpu.sparse.csc_matrix(scipy.sparse.csc_matrix(X))
    table.indices[3] = 200
    with pytest.raises(ValueError, match="X is corrupt"):
        classifier().fit(table, y)


def test_running_out_of_gpu_memory_is_explained(gpu, fitted):
    """In a new pool: a limit does not bind the spare parts of blocks that earlier tests split."""
    pool = gpu.xp.cuda.MemoryPool()
    pool.set_limit(size=2**20)
    rows = np.tile(X, (1000, 1))
    ratio, table = ULSIF(gamma=0.1, alpha=0.1).fit(X, X), gpu.to_device(rows)
    calls = [
        lambda: classifier(device="cuda").fit(rows, np.tile(y, 1000)),
        lambda: fitted.predict(table),
        lambda: ratio.predict(table),
        lambda: ops.rbf_kernel(table, X, gamma=1.0),
    ]
    with gpu.xp.cuda.using_allocator(pool.malloc):
        for call in calls:
            with pytest.raises(
                MemoryError, match=r"GPU \d is out of memory.*float32.*device='cpu'"
            ):
                call()


def test_work_follows_the_current_stream(cupy, fitted):
    """Emulated, a launch elsewhere is an error. On a GPU it would read the table too early."""
    for stream in cupy.cuda.Stream(null=True), cupy.cuda.Stream(non_blocking=True):
        with stream:
            table = cupy.zeros(X.shape)
            for _ in range(64):
                table += cupy.asarray(X / 64)
            assert_allclose(fitted.decision_function(table).get(), fitted.decision_function(X))


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_work_goes_to_the_gpu_that_holds_the_data(gpu, cupy, fitted, form):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("there is only one GPU")
    with cupy.cuda.Device(1):
        table = cupy.asarray(X) if form is np.asarray else gpu.sparse.csr_matrix(form(X))
    scores = classifier().fit(table, cupy.asarray(y)).decision_function(table)
    kernel = ops.rbf_kernel(cupy.asarray(X), table, gamma=0.1)
    assert (scores.device.id, kernel.device.id, cupy.cuda.runtime.getDevice()) == (1, 0, 0)
    with cupy.cuda.Device(1):
        assert_allclose(scores.get(), fitted.decision_function(X), atol=1e-6)
    assert_allclose(kernel.get(), ops.rbf_kernel(X, X, gamma=0.1), atol=1e-12)


class Exporter:
    """Another library's array: all that it offers is DLPack and a shape."""

    def __init__(self, array):
        self.array, self.shape = array, array.shape

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_any_array_with_dlpack_goes_in(gpu, fitted):
    table, labels, weight = (Exporter(gpu.to_device(part)) for part in (X, y, np.ones(200)))
    model = classifier().fit(table, labels, weight)
    assert_allclose(model.predict_proba(table).get(), fitted.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(("wrap", "waits"), [(Exporter, 1), (lambda array: array, 0)])
def test_a_call_outlasts_its_use_of_borrowed_memory(gpu, cupy, monkeypatch, wrap, waits):
    table, waited = wrap(gpu.to_device(X)), []
    with use_device("auto", 1, table):
        stream = SimpleNamespace(synchronize=lambda: waited.append(True))
        monkeypatch.setattr(cupy.cuda, "get_current_stream", lambda: stream)
    monkeypatch.undo()
    assert len(waited) == waits


def test_too_many_sparse_entries_are_refused(gpu, monkeypatch):
    table = scipy.sparse.csr_matrix(X)
    monkeypatch.setattr(scipy.sparse.csr_matrix, "nnz", 2**31)
    with pytest.raises(ValueError, match="fewer rows"):
        gpu.to_device(table)


@pytest.fixture
def to_tensor(cupy, monkeypatch):
    """Makes PyTorch CUDA tensors or, under emulation, imitations of the little that is used."""
    if cupy.__version__ != "stand-in":
        torch = pytest.importorskip("torch")
        if not torch.cuda.is_available():
            pytest.skip("this PyTorch has no CUDA")
        return lambda host, **options: torch.tensor(host, device="cuda", **options)

    class Tensor(Exporter):
        layout, device, requires_grad = "strided", "cuda", False

        def __dlpack__(self, **options):
            if self.requires_grad:
                raise BufferError("Can't export tensors that require gradient")
            return super().__dlpack__(**options)

        def detach(self):
            return Tensor(self.array)

        def is_floating_point(self):
            return False

        def to(self, device):
            return self

        def cpu(self):
            return SimpleNamespace(numpy=self.array.get)

    def make(host, requires_grad=False):
        tensor = Tensor(cupy.asarray(host))
        tensor.requires_grad = requires_grad
        return tensor

    torch = SimpleNamespace(Tensor=Tensor, strided="strided", from_dlpack=Tensor, tensor=make)
    monkeypatch.setitem(sys.modules, "torch", torch)
    return make


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_tensors_go_in_and_come_out(to_tensor, fitted, device):
    table = to_tensor(X, requires_grad=True)
    probability = classifier(device=device).fit(table, to_tensor(y)).predict_proba(table)
    assert (type(probability), probability.device) == (type(table), table.device)
    assert_allclose(probability.cpu().numpy(), fitted.predict_proba(X), atol=1e-6)
    ratio = ULSIF(gamma=0.1, alpha=0.1, device=device).fit(table, X[y > 0])
    assert type(pickle.loads(pickle.dumps(ratio)).weights_) is np.ndarray


def test_the_description_names_the_gpu_the_build_and_cupy(cupy):
    name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    assert describe_cuda().startswith(name)
    assert describe_cuda().endswith(f"CuPy {cupy.__version__}")
