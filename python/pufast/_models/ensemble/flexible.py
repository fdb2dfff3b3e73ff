"""What the models that can follow any shape offer to the methods for biased labels."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from pufast._models.base import Fit, Model
from pufast._models.ensemble.prepared import Prepared
from pufast._models.ensemble.rows import HostRows
from pufast._models.ensemble.smooth import SmoothMembers
from pufast._models.functions import DecisionFunction
from pufast._utils.typing import Floats

if TYPE_CHECKING:
    from typing_extensions import Self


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

    @property
    def _twin(self) -> "Self | None":
        """The model that it shares features with, if that has its labels too."""
        same = self._whole is not None and self._whole[0].data.labels is self.data.labels
        return self._whole[0] if self._whole and same else None

    @cached_property
    def prepared(self) -> Prepared | None:
        return self.host_rows.prepare()

    @cached_property
    def host_rows(self) -> HostRows:
        if self._twin is not None:
            return self._twin.host_rows.with_rng(self.data.rng)
        own = HostRows.of(self.data, self.options.solver.announce)
        if self._whole is None or (prepared := self._whole[0].prepared) is None:
            return own
        rows = self._whole[1]
        return replace(own, prepared=prepared if rows is None else prepared.take(rows))

    @cached_property
    def smooth_members(self) -> SmoothMembers:
        return SmoothMembers(self.host_rows) if self._twin is None else self._twin.smooth_members
