import pytest

from pufast._utils.threads import serial_blas


@pytest.fixture(autouse=True)
def _one_blas_thread():
    """The independent solvers make many small BLAS calls, which threads slow on a busy machine."""
    with serial_blas():
        yield
