"""pufast fit"""

from argparse import Namespace

from pufast._cli import many_labels, summary
from pufast._cli.console import Console, Result
from pufast._cli.outputs import fitted, reporting, settle_outputs, shown
from pufast._cli.problem import read_problem
from pufast._cli.saved import save_with_schema
from pufast._cli.tables.messages import UsageError
from pufast._review.count import CHECK


def run(options: Namespace, console: Console) -> Result:
    if options.out is None and options.background is not None:
        raise UsageError("Give --out, the file in which to save the model.")
    if options.out is None and options.report is None:
        raise UsageError("Give --out for the model, --report for a report, or both.")
    aside = settle_outputs(options, table=False)
    with read_problem(options, console) as problem:
        if problem.Y is not None:
            return many_labels.fit(problem, problem.Y, console, aside)
        model = fitted(problem, console)
        found = summary.of_model(problem, model)
        with reporting(problem, model, console):
            if options.out is not None:
                save_with_schema(model, problem.schema, options.out)
    written = summary.of_outputs(out=shown(options.out), report=shown(options.report))
    advice = summary.of_next_step(CHECK, options), summary.of_better_model(problem)
    return summary.joined(found, written, *advice, aside=aside)
