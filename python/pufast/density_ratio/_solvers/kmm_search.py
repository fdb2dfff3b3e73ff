"""Chooses among bandwidths for kernel mean matching, by the weights' held-out squared error."""

import numpy as np

from pufast._backend import Backend
from pufast._models.centres import distances_among
from pufast._models.nystrom import Nystrom
from pufast._models.ratio_sample import RatioSample, draw_pooled
from pufast._solvers.options import SolverOptions
from pufast._utils.typing import Floats
from pufast.density_ratio._solvers.bandwidths import Gammas, cautious_loss, middle
from pufast.density_ratio._solvers.kmm import Bounds
from pufast.density_ratio._solvers.kmm_low_rank import solve_low_rank

_ROWS = 6000  # of each sample
_CAUTION = 1.0
_LIMITS = SolverOptions(tol=1e-2, max_iter=30)


def _halves(backend: Backend, sample: RatioSample, rng: np.random.Generator) -> list[RatioSample]:
    drawn = sample.draw(backend, _ROWS, rng)
    cut = len(drawn.share) // 2
    return [
        RatioSample.of(backend, drawn.table[rows], drawn.share[rows] if drawn.weighted else None)
        for rows in (slice(cut), slice(cut, None))
    ]


def choose_gamma(
    backend: Backend,
    source: RatioSample,
    target: RatioSample,
    gammas: Gammas,
    *,
    n_components: int,
    scale: Floats | None,
    alpha: float | None,
    bounds: Bounds,
    rng: np.random.Generator,
) -> float:
    """Each half of the samples is matched by the low-rank solver, and the other half judges it.

    The discrepancy that KMM minimises cannot be compared between kernels, so uLSIF's loss is used.
    """
    if len(gammas) == 1 or min(len(source.share), len(target.share)) < 2:
        return middle(gammas)
    halves = list(zip(_halves(backend, source, rng), _halves(backend, target, rng), strict=True))
    losses = np.zeros(len(gammas))
    for trained, held in (halves, halves[::-1]):
        centres, _ = draw_pooled(backend, *trained, n_components, rng)
        distances = distances_among(backend, centres, scale)
        for at, gamma in enumerate(gammas):
            nystrom = Nystrom.on_centres(centres, distances, gamma, scale)
            model = solve_low_rank(backend, *trained, nystrom, alpha, bounds, _LIMITS, rng).model
            assert model is not None
            first, second = (model.scores(backend, s.table).clip(0, bounds.upper) for s in held)
            parts = (first**2 / 2, held[0].share), (-second, held[1].share)
            losses[at] += float(cautious_loss(backend, _CAUTION, *parts))
    return gammas[int(losses.argmin())]
