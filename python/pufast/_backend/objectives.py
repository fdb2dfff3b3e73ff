"""Row objectives: the Python names for the structs in ``cpp/objectives.hpp``."""

from dataclasses import dataclass
from typing import NamedTuple

from pufast import _core


class Traits(NamedTuple):
    """What the struct says of itself."""

    n_scores: int
    convex: bool
    kinked: bool
    quadratic: bool
    """Whether the Hessian is the same everywhere, so that one exact Newton step is enough."""
    stand_in_curvature: float
    """For boosting, if the objective's own curvature can be 0 or negative; otherwise 0."""


TRAITS = {found[0]: Traits(*found[1:]) for found in _core.objectives()}
KINDS = tuple(TRAITS)
LOSSES = tuple(kind for kind in KINDS if TRAITS[kind].n_scores == 1)
CONVEX_LOSSES = tuple(loss for loss in LOSSES if TRAITS[loss].convex)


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
    def traits(self) -> Traits:
        return TRAITS[self.kind]

    @property
    def n_scores(self) -> int:
        return self.traits.n_scores

    @property
    def n_curvatures(self) -> int:
        return self.n_scores * (self.n_scores + 1) // 2
