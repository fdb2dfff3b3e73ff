"""The labeled and unlabeled rows, and how they were drawn."""

import math
from dataclasses import dataclass
from functools import cached_property

from pufast._backend import Backend
from pufast._backend.objectives import RowObjective
from pufast._utils.typing import Array, Floats

SCENARIOS = ("censoring", "case-control")
_MOST_REPEATS = 20


@dataclass(frozen=True)
class PULabels:
    """L is the labeled rows, U the others, and M the sample of the whole population.

    M is every row under censoring and U alone under case-control. Sizes are sums of weights.
    """

    label: Array
    weight: Array | None
    censoring: bool

    def __post_init__(self) -> None:
        for size, rows in ((self.labeled, "labeled"), (self.unlabeled, "unlabeled")):
            if size <= 0:
                raise ValueError(
                    f"sample_weight is zero on every {rows} row, which leaves one class and no "
                    f"{rows} row. Give some of them a positive weight."
                )

    def weighted(self, values: Array) -> Array:
        return values if self.weight is None else values * self.weight

    def present(self) -> tuple[Array, Array]:
        """Masks of the rows of L, and of U, that have some weight."""
        return self.weighted(self.label) > 0, self.weighted(1 - self.label) > 0

    def reweighted(self, factor: Array) -> "PULabels":
        return PULabels(self.label, self.weighted(factor), self.censoring)

    def on_host(self, backend: Backend) -> "PULabels":
        weight = None if self.weight is None else backend.to_host(self.weight)
        return PULabels(backend.to_host(self.label), weight, self.censoring)

    @cached_property
    def labeled(self) -> float:
        return float(self.weighted(self.label).sum())

    @cached_property
    def unlabeled(self) -> float:
        if self.weight is None:
            return len(self.label) - self.labeled
        return float(self.weighted(1 - self.label).sum())

    @property
    def total(self) -> float:
        return self.labeled + self.unlabeled

    @property
    def population(self) -> float:
        return self.total if self.censoring else self.unlabeled

    @cached_property
    def population_weight(self) -> Array | None:
        """Each row's weight in M, or None if all are 1."""
        return self.weight if self.censoring else self.weighted(1 - self.label)

    def population_sum(self, values: Array) -> float:
        """The weighted sum of per-row values over M."""
        weight = self.population_weight
        return float((values if weight is None else values * weight).sum())

    @cached_property
    def rows_per_weight(self) -> float:
        """How many rows' evidence a unit of weight is: 1 where the weights look like repeats.

        Weights that sum to 1, or survey weights in the thousands, are only relative. Taken as
        repeats they would make the automatic penalty and the intervals absurd.
        """
        if self.weight is None:
            return 1.0
        mean = self.total / int((self.weight > 0).sum())
        return 1.0 if 1 <= mean <= _MOST_REPEATS else 1 / mean

    def label_frequency(self, prior: float) -> float:
        """c, the labeled share of all the positives in the table."""
        if self.censoring:
            return min(1.0, self.labeled / (prior * self.total))
        return self.labeled / (self.labeled + prior * self.unlabeled)

    def prior_from_frequency(self, frequency: float) -> float:
        return self.prior_from_hidden(self.labeled * (1 - frequency) / (frequency * self.unlabeled))

    def prior_from_hidden(self, share: float) -> float:
        """The prior, given the share of positives in U."""
        return (self.labeled + share * self.unlabeled) / self.total if self.censoring else share

    def n_hidden(self, prior: float) -> float:
        """The positives in U."""
        return max(prior * self.population - self.censoring * self.labeled, 0.0)

    def check_frequency(self, frequency: float) -> float:
        """The prior that a user's label frequency means."""
        prior = self.prior_from_frequency(frequency)
        if not 0 < prior < 1:
            raise ValueError(
                f"label_frequency={frequency:g} with {self.labeled:g} labeled rows of "
                f"{self.total:g} means a prior of {prior:.4g}, outside (0, 1). Give a value above "
                f"the labeled share, {self.labeled / self.total:.4g}"
                + ("." if self.censoring else ", and below 1.")
            )
        return prior

    def check_prior(self, prior: float) -> float:
        share = self.labeled / self.total
        if self.censoring and prior < share * (1 - 1e-9):
            raise ValueError(
                f"prior={prior:g} is below the labeled share, {share:.4g}: every labeled row is a "
                "positive, so that is impossible. Raise it, or set scenario='case-control' if the "
                "positives were sampled apart from the unlabeled rows."
            )
        return prior

    def negative_risk(self, loss: str, prior: float) -> RowObjective:
        """N, the estimate of the negatives' loss: that of M less the positives' share of it."""
        each = 1 / self.population
        return RowObjective(loss, (0.0, self.censoring * each - prior / self.labeled, each))

    def positive_risk(self, loss: str, prior: float) -> RowObjective:
        return RowObjective(loss, (prior / self.labeled, 0.0, 0.0))

    def unbiased_risk(self, loss: str, prior: float) -> RowObjective:
        return RowObjective(loss, (prior / self.labeled, *self.negative_risk(loss, prior).mix[1:]))

    def inverse_weighted_risk(
        self, inverse: Array, prior: float
    ) -> tuple[RowObjective, Array, Array | None]:
        """The logistic risk in which each labeled row counts ``inverse`` times among the positives.

        It comes with the labels and the weights that it is summed over.
        """
        weighted = self.reweighted(inverse)
        if not self.censoring:
            return weighted.unbiased_risk("logistic", prior), self.label, weighted.weight
        # M is not reweighted, so the weights go into the labels.
        label = self.label * inverse * (prior * self.total / weighted.labeled)
        return RowObjective("logistic", (1 / self.total, 0.0, 1 / self.total)), label, self.weight

    def likelihood(
        self, scale: float, prior: float = 1.0, frequency: float = 1.0, *, capped: bool = False
    ) -> RowObjective:
        """``scale`` times the negative log-likelihood of the labels, for scores of f and of e.

        Under censoring P(s=1|x) = f e, and if ``capped`` that is times sigma(offset). Under
        case-control the odds of s=1 are |L| / |M| times f e over its mean in M, which is ``prior``
        times ``frequency``.
        """
        mix = scale, 0.0, 0.0
        if self.censoring:
            return RowObjective("capped-likelihood" if capped else "censoring-likelihood", mix)
        offset = math.log(self.labeled / (self.unlabeled * prior * frequency))
        return RowObjective("case-control-likelihood", mix, offset=offset)

    def population_mean(self) -> RowObjective:
        """The mean of sigma(z) over M, which a likelihood's fit holds to the prior."""
        each = 1 / self.population
        return RowObjective("sigmoid", (0.0, self.censoring * each, each))

    def risks(self, parts: Floats, prior: float) -> tuple[float, float]:
        """The positives' risk and N, from the sums of parts of a pass."""
        mix = self.unbiased_risk("logistic", prior).mix
        return float(mix[0] * parts[0]), float(parts[1:] @ mix[1:])
