"""Where results go. Every path is checked before the work starts."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from pufast._classifiers.base import PUClassifier
from pufast._cli.checks import keep_answers
from pufast._cli.console import Console
from pufast._cli.problem import TableProblem, input_paths
from pufast._cli.tables.conventions import NUMBER
from pufast._cli.tables.features import FeatureReader
from pufast._cli.tables.messages import UsageError
from pufast._cli.tables.origin import Origin
from pufast._cli.tables.writing import output_format
from pufast._review.out_of_fold import OutOfFold, out_of_fold
from pufast._review.review import Review
from pufast._utils.atomic import atomic_write, check_outputs, descriptor
from pufast._utils.progress import reported_to

_STDOUT = "/dev/stdout"
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet", ".gz")


def settle_outputs(options: Namespace, *, table: bool) -> bool:
    """Checks --out, which is a ``table`` or a model, and the others. True if stdout is taken."""
    if table and options.out is None:
        options.out = "-"
    paths = {}
    for flag in ("out", "report", "save"):
        if (path := getattr(options, flag, None)) is not None:
            paths[flag] = _STDOUT if path == "-" else path
            setattr(options, flag, paths[flag])
            if not path:
                raise UsageError(f"--{flag} is empty. Give a file's name.")
    check_outputs(paths.values(), input_paths(options))
    for flag, path in paths.items():
        if table and flag == "out":
            output_format(path)
            keep_answers(path)
        elif path.lower().endswith(_TABLES):
            what = "an HTML page" if flag == "report" else "a model; pufast rank writes a table"
            raise UsageError(f"{path} is named like a table, but --{flag} writes {what}.")
    taken = 1 in map(descriptor, paths.values())
    if taken and options.json:
        raise UsageError("--json needs standard output to itself. Give --out a file.")
    return taken


def shown(path: str | None) -> str | None:
    return None if path == _STDOUT else path


def origin_of(reader: FeatureReader) -> Origin:
    source, schema = reader.source, reader.schema
    identifier = schema.identifier and source.match(schema.identifier)
    quantities = {reader.columns[name] for name, kind in schema.kinds.items() if kind == NUMBER}
    return Origin(source, reader.conventions.usual(NUMBER) or ".", [identifier or ""], quantities)


def showing(console: Console, work: str) -> AbstractContextManager[None]:
    """Shows this work, and each of its steps, on the progress line."""
    console.progress(work)
    return reported_to(lambda step: console.progress(f"{work}: {step[0].lower()}{step[1:]}"))


def fitted(problem: TableProblem, console: Console) -> PUClassifier:
    model = problem.classifier(problem.options.method, problem.options.prior)
    with showing(console, "Fitting"):
        return model.fit(problem.X, problem.y, groups=problem.groups)


def hold_out(problem: TableProblem, model: PUClassifier, console: Console, work: str) -> OutOfFold:
    with showing(console, work):
        return out_of_fold(model, problem.X, problem.y, groups=problem.groups)


@contextmanager
def reporting(
    problem: TableProblem, model: PUClassifier, console: Console, review: Review | None = None
) -> Iterator[None]:
    """Writes the report if one was asked for, and puts it in place if the block succeeds."""
    if problem.options.report is None:
        yield
        return
    from pufast.plot._report import render

    if review is None:
        held = hold_out(problem, model, console, "Scoring")
        review = Review(model, problem.X, problem.sample, held, np.full(len(problem.y), np.nan))
    console.progress("Writing the report")
    page = render(
        model,
        problem.X,
        problem.y,
        groups=problem.groups,
        rows=problem.own_rows(),
        id_column=problem.schema.identifier,
        title=os.path.basename(problem.reader.source.path),
        notes=console.warnings,
        review=review,
        confidence=getattr(problem.options, "confidence", 0.95),
        target_recall=getattr(problem.options, "target_recall", None),
    )
    with atomic_write(problem.options.report) as file:
        file.write(page.encode(errors="replace"))
        file.flush()
        yield
