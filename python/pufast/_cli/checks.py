"""The answers that a user typed into ranked lists and audits, matched to the table's rows."""

import os
import warnings
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pufast._cli.problem import TableProblem
from pufast._cli.tables.cells import ArrowColumn, TextCells, as_text, substitute
from pufast._cli.tables.ids import TableIds, ids_of
from pufast._cli.tables.labels import meanings_of
from pufast._cli.tables.messages import UsageError, counted, listed, notify, quoted
from pufast._cli.tables.reading import open_table
from pufast._cli.tables.source import TableSource, key
from pufast._data.added import AUDIT, CHECKED, base_name
from pufast._review.audit import Audit
from pufast._utils.typing import Floats

_ANSWERS = {"1": 1.0, "positive": 1.0, "0": 0.0, "negative": 0.0}
_FEW_UNCLEAR = 3


@dataclass(frozen=True)
class Checks:
    answers: Floats | None = None
    """For every row: 1, 0, or NaN if it has not been checked."""
    audit: Audit | None = None


def audit_columns(audit: Audit) -> dict[str, np.ndarray]:
    """All that `read_checks` needs to know of an audit, on each of its rows."""
    strata, size = audit.strata, len(audit.rows)
    whole = (np.full(size, value) for value in (audit.sizes.sum(), audit.found_before))
    columns = strata + 1, audit.sizes[strata], audit.drawn[strata], *whole
    return dict(zip(AUDIT, columns, strict=True))


def _named(source: TableSource, name: str) -> list[ArrowColumn]:
    """The columns that we added under this name, oldest first."""
    return [source.load()[own] for own in source.names if base_name(key(own)) == name]


def _read_file(source: TableSource, identifier: str, table: TableIds) -> pd.DataFrame:
    """A line for each answer, blank or not, with the id as the table spells it."""
    if not (columns := _named(source, CHECKED)):
        raise UsageError(
            f"--checked: {source.path} has no column {CHECKED}. Give a file from pufast rank or "
            "pufast audit, with yes or no typed into that column."
        )
    typed = ids_of(source.load()[source.find(identifier, "--checked")])
    # We put a quote before an id that a spreadsheet would take for a formula.
    found = pc.coalesce(table.find(typed), table.find(substitute(typed, "^'", "")))
    lines = pd.DataFrame({"typed": typed.to_pylist(), "id": found.to_pylist(), "path": source.path})
    for name in AUDIT if any(_named(source, name) for name in AUDIT) else ():
        own = _named(source, name)
        text = as_text(own[-1]).to_pandas() if own else pd.Series("?", lines.index)
        lines[name] = pd.to_numeric(text, errors="coerce")
    each = []
    for cells in map(TextCells, columns):
        text = np.array(cells.values.to_pylist(), object)
        each.append(lines.assign(text=text[cells.codes], meaning=meanings_of(cells)[cells.codes]))
    return pd.concat(each, ignore_index=True)


def _name_some(lines: pd.DataFrame, problem: str, cure: str) -> None:
    for path, own in lines.groupby("path", sort=False):
        names = own.typed.unique()
        notify(
            f"--checked: {path} has {counted(len(names), 'id')} {problem}: {listed(names)}. {cure}"
        )


def _settled(lines: pd.DataFrame, problem: TableProblem, ids: pd.Series) -> Floats:
    """One answer for each row. Whatever is unclear is named, and left unchecked."""
    lines = lines[lines.meaning != ""]
    if (strangers := lines.id.isna()).all() and len(lines):
        raise UsageError(
            f"--checked: none of the answered ids, such as {listed(lines.typed, 3)}, is in "
            f"{problem.reader.source.path}. Check --id, and that it is the table that was ranked."
        )
    _name_some(lines[strangers], "that the table lacks", "Their answers are not used.")
    lines = lines[~strangers].assign(answer=lambda own: own.meaning.map(_ANSWERS))
    for path, own in lines[lines.answer.isna()].groupby("path", sort=False):
        unclear = (
            f"--checked: {path} has answers that are neither yes nor no, "
            f"{listed(own.text.unique())}, for {listed(own.typed.unique())}."
        )
        if own.text.value_counts().max() > max(_FEW_UNCLEAR, (lines.path == path).sum() / 10):
            raise UsageError(f"{unclear} The others alone would mislead. Type yes or no.")
        notify(f"{unclear} Those rows count as unchecked.")
    lines = lines.dropna(subset="answer")
    if len(shared := ids[ids.duplicated() & ids.isin(lines.id)].unique()):
        raise UsageError(
            f"--checked: several rows of {problem.reader.source.path} have the id {listed(shared)}"
            ", so an answer cannot be matched to one. Give --id a column that no two rows share."
        )
    torn = lines.groupby("id").answer.transform("nunique") > 1
    _name_some(lines[torn], "with both a yes and a no", "Those rows count as unchecked.")
    lines, answers = lines[~torn], np.full(len(problem.y), np.nan)
    answers[: len(ids)] = ids.map(lines.groupby("id").answer.first())
    known = lines.id.isin(ids[problem.y[: len(ids)] == 1])
    cure = "They stay known positives. Correct whichever is wrong."
    _name_some(lines[known & (lines.answer == 0)], "of known positives with a no", cure)
    cure = "If you marked them after checking them, take those marks out, or the count will be off."
    _name_some(lines[known & (lines.answer == 1)], "of known positives with a yes", cure)
    return answers


