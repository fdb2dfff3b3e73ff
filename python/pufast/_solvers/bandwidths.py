"""Cross-validation of a kernel model's bandwidth, from distances that are computed once."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from pufast._backend import Backend
from pufast._models.centres import MEDIAN_ROWS, distances_among, median_gamma, take_rows
from pufast._models.samples import Sample, draw_pooled
from pufast._typing import Array, Floats

SEARCH_ROWS = 10_000
"""The most rows of each sample that a search uses."""
FOLDS = 5
_LEAST_KERNEL = 1e-18  # squares of smaller values are subnormal in float32, and slow
_NARROWEST = 2**10  # times the median rule's gamma
_PATIENCE = 2

Found = TypeVar("Found")


def decay(backend: Backend, distances: Array, gamma: float) -> Array:
    """exp(-gamma * distances), kept away from 0."""
    exponent = backend.xp.minimum(distances, -math.log(_LEAST_KERNEL) / gamma)
    exponent *= -gamma
    return backend.xp.exp(exponent, out=exponent)


class Search:
    """Shuffled rows of both samples, cut into folds, and centres on distinct target rows."""

    def __init__(
        self,
        backend: Backend,
        source: Sample,
        target: Sample,
        n_components: int,
        scale: Floats | None,
        rng: np.random.Generator,
    ) -> None:
        self.backend, self.scale, self._rng = backend, scale, rng
        self.source = source.draw(backend, SEARCH_ROWS, rng)
        self.target = target.draw(backend, max(SEARCH_ROWS, n_components), rng)
        weight = backend.to_host(self.target.share)
        order = np.argsort(rng.standard_exponential(len(weight)) / weight)[: 3 * n_components]
        rows = backend.to_host(take_rows(backend, self.target.table, order))
        repeats = np.triu(distances_among(backend, rows, scale) == 0, 1).any(axis=0)
        distinct = np.flatnonzero(~repeats)[:n_components]
        self.centres = rows[distinct]
        """On the host."""
        self._centre_rows = order[distinct]
        self.n_folds = min(FOLDS, len(self.source.share), len(weight))

    def median_gamma(self) -> float:
        rows, shares = draw_pooled(self.backend, self.source, self.target, MEDIAN_ROWS, self._rng)
        return median_gamma(distances_among(self.backend, rows, self.scale), shares)

    def distances(self, sample: Sample) -> Array:
        centres = self.backend.to_device(self.centres)
        return self.backend.kernels.distances(sample.table, centres, self.scale)

    def folds(self) -> list[tuple[slice, slice, Array]]:
        """Each fold's source rows and target rows, and the centres that lie outside it.

        A centre is left out with its row, or narrow kernels would seem to predict that row.
        """
        folds = []
        for fold in range(self.n_folds):
            source, target = (
                slice(size * fold // self.n_folds, size * (fold + 1) // self.n_folds)
                for size in (len(self.source.share), len(self.target.share))
            )
            inside = (self._centre_rows >= target.start) & (self._centre_rows < target.stop)
            folds.append((source, target, np.flatnonzero(~inside | inside.all())))
        return folds

    def best(
        self,
        distances: list[Array],
        widest: float,
        judge: Callable[..., tuple[float, Found]],
    ) -> tuple[float, Found]:
        """The gamma of least ``judge(gamma, *kernels)``, and what that call found.

        Gamma starts at ``widest`` times the median rule's and doubles, which squares the kernels.
        """
        xp, median = self.backend.xp, self.median_gamma()
        gamma = median * widest
        kernels = [decay(self.backend, part, gamma) for part in distances]
        least, found = judge(gamma, *kernels)
        chosen, failures = gamma, 0
        while gamma < _NARROWEST * median and failures < _PATIENCE:
            gamma *= 2
            for kernel in kernels:
                xp.maximum(kernel, math.sqrt(_LEAST_KERNEL), out=kernel)
                kernel *= kernel
            loss, candidate = judge(gamma, *kernels)
            if loss < least:
                least, found, chosen, failures = loss, candidate, gamma, 0
            elif gamma > median:
                failures += 1
        return chosen, found


def cautious_loss(backend: Backend, *parts: tuple[Array, Array]) -> Floats:
    """The sum of the means of held-out (losses, shares), plus its standard error.

    An overfitted ratio has rare, large losses, so its plain mean is often the least by chance.
    """
    total = variance = 0
    for losses, share in parts:
        mean = share @ losses
        total, variance = total + mean, variance + share**2 @ (losses - mean) ** 2
    return backend.to_host(total + backend.xp.sqrt(variance))
