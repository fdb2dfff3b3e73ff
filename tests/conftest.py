import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pufast import _core

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=1000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_configure(config):
    # Each of xdist's workers has one core, on which idle threads would spin.
    if config.getoption("numprocesses", None):
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(name, "1")


def pytest_collection_modifyitems(items):
    # The longest file goes first, or one worker would be left alone with it.
    items.sort(key=lambda item: item.path.name != "test_emulation.py")


@pytest.fixture(params=_core.supported_isas())
def isa(request):
    """Runs a test once on each instruction set that this build and this CPU have."""
    before = _core.active_isa()
    _core.select_isa(request.param)
    yield request.param
    _core.select_isa(before)


@pytest.fixture(scope="session")
def data_folder():
    folder = Path(os.environ.get("PUFAST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the real data sets are not in {folder}; set PUFAST_DATA to their folder")
    return folder
