"""The prior that a user gives, or asks to have estimated."""

from dataclasses import dataclass
from typing import TypeAlias

from pufast._data.params import check_number
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._prior.estimation import estimate
from pufast._prior.methods import METHODS
from pufast._prior.result import PriorEstimate
from pufast._utils.warn import AssumedRandomnessWarning, warn

Prior: TypeAlias = float | str | PriorEstimate
"""A number, the name of a way to estimate it, or an estimate."""


@dataclass(frozen=True)
class PriorChoice:
    """The arguments ``prior`` and ``label_frequency``."""

    prior: Prior = "auto"
    label_frequency: float | None = None

    def check(
        self, own_methods: tuple[str, ...] = (), *, also: str = "'auto' to estimate it"
    ) -> "PriorChoice":
        """``also`` says, in the message, what ``prior`` may be other than a number."""
        named = isinstance(self.prior, str) and self.prior in METHODS + own_methods
        if not (named or isinstance(self.prior, PriorEstimate)):
            check_number("prior", self.prior, 0, 1, also=also)
        if self.label_frequency is not None:
            check_number("label_frequency", self.label_frequency, 0, 1, "(]")
            if self.prior != "auto":
                raise ValueError(
                    "prior and label_frequency each determine the other. Give only one of them."
                )
        return self

    def warn_of_another_scenario(self, scenario: str) -> None:
        if isinstance(self.prior, PriorEstimate) and self.prior.scenario != scenario:
            warn(
                f"prior was estimated with scenario={self.prior.scenario!r}, but this model has "
                f"scenario={scenario!r}. Give both the same. If the estimate is from another "
                "table, pass float() of it."
            )

    @property
    def is_default(self) -> bool:
        return self.prior == "auto" and self.label_frequency is None

    def given(self, labels: PULabels) -> float | None:
        """The prior, or None if it is to be estimated."""
        if self.label_frequency is not None:
            return labels.check_frequency(self.label_frequency)
        return None if isinstance(self.prior, str) else labels.check_prior(float(self.prior))

    def estimate(self, context: FitContext) -> PriorEstimate:
        """By the method that ``prior`` names. For when it is not `given`."""
        return estimate(context, str(self.prior))

    def settle(self, context: FitContext) -> float:
        """The given prior, or else its estimate."""
        given = self.given(context.labels)
        return self.estimate(context).prior if given is None else given


def warn_of_assumed_randomness(who: str, prior: float) -> None:
    warn(
        f"{who} is meant for biased labels, but its estimated prior, {prior:.3g}, assumes that "
        "positives were labeled at random. Give prior or label_frequency if you know either.",
        AssumedRandomnessWarning,
    )
