"""The positive-unlabeled problem that the files and flags describe."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pufast import _methods
from pufast._cli.console import Console
from pufast._cli.tables.bookkeeping import without_file_markers, without_index
from pufast._cli.tables.categories import list_categories
from pufast._cli.tables.cells import as_text
from pufast._cli.tables.conventions import DATE, NUMBER
from pufast._cli.tables.features import FeatureReader, Schema, infer_kinds
from pufast._cli.tables.kinds import CATEGORY, TEXT
from pufast._cli.tables.known import read_known, refuse_id_list
from pufast._cli.tables.labels import read_groups, read_label_table, read_labels
from pufast._cli.tables.messages import UsageError, listed, notify, quoted
from pufast._cli.tables.reading import open_table
from pufast._cli.tables.records import Records
from pufast._cli.tables.source import TableSource
from pufast._cli.tables.totals import drop_totals
from pufast._data.added import is_added
from pufast._data.leaks import warn_of_leaks
from pufast._data.pu_labels import PULabels
from pufast._fit.options import model_named


class _SharedArguments(TypedDict):
    scenario: str
    model: str
    device: str
    random_state: int
    text: list[str]
    missing: list[str | float] | str


def _value(word: str) -> str | float:
    try:
        return float(word)
    except ValueError:
        return word


@dataclass(frozen=True)
class TableProblem:
    """The rows of ``reader``'s source come first, and then those of ``positives``."""

    options: Namespace
    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None
    schema: Schema
    reader: FeatureReader
    positives: TableSource | None
    Y: pd.DataFrame | None = None
    """If there are many labels, a column for each. ``y`` then marks the rows that have any."""

    @property
    def scenario(self) -> str:
        if self.Y is not None:
            return "censoring" if self.options.background == "all" else "case-control"
        return self.options.scenario or ("case-control" if self.positives else "censoring")

    @property
    def sample(self) -> PULabels:
        return PULabels(self.y.astype(float), None, self.scenario == "censoring")

    @property
    def shared(self) -> _SharedArguments:
        """The arguments of both the classifiers and `estimate_prior`."""
        return {
            "scenario": self.scenario,
            "model": self.options.model,
            "device": self.options.device,
            "random_state": self.options.seed,
            "text": [name for name, kind in self.schema.kinds.items() if kind == TEXT],
            "missing": [*map(_value, self.schema.missing)] or "auto",
        }

    def classifier(self, method: str, prior: Any) -> Any:
        home = next(each.home for each in _methods.METHODS if each.name == method)
        return _methods.load(home)(prior=prior, **self.shared)

    def own_rows(self) -> pd.DataFrame:
        """The cells as the files have them."""
        source = self.reader.source
        table = source.load()
        if self.positives is not None:
            known = self.positives.load()
            names = [self.positives.match(name) for name in source.names]
            lower = [as_text(known[name] if name else pa.nulls(len(known))) for name in names]
            upper = map(as_text, table.columns)
            table = pa.table([*map(pa.chunked_array, zip(upper, lower, strict=True))], source.names)
        return table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def given_conventions(options: Namespace) -> dict[str, str | None]:
    return {NUMBER: options.decimal, DATE: options.date_order}


def input_paths(options: Namespace) -> list[str]:
    paths = (getattr(options, name, None) for name in ("saved", "file", "unlabeled", "known"))
    every = *paths, *getattr(options, "checked", ())
    return ["/dev/stdin" if path == "-" else path for path in every if path]


def _check_flags(options: Namespace) -> None:
    if [options.labels or options.label, options.known, options.unlabeled].count(None) != 2:
        raise UsageError(
            "Give either --label, the column that marks the known positives; or --known, a list "
            "of their ids; or --unlabeled, a second file with the unlabeled rows."
        )
    if options.known is not None and options.id is None:
        raise UsageError("--known needs --id, the table's column that holds the listed ids.")
    if options.positive and options.label is None and not options.labels:
        raise UsageError("--positive needs --label. Without it, a whole file lists the positives.")


def _named(sources: list[TableSource], given: list[str], flag: str) -> list[str]:
    """The columns in a list, whose items may be joined by commas, from whichever file has them."""
    found = []
    for item in given:
        whole = any(source.match(item) for source in sources)
        for name in [item] if whole else filter(None, item.split(",")):
            holders = [source for source in sources if source.match(name)] or sources
            found += [source.find(name, flag) for source in holders]
    return found


def _shared_columns(
    main: TableSource, positives: TableSource, names: list[str], unused: set[str]
) -> list[str]:
    shared = [name for name in names if positives.match(name)]
    if not shared:
        raise UsageError(
            f"{positives.path} and {main.path} share no column. Give them one header; or, if the "
            "first is a list of ids, give it to --known."
        )
    alone = [name for name in names if not positives.match(name)]
    alone += [name for name in positives.names if not main.match(name) and name not in unused]
    if alone and not (main.has_header or positives.has_header):
        raise UsageError(f"{positives.path} and {main.path} differ in width. Give each a header.")
    if alone:
        notify(f"Left out, because only one of the two files has them: {listed(alone)}.")
    return shared


def _warn_of_overlap(main: TableSource, positives: TableSource, identifier: str) -> None:
    if (own := positives.match(identifier)) is not None:
        known, others = as_text(positives.load()[own]), as_text(main.load()[identifier])
        if count := pc.sum(pc.and_(pc.is_in(others, known), pc.not_equal(others, ""))).as_py():
            notify(
                f"By {quoted(identifier)}, {count:,} of the rows of {main.path} are also in "
                f"{positives.path}. They count as unlabeled there, and so among the hidden "
                "positives. To avoid that, mark them in one table and use --label."
            )


