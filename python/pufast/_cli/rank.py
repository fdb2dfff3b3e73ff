"""pufast rank"""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pufast._cli import summary
from pufast._cli.console import Console, Result
from pufast._cli.outputs import origin_of, reporting, settle_outputs, showing, shown
from pufast._cli.problem import read_problem
from pufast._cli.saved import save_with_schema
from pufast._cli.tables.source import TableSource, chunk_rows
from pufast._cli.tables.writing import added_names, check_rows, write_table
from pufast._review.out_of_fold import OutOfFold, fit_and_hold_out


def _ranked(source: TableSource, scored: OutOfFold, console: Console) -> Iterator[pa.Table]:
    order = scored.order()
    added = {"pu_rank": np.arange(1, len(order) + 1), "pu_score": scored.score[order]}
    if scored.hidden is not None:
        added["pu_hidden_probability"] = scored.hidden[order]
    names, step = source.names + added_names(source, added), chunk_rows(len(source.names))
    table = source.load().combine_chunks()
    for start in range(0, len(order), step):
        console.progress(f"Writing: {start:,} of {len(order):,} rows")
        part = slice(start, start + step)
        ours = [values[part] for values in added.values()]
        yield pa.table([*table.take(order[part]).columns, *ours], names)


def run(options: Namespace, console: Console) -> Result:
    aside = settle_outputs(options, table=True)
    with read_problem(options, console) as problem:
        check_rows(options.out, int((problem.y == 0).sum()))
        model = problem.classifier(options.method, options.prior)
        with showing(console, "Scoring"):
            scored = fit_and_hold_out(model, problem.X, problem.y, problem.groups)
        with reporting(problem, model, console, scored):
            if options.save is not None:
                save_with_schema(model, problem.schema, options.save)
            console.make_room(aside)
            rows = _ranked(problem.reader.source, scored, console)
            write_table(options.out, origin_of(problem.reader), rows)
    paths = {flag: shown(getattr(options, flag)) for flag in ("out", "report", "save")}
    written = summary.of_outputs(**paths)
    return summary.joined(summary.of_model(problem, model), written, aside=aside)
