"""Cross-validation of a kernel model's bandwidth, from distances that are computed once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from pufast._backend import Backend
from pufast._data.params import check_number
from pufast._models.centres import MEDIAN_ROWS, distances_among, median_gamma, take_rows
from pufast._models.ratio_sample import RatioSample, draw_pooled
from pufast._utils.typing import Array, Floats, Positions

_LEAST_KERNEL = 1e-18  # squares of smaller values are subnormal in float32, and slow
_WIDEST, _NARROWEST = 2**-6, 2**10  # times the median rule's gamma
_PATIENCE = 2

Found = TypeVar("Found")
Gammas = tuple[float, ...]
"""The values to choose from, rising. If there are none, the search finds its own."""


def check_gammas(gamma: object) -> Gammas:
    if isinstance(gamma, str) and gamma == "auto":
        return ()
    given = gamma.tolist() if isinstance(gamma, np.ndarray) else gamma
    values = given if isinstance(given, list | tuple) and given else [given]
    also = "a list of such numbers, or 'auto'"
    return tuple(sorted({check_number("gamma", value, also=also) for value in values}))


def middle(gammas: Gammas) -> float:
    """The choice where no row can be held out."""
    return gammas[(len(gammas) - 1) // 2]


@dataclass(frozen=True)
class Effort:
    """What a search may spend."""

    rows: int
    """The most rows of each sample."""
    folds: int
    held_out: int
    """Folds are tried until this many rows of each sample have been held out."""
    dtype: DTypeLike


class Fold(NamedTuple):
    source: slice
    target: slice
    centres: Positions
    """Those outside the fold: with its own row held out, a narrow kernel would seem to predict."""


def decay(backend: Backend, distances: Array, gamma: float, dtype: DTypeLike) -> Array:
    """exp(-gamma * distances), kept away from 0. Overwrites the distances."""
    backend.xp.minimum(distances, -math.log(_LEAST_KERNEL) / gamma, out=distances)
    distances *= -gamma
    exponent = distances.astype(dtype, copy=False)
    return backend.xp.exp(exponent, out=exponent)


class BandwidthSearch:
    """Shuffled rows of both samples, cut into folds, and centres on distinct target rows.

    There are no folds if a sample has one row. The held-out rows are the first of each sample.
    """

    def __init__(
        self,
        backend: Backend,
        source: RatioSample,
        target: RatioSample,
        n_components: int,
        scale: Floats | None,
        effort: Effort,
        rng: np.random.Generator,
    ) -> None:
        self.backend, self.scale, self._dtype, self._rng = backend, scale, effort.dtype, rng
        self.source = source.draw(backend, effort.rows, rng)
        self.target = target.draw(backend, max(effort.rows, n_components), rng)
        sizes = len(self.source.share), len(self.target.share)
        parts = min(effort.folds, *sizes)
        tried = min(parts, math.ceil(effort.held_out * parts / min(sizes))) if parts > 1 else 0
        cuts = [
            [slice(size * k // parts, size * (k + 1) // parts) for size in sizes]
            for k in range(tried)
        ]

        # A centre is lost to the fold that holds it out, so rows in no fold are taken if enough.
        candidates, first = 3 * n_components, sizes[1] * tried // parts
        first = first if sizes[1] - first >= candidates else 0
        weight = backend.to_host(self.target.share)[first:]
        order = first + np.argsort(rng.standard_exponential(len(weight)) / weight)[:candidates]
        rows = backend.to_host(take_rows(backend, self.target.table, order))
        repeats = np.triu(distances_among(backend, rows, scale) == 0, 1).any(axis=0)
        distinct = np.flatnonzero(~repeats)[:n_components]
        self.centres = rows[distinct]
        """On the host."""
        self.folds = []
        for source_rows, target_rows in cuts:
            inside = (order[distinct] >= target_rows.start) & (order[distinct] < target_rows.stop)
            outside = np.flatnonzero(~inside | inside.all())
            self.folds.append(Fold(source_rows, target_rows, outside))

    def median_gamma(self) -> float:
        rows, shares = draw_pooled(self.backend, self.source, self.target, MEDIAN_ROWS, self._rng)
        return median_gamma(distances_among(self.backend, rows, self.scale), shares)

    def unsearched(self, gammas: Gammas) -> float:
        return middle(gammas) if gammas else self.median_gamma()

    def distances(self, sample: RatioSample) -> Array:
        centres = self.backend.to_device(self.centres)
        return self.backend.kernels.distances(sample.table, centres, self.scale)

    def best(
        self, gammas: Gammas, distances: list[Array], judge: Callable[..., tuple[float, Found]]
    ) -> tuple[float, Found]:
        """The gamma of least ``judge(gamma, *kernels)``, and what that call found.

        Without ``gammas`` it rises by doubling, which squares the kernels, until the loss has
        stopped falling.
        """
        if gammas:
            judged = {
                each: judge(
                    each, *(decay(self.backend, d.copy(), each, self._dtype) for d in distances)
                )
                for each in gammas
            }
            chosen = min(gammas, key=lambda each: judged[each][0])
            return chosen, judged[chosen][1]
        xp, median = self.backend.xp, self.median_gamma()
        gamma = median * _WIDEST
        kernels = [decay(self.backend, part, gamma, self._dtype) for part in distances]
        least, found = judge(gamma, *kernels)
        chosen, failures = gamma, 0
        while gamma < _NARROWEST * median and failures < _PATIENCE:
            for _ in range(2 if gamma < median / 4 else 1):  # wide kernels differ little
                gamma *= 2
                for kernel in kernels:
                    if float(kernel.min()) < math.sqrt(_LEAST_KERNEL):
                        xp.maximum(kernel, math.sqrt(_LEAST_KERNEL), out=kernel)
                    kernel *= kernel
            loss, candidate = judge(gamma, *kernels)
            if loss < least:
                least, found, chosen, failures = loss, candidate, gamma, 0
            elif gamma > median:
                failures += 1
        return chosen, found


def cautious_loss(backend: Backend, caution: float, *parts: tuple[Array, Array]) -> Floats:
    """The sum of the means of held-out (losses, shares), plus ``caution`` standard errors.

    An overfitted ratio has rare, large losses, so its plain mean is often the least by chance.
    """
    total = variance = 0
    for losses, share in parts:
        share = share / share.sum()
        mean = share @ losses
        total, variance = total + mean, variance + share**2 @ (losses - mean) ** 2
    return backend.to_host(total + caution * backend.xp.sqrt(variance))
