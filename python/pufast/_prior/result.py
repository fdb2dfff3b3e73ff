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
    """For the prior. From labels alone it starts where no positive is hidden, and its top holds if
    positives were labeled at random."""
    assumption: str
    method: str
    scenario: str

    def __float__(self) -> float:
        return self.prior
