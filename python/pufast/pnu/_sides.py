"""The known positives, the known negatives and the population, as three weightings of the rows."""

from dataclasses import dataclass
from functools import cached_property

from pufast._backend import Backend
from pufast._data.arrays import as_vector
from pufast._fit.context import FitContext
from pufast._utils.typing import Array, Given

_NOT_A_MASK = (
    "known_negative is {value:g} at row {row}, but must be a mask. Give True for each row that is "
    "known to be negative, and False for every other."
)


def read_known_negative(
    backend: Backend, given: Given, label: Array, not_a_mask: str = _NOT_A_MASK
) -> Array:
    """The mask, as 0 and 1."""
    if given is None:
        return backend.xp.zeros(len(label))
    mask = as_vector(backend, given, len(label), "known_negative")
    if not bool((valid := (mask == 0) | (mask == 1)).all()):
        row = int(valid.argmin())
        raise ValueError(not_a_mask.format(value=float(mask[row]), row=row))
    if bool((both := mask * label > 0).any()):
        raise ValueError(
            f"Row {int(both.argmax())} is labeled positive in y, and is also in known_negative. "
            "Take it out of one of them."
        )
    return mask


@dataclass(frozen=True)
class Sides:
    """Each row's weight in L, in the known negatives Q, and in M.

    M is every row under censoring, and under case-control the rows in neither L nor Q.
    """

    positive: Array
    negative: Array
    population: Array
    rows_per_weight: float

    @classmethod
    def of(cls, context: FitContext, negative: Array) -> "Sides":
        labels, ones = context.labels, context.backend.xp.ones(len(negative))
        population = ones if labels.censoring else ones - labels.label - negative
        weighted = labels.weighted
        return cls(
            weighted(labels.label), weighted(negative), weighted(population), labels.rows_per_weight
        )

    @property
    def weights(self) -> tuple[Array, Array, Array]:
        return self.positive, self.negative, self.population

    @cached_property
    def sizes(self) -> tuple[float, ...]:
        return tuple(float(weight.sum()) for weight in self.weights)

    def shares(self) -> list[Array]:
        """The three weights, each summing to 1 unless it is 0 throughout."""
        return [w / (size or 1.0) for w, size in zip(self.weights, self.sizes, strict=True)]

    def mixture(self, prior: float) -> Array:
        """The two known samples, mixed by the prior to stand in for M."""
        positive, negative, _ = self.shares()
        return prior * positive + (1 - prior) * negative

    def within(self, mask: Array) -> "Sides":
        positive, negative, population = (weight * mask for weight in self.weights)
        return Sides(positive, negative, population, self.rows_per_weight)

    def swapped(self) -> "Sides":
        """NU learning is PU learning with the classes exchanged."""
        return Sides(self.negative, self.positive, self.population, self.rows_per_weight)

    def steadiest_eta(self, prior: float) -> float:
        """The mix whose estimate of a bounded risk varies least."""
        labeled, known, population = self.sizes
        if not (known and population):
            return 0.0 if known else 1.0
        positive, negative = prior**2 / labeled, (1 - prior) ** 2 / known
        return (negative - positive) / (negative + positive + 1 / population)

    def effective_rows(self, prior: float, eta: float) -> float:
        """The size of a fully labeled table whose risk is about as noisy as this mix."""
        if eta < 0:
            return self.swapped().effective_rows(1 - prior, -eta)
        labeled, known, _ = self.sizes
        variance = ((1 + eta) * prior) ** 2 / labeled
        variance += ((1 - eta) * (1 - prior)) ** 2 / known if eta < 1 else 0.0
        return (1 - eta * (1 - prior)) / variance
