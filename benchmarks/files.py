"""The command line on a CSV file, as its rows grow tenfold."""

import contextlib
import io
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from harness import ROOT, Row, Suite, added_memory, within

suite = Suite("Files and the command line")
run = suite.run

ROWS = (100_000, 1_000_000)
COMMANDS = {
    "fit": "fit {table} --label fraud --id claim --out {folder}/model.pufast",
    "rank": "rank {table} --label fraud --id claim --out {folder}/ranked.csv",
    "predict": "predict {folder}/model.pufast {table} --out {folder}/scored.csv",
}


def prepare(arguments):
    from pufast._cli import main

    import_module(f"pufast._cli.{arguments[0]}")

    def call():
        with contextlib.redirect_stdout(io.StringIO()):
            if main(arguments):
                raise RuntimeError(f"pufast {arguments[0]} failed")

    return call


def costs_at(n_rows, folder):
    sys.path.append(str(ROOT / "examples"))
    table = Path(folder) / "claims.csv"
    import_module("claims").make_claims(n_rows)[0].to_csv(table, index=False)
    return {
        name: added_memory(
            prepare, [word.format(table=table, folder=folder) for word in line.split()]
        )
        for name, line in COMMANDS.items()
    }


@suite.case
def million_row_csv():
    """Each command with its default method, once, on the table of `examples/claims.py`: nine
    columns of numbers, text and dates, at 50 bytes a row. Starting Python and importing pufast are
    left out, since a fixed cost would flatter the ratio. Memory counts as constant if ten times
    the rows take at most half as much again."""
    with tempfile.TemporaryDirectory() as folder:
        small, large = (costs_at(n_rows, folder) for n_rows in ROWS)
    for name in COMMANDS:
        work, beside = f"`pufast {name}`, {ROWS[1]:,} rows", f"{ROWS[0]:,} rows"
        yield Row(f"{work}: time", large[name].seconds, beside, small[name].seconds, within(12))
        limit = within(1.5 if name == "predict" else 12)
        yield Row(f"{work}: memory", large[name].bytes, beside, small[name].bytes, limit, unit="B")


if __name__ == "__main__":
    suite.main()