def _fullest_audit(lines: pd.DataFrame, ids: pd.Series) -> Audit | None:
    """The one with the most answers. Those of any other are checks like all others."""
    if AUDIT[0] not in lines:
        return None
    stratum, size, _, total, _ = AUDIT
    lines, audits = lines[lines[list(AUDIT)].notna().any(axis=1) & lines.id.notna()], []
    for _, own in lines.groupby(total, dropna=False):
        # Files of one list and the same strata are parts of one audit.
        apart = own.groupby(stratum)[size].nunique().max() > 1
        audits += [part for _, part in own.groupby("path")] if apart else [own]
    if not audits:
        return None
    best = max(audits, key=lambda own: own.id[own.meaning != ""].nunique())
    if len(audits) > 1:
        notify(
            f"--checked: of {len(audits)} audits, the one in {listed(best.path.unique())} has the "
            "most answers, and gives the count. The others count as checked rows."
        )
    return _audit(best, ids)


def _audit(lines: pd.DataFrame, ids: pd.Series) -> Audit:
    stratum, size, drawn, total, found = AUDIT
    figures, paths = lines[list(AUDIT)], listed(lines.path.unique())
    damaged = UsageError(
        f"--checked: the audit's columns in {paths} are not as pufast wrote them. Draw the audit "
        "again with the same flags, and copy the answers into it."
    )
    if not ((figures >= 0) & (figures % 1 == 0)).all(axis=None):
        raise damaged
    lines = lines.drop_duplicates(["id", stratum])
    groups = lines.groupby(stratum)
    # Two samples of one stratum are together a larger one.
    sizes, counts = groups[size].first().to_numpy(), np.maximum(groups[drawn].max(), groups.size())
    rest = lines[total].iloc[0] - sizes.sum()
    uneven = groups[size].nunique().max() > 1 or lines[found].nunique() > 1
    if uneven or rest < 0 or (counts > sizes).any() or lines.id.duplicated().any():
        raise damaged
    if rest:  # all the rows of some strata are missing
        sizes, counts = np.append(sizes, rest), np.append(counts, min(counts.max(), rest))
    positions = pd.Series(ids.index, ids).groupby(level=0).first()
    return Audit(
        positions[lines.id].to_numpy(np.intp),
        groups.ngroup().to_numpy(np.intp),
        np.asarray(sizes, np.intp),
        np.asarray(counts, np.intp),
        int(lines[found].iloc[0]),
    )


def _has_answers(source: TableSource) -> bool:
    return any((meanings_of(TextCells(column)) != "").any() for column in _named(source, CHECKED))


def keep_answers(path: str) -> None:
    """Stops before a table is written over a file that someone has typed answers into."""
    answered = False
    if os.path.isfile(path) and not path.startswith("/dev/"):
        with suppress(UsageError, OSError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with open_table(path, [CHECKED]) as source:
                answered = _has_answers(source)
    if answered:
        raise UsageError(
            f"{path} has answers in {CHECKED}, which would be lost. Give --out another name, or "
            "delete that file first."
        )


def warn_of_unread_answers(source: TableSource) -> None:
    if _has_answers(source):
        notify(
            f"{source.path} has answers in {CHECKED}, which are not used. To use them, rank the "
            "table that it came from, and give this file to --checked."
        )


def check_flags(options: Namespace) -> None:
    if options.id is None and (options.checked or options.command == "audit"):
        raise UsageError(
            "Answers are matched to rows by --id. Give it a column that no two rows share."
        )


def check_ids(problem: TableProblem) -> None:
    """Before an audit is drawn, since none of its rows may be lost on the way back."""
    source, name = problem.reader.source, str(problem.schema.identifier)
    ids = pd.Series(ids_of(source.load()[name]).to_pylist())
    if len(
        unclear := ids[(ids.duplicated(keep=False) | (ids == "")) & (problem.y[: len(ids)] == 0)]
    ):
        raise UsageError(
            f"--id: {counted(len(unclear), 'row')} of {source.path} have a blank or repeated "
            f"{quoted(name)}, such as {listed(unclear.unique(), 3)}. Give every row its own."
        )


def read_checks(problem: TableProblem) -> Checks:
    options, source = problem.options, problem.reader.source
    if options.file not in options.checked:
        warn_of_unread_answers(source)
    if not options.checked:
        return Checks()
    identifier = str(problem.schema.identifier)
    table, files = TableIds(source.load()[identifier]), []
    for path in dict.fromkeys(options.checked):
        own = (options.sheet, options.encoding) if path == options.file else (None, None)
        try:
            with open_table(path, [identifier, CHECKED], *own) as answered:
                files.append(_read_file(answered, identifier, table))
        except UsageError as error:  # --sheet is for the table
            cure = f"Keep the column {CHECKED} in only one."
            raise UsageError(str(error).replace("Choose with --sheet.", cure)) from None
        if (files[-1].meaning == "").all():
            notify(f"--checked: {path} has no answers. Type yes or no into its column {CHECKED}.")
    lines, ids = pd.concat(files, ignore_index=True), pd.Series(table.rows.to_pylist())
    return Checks(_settled(lines, problem, ids), _fullest_audit(lines, ids))
