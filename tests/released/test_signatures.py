"""A call that a release took is still taken, and means the same. Additions are welcome."""

import inspect
from importlib import import_module
from pkgutil import resolve_name

import pytest

from pufast import smi
from released import interface, outputs, stored, tables
from released.results import result_class

_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def assert_takes_old_calls(function, recorded):
    now = interface.parameters(function)
    before, after = ([n for n, kind, _ in each if kind in _POSITIONAL] for each in (recorded, now))
    assert after[: len(before)] == before, f"{function}: the positional parameters changed"
    found = {name: (kind, default) for name, kind, default in now}
    for name, kind, default in recorded:
        assert name in found, f"{function} lost {name}"
        new_kind, new_default = found.pop(name)
        widened = new_kind == "POSITIONAL_OR_KEYWORD" and not kind.startswith("VAR_")
        assert new_kind == kind or widened, f"{function}: {name} became {new_kind}"
        assert default in (None, new_default), f"{function}: the default of {name} changed"
    for name, (kind, default) in found.items():
        assert default or kind.startswith("VAR_"), f"{function}: the new {name} has no default"


def assert_compatible(value, recorded):
    if "parameters" in recorded:
        assert_takes_old_calls(value, recorded["parameters"])
    if "methods" not in recorded:
        return
    for base in recorded["bases"]:
        assert issubclass(value, resolve_name(base))
    kept = [name for name in interface.fields(value) if name in recorded["fields"]]
    assert kept == recorded["fields"]
    for name in recorded["properties"]:
        assert not inspect.isfunction(getattr(value, name)), f"{name} became a method"
    for name, parameters in recorded["methods"].items():
        assert_takes_old_calls(getattr(value, name), parameters)


@pytest.mark.parametrize(("release", "name"), stored.cases("signatures"))
def test_public_name(release, name):
    home, _, last = name.rpartition(".")
    if home in interface.OPTIONAL:
        pytest.importorskip(interface.OPTIONAL[home])
    module = import_module(home)
    assert last in module.__all__
    assert_compatible(getattr(module, last), stored.read(release, "signatures")[name])


@pytest.mark.parametrize(("release", "name"), stored.cases("results"))
def test_result_class(release, name):
    cls = result_class(name, stored.read(release, "tables"))
    assert_compatible(cls, stored.read(release, "results")[name])


_SHARED = {"scenario": "censoring", "pos_label": 1, "device": "cpu", "n_jobs": 1, "random_state": 0}
_PRIOR = {"prior": 0.5, "label_frequency": None, "cv": 2}
_MODEL = {"model": "rbf", "gamma": 0.5, "n_components": 6, "standardize": True}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("estimate_smi", _PRIOR | _MODEL | {"alpha": 0.1, "tol": 1e-4, "max_iter": 50}),
        ("independence_test", _MODEL),
        ("rank_features", _PRIOR),
    ],
)
def test_options_that_no_signature_shows(name, options):
    rows = tables.rows(stored.read("3dcc7b0", "tables"), "array")
    with outputs.quietly():
        getattr(smi, name)(rows.X, rows.y, **_SHARED, **options)
