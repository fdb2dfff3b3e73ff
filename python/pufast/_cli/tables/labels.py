"""Which rows a label column marks as known positives, and which columns give that away."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from pufast._cli.tables.cells import MISSING, NO_NUMBER, ArrowColumn, TextCells
from pufast._cli.tables.messages import UsageError, listed, notify, quoted, suggestion

_TRUE = ("1", "true", "yes", "y", "t")
_FALSE = ("0", "-1", "false", "no", "n", "f")
_UNKNOWN = (*MISSING, *NO_NUMBER, "unlabeled", "unlabelled", "unknown")
_LEAK_ROWS = 20_000


def meanings_of(cells: TextCells) -> np.ndarray:
    """The values, with every way to say yes as "1", no as "0", and unknown as ""."""
    text = pd.Series(cells.lower.to_pylist(), dtype=object)
    text = text.str.replace(r"^\+?(-?\d+)(?:[.,]0+(?:e\+?0+)?)?$", r"\1", regex=True)
    for words, meaning in ((_TRUE, "1"), (_FALSE, "0"), (_UNKNOWN, "")):
        text = text.mask(text.isin(words), meaning)
    return text.to_numpy(object)


def read_labels(name: str, column: ArrowColumn, positive: Sequence[str]) -> np.ndarray:
    """1 for each known positive and 0 for every other row."""
    cells, where = TextCells(column), f"The label column {quoted(name)}"
    meanings = meanings_of(cells)

    def values(chosen: np.ndarray) -> list[str]:
        order = np.argsort(-cells.counts[chosen], kind="stable")
        return list(dict.fromkeys(cells.values.filter(chosen).take(order).to_pylist()))

    filled, marked = meanings != "", np.zeros(len(meanings), bool)
    for value in positive:
        asked = TextCells(pa.array([value]))
        found = cells.among((asked.lower[0].as_py(),))
        if (meaning := meanings_of(asked)[0]) not in ("", "0") or not found.any():
            found |= (meanings == meaning) & filled
        if not found.any():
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
        if not others:
            held = listed(values(filled))
            raise UsageError(
                f"{where} marks no known positive: it holds {'only ' + held if held else 'nothing'}"
                ". Mark them with 1 or yes, or name their value with --positive."
            )
        if not others & {"1", "x", "positive"} and not marked.all():
            notify(
                f"{where}: {listed(values(marked))} is taken to mark the known positives. "
                "Give --positive to say so."
            )
    if marked.all():
        raise UsageError(
            f"{where} marks every row as a known positive. Add the rows whose class is unknown, "
            "with a blank there; or give them as a second file with --unlabeled, and no --label."
        )
    if len(set(meanings[~marked])) > 1:
        notify(f"{where} also holds {listed(values(~marked))}. All those rows count as unlabeled.")
    return marked[cells.codes].astype(np.int8)


def read_groups(name: str, columns: Sequence[ArrowColumn]) -> np.ndarray:
    """A number for each row's group. A row with none is a group of its own."""
    cells = TextCells.stacked(columns)
    groups = np.array(cells.categories().indices.fill_null(-1), np.int64)[cells.codes]
    if (alone := np.flatnonzero(groups < 0)).size:
        notify(f"--group: each row with no {quoted(name)} counts as a group of its own.")
        groups[alone] = len(cells.values) + alone
    return groups


def _separates(values: np.ndarray, y: np.ndarray, weight: np.ndarray) -> bool:
    """Whether the highest values pick out the labeled rows, and hardly any others."""
    codes = np.unique(-values, return_inverse=True)[1]
    hits, others = (np.cumsum(np.bincount(codes, weight * side)) for side in (y, 1 - y))
    recall, precision = hits / hits[-1], hits / (hits + others)
    nearly_all = (recall >= 0.95) & (precision >= 0.95) & (hits >= 5)
    surely = (recall >= 0.5) & (precision >= 0.995) & (hits >= 30)
    return bool(((nearly_all | surely) & (others < others[-1] / 10)).any())


def _orderings(column: pd.Series, y: np.ndarray) -> list[np.ndarray]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy().astype(np.intp) + 1
        count = np.bincount(codes)
        return [np.where(count >= 5, np.bincount(codes, y) / np.maximum(count, 1), 0)[codes]]
    gaps = column.isna().to_numpy()
    values = column.to_numpy().astype(float)
    rising, falling = (np.where(gaps, -np.inf, sign * values) for sign in (1, -1))
    return [rising, falling] + ([gaps * 1.0, ~gaps * 1.0] if gaps.any() else [])


def warn_of_leaks(frame: pd.DataFrame, y: np.ndarray) -> None:
    rng, sides = np.random.default_rng(0), [np.flatnonzero(y == side) for side in (0, 1)]
    kept = [rng.choice(rows, min(len(rows), _LEAK_ROWS), replace=False) for rows in sides]
    rows = np.concatenate(kept)
    frame, y = frame.iloc[rows], y[rows]
    weight = np.array([len(whole) / len(part) for whole, part in zip(sides, kept, strict=True)])[y]
    for name, column in frame.items():
        if any(_separates(values, y, weight) for values in _orderings(column, y)):
            notify(
                f"Column {quoted(name)} gives the label away: by itself it tells known positives "
                "from all other rows, so it will keep hidden positives hidden. If it was filled in "
                "because a row was labeled, give it to --drop."
            )
