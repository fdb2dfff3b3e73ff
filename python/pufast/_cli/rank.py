"""pufast rank"""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from pufast._cli import summary
from pufast._cli.console import Console, Result
from pufast._cli.outputs import fitted, hold_out, origin_of, reporting, settle_outputs, shown
from pufast._cli.problem import read_problem
from pufast._cli.tables.messages import notify
from pufast._cli.tables.source import TableSource, chunk_rows
from pufast._cli.tables.writing import added_names, check_rows, write_table
from pufast._review.out_of_fold import OutOfFold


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
        model = fitted(problem, console)
        scored = hold_out(problem, model, console, "Scoring")
        if not scored.beats_luck(problem.sample):
            notify(
                "The ranking is no better than luck: known positives do not score clearly higher "
                "than other rows. Label more positives, add columns that tell more, or try "
                "another --model."
            )
        with reporting(problem, model, console, scored):
            console.make_room(aside)
            rows = _ranked(problem.reader.source, scored, console)
            write_table(options.out, origin_of(problem.reader), rows)
    written = summary.of_outputs(out=shown(options.out), report=shown(options.report))
    return summary.joined(summary.of_model(problem, model), written, aside=aside)
