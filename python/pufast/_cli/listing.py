"""What `pufast rank` and `pufast audit` share: the review of a table, and a list of its rows."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from pufast._classifiers.base import PUClassifier
from pufast._cli.checks import read_checks
from pufast._cli.console import Console
from pufast._cli.outputs import origin_of, showing
from pufast._cli.problem import TableProblem
from pufast._cli.tables.source import TableSource, chunk_rows
from pufast._cli.tables.writing import added_names, write_table
from pufast._data.added import CHECKED
from pufast._review.reasons import in_words
from pufast._review.review import Review, review_of
from pufast._utils.typing import Floats, Positions

Added: TypeAlias = Mapping[str, "np.ndarray | pa.Array"]


def reviewed(problem: TableProblem, console: Console) -> Review:
    checks, options = read_checks(problem), problem.options
    model = problem.classifier(options.method, options.prior)
    with showing(console, "Scoring"):
        return review_of(
            model, problem.X, problem.y, problem.groups, None, checks.answers, checks.audit
        )


def ranked_columns(
    model: PUClassifier, X: pd.DataFrame, order: Positions, score: Floats, chance: Floats | None
) -> Added:
    """What a ranked list adds to the rows in ``order``."""
    added = {"pu_rank": np.arange(1, len(order) + 1), "pu_score": score[order]}
    if chance is not None:
        added["pu_hidden_probability"] = chance[order]
    words = pa.array(in_words(model, X, order), pa.string())
    added["pu_reasons"] = pa.concat_arrays([words, pa.nulls(len(order) - len(words), pa.string())])
    return added


def listed_rows(
    source: TableSource, rows: Positions, added: Added, console: Console
) -> Iterator[pa.Table]:
    """These rows as the file has them, and then the added columns."""
    names, step = source.names + added_names(source, added), chunk_rows(len(source.names))
    table = source.load().combine_chunks()
    for start in range(0, len(rows) or 1, step):
        console.progress(f"Writing: {start:,} of {len(rows):,} rows")
        part = slice(start, start + step)
        yield pa.table([*table.take(rows[part]).columns, *(v[part] for v in added.values())], names)


def write_rows(problem: TableProblem, rows: Positions, added: Added, console: Console) -> None:
    """With an empty column for answers."""
    added = {**added, CHECKED: pa.nulls(len(rows), pa.string())}
    chunks = listed_rows(problem.reader.source, rows, added, console)
    write_table(problem.options.out, origin_of(problem.reader), chunks)
