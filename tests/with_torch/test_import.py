import importlib
import sys

import pytest


def test_without_pytorch_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "pufast.torch", raising=False)
    with pytest.raises(ImportError, match="pip install torch"):
        importlib.import_module("pufast.torch")
