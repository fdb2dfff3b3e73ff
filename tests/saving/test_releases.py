"""The promise that a saved model opens, whole, in every later release."""

import importlib
import json
import pkgutil
import sys
from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

import pufast
from pufast._data.stored import Record
from pufast._saving import foreign, migrations
from pufast._saving.registry import MODELS, REGISTRY, SETTINGS
from pufast.active import ActiveLearner
from saving.kinds import (
    CURRENT,
    FIXTURES,
    KINDS,
    answers,
    as_form,
    fitted,
    predicted,
    record_of,
    records_in,
    same,
    schema,
    table,
)

ADD = "Add it to _saving/registry.py and tests/saving/kinds.py, and run make_fixtures.py there."
MIGRATE = (
    "Saved fields have changed. Update _saving/registry.py, append a step to _saving/migrations.py "
    "and run tests/saving/make_fixtures.py. If this format version is in no release yet, skip the "
    "step and pass --replace."
)


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("v*/*.pufast")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_model_of_any_release_answers_as_it_did(path, tmp_path):
    model, then = pufast.load(path), json.loads(path.with_suffix(".json").read_text())
    assert type(model).__name__ == then["class"]
    assert {name: model.get_params()[name] for name in then["arguments"]} == then["arguments"]
    now = answers(model, as_form(then["rows"], then["form"]))
    for name, expected in then["answers"].items():
        if now[name].dtype.kind == "f":
            np.testing.assert_allclose(now[name], expected, rtol=1e-8, atol=1e-9, err_msg=name)
        else:
            assert now[name].tolist() == expected
    pufast.save(model, tmp_path / "again")
    assert same(pufast.load(tmp_path / "again"), model)


def test_every_format_version_has_its_fixtures():
    for version in range(1, migrations.current_version() + 1):
        assert list((FIXTURES / f"v{version}").glob("*.pufast")), MIGRATE
    assert {path.stem for path in CURRENT.glob("*.pufast")} >= set(KINDS), ADD


def test_no_tag_or_field_has_changed_without_a_migration():
    locked, now = json.loads((CURRENT / "schema.json").read_text()), schema()
    for tag, names in locked.items():
        changed = set(names) ^ set(now.get(tag, ()))
        assert all(name.endswith("?") and name not in names for name in changed), (tag, MIGRATE)
    assert now == locked, ADD


def test_no_field_is_named_after_a_private_attribute():
    assert [name for names in schema().values() for name in names if name[0] == "_"] == []


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("v*")), ids=lambda path: path.name)
def test_the_command_line_reads_a_table_as_any_releases_model_says(folder, tmp_path):
    folder /= "command-line"
    now = predicted(folder, str(tmp_path / "scored.csv"))
    pd.testing.assert_frame_equal(now, pd.read_csv(folder / "scored.csv"), rtol=1e-8)


def test_the_registry_has_every_field_of_each_class():
    for tag, entry in REGISTRY.items():
        if is_dataclass(entry.cls) and not entry.arguments:
            assert {field.name for field in fields(entry.cls)} == set(entry.fields), (tag, MIGRATE)


@pytest.mark.parametrize("kind", KINDS)
def test_the_registry_has_every_fitted_attribute(kind):
    model = fitted(kind)
    (entry,) = (entry for entry in MODELS.values() if entry.cls is type(model))
    assert entry.parts(model).keys() - entry.fields.keys() == set(), MIGRATE


def test_the_fixtures_hold_every_tag_of_ours():
    found = {record.tag for kind in KINDS for record in records_in(record_of(kind))}
    assert REGISTRY.keys() - foreign.ARGUMENTS.keys() - SETTINGS.keys() - found == set(), ADD


def test_every_public_estimator_can_be_saved():
    names = [each.name for each in pkgutil.iter_modules(pufast.__path__, "pufast.")]
    modules = [pufast]
    for name in names:
        if not name.startswith(("pufast._", "pufast.torch")):  # a network goes to torch.save
            try:
                modules.append(importlib.import_module(name))
            except ImportError:  # it needs an extra that is not installed
                continue
    public = [getattr(module, name) for module in modules for name in module.__all__]
    estimators = {cls for cls in public if isinstance(cls, type) and issubclass(cls, BaseEstimator)}
    estimators.remove(ActiveLearner)  # it holds the table, and its model is its estimator_
    assert estimators == {entry.cls for entry in MODELS.values()}, ADD
    assert estimators == {type(fitted(kind)) for kind in KINDS}, ADD


def test_steps_carry_an_old_file_forward_in_order(monkeypatch, tmp_path):
    def split(record):
        if record.tag != "linear":
            return record
        coef, fill = record.fields["coef"], record.fields["fill"]
        return Record("plane", {"slopes": coef[:-1], "height": coef[-1], "fill": fill})

    def join(record):
        if record.tag != "plane":
            return record
        coef = np.append(record.fields["slopes"], record.fields["height"] + 1)
        return Record("linear", {"coef": coef, "fill": record.fields["fill"]})

    old, new, steps = CURRENT / "wpu-linear.pufast", tmp_path / "new.pufast", migrations.STEPS
    before = pufast.load(old)._decision.coef
    monkeypatch.setattr(migrations, "STEPS", [*steps, split, join])
    migrated = pufast.load(old)
    assert (migrated._decision.coef == before + np.array([0, 0, 0, 1])).all()
    pufast.save(migrated, new)
    assert same(pufast.load(new), migrated)  # a current file is not migrated again

    monkeypatch.setattr(migrations, "STEPS", [*steps, lambda record: record.fields["absent"]])
    with pytest.raises(ValueError, match="not a model of format version"):
        pufast.load(old)
    with pytest.raises(ValueError, match=r"newer pufast.*Upgrade"):
        pufast.load(new)


def test_trees_load_and_predict_without_lightgbm(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    model = pufast.load(CURRENT / "nnpu-trees.pufast")
    assert len(model._decision.forest.sets)  # so the fixture has splits on categories
    assert set(model.predict(as_form(table(50, 2), "frame"))) == {0, 1}
