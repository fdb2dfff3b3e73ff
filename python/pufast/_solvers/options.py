"""What a solver is allowed, and how it went."""

import sys
from dataclasses import dataclass

from sklearn.exceptions import ConvergenceWarning

from pufast._utils.progress import announce
from pufast._utils.warn import warn


@dataclass(frozen=True)
class SolverOptions:
    tol: float = 1e-6
    max_iter: int = 200
    verbose: bool = False
    least_gain: float = 0.0
    """A solve also ends after a whole step that lowers the objective by less."""

    def say(self, message: str) -> None:
        if self.verbose:
            print(message, file=sys.stderr, flush=True)

    def announce(self, step: str) -> None:
        """The start of a step that may take long."""
        self.say(step)
        announce(step)


ROUGH = SolverOptions(tol=1e-3, max_iter=30)
"""For a solve that only finds a start, and so cannot fail."""


@dataclass
class SolverReport:
    """Every solve that a fit's result rests on adds to the one report."""

    n_iter: int = 0
    failure: str | None = None

    def warn_if_failed(self, who: str) -> None:
        if self.failure:
            warn(f"{who} did not converge: {self.failure}", ConvergenceWarning)
