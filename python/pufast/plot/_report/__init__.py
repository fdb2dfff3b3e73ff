"""One self-contained HTML page on a fit, for a reader who has never heard of PU learning."""

import warnings
from collections.abc import Hashable, Iterable

import numpy as np
from sklearn.base import clone

from pufast import __version__
from pufast._classifiers.base import PUClassifier
from pufast._data.frames import rows_of
from pufast._data.params import check_count
from pufast._review.audit import Audit
from pufast._review.out_of_fold import out_of_fold
from pufast._review.review import Review, read_checks
from pufast._review.rows import Indexable, as_indexable, read_rows
from pufast._utils.typing import Given
from pufast._utils.warn import AssumedRandomnessWarning
from pufast.plot._axes import printable
from pufast.plot._columns import names_of
from pufast.plot._report import answers, columns, details, labeling, ranking
from pufast.plot._report.findings import Findings
from pufast.plot._report.html import Html, caution, count, join, p, page, tag

_MOST_LISTED = 1000


def _check_arguments(
    model: object, X: Indexable, rows: Indexable, id_column: Hashable, top: int
) -> None:
    if not isinstance(model, PUClassifier):
        raise ValueError(
            f"model is a {type(model).__name__}. Give a pufast classifier of tables, such as "
            "AutoPUClassifier(), or a pipeline that ends in one."
        )
    if check_count("top", top) > _MOST_LISTED:
        raise ValueError(f"top={top} is too many for one page. Give at most {_MOST_LISTED}.")
    if len(rows.shape) != 2 or rows.shape[0] != X.shape[0]:
        raise ValueError(
            f"rows has shape {rows.shape} and X has {X.shape}. Give two tables of the same rows."
        )
    if id_column is not None and id_column not in names_of(rows):
        raise ValueError(
            f"id_column={id_column!r} is not a column of rows. Give as rows a data frame that "
            "has it."
        )


def _introduction(found: Findings, title: str, notes: list[str]) -> Html:
    known, others = int(found.held.labeled.sum()), int((~found.held.labeled).sum())
    warned = "There is 1 warning" if len(notes) == 1 else f"There are {len(notes)} warnings"
    return join(
        tag("h1", title),
        p(
            f"Of the table's {count(known + others)} rows, {count(known)} are ",
            tag("strong", "known positives"),
            f": cases of what you are looking for. The other {count(others)} are ",
            tag("strong", "unlabeled"),
            ": the table does not say what they are. Those that are positive too are the ",
            tag("strong", "hidden positives"),
            ".",
        ),
        answers.summary(found),
        notes and caution(f"{warned} ", tag("a", "at the end", href="#warnings"), "."),
    )


def render(
    model: PUClassifier,
    X: Given,
    y: Given,
    *,
    groups: Given = None,
    sample_weight: Given = None,
    propensity: Given = None,
    rows: Given = None,
    id_column: Hashable = None,
    title: str | None = None,
    notes: Iterable[str] = (),
    top: int = 25,
    checked: Given = None,
    audit: Audit | None = None,
    review: Review | None = None,
    confidence: float = 0.95,
    target_recall: float | None = None,
) -> str:
    """The page's text; see `pufast.plot.report`. ``notes`` are warnings that were raised before."""
    X = as_indexable(X)
    rows = X if rows is None else as_indexable(rows)
    _check_arguments(model, X, rows, id_column, top)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", AssumedRandomnessWarning)  # the count says it
        labels, per_row = read_rows(model, X, y, sample_weight, groups, propensity)
        if not hasattr(model, "pos_label_"):
            model = clone(model).fit(X, y, **per_row)
        first_row = rows_of(X, np.arange(1))
        model.decision_function(first_row)  # refuses columns that the model was not fitted on
        if review is None:
            known = read_checks(model, X, y, sample_weight, checked, audit)
            review = Review(model, X, labels, out_of_fold(model, X, y, **per_row), known, audit)
        found = Findings(review, per_row)
        sections = [
            answers.how_many(found, confidence, target_recall),
            columns.top_rows(found, rows, id_column, top),
            ranking.ranking(found),
            labeling.labeling(found),
            columns.important_columns(found, rows),
            details.other_priors(found),
            details.assumptions(found),
        ]
    raised = [str(note.message) for note in caught if issubclass(note.category, UserWarning)]
    listed = list(dict.fromkeys([*map(str, notes), *raised]))
    title = "Hidden positives" + ("" if title is None else f": {printable(title, 120)}")
    return page(
        title,
        _introduction(found, title, listed),
        *sections,
        details.warnings_raised(listed),
        tag("footer", f"Made by pufast {__version__}. This page holds rows of your table."),
    )
