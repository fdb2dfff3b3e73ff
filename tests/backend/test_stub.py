from pufast import _core
from stubs import compiled, declared


def test_the_stub_has_the_modules_names_and_arguments():
    assert declared("_core.pyi") == compiled(_core)
