"""The two samples of a density ratio."""

from dataclasses import dataclass

import numpy as np

from pufast._backend import Backend
from pufast._models.centres import draw_positions, stack_rows, take_rows
from pufast._solvers.design import column_sums as column_sums
from pufast._utils.typing import Array, Floats, Table


@dataclass(frozen=True)
class RatioSample:
    """A finite table and the weights of its rows, on the device."""

    table: Table
    share: Array
    """Each row's share of the whole; they sum to 1."""
    size: float
    """The number of rows, counting weights as repeats."""
    weighted: bool

    @classmethod
    def of(cls, backend: Backend, table: Table, weight: Array | None = None) -> "RatioSample":
        rows = table.shape[0]
        if weight is None:
            return cls(table, backend.full(table, 1 / rows), rows, weighted=False)
        total = float(weight.sum())
        return cls(table, weight / total, max(total, int((weight > 0).sum())), weighted=True)

    def draw(self, backend: Backend, count: int, rng: np.random.Generator) -> "RatioSample":
        """At most ``count`` of the rows, in random order, weighted to stand for them all."""
        weight = self.share if self.weighted else None
        positions, mass = draw_positions(backend, len(self.share), count, rng, weight)
        rows = take_rows(backend, self.table, positions)
        return RatioSample(rows, backend.to_device(mass / mass.sum()), len(mass), self.weighted)


def draw_pooled(
    backend: Backend, source: RatioSample, target: RatioSample, count: int, rng: np.random.Generator
) -> tuple[Table, Floats]:
    """At most ``count`` host rows, from each sample in turn, and their shares."""
    from_source = max((count + 1) // 2, count - len(target.share))
    first = source.draw(backend, from_source, rng)
    second = target.draw(backend, max(1, count - len(first.share)), rng)
    rows = stack_rows(backend.to_host(first.table), backend.to_host(second.table))
    shares = [backend.to_host(first.share), backend.to_host(second.share)]
    order = np.argsort(np.concatenate([np.arange(len(part)) for part in shares]), kind="stable")
    return rows[order], np.concatenate(shares)[order]
