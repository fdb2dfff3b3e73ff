"""Saves a model of each kind, for every later release to open.

    python tests/saving/make_fixtures.py            adds what has no fixture yet
    python tests/saving/make_fixtures.py --replace  rewrites the current format version's fixtures

Never replace the fixtures of a version that has been released: add a migration, which starts a new
version and a new folder.
"""

import argparse
import json
import shutil
import tempfile

import pandas as pd
from kinds import CURRENT, KINDS, answers, as_form, fitted, predicted, schema, table, training

import pufast
from pufast import _cli


def write_json(path, content):
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in content.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_fixture(kind, path):
    model, form, rows = fitted(kind), KINDS[kind][0], table(12, 2)
    pufast.save(model, path)
    plain = type(None), bool, int, float, str
    arguments = {k: v for k, v in model.get_params(deep=False).items() if type(v) in plain}
    found = {name: value.tolist() for name, value in answers(model, as_form(rows, form)).items()}
    about = {"class": type(model).__name__, "arguments": arguments, "form": form, "rows": rows}
    write_json(path.with_suffix(".json"), about | {"answers": found})


def write_command_line_fixture(folder):
    """A column of each kind. Only the fit's conventions tell how the new rows are to be read."""
    X, y = training("frame")
    X = X.assign(rural=(X.c > 0).map({True: "yes", False: "no"}), seen=X.a.gt(1).map({True: "yes"}))
    folder.mkdir()
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        options = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y", "index_label": "row"}
        X.assign(known=y).to_csv(file.name, **options)
        flags = "--label known --id row --method upu --prior 0.5 --out"
        assert _cli.main(["fit", file.name, *flags.split(), str(folder / "model.pufast")]) == 0
    rows = {
        "TOWN": ["BERN", "007", "Oslo"],
        "day": ["01/02/2021", "03/04/2020", ""],
        "a": ["1.000", "", "-1"],
        "b": [0, 1, 2],
        "c": [1, 0, -1],
        "rural": ["No", "", "YES"],
        "seen": ["", "yes", ""],
    }
    pd.DataFrame(rows).to_csv(folder / "new.csv", sep=";", index=False)
    predicted(folder, str(folder / "scored.csv"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true")
    if parser.parse_args().replace:
        shutil.rmtree(CURRENT, ignore_errors=True)
    CURRENT.mkdir(parents=True, exist_ok=True)
    lock = CURRENT / "schema.json"
    locked = json.loads(lock.read_text()) if lock.exists() else {}
    for tag, names in schema().items():
        optional = [name for name in names if name.endswith("?")]
        locked[tag] = sorted({*locked.get(tag, names), *optional})
    write_json(lock, locked)
    if not (folder := CURRENT / "command-line").exists():
        write_command_line_fixture(folder)
    for kind in KINDS:
        if not (path := CURRENT / f"{kind}.pufast").exists():
            write_fixture(kind, path)
            print(path.name, path.stat().st_size, "bytes")


if __name__ == "__main__":
    main()
