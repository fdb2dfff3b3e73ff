from importlib import import_module

from stubs import compiled, declared


def test_the_stub_has_the_modules_names_and_arguments():
    assert declared("_cuda.pyi") == compiled(import_module("pufast._cuda"))
