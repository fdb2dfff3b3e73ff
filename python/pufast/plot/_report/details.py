"""The sections on the top rows, the columns, other priors, and the assumptions."""

from typing import Any

import numpy as np
import scipy.sparse

from pufast._classifiers.base import is_for_biased_labels
from pufast._data.frames import rows_of
from pufast._utils.typing import Array, Floats
from pufast.plot._axes import printable
from pufast.plot._models import prior_sweep, read_column
from pufast.plot._report.findings import Findings
from pufast.plot._report.html import (
    Html,
    about,
    bullets,
    count,
    p,
    percent,
    quoted,
    section,
    table,
    tag,
)
from pufast.plot._report.pictures import picture

_MOST_COLUMNS, _MOST_BARS, _MOST_NOTES = 15, 10, 20
_PRINTED = 11  # columns, as in page.css
_MODELS = {
    "linear": "a linear model, in which each column adds to the score on its own",
    "rbf": "a kernel model, which scores a row by the rows that it resembles",
    "trees": "boosted decision trees",
}


def _cell(value: Any) -> str:
    import pandas as pd

    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        exact = str(value).removesuffix(".0")
        return exact if len(exact) <= 12 or "." not in exact else f"{value:.6g}"
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        value = value.date()
    return printable(value, 60)


def _shown_columns(found: Findings, rows: Any, id_column: Any) -> list[int]:
    """Positions in ``rows``: the identifier, then the columns that matter most, then the rest."""
    names, fitted = (list(getattr(X, "columns", range(X.shape[1]))) for X in (rows, found.X))
    shares = {} if found.importances is None else dict(zip(fitted, found.importances, strict=True))
    keys = [np.inf if name == id_column else shares.get(name, -1.0) for name in names]
    return np.argsort(-np.array(keys), kind="stable")[:_MOST_COLUMNS].tolist()


def top_rows(found: Findings, rows: Any, id_column: Any, top: int) -> Html:
    held, best = found.held, found.yields.order[:top]
    part = rows_of(rows, best)
    columns = [read_column(part, at) for at in _shown_columns(found, rows, id_column)]
    columns = [(name, [_cell(value) for value in values]) for name, values in columns]
    numbers = ("Row", [count(row + 1) for row in best])
    if held.hidden is None:
        grade = ("Score", [f"{score:.3g}" for score in held.score[best]])
        meaning = "This method's score only orders the rows: it is not a probability."
    else:
        grade = ("Chance", [percent(min(chance, 0.999)) for chance in held.hidden[best]])
        meaning = "“Chance” is the model's estimate that the row is positive"
        meaning += ", and probably too high." if found.too_rosy else "."
    first = [] if id_column is None else [columns.pop(0)]
    ranks = ("Rank", [count(rank + 1) for rank in range(len(best))])
    heads, cells = zip(ranks, *first, grade, numbers, *columns, strict=True)
    left_out = rows.shape[1] - _MOST_COLUMNS
    return section(
        "top",
        "Which rows should be checked first?",
        p(
            f"The {count(len(best))} unlabeled rows that are likeliest to be positive. {meaning} "
            "“Row” counts the table's rows of data from 1.",
            left_out > 0 and f" Of {count(rows.shape[1])} columns, {_MOST_COLUMNS} are shown.",
            len(heads) > _PRINTED
            and tag("span", " Some columns are left out in print.", class_="printed"),
        ),
        table(heads, zip(*cells, strict=True), "rows"),
    )


def _contrast(values: Any, sides: tuple[Floats, Floats]) -> str:
    """How the known positives differ from the unlabeled rows in one column."""
    present = values.notna().to_numpy()
    numeric = values.dtype.kind in "iufmM" and values.nunique() > 2
    if numeric and all(side[present].any() for side in sides):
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


def _rounded(value: Any) -> Any:
    return float(f"{value:.4g}") if isinstance(value, float | np.floating) and value % 1 else value


def _as_written(name: Any, values: Any, written: Any) -> Any:
    """A two-valued column in the table's own words, such as yes and no for 1 and 0."""
    names = list(getattr(written, "columns", ()))
    if name not in names or values.nunique() > 2:
        return values
    return read_column(written, names.index(name))[1].groupby(values).transform("first")


