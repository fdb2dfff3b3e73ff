"""pufast compare"""

from argparse import Namespace
from collections.abc import Mapping, Sequence

from pufast import metrics
from pufast._cli import summary
from pufast._cli.arguments import METHODS
from pufast._cli.console import Console, Result
from pufast._cli.outputs import hold_out
from pufast._cli.prior import estimated
from pufast._cli.problem import TableProblem, read_problem
from pufast._cli.tables.messages import notify
from pufast._cli.wording import reword
from pufast._review.out_of_fold import OutOfFold

_HEADINGS = {
    "roc_auc": "ROC AUC",
    "average_precision": "Avg precision",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}
_CAVEAT = (
    "Each row is scored by a model that has not seen it. The figures are estimated from the prior, "
    "and assume that positives were labeled at random. If they were not, the figures favour the "
    "methods that assume so too."
)


def _figures(problem: TableProblem, scored: OutOfFold, prior: float) -> dict[str, float]:
    y, called, scenario = problem.y, scored.predicted.astype(problem.y.dtype), problem.scenario
    precision = metrics.precision_score(y, called, prior=prior, scenario=scenario)
    recall = metrics.recall_score(y, called, scenario=scenario)
    return {
        "roc_auc": metrics.roc_auc_score(y, scored.score, prior=prior, scenario=scenario),
        "average_precision": metrics.average_precision_score(
            y, scored.score, prior=prior, scenario=scenario
        ),
        "precision": precision,
        "recall": recall,
        # From the two beside it, or a precision that was clipped to 1 would still inflate it.
        "f1": 2 * precision * recall / (precision + recall) if recall else 0.0,
    }


def _lines(rows: Sequence[Mapping[str, object]]) -> list[str]:
    table = [["Method", *_HEADINGS.values()]]
    for row in rows:
        table.append([str(row["method"]), *(f"{row[name]:.3f}" for name in _HEADINGS)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in table
    ]


def run(options: Namespace, console: Console) -> Result:
    with read_problem(options, console) as problem:
        estimate = estimated(problem, console) if options.prior == "auto" else None
        prior, rows, failures = float(estimate or options.prior), [], {}
        for method in dict.fromkeys(options.method or METHODS):
            try:
                scored = hold_out(problem, problem.classifier(method, prior), console, method)
            except ValueError as error:
                failures[method] = error
            else:
                rows.append({"method": method, **_figures(problem, scored, prior)})
    for method, failure in failures.items():
        if not rows:
            raise failure
        notify(f"--method {method} is left out. {reword(str(failure))}")
    table = Result({"methods": rows}, ["", *_lines(rows), "", _CAVEAT])
    return summary.joined(
        summary.of_table(problem), summary.of_prior(problem, prior, estimate), table
    )
