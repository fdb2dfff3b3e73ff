"""What an estimate of the prior says."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PriorEstimate:
    """The result of `estimate_prior`. ``float()`` of it is its ``prior``."""

    prior: float
    """P(y=1) in the population."""
    label_frequency: float
    """The share of the table's positives that are labeled."""
    n_hidden: float
    """How many of the unlabeled rows are positive."""
    interval: tuple[float, float]
    """For the prior. It covers sampling noise, not a failure of the assumption."""
    assumption: str
    method: str
    scenario: str

    def __float__(self) -> float:
        return self.prior
