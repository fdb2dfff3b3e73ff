"""Saves a model of each kind, for every later release to open.

    python tests/saving/make_fixtures.py            adds the kinds and tags that have no fixture
    python tests/saving/make_fixtures.py --replace  rewrites the current format version's fixtures

Never replace the fixtures of a version that has been released: add a migration, which starts a new
version and a new folder.
"""

import argparse
import json
import shutil

from kinds import CURRENT, KINDS, answers, as_form, fitted, schema, table

import pufast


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true")
    if parser.parse_args().replace:
        shutil.rmtree(CURRENT, ignore_errors=True)
    CURRENT.mkdir(parents=True, exist_ok=True)
    lock = CURRENT / "schema.json"
    write_json(lock, schema() | (json.loads(lock.read_text()) if lock.exists() else {}))
    for kind in KINDS:
        if not (path := CURRENT / f"{kind}.pufast").exists():
            write_fixture(kind, path)
            print(path.name, path.stat().st_size, "bytes")


if __name__ == "__main__":
    main()
