"""What docs/internals.md promises of the source, beyond what the linters check."""

import ast
import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

import pufast
from pufast import _methods
from pufast._fit.options import model_named
from pufast._models.coefficients import CoefficientModel
from pufast._models.ensemble.flexible import FlexibleModel

ROOT = Path(__file__).parents[1]
PACKAGE = Path(pufast.__path__[0])


def nodes(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, kind)]


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path in [*PACKAGE.rglob("*.py"), *PACKAGE.glob("*.pyi")]:
        for node in nodes(path, ast.ClassDef):
            homes[node.name].append(path.relative_to(PACKAGE).as_posix())
    assert "PUClassifier" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


@pytest.mark.parametrize("method", _methods.METHODS, ids=lambda method: method.name)
def test_type_checkers_see_each_method_where_it_is_exported(method):
    imports = nodes(Path(import_module(method.package).__file__), ast.ImportFrom)
    exported = [f"{node.module}.{alias.asname}" for node in imports for alias in node.names]
    assert f"pufast.{method.home}" in exported


def test_the_manual_lists_the_layers_that_are_enforced():
    contract = re.search(r"^layers = \[(.*?)\]", (ROOT / "pyproject.toml").read_text(), re.M | re.S)
    enforced = [line.split(" | ") for line in re.findall(r'"(.*)"', contract[1])]
    page = (ROOT / "docs" / "internals.md").read_text("utf-8")
    table = page.partition("## The layers")[2].partition("\n## ")[0]
    listed = [re.findall(r"`(.*?)`", cell) for cell in re.findall(r"^\| (`.*?) \|", table, re.M)]
    assert [["__main__"], *listed] == enforced


def test_every_model_has_coefficients_or_is_flexible():
    for name in _methods.MODELS:
        model = model_named(name)
        assert issubclass(model, CoefficientModel) == model.has_coefficients
        assert issubclass(model, FlexibleModel) == model.holds_out != model.has_coefficients
