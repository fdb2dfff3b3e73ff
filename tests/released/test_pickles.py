"""What a release pickled still loads, whole, and answers as it did."""

import pickle
from dataclasses import fields
from functools import cache

import pytest
from sklearn.base import clone

import pufast
from released import outputs, stored
from released.layout import layout
from released.recipes import RECIPES, UNFITTED

# A new fit of these holds other functions, so the old ones are compared with their own classes.
MADE_OF_OTHER_PARTS = ("auto-trees-gap", "auto-trees-attributes")


def each_fixture(wanted=lambda name, record: True):
    cases = [(r, n) for r, n in stored.cases("pickles") if wanted(n, stored.read(r, "pickles")[n])]
    return pytest.mark.parametrize(("release", "name"), cases)


@cache
def rows_for(release, name):
    return RECIPES[name].rows(stored.read(release, "tables"))


@cache
def fresh(release, name):
    return RECIPES[name].make(rows_for(release, name))


def shown(value, release, name):
    return RECIPES[name].outputs(value, rows_for(release, name))


def recorded(release, name):
    return stored.read(release, "pickles")[name]["outputs"]


def assert_same(found, expected, name):
    lines = list(outputs.differences(found, expected, RECIPES[name].tolerance))
    assert not lines, "\n".join(lines[:10])


@pytest.mark.parametrize(("release", "name"), stored.cases("globals"))
def test_pickled_name_is_found(release, name):
    """Even if the fixtures that have it are skipped for another library's version."""
    module, qualified = name.split(":")
    if (part := module.split(".")[1]) in ("torch", "dask"):
        pytest.importorskip(part)
    assert callable(pickle.loads(f"c{module}\n{qualified}\n.".encode()))


@each_fixture()
def test_outputs_are_as_recorded(release, name):
    """And they are again, once it has been used and pickled anew."""
    loaded = stored.load(release, name)
    assert_same(shown(loaded, release, name), recorded(release, name), name)
    again = pickle.loads(pickle.dumps(loaded))
    assert_same(shown(again, release, name), recorded(release, name), name)


@each_fixture()
def test_loaded_object_has_the_attributes_of_a_new_one(release, name):
    loaded, new = layout(stored.load(release, name)), layout(fresh(release, name))
    if name in MADE_OF_OTHER_PARTS:
        shared = {entry[:2] for entry in loaded} & {entry[:2] for entry in new}
        new = {entry for entry in new if entry[:2] in shared} | {
            (path, cls, attribute)
            for path, cls in {entry[:2] for entry in loaded} - shared
            for attribute in ("", *(field.name for field in fields(cls)))
        }
    stale, lacking = (
        sorted(f"{path}: {cls.__name__}.{attribute}" for path, cls, attribute in some)
        for some in (loaded - new, new - loaded)
    )
    assert (stale, lacking) == ([], [])


@each_fixture(lambda name, record: "model" in record["outputs"])
def test_clone_has_the_parameters_and_no_fit(release, name):
    cloned = clone(stored.load(release, name))
    assert_same(outputs.plain(cloned), recorded(release, name)["model"], name)
    assert not [attribute for attribute in vars(cloned) if attribute.endswith("_")]


@each_fixture(lambda name, record: name in UNFITTED or RECIPES[name].fit)
def test_fit_after_loading_is_a_new_fit(release, name):
    """Of this commit, so that a solver is free to change."""
    loaded, name = stored.load(release, name), UNFITTED.get(name, name)
    refitted = RECIPES[name].trained(loaded, rows_for(release, name))
    assert layout(refitted) == layout(fresh(release, name))
    if RECIPES[name].repeats:
        assert_same(
            shown(refitted, release, name), shown(fresh(release, name), release, name), name
        )


@each_fixture(lambda name, record: record["savable"])
def test_unpickled_model_can_be_saved(release, name, tmp_path):
    loaded, path = stored.load(release, name), tmp_path / "model.pufast"
    with outputs.quietly():  # lazy attributes are left out, with a warning
        pufast.save(loaded, path)
    found = shown(pufast.load(path), release, name)
    assert_same(found["answers"], recorded(release, name)["answers"], name)
