"""The sections that show the user's own values: the top rows, and the columns that matter."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse

from pufast._data.frames import rows_of
from pufast._review.reasons import in_words
from pufast._review.rows import Indexable
from pufast._utils.typing import Floats
from pufast.plot._axes import printable
from pufast.plot._columns import is_quantity, names_of, read_column
from pufast.plot._report.findings import Findings
from pufast.plot._report.html import (
    Html,
    count,
    p,
    percent,
    quoted,
    section,
    table,
    tag,
)

if TYPE_CHECKING:
    import pandas as pd

_MOST_COLUMNS, _MOST_BARS = 15, 10
_PRINTED = 11  # columns, as in page.css


def _cell(value: object) -> str:
    import pandas as pd

    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        exact = str(value).removesuffix(".0")
        return exact if len(exact) <= 12 or "." not in exact else f"{value:.6g}"
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        value = value.date()
    return printable(value, 60)


def _shown_columns(found: Findings, rows: Indexable, id_column: Hashable) -> list[int]:
    """Positions in ``rows``: the identifier, then the columns that matter most, then the rest."""
    names, fitted = (list(getattr(X, "columns", range(X.shape[1]))) for X in (rows, found.X))
    shares = {} if found.importances is None else dict(zip(fitted, found.importances, strict=True))
    keys = [np.inf if name == id_column else shares.get(name, -1.0) for name in names]
    return np.argsort(-np.array(keys), kind="stable")[:_MOST_COLUMNS].tolist()


def top_rows(found: Findings, rows: Indexable, id_column: Hashable, top: int) -> Html:
    held, chances, order = found.held, found.review.probability, found.review.order
    best = order[found.labels.weighted(np.ones(len(held.score)))[order] > 0][:top]
    part = rows_of(rows, best)
    shown = (read_column(part, at) for at in _shown_columns(found, rows, id_column))
    columns = [(name, [_cell(value) for value in values]) for name, values in shown]
    numbers = ("Row", [count(row + 1) for row in best])
    if chances is None:
        grade = ("Score", [f"{score:.3g}" for score in held.score[best]])
        meaning = "This method's score only orders the rows: it is not a probability."
    else:
        grade = ("Chance", [percent(chance) for chance in chances[best]])
        meaning = "“Chance” is the model's estimate that the row is positive"
        if found.too_rosy:
            meaning += ", and probably too high."
        else:
            meaning += ". It can be far too high." if found.count.basis == "bound" else "."
    first = [] if id_column is None else [columns.pop(0)]
    ranks = ("Rank", [count(rank + 1) for rank in range(len(best))])
    words = [tag("div", each, class_="why") for each in in_words(found.model, found.X, best)]
    why = [("Reasons", [*words, *[""] * (len(best) - len(words))])] if words else []
    heads, cells = zip(ranks, *first, grade, *why, numbers, *columns, strict=True)
    left_out = rows.shape[1] - _MOST_COLUMNS
    return section(
        "top",
        "Which rows should be checked first?",
        p(
            f"The {count(len(best))} unlabeled rows that are likeliest to be positive. {meaning} "
            "“Row” counts the table's rows of data from 1.",
            why and " The reasons are the values that raised its score most. They are not causes.",
            left_out > 0 and f" Of {count(rows.shape[1])} columns, {_MOST_COLUMNS} are shown.",
            len(heads) > _PRINTED
            and tag("span", " Some columns are left out in print.", class_="printed"),
        ),
        table(heads, zip(*cells, strict=True), "rows"),
    )


def _contrast(values: pd.Series, sides: tuple[Floats, Floats]) -> str:
    """How the known positives differ from the unlabeled rows in one column."""
    present = values.notna().to_numpy()
    if is_quantity(values) and all(side[present].any() for side in sides):
        order = np.flatnonzero(present)[np.argsort(values[present].to_numpy())]
        reached = [side[order].cumsum() for side in sides]
        middle = [values.iloc[order[np.searchsorted(up, up[-1] / 2)]] for up in reached]
        if middle[0] != middle[1]:
            known, other = (_cell(_rounded(value)) for value in middle)
            return f"typically {known} against {other}"
        above = (values > middle[0]).to_numpy(bool, na_value=False)
        known, other = (percent(np.average(above, weights=side)) for side in sides)
        return f"above {_cell(_rounded(middle[0]))} in {known} against {other}"
    codes, levels = values.factorize(use_na_sentinel=False)
    shares = [np.bincount(codes, side) / side.sum() for side in sides]
    at = int((shares[0] - shares[1]).argmax())
    level = "missing" if levels.isna()[at] else quoted(_cell(levels[at]))
    return f"{level} in {percent(shares[0][at])} against {percent(shares[1][at])}"


def _rounded(value: object) -> object:
    return float(f"{value:.4g}") if isinstance(value, float | np.floating) and value % 1 else value


def _as_written(name: Hashable, values: pd.Series, written: Indexable) -> pd.Series:
    """A two-valued column in the table's own words, such as yes and no for 1 and 0."""
    names = names_of(written)
    if name not in names or values.nunique() > 2:
        return values
    return read_column(written, names.index(name))[1].groupby(values).transform("first")


def important_columns(found: Findings, written: Indexable) -> Html:
    heading, shares = "Which columns matter?", found.importances
    if shares is None:
        reason = "The outside model does not say, and the table is too wide to try each column."
        return section("columns", heading, p(reason))
    if not shares.any():
        return section("columns", heading, p("None: the model gives every row the same score."))
    rows = found.checked_rows
    X, labels = rows_of(found.X, rows), found.labels
    X = X.tocsc() if isinstance(X, scipy.sparse.spmatrix | scipy.sparse.sparray) else X
    written = rows_of(written, rows)
    sides = labels.weighted(labels.label)[rows], labels.weighted(1 - labels.label)[rows]
    lines = []
    for at in np.argsort(-shares, kind="stable")[: min(_MOST_BARS, np.count_nonzero(shares))]:
        name, values = read_column(X, int(at))
        if hasattr(X, "columns"):
            values = _as_written(X.columns[int(at)], values, written)
        bar = tag("span", class_="bar", style=f"width: {100 * shares[at] / shares.max():.0f}%")
        lines.append((name, tag("div", percent(shares[at]), bar), _contrast(values, sides)))
    return section(
        "columns",
        heading,
        p(
            "A column's weight is its share of what moves the score. It does not show a cause. If "
            "a column near the top was filled in only once a row had been labeled, it gives the "
            "label away: drop it and fit again."
        ),
        table(("Column", "Weight", "Known positives against unlabeled rows"), lines, "columns"),
    )
