"""What the models that can follow any shape offer to the methods for biased labels."""

from abc import abstractmethod
from functools import cached_property

from pufast._models.base import Fit, Model
from pufast._models.ensemble.rows import HostRows
from pufast._models.ensemble.smooth import SmoothMembers
from pufast._models.functions import DecisionFunction
from pufast._utils.typing import Floats


class FlexibleModel(Model):
    standardizes = False
    holds_out = True

    @abstractmethod
    def maximize_likelihood(
        self, prior: float, alpha: float, linear: DecisionFunction | None = None
    ) -> tuple[Fit, DecisionFunction]:
        """f in P(labeled | x) = f(x) e(x), and the log-odds of e.

        Such a model can take on the shape of any propensity, so the labels cannot say how to share
        the work between f and e. So e is constant, or has the slopes of a ``linear`` model's.
        """

    def free_losses(self) -> Floats:
        """What to compare `maximize_likelihood`'s losses with: those of a fit with no theory."""
        labels = self.data.labels
        return self.learner().fit(labels.label, labels.weight).held_out.losses

    @cached_property
    def host_rows(self) -> HostRows:
        return HostRows.of(self.data, self.options.solver.announce)

    @cached_property
    def smooth_members(self) -> SmoothMembers:
        return SmoothMembers(self.host_rows)
