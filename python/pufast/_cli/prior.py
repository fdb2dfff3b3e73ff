"""pufast prior"""

from argparse import Namespace

from pufast._cli import summary
from pufast._cli.console import Console, Result
from pufast._cli.problem import TableProblem, read_problem
from pufast._prior import PriorEstimate, estimate_prior
from pufast._review.count import CHECK


def estimated(problem: TableProblem, console: Console) -> PriorEstimate:
    console.progress("Estimating the prior")
    return estimate_prior(problem.X, problem.y, groups=problem.groups, **problem.shared)


def run(options: Namespace, console: Console) -> Result:
    with read_problem(options, console) as problem:
        estimate = estimated(problem, console)
    prior = summary.of_prior(problem, estimate.prior, estimate)
    return summary.joined(summary.of_table(problem), prior, summary.of_next_step(CHECK, options))
