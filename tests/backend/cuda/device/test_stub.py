from importlib import import_module

import numpy as np
import pytest

from stubs import compiled, declared


def test_the_stub_has_the_modules_names_and_arguments():
    assert declared("_cuda.pyi") == compiled(import_module("pufast._cuda"))


def test_the_stand_in_adds_float32_products_no_better_than_a_gpu_may(cupy):
    if cupy.__version__ != "stand-in":
        pytest.skip("this is the real CuPy")
    tenths, ones = cupy.full((1, 20_000), 0.1, np.float32), cupy.ones(20_000, np.float32)
    in_order = np.cumsum(tenths.get(), dtype=np.float32)[-1]
    assert abs(in_order - 2000) > 0.1
    for product in (tenths @ ones, tenths.dot(ones), cupy.dot(tenths, ones)):
        assert product.item() == in_order
