"""Records a release, for every later commit to be held to.

    PYTHONPATH=BUILD_OF_THE_RELEASE:tests python -m released.make_fixtures NAME [RECIPE ...]

It writes fixtures/NAME, which must not exist: released fixtures are never made again. Add recipes
for what is new first. The tests find the folder by themselves. It holds:

    tables.json      the input rows
    pickles/         one object for each recipe
    pickles.json     each one's outputs, and the libraries whose objects it holds
    globals.json     each pufast name in the pickles, with a fixture that has it
    signatures.json  each public module's names and their signatures
    results.json     the same for the result classes that cannot be imported
    commands.json    the commands and their flags
    versions.json    the libraries that all this was made with
"""

import argparse
import io
import json
import pickle
import pickletools
import platform
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import joblib
import torch

import pufast
from released import flags, interface, outputs, tables
from released.recipes import RECIPES
from released.results import RESULTS, result_class
from released.stored import FIXTURES

_PROTOCOL = 4
_WRITERS = {
    ".pickle": lambda value, path: path.write_bytes(pickle.dumps(value, _PROTOCOL)),
    ".joblib": joblib.dump,
    ".pt": torch.save,
}


def write_json(path, content):
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in content.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def names_in(data):
    """The (module, name) of each global, also in the pickles that lazy Dask arrays hold."""
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(data)).load()
    for _, inner, _ in pickletools.genops(data):
        if isinstance(inner, bytes) and inner.startswith(pickle.PROTO) and b"pufast" in inner:
            names |= names_in(inner)
    return names


def is_savable(value):
    with tempfile.TemporaryDirectory() as folder, outputs.quietly():
        try:
            pufast.save(value, Path(folder) / "model.pufast")
        except ValueError:
            return False
    return True


def write_pickle(folder, name, drawn):
    """Returns the fixture's record and its globals."""
    recipe = RECIPES[name]
    rows, file = recipe.rows(drawn), f"pickles/{name}{recipe.suffix}"
    value = recipe.make(rows)
    if recipe.used:
        recipe.outputs(value, rows)
    _WRITERS[recipe.suffix](value, folder / file)
    names = names_in(pickle.dumps(value, _PROTOCOL))
    packages = {module.partition(".")[0] for module, _ in names}
    assert "released" not in packages, f"{name} holds a helper of the tests"
    record = {
        "file": file,
        "needs": recipe.needs,
        "libraries": sorted(packages - {"pufast", "numpy", *sys.stdlib_module_names}),
        "outputs": recipe.outputs(value, rows),
        "savable": is_savable(value),
    }
    return record, [":".join(pair) for pair in names if pair[0].startswith("pufast")]


def write_release(folder, recipes):
    (folder / "pickles").mkdir()
    drawn, records, where = tables.draw(), {}, {}
    for name in sorted(recipes, key=lambda name: len(RECIPES[name].needs)):
        records[name], found = write_pickle(folder, name, drawn)
        where = dict.fromkeys(found, name) | where
    libraries = {"numpy", "joblib"}.union(*(r["libraries"] for r in records.values()))
    versions = {name: import_module(name).__version__ for name in sorted(libraries)}
    public = [f"{m}.{name}" for m in interface.MODULES for name in resolve_name(m).__all__]
    for name, content in {
        "tables": drawn,
        "pickles": records,
        "globals": dict(sorted(where.items())),
        "signatures": {name: interface.describe(resolve_name(name)) for name in public},
        "results": {name: interface.members(result_class(name, drawn)) for name in RESULTS},
        "commands": flags.commands(),
        "versions": {"python": platform.python_version(), "pufast": pufast.__version__} | versions,
    }.items():
        write_json(folder / f"{name}.json", content)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", help="the folder's name, such as the release's commit")
    parser.add_argument("recipes", nargs="*", help="the recipes to pickle (default: all)")
    options = parser.parse_args()
    if (folder := FIXTURES / options.name).exists():
        parser.error(f"{folder} exists, and released fixtures are never made again")
    print(f"Recording {Path(pufast.__file__).parent}")
    with tempfile.TemporaryDirectory() as draft:  # a run that fails leaves no folder
        write_release(Path(draft), options.recipes or RECIPES)
        shutil.copytree(draft, folder)
    folder.chmod(0o755)


if __name__ == "__main__":
    main()
