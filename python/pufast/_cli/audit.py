"""pufast audit"""

from argparse import Namespace

from pufast._cli import summary
from pufast._cli.checks import audit_columns, check_flags, check_ids
from pufast._cli.console import Console, Result
from pufast._cli.listing import reviewed, write_rows
from pufast._cli.outputs import settle_outputs, shown
from pufast._cli.problem import read_problem
from pufast._cli.tables.messages import UsageError
from pufast._review.audit import expected_margin
from pufast._review.count import ANSWER_AUDIT


def run(options: Namespace, console: Console) -> Result:
    if (options.size is None) == (options.margin is None):
        raise UsageError(
            "Give either --size, the number of rows to check, or --margin, how close the count "
            "should come."
        )
    check_flags(options)
    aside = settle_outputs(options, table=True)
    with read_problem(options, console) as problem:
        check_ids(problem)
        review = reviewed(problem, console)
        audit = review.draw_audit(options.size or review.audit_size(options.margin), options.seed)
        console.make_room(aside)
        write_rows(problem, audit.rows, audit_columns(audit), console)
    size = len(audit.rows)
    margins = [expected_margin(review.chances, n) for n in (size, min(4 * size, len(review.order)))]
    return summary.joined(
        summary.of_table(problem),
        summary.of_audit(size, len(review.order), *margins),
        summary.of_outputs(out=shown(options.out)),
        summary.of_next_step(ANSWER_AUDIT, options),
        aside=aside,
    )
