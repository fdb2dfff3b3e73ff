"""What `pufast rank` and `pufast audit` share: the review of a table, and a list of its rows."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from pufast._cli.checks import read_checks
from pufast._cli.console import Console
from pufast._cli.outputs import origin_of, showing
from pufast._cli.problem import TableProblem
from pufast._cli.tables.source import chunk_rows
from pufast._cli.tables.writing import added_names, write_table
from pufast._data.added import CHECKED
from pufast._review.review import Review, review_of
from pufast._utils.typing import Positions


def reviewed(problem: TableProblem, console: Console) -> Review:
    checks, options = read_checks(problem), problem.options
    model = problem.classifier(options.method, options.prior)
    with showing(console, "Scoring"):
        return review_of(
            model, problem.X, problem.y, problem.groups, None, checks.answers, checks.audit
        )


def listed_rows(
    problem: TableProblem,
    rows: Positions,
    added: Mapping[str, "np.ndarray | pa.Array"],
    console: Console,
) -> Iterator[pa.Table]:
    """These rows as the file has them, then the added columns, then an empty one for answers."""
    source, added = problem.reader.source, {**added, CHECKED: pa.nulls(len(rows), pa.string())}
    names, step = source.names + added_names(source, added), chunk_rows(len(source.names))
    table = source.load().combine_chunks()
    for start in range(0, len(rows) or 1, step):
        console.progress(f"Writing: {start:,} of {len(rows):,} rows")
        part = slice(start, start + step)
        yield pa.table([*table.take(rows[part]).columns, *(v[part] for v in added.values())], names)


def write_rows(
    problem: TableProblem,
    rows: Positions,
    added: Mapping[str, "np.ndarray | pa.Array"],
    console: Console,
) -> None:
    write_table(
        problem.options.out, origin_of(problem.reader), listed_rows(problem, rows, added, console)
    )
