"""The prior by matching energy distances (Kawakubo, du Plessis and Sugiyama 2016)."""

import math

import numpy as np
from scipy.special import ndtri

from pufast._fit.context import FitContext
from pufast._models.centres import draw_positions, take_rows
from pufast._prior import PriorEstimate
from pufast._utils.typing import Array, Floats
from pufast._utils.warn import warn
from pufast.pnu._sides import Sides

_ANCHORS, _ROWS = 512, 8192  # of each side; a larger one is sampled
_EDGE = 0.001
_ASSUMPTION = "The known positives and the known negatives are each a random sample of their class."


def _mean_distances(
    context: FitContext, rows: Array, anchors: Array, mass: Floats, own: Floats
) -> Floats:
    """Each row's mean distance to the anchors, less the mass ``own`` that is the row itself."""
    backend = context.backend
    table, others = (take_rows(backend, context.table.values, at) for at in (rows, anchors))
    weight, sums = backend.to_device(mass), np.empty(len(rows))
    for at, block in backend.row_blocks(table, 2048):
        squares = backend.kernels.distances(block, others, context.model.kernel_scale)
        sums[at] = backend.to_host((backend.xp.sqrt(squares) * weight).sum(axis=1))
    return sums / (mass.sum() - own)


def energy_prior(context: FitContext, sides: Sides, unlabeled: Array) -> PriorEstimate:
    """With g the mean distance to Q less that to L, the mean of g over U is a mix of theirs."""
    backend, size, each = context.backend, len(unlabeled), sides.rows_per_weight
    weights = [backend.to_host(side) for side in (sides.positive, sides.negative, unlabeled)]
    if min(np.count_nonzero(side) for side in weights[:2]) < 2:
        raise ValueError(
            "prior='energy' needs at least 2 labeled positives and 2 rows in known_negative. Give "
            "more, or give the prior, or leave it at 'auto'."
        )
    drawn = [
        draw_positions(backend, size, _ROWS, context.rng, side)
        for side in (sides.positive, sides.negative, unlabeled)
    ]
    rows = np.concatenate([at for at, _ in drawn])
    witness = np.zeros(len(rows))
    for sign, (at, mass), weight in zip((-1, 1), drawn, weights, strict=False):
        anchors, mass, own = at[:_ANCHORS], mass[:_ANCHORS], np.zeros(size)
        own[anchors] = mass / np.maximum(1.0, weight[anchors] * each)
        witness += sign * _mean_distances(context, rows, anchors, mass, own[rows])

    means, variances = np.empty((2, 3))
    parts = np.split(witness, np.cumsum([len(at) for at, _ in drawn[:2]]))
    for side, (g, (at, mass), weight) in enumerate(zip(parts, drawn, weights, strict=True)):
        means[side] = np.average(g, weights=mass)
        count = weight.sum() * each * len(at) / np.count_nonzero(weight)
        variances[side] = np.average((g - means[side]) ** 2, weights=mass) / count
    hidden, margin = 0.5, 1.0
    if (gap := means[0] - means[1]) > 0:
        hidden = float(np.clip((means[2] - means[1]) / gap, _EDGE, 1 - _EDGE))
        margin = ndtri(0.975) * math.sqrt(variances @ [hidden**2, (1 - hidden) ** 2, 1]) / gap
    if margin > 0.5:
        warn(
            "The known positives and negatives are too few or too alike for the energy distance "
            "to place the prior. Give the prior, or more known rows."
        )

    labels, count = context.labels, float(weights[2].sum())
    low, prior, high = (
        float((labels.labeled + share * count) / labels.total if labels.censoring else share)
        for share in np.clip([hidden - margin, hidden, hidden + margin], 0, 1)
    )
    return PriorEstimate(
        prior=prior,
        label_frequency=labels.labeled / (labels.labeled + hidden * count),
        n_hidden=hidden * count,
        interval=(low, high),
        assumption=_ASSUMPTION,
        method="energy",
        scenario=context.options.scenario,
    )
