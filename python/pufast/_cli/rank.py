"""pufast rank"""

from argparse import Namespace

from pufast._cli import many_labels, summary
from pufast._cli.checks import check_flags
from pufast._cli.console import Console, Result
from pufast._cli.listing import ranked_columns, reviewed, write_rows
from pufast._cli.outputs import reporting, settle_outputs, shown
from pufast._cli.problem import read_problem
from pufast._cli.saved import save_with_schema
from pufast._cli.tables.writing import check_rows


def run(options: Namespace, console: Console) -> Result:
    check_flags(options)
    aside = settle_outputs(options, table=True)
    with read_problem(options, console) as problem:
        if problem.Y is not None:
            return many_labels.rank(problem, problem.Y, console, aside)
        check_rows(options.out, len(problem.y[problem.y == 0][: options.top]))
        review = reviewed(problem, console)
        found = summary.of_review(problem, review)
        with reporting(problem, review.model, console, review):
            if options.save is not None:
                save_with_schema(review.model, problem.schema, options.save)
            order, score = review.order[: options.top], review.held.score
            added = ranked_columns(review.model, review.X, order, score, review.probability)
            console.make_room(aside)
            write_rows(problem, order, added, console)
    paths = {flag: shown(getattr(options, flag)) for flag in ("out", "report", "save")}
    next_step = summary.of_next_step(review.count.next_step, options)
    return summary.joined(found, summary.of_outputs(**paths), next_step, aside=aside)
