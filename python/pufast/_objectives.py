"""Row objectives: the Python names for the structs in ``cpp/objectives.hpp``."""

from dataclasses import dataclass

LOSSES = ("logistic", "squared", "double-hinge", "sigmoid", "ramp")
KINDS = (*LOSSES, "censoring-likelihood", "capped-likelihood", "case-control-likelihood")
KINKED_LOSSES = ("double-hinge", "ramp")
CONVEX_LOSSES = ("logistic", "squared", "double-hinge")


@dataclass(frozen=True)
class RowObjective:
    """What each row adds to a risk: ``mix`` times its three parts, times its weight.

    For a loss l, a score z and a label s (any real number), the parts are s l(z), s l(-z) and
    (1 - s) l(-z). A likelihood has two scores. Its first part is the negative log-likelihood of s,
    and its second, which is never mixed in, the derivative of that by ``offset``.
    """

    kind: str
    mix: tuple[float, float, float]
    smoothing: float = 0.0
    offset: float = 0.0

    @property
    def code(self) -> int:
        return KINDS.index(self.kind)

    @property
    def quadratic(self) -> bool:
        """Whether the Hessian is the same everywhere, so that one exact Newton step is enough."""
        return self.kind == "squared"

    @property
    def n_scores(self) -> int:
        return 1 if self.kind in LOSSES else 2

    @property
    def n_curvatures(self) -> int:
        return self.n_scores * (self.n_scores + 1) // 2
