"""pufast rank"""

from argparse import Namespace

import numpy as np
import pyarrow as pa

from pufast._cli import summary
from pufast._cli.checks import check_flags
from pufast._cli.console import Console, Result
from pufast._cli.listing import reviewed, write_rows
from pufast._cli.outputs import reporting, settle_outputs, shown
from pufast._cli.problem import read_problem
from pufast._cli.saved import save_with_schema
from pufast._cli.tables.writing import check_rows
from pufast._review.reasons import in_words
from pufast._review.review import Review


def _added(review: Review) -> dict[str, "np.ndarray | pa.Array"]:
    order = review.order
    added = {"pu_rank": np.arange(1, len(order) + 1), "pu_score": review.held.score[order]}
    if review.probability is not None:
        added["pu_hidden_probability"] = review.probability[order]
    words = pa.array(in_words(review.model, review.X, order), pa.string())
    added["pu_reasons"] = pa.concat_arrays([words, pa.nulls(len(order) - len(words), pa.string())])
    return added


def run(options: Namespace, console: Console) -> Result:
    check_flags(options)
    aside = settle_outputs(options, table=True)
    with read_problem(options, console) as problem:
        check_rows(options.out, int((problem.y == 0).sum()))
        review = reviewed(problem, console)
        found = summary.of_review(problem, review)
        with reporting(problem, review.model, console, review):
            if options.save is not None:
                save_with_schema(review.model, problem.schema, options.save)
            added = _added(review)
            console.make_room(aside)
            write_rows(problem, review.order, added, console)
    paths = {flag: shown(getattr(options, flag)) for flag in ("out", "report", "save")}
    next_step = summary.of_next_step(review.count.next_step, options)
    return summary.joined(found, summary.of_outputs(**paths), next_step, aside=aside)
