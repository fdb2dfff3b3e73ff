"""DEDPUL (Ivanov 2020): the ratio of the densities of held-out scores."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from pufast._fit.context import FitContext
from pufast._prior.rows import held_out
from pufast._prior.share import Share, counting_variance
from pufast._utils.typing import Floats

_CELLS, _QUANTILES, _RESAMPLES = 2048, 1000, 40
_BANDWIDTHS = (0.1, 0.05)  # of L and of U, in standard deviations of their log-odds
_SHARES = np.linspace(0, 1, 501)


def _density(counts: Floats, bandwidth: float) -> Floats:
    cells, share = np.arange(_CELLS), counts / counts.sum()
    deviation = np.sqrt(share @ (cells - share @ cells) ** 2)
    return np.asarray(gaussian_filter1d(share, max(bandwidth * deviation, 0.5), mode="constant"))


def _share(counts: Floats, probability: Floats) -> float:
    """From the two sides' counts in cells of rising score. U is stood for by its quantiles."""
    labeled, unlabeled = map(_density, counts, _BANDWIDTHS)
    levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES * counts[1].sum()
    cells = np.searchsorted(np.cumsum(counts[1]), levels)
    ratio = labeled[cells] / unlabeled[cells]
    upper = probability[cells] > probability[cells].mean()
    ratio[upper] = np.maximum.accumulate(ratio[upper])
    ratio = np.sort(median_filter(ratio, _QUANTILES // 20 + 1, mode="nearest"))

    # EM stops at the largest share that equals the mean of min(share * ratio, 1).
    below = np.searchsorted(ratio, 1 / np.maximum(_SHARES, 1e-300))
    sums = np.append(0.0, np.cumsum(ratio))[below]
    excess = _SHARES - (_SHARES * sums + _QUANTILES - below) / _QUANTILES
    last = int(np.flatnonzero(excess <= 1e-9)[-1])
    if last:
        return float(np.interp(0, excess[last : last + 2], _SHARES[last : last + 2]))
    # If that is 0, the paper takes the greatest curvature of the excess while it is still small.
    curvature = np.where(excess[1:-1] < 0.05, np.diff(excess, 2), -np.inf)
    return float(_SHARES[1 + curvature.argmax()])


def find(context: FitContext) -> Share:
    scores, *sides = map(context.backend.to_host, held_out(context))
    present = scores[sides[0] + sides[1] > 0]
    # The paper's classifier is trained with the two sides weighted equally.
    centre = np.log(context.labels.labeled / context.labels.unlabeled)
    low, high = np.clip([present.min(), present.max()], centre - 20, centre + 20)
    cells = np.rint((scores.clip(low, high) - low) / (high - low or 1) * (_CELLS - 1)).astype(int)
    counts = np.array([np.bincount(cells, side, _CELLS) for side in sides], float)
    probability = 1 / (1 + np.exp(centre - np.linspace(low, high, _CELLS)))
    share = _share(counts, probability)
    resampled = [
        _share(context.rng.gamma(counts) + 1e-12 * counts, probability) for _ in range(_RESAMPLES)
    ]
    floor = float(counting_variance(share, counts[1].sum()))
    floor += (share / counts[0].sum()) ** 2  # resampling a few labeled rows shows too little doubt
    return Share.normal(share, max(float(np.mean((np.array(resampled) - share) ** 2)), floor))