def _features(reader: FeatureReader) -> pd.DataFrame:
    frame = reader.read(reader.source.load())
    reader.finish()
    return frame


def _stacked(upper: pd.DataFrame, lower: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    for name in (name for name, kind in schema.kinds.items() if kind == CATEGORY):
        levels = upper[name].cat.categories.union(lower[name].cat.categories)
        for frame in (upper, lower):
            frame[name] = frame[name].cat.set_categories(levels)
    return pd.concat([upper, lower], ignore_index=True)


def _build(options: Namespace, main: TableSource, positives: TableSource | None) -> TableProblem:
    sources = [main, positives] if positives else [main]
    flags = {"--label": options.label, "--id": options.id, "--group": options.group}
    label, identifier, group = (
        None if name is None else main.find(name, flag) for flag, name in flags.items()
    )
    dropped = _named(sources, options.drop, "--drop")
    categorical = _named(sources, options.categorical, "--categorical")
    text, missing = _named(sources, options.text, "--text"), [*map(str.strip, options.missing)]
    labels = [*dict.fromkeys(_named([main], options.labels, "--labels"))]
    if options.labels and not labels:
        raise UsageError("--labels names no column. Give it one for each label.")
    records = None if options.by is None else Records(sources[-1], options.by)
    targets = {*labels, *filter(None, [label])}
    if records is not None:
        targets |= {records.by, *filter(None, [main.match(records.by)])}
    if taken := {*text} & {*categorical, *dropped, *targets, identifier, group}:
        raise UsageError(
            f"{quoted(min(map(str, taken)))} is given to --text and to another flag. Choose one."
        )
    for name in targets & {identifier, group}:
        raise UsageError(f"{quoted(name)} is the label, so it cannot be --id or --group too.")
    unused = {*dropped, *targets, *filter(None, (identifier, group))}
    unused |= {name for source in sources for name in source.names if is_added(name)}
    names = [name for name in main.names if name not in unused]
    if records is not None:
        records.refuse_without_features(main, names)
    elif positives is not None:
        refuse_id_list(main, positives, identifier)
    for source in [] if options.keep_totals else sources:
        drop_totals(source, [name for name in (identifier, group, records and records.by) if name])
    if records is not None:
        records.drop_unnamed()
    table, groups, Y = main.load(), None, None
    if options.known is not None:
        y = read_known(options.known, main, str(identifier), options.encoding)
    elif labels:
        Y = read_label_table(table.select(labels), options.positive)
        y = Y.to_numpy().max(axis=1)
    elif positives is None:
        y = read_labels(str(label), table[label], options.positive)
    else:
        names = _shared_columns(main, positives, names, unused)
        names = without_file_markers(main, positives, names)
        y = np.repeat(np.array([0, 1], np.int8), [len(table), len(positives.load())])
    names = without_index(main, names, categorical + text)
    if group is not None:
        groups = read_groups(group, [each.load()[each.find(group, "--group")] for each in sources])

    # Without a header, a later file may lack the label only if no column moves up.
    width = len(main.names) - len(targets)
    widths = [len(main.names)] + [width] * bool(targets and targets == {*main.names[width:]})
    finds_text = not text and model_named(options.model).finds_text
    kinds = infer_kinds(main, names, categorical, None if finds_text else text, missing)
    schema = Schema(
        kinds, widths=[] if main.has_header else widths, identifier=identifier, missing=missing
    )
    for name in (name for name, kind in kinds.items() if kind == CATEGORY):
        columns = [source.load()[source.match(name)] for source in sources]
        if levels := list_categories(name, columns, exact=name in categorical):
            schema.categories[name] = levels
    reader = FeatureReader(main, schema, given_conventions(options))
    X = _features(reader)
    if positives is not None:
        X = _stacked(
            X, _features(FeatureReader(positives, reader.completed(), reader.given)), schema
        )
    if positives is not None and records is None:
        if identifier is not None:
            _warn_of_overlap(main, positives, identifier)
        if options.scenario is None:
            notify(
                f"Assumed that {main.path} is a sample of the whole population, and that the "
                "positives were collected apart (--scenario case-control). If they were taken "
                "out of one table, and it is the rest, give --scenario censoring."
            )
    if Y is None:
        warn_of_leaks(X, PULabels(y, None, censoring=True), X.columns)
    problem = TableProblem(options, X, y, groups, reader.completed(), reader, positives, Y)
    return problem if records is None else _by_place(problem, records)


def _by_place(problem: TableProblem, records: Records) -> TableProblem:
    """With one row for all the records of a place."""
    rows, Y = records.merged(problem.X, problem.reader.source, problem.schema.identifier)
    X, y = problem.X.iloc[rows].reset_index(drop=True), Y.to_numpy().max(axis=1)
    groups = None if problem.groups is None else problem.groups[rows]
    return replace(problem, X=X, y=y, Y=Y, groups=groups)


@contextmanager
def read_problem(options: Namespace, console: Console) -> Iterator[TableProblem]:
    _check_flags(options)
    wanted = [name for name in (options.label, options.by, options.id, options.group) if name]
    wanted += options.labels + options.drop + options.categorical + options.text
    console.progress("Reading the table")
    with ExitStack() as stack:

        def opened(path: str) -> TableSource:
            hints = options.sheet, options.encoding, options.header
            return stack.enter_context(open_table(path, wanted, *hints))

        first = opened(options.file)
        if options.unlabeled is None:
            yield _build(options, first, None)
        else:
            wanted += first.names if first.has_header else []
            yield _build(options, opened(options.unlabeled), first)
