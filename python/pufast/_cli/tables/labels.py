"""Which rows a label column marks as known positives, and which rows form a group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from pufast._cli.tables.cells import MISSING, NO_NUMBER, ArrowColumn, TextCells
from pufast._cli.tables.messages import UsageError, listed, notify, quoted, suggestion

_TRUE = ("1", "true", "yes", "y", "t")
_FALSE = ("0", "-1", "false", "no", "n", "f")
_UNKNOWN = (*MISSING, *NO_NUMBER, "unlabeled", "unlabelled", "unknown")


def meanings_of(cells: TextCells) -> np.ndarray:
    """The values, with every way to say yes as "1", no as "0", and unknown as ""."""
    text = pd.Series(cells.lower.to_pylist(), dtype=object)
    text = text.str.replace(r"^\+?(-?\d+)(?:[.,]0+(?:e\+?0+)?)?$", r"\1", regex=True)
    for words, meaning in ((_TRUE, "1"), (_FALSE, "0"), (_UNKNOWN, "")):
        text = text.mask(text.isin(words), meaning)
    return text.to_numpy(object)


def _matching(value: str, cells: TextCells, meanings: np.ndarray) -> np.ndarray:
    """Which of the cells' values --positive names."""
    asked = TextCells(pa.array([value]))
    found = cells.among((asked.lower[0].as_py(),))
    if (meaning := meanings_of(asked)[0]) not in ("", "0") or not found.any():
        found |= (meanings == meaning) & (meanings != "")
    return found


def read_labels(
    name: str, column: ArrowColumn, positive: Sequence[str], *, alone: bool = True
) -> np.ndarray:
    """1 for each known positive and 0 for every other row. A column ``alone`` must have both."""
    cells, where = TextCells(column), f"The label column {quoted(name)}"
    meanings = meanings_of(cells)

    def values(chosen: np.ndarray) -> list[str]:
        order = np.argsort(-cells.counts[chosen], kind="stable")
        return list(dict.fromkeys(cells.values.filter(chosen).take(order).to_pylist()))

    filled, marked = meanings != "", np.zeros(len(meanings), bool)
    for value in positive:
        found = _matching(value, cells, meanings)
        if alone and not found.any():
            there = values(~cells.among(("",)))
            raise UsageError(
                f"--positive: {quoted(value)} is not in the label column {quoted(name)}, which "
                f"holds {listed(there) or 'nothing'}.{suggestion(value, there[:1000])}"
            )
        marked |= found
    if not positive:
        marked = filled & (meanings != "0")
        others = set(meanings[marked])
        if len(others) > 1 or (others - {"1"} and (meanings == "0").any()):
            raise UsageError(
                f"{where} holds {listed(values(filled))}. Say which value marks the known "
                "positives with --positive."
            )
        if alone and not others:
            held = listed(values(filled))
            raise UsageError(
                f"{where} marks no known positive: it holds {'only ' + held if held else 'nothing'}"
                ". Mark them with 1 or yes, or name their value with --positive."
            )
        if others and not others & {"1", "x", "positive"} and not marked.all():
            notify(
                f"{where}: {listed(values(marked))} is taken to mark the known positives. "
                "Give --positive to say so."
            )
    if alone and marked.all():
        raise UsageError(
            f"{where} marks every row as a known positive. Add the rows whose class is unknown, "
            "with a blank there; or give them as a second file with --unlabeled, and no --label."
        )
    if len(set(meanings[~marked])) > 1:
        notify(f"{where} also holds {listed(values(~marked))}. All those rows count as unlabeled.")
    return marked[cells.codes].astype(np.int8)


def read_label_table(table: pa.Table, positive: Sequence[str]) -> pd.DataFrame:
    """Each column as `read_labels` reads it. A ``positive`` value need only be in one of them."""
    for value in positive:
        cells = TextCells.stacked(table.columns)
        if not _matching(value, cells, meanings_of(cells)).any():
            there = cells.values.filter(~cells.among(("",))).to_pylist()
            raise UsageError(
                f"--positive: {quoted(value)} is in none of the label columns, which hold "
                f"{listed(there) or 'nothing'}.{suggestion(value, there[:1000])}"
            )
    names = table.column_names
    return pd.DataFrame({n: read_labels(n, table[n], positive, alone=False) for n in names})


def read_groups(name: str, columns: Sequence[ArrowColumn]) -> np.ndarray:
    """A number for each row's group. A row with none is a group of its own."""
    cells = TextCells.stacked(columns)
    groups = np.array(cells.categories().indices.fill_null(-1), np.int64)[cells.codes]
    if (alone := np.flatnonzero(groups < 0)).size:
        notify(f"--group: each row with no {quoted(name)} counts as a group of its own.")
        groups[alone] = len(cells.values) + alone
    return groups
