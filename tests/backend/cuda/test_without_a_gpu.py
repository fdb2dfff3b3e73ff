"""What happens when a GPU is asked for and something is missing, on any machine."""

import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from pufast import UPUClassifier
from pufast._backend import describe_cuda, select_backend
from pufast.density_ratio import KMM

X, y = np.arange(12.0).reshape(6, 2), [0, 0, 0, 0, 1, 1]
FITS = {
    "classifier": lambda: UPUClassifier(prior=0.5, device="cuda").fit(X, y),
    "density ratio": lambda: KMM(device="cuda").fit(X, X),
}


class DriverError(RuntimeError):
    pass


def no_driver():
    raise DriverError("cudaErrorInsufficientDriver")


@pytest.fixture
def machine(monkeypatch):
    """Installs just enough of a CUDA build and of CuPy to get as far as the missing part."""

    def install(build=True, cupy=True, count=lambda: 1, obstacle=""):
        kernels = SimpleNamespace(
            toolkit_version=13000, architectures="90", obstacle=lambda number: obstacle
        )
        cuda = SimpleNamespace(
            runtime=SimpleNamespace(
                getDeviceCount=count, getDevice=lambda: 0, CUDARuntimeError=DriverError
            ),
            Device=nullcontext,
        )
        monkeypatch.setitem(sys.modules, "pufast._cuda", kernels if build else None)
        monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda) if cupy else None)
        sparse = SimpleNamespace(issparse=lambda array: False)
        monkeypatch.setitem(sys.modules, "cupyx.scipy.sparse", sparse)

    return install


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ({"build": False}, "built without CUDA.*nvcc.*PUFAST_CUDA=ON"),
        ({"cupy": False}, "CuPy is not installed.*pip install cupy-cuda13x"),
        ({"count": no_driver}, r"no usable GPU \(cudaErrorInsufficientDriver\).*nvidia-smi"),
        ({"count": lambda: 0}, "no usable GPU.*CUDA_VISIBLE_DEVICES"),
        ({"obstacle": "no kernel image"}, r"architectures 90, cannot run on GPU 0 \(no kernel"),
    ],
)
def test_each_missing_part_has_its_own_message_and_cure(machine, fit, missing, message):
    machine(**missing)
    with pytest.raises(RuntimeError, match=f"{message}.*device='cpu'"):
        fit()


def test_the_description_says_what_is_missing(machine):
    machine(build=False)
    assert describe_cuda() == "not built"
    machine(count=no_driver)
    assert describe_cuda().startswith("built with CUDA 13.0 for architectures 90, but not usable")


@pytest.mark.parametrize("device", ["gpu", "cuda:0", None, 0, np.array(["cpu", "cuda"])])
def test_an_unknown_device_is_refused(device):
    with pytest.raises(ValueError, match="Choose 'auto', 'cpu' or 'cuda'"):
        select_backend(device, 1)


def test_host_arrays_that_speak_dlpack_stay_on_the_cpu():
    class Text:
        def __dlpack_device__(self):
            raise TypeError("DataType is not compatible with DLPack")

    assert select_backend("auto", 1, X.view(np.memmap), Text(), None, [1]).name == "cpu"


def test_work_on_the_cpu_never_asks_for_cupy_or_the_cuda_module():
    script = """if True:
        import sys

        class Refuse:
            def find_spec(self, name, *others):
                assert name.split(".")[0] not in ("cupy", "cupyx") and name != "pufast._cuda", name

        sys.meta_path.insert(0, Refuse())
        import pufast

        X = [[-2.0], [-1], [-1], [1], [2], [2]]
        print(pufast.UPUClassifier(prior=0.5).fit(X, [0, 0, 0, 0, 1, 1]).predict(X)[-1])
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "1\n", done.stderr
