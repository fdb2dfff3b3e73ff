"""`pufast rank`, `fit` and `predict` with many labels. Their lists are stacked, label by label."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from pufast._cli import label_summary, summary
from pufast._cli.checks import warn_of_unread_answers
from pufast._cli.console import Console, Result
from pufast._cli.listing import Added, listed_rows, ranked_columns
from pufast._cli.outputs import origin_of, showing, shown
from pufast._cli.problem import TableProblem
from pufast._cli.saved import as_fitted, classifiers_of, save_with_schema
from pufast._cli.tables.features import FeatureReader
from pufast._cli.tables.messages import listed, notify
from pufast._cli.tables.writing import check_rows, write_table
from pufast._data.added import LABEL
from pufast._data.folds import FEWEST
from pufast._multilabel.classifier import MultiLabelPUClassifier
from pufast._utils.warn import Notice, kept_back, warn


def _classifier(problem: TableProblem) -> MultiLabelPUClassifier:
    options = problem.options
    estimator = problem.classifier(options.method, options.prior)
    return MultiLabelPUClassifier(estimator=estimator, background=options.background)


def _named(label: Hashable, count: int, added: Added) -> Added:
    return {LABEL: pa.repeat(str(label), count), **added}


def fit(problem: TableProblem, Y: pd.DataFrame, console: Console, aside: bool) -> Result:
    with showing(console, "Fitting"):
        model = _classifier(problem).fit(problem.X, Y, groups=problem.groups)
    found = label_summary.of_labels(problem, Y, model, {})
    save_with_schema(model, problem.schema, problem.options.out)
    written = summary.of_outputs(out=shown(problem.options.out))
    return summary.joined(found, written, summary.of_better_model(problem), aside=aside)


def rank(problem: TableProblem, Y: pd.DataFrame, console: Console, aside: bool) -> Result:
    options, source, model = problem.options, problem.reader.source, _classifier(problem)
    size = len(source.load())
    lengths = (size - Y[:size].sum()).clip(upper=options.top)
    check_rows(options.out, int(lengths[Y.sum() >= FEWEST].sum()), " Or give --top.")
    warn_of_unread_answers(source)
    console.progress("")  # fit_rank has a line of its own, which no warning may interrupt
    notices: list[Notice] = []
    with kept_back(notices):
        rankings = model.fit_rank(problem.X, Y, groups=problem.groups)
    for notice in notices:
        warn(*notice)
    found = label_summary.of_labels(problem, Y, model, rankings)
    if options.save is not None:
        save_with_schema(model, problem.schema, options.save)

    def lists() -> Iterator[pa.Table]:
        for (label, own), member in zip(rankings.items(), classifiers_of(model), strict=True):
            order = own.order[own.order < size][: options.top]
            added = ranked_columns(member, problem.X, order, own.score, own.probability)
            yield from listed_rows(source, order, _named(label, len(order), added), console)

    console.make_room(aside)
    write_table(options.out, origin_of(problem.reader), lists())
    written = summary.of_outputs(out=shown(options.out), save=shown(options.save))
    return summary.joined(found, written, aside=aside)


def predict(
    model: MultiLabelPUClassifier, reader: FeatureReader, out: str, console: Console, aside: bool
) -> Result:
    source, members = reader.source, classifiers_of(model)
    rows = np.arange(len(source.load()))
    check_rows(out, len(rows) * len(members))
    console.progress(f"Scoring {len(rows):,} rows")
    X = as_fitted(members[0], reader.read(source.load()))
    reader.finish()
    scores = {"pu_score": model.decision_function(X)}
    if all(member.calibrated_ for member in members):
        scores["pu_probability"] = model.predict_proba(X)
    scores["pu_predicted"] = (scores["pu_score"] > 0).astype(np.int8)
    fitted = {at: label for at, label in enumerate(model.labels_) if label not in model.skipped_}
    if model.skipped_:
        notify(
            f"The model has no list for {listed(model.skipped_)}: there were too few rows to "
            "learn from. Add more, and fit again."
        )

    def lists() -> Iterator[pa.Table]:
        for at, label in fitted.items():
            added = {name: values[:, at] for name, values in scores.items()}
            yield from listed_rows(source, rows, _named(label, len(rows), added), console)

    write_table(out, origin_of(reader), lists())
    positive = {label: int(scores["pu_predicted"][:, at].sum()) for at, label in fitted.items()}
    found = label_summary.of_scores(len(rows), positive, model.skipped_)
    return summary.joined(found, summary.of_outputs(out=shown(out)), aside=aside)