def columns(found: Findings, written: Any) -> Html:
    heading, shares = "Which columns matter?", found.importances
    if shares is None:
        reason = "The outside model does not say, and the table is too wide to try each column."
        return section("columns", heading, p(reason))
    if not shares.any():
        return section("columns", heading, p("None: the model gives every row the same score."))
    rows: Array = found.checked_rows
    X, labels = rows_of(found.X, rows), found.labels
    X = X.tocsc() if scipy.sparse.issparse(X) else X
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


def other_priors(found: Findings) -> Html:
    heading, sweep = "What if the prior is wrong?", found.sweep
    if sweep is None:
        return section("prior", heading, p("This was not tried. The warnings at the end say why."))
    lines = [
        (
            percent(prior) + "\N{NO-BREAK SPACE}(used)" * bool(prior == sweep.reference),
            about(found.labels.n_hidden(prior)),
            f"{kept * sweep.top:.0f}",
            percent(same),
        )
        for prior, kept, same in zip(
            sweep.priors, sweep.top_agreement, sweep.agreement, strict=True
        )
    ]
    kept = float(sweep.top_agreement.min())
    sampled = len(found.checked_rows) < len(found.held.labeled)
    return section(
        "prior",
        heading,
        p(
            f"The model was fitted again with priors from {percent(sweep.priors[0])} to "
            f"{percent(sweep.priors[-1])}",
            sampled and f", on a sample of {count(len(found.checked_rows))} rows",
            f". Each time at least {kept * sweep.top:.0f} of the top {sweep.top} rows stayed there",
            ", so the list holds up even if the count does not. "
            if kept >= 0.7
            else ", so the list itself depends on the prior. ",
            f"{percent(sweep.share_stable)} of the unlabeled rows got the same verdict, positive "
            "or negative, throughout.",
        ),
        tag(
            "div",
            table(
                ("Prior", "Hidden positives", f"Still in the top {sweep.top}", "Same verdict"),
                lines,
                "numbers",
            ),
            picture(
                lambda ax: prior_sweep(sweep, ax=ax),
                "How the verdicts and the top of the list move with the prior, as in the table.",
                "The flatter a line, the less the prior matters to it.",
            ),
            class_="figures",
        ),
    )


def assumptions(found: Findings) -> Html:
    model, held = found.model, found.held
    outside = getattr(model, "estimator", None)
    kind = _MODELS.get(model.model, model.model) if outside is None else type(outside).__name__
    if "propensity" in found.per_row:
        chosen = "Each positive's chance of being labeled was given, and is right."
    elif found.corrected:
        chosen = "The model's account of who gets labeled is near the truth."
    elif is_for_biased_labels(model) and held.propensity is None:
        chosen = "The more clearly a row is positive, the likelier it was to be labeled."
    else:
        chosen = "Every positive had the same chance of being labeled."
    items = [
        "Every known positive is truly positive. An unlabeled row may be either.",
        "The table is one sample, in which some of the positives were labeled."
        if found.labels.censoring
        else "The known positives were gathered apart from the unlabeled rows, and those are a "
        "fair sample of the whole population.",
        chosen,
        "Positives of a kind that nobody has labeled can be neither found nor counted.",
        "Rows of one group were always held out together."
        if "groups" in found.per_row
        else "Rows are independent. If several belong to one person or place, give that as the "
        "group, or the ranking will look better than it is.",
        "sample_weight" in found.per_row
        and "Rows have weights. Totals are sums of weights, but the top of the list counts rows.",
        f"The method is {type(model).__name__}, with {kind}. Rows were scored in {held.n_folds} "
        "parts, each by a fit to the others.",
    ]
    return section("assumptions", "What was assumed?", bullets(items))


def warnings_raised(notes: list[str]) -> Html | None:
    if not notes:
        return None
    more = len(notes) - _MOST_NOTES
    items = [*notes[:_MOST_NOTES], more > 0 and f"And {count(more)} more."]
    return section("warnings", "Warnings", bullets(items))
