"""Unconstrained least-squares importance fitting, of the plain or the relative ratio."""

import numpy as np

from pufast._backend import Backend
from pufast._models.expansion import KernelExpansion
from pufast._models.ratio_sample import RatioSample
from pufast._utils.typing import Array, Floats
from pufast.density_ratio._solvers.bandwidths import BandwidthSearch, Effort, Gammas, cautious_loss

_ALPHAS = np.logspace(1, -8, 19)
_UNSEARCHED_ALPHA = 0.1
_GREATEST_MEAN = 1.25
_CAUTION = 1.0
# Every fold is tried, since their Gram matrices are summed to train the others.
_EFFORT = Effort(rows=10_000, folds=5, held_out=10_000, dtype=np.float64)


def _coefficients(source: Floats, target: Floats, relative: float, alphas: Floats) -> Floats:
    """A column for each alpha, from each sample's weighted Gram matrix of [kernels, 1]."""
    source, target = source / source[-1, -1], target / target[-1, -1]
    eigenvalues, axes = np.linalg.eigh(((1 - relative) * source + relative * target)[:-1, :-1])
    eigenvalues = np.maximum(eigenvalues, 1e-15 * eigenvalues[-1])
    return axes @ ((target[-1, :-1] @ axes)[:, None] / (eigenvalues[:, None] + alphas))


def _cross_validate(
    search: BandwidthSearch, source: Array, target: Array, relative: float, alphas: Floats
) -> tuple[float, float]:
    """The least held-out loss on these kernel matrices, and its alpha."""
    backend, folds = search.backend, search.folds
    xp, kernels = backend.xp, (source, target)
    shares = search.source.share, search.target.share

    def gram(sample: int, rows: slice) -> Floats:
        return backend.matrix(kernels[sample][rows]).gram(shares[sample][rows])

    grams = np.array([[gram(0, fold.source), gram(1, fold.target)] for fold in folds])
    ratios = [xp.empty((len(kernel), len(alphas))) for kernel in kernels]
    for index, (*rows, centres) in enumerate(folds):
        kept = np.append(centres, -1)
        trained = np.delete(grams, index, axis=0).sum(axis=0)[:, kept[:, None], kept]
        coef = np.zeros((source.shape[1], len(alphas)))
        coef[centres] = _coefficients(trained[0], trained[1], relative, alphas)
        for kernel, ratio, part in zip(kernels, ratios, rows, strict=True):
            backend.kernels.product(kernel[part], backend.to_device(coef), ratio[part])
    at_source, at_target = (xp.maximum(ratio, 0, out=ratio) for ratio in ratios)
    losses = cautious_loss(
        backend,
        _CAUTION,
        ((1 - relative) / 2 * at_source**2, shares[0]),
        ((relative / 2 * at_target - 1) * at_target, shares[1]),
    )
    # Where the target leaves the source's support the loss falls without bound, as the fit swells.
    # A true ratio has a mean of at most 1, so fits far above that come last, the least first.
    means = backend.to_host((1 - relative) * (shares[0] @ at_source))
    losses = np.where(means > _GREATEST_MEAN, 1e100 * means, losses)
    return float(losses.min()), float(alphas[losses.argmin()])


def _choose(
    search: BandwidthSearch, gammas: Gammas, alpha: float | None, relative: float
) -> tuple[float, float]:
    if not search.folds or (len(gammas) == 1 and alpha):
        return search.unsearched(gammas), alpha or _UNSEARCHED_ALPHA
    alphas = _ALPHAS if alpha is None else np.array([alpha])
    distances = [search.distances(search.source), search.distances(search.target)]

    def judge(_: float, source: Array, target: Array) -> tuple[float, float]:
        return _cross_validate(search, source, target, relative, alphas)

    return search.best(gammas, distances, judge)


def solve_ulsif(
    backend: Backend,
    source: RatioSample,
    target: RatioSample,
    *,
    n_components: int,
    scale: Floats | None,
    rng: np.random.Generator,
    gammas: Gammas,
    alpha: float | None,
    relative: float,
) -> tuple[KernelExpansion, float]:
    """The unclipped ratio and its alpha. An alpha of None is cross-validated, with gamma."""
    search = BandwidthSearch(backend, source, target, n_components, scale, _EFFORT, rng)
    gamma, alpha = _choose(search, gammas, alpha, relative)
    centres = backend.to_device(search.centres)
    side = centres.shape[0] + 1
    grams = np.zeros((2, side, side))
    block_rows = max(4 * side, backend.block_entries // side)
    for gram, sample in zip(grams, (source, target), strict=True):
        for rows, block in backend.row_blocks(sample.table, block_rows):
            kernel = backend.kernels.rbf(block, centres, gamma, np.float64, scale)
            gram += backend.matrix(kernel).gram(sample.share[rows])
    coef = _coefficients(grams[0], grams[1], relative, np.array([alpha])).ravel()
    return KernelExpansion(search.centres, coef, gamma, scale), alpha
