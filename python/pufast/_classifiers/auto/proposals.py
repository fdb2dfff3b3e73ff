"""Where the search looks: on which rows, from which starts, and at which columns."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from pufast._classifiers.auto.likelihood import Likelihood
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import cut_at_share
from pufast._solvers.adaptive import TiedPoint, TiedProblem
from pufast._utils.links import sigmoid
from pufast._utils.typing import Array, Floats

_WIDEST = 600  # beyond this many columns, no square matrix is built
FEW_ROWS, _MOST_ROWS = 10_000, 100_000


def _thinnest(likelihood: Likelihood) -> Floats:
    """The direction in which the labeled rows vary least, compared with all rows."""
    design, labels = likelihood.design, likelihood.labels
    seen = np.flatnonzero(likelihood.visible[:-1])
    everything = design.gram(labels.weighted(design.backend.xp.ones(len(labels.label))))
    everything = everything[np.ix_(seen, seen)] / labels.total
    labeled = design.gram(labels.weighted(labels.label)) / labels.labeled
    labeled = labeled[np.ix_(seen, seen)] - np.outer(labeled[-1, seen], labeled[-1, seen])
    noise = 0.03 / len(seen) + 0.5 / (labels.labeled * likelihood.rows_per_weight)
    labeled[np.diag_indices_from(labeled)] += noise * np.trace(everything) + 1e-12
    direction = np.zeros(len(likelihood.visible))
    direction[seen] = eigh(everything, labeled, subset_by_index=[len(seen) - 1] * 2)[1][:, 0]
    return direction


def boundary_starts(likelihood: Likelihood, usual: Floats) -> list[Floats]:
    """Classifiers to start from if the positives nearest the boundary were labeled most.

    The labeled rows then lie in a slab along the boundary, and ``usual``, which points at them,
    may well lie within it. Only the prior can tell which side of the slab is positive.
    """
    design, labels = likelihood.design, likelihood.labels
    directions = [np.append(usual[:-1], 0.0)]
    if len(usual) <= _WIDEST:
        directions += [thinnest := _thinnest(likelihood), -thinnest]
    starts = []
    for direction in directions:
        z = design.scores(direction)
        low, high, cut = (
            cut_at_share(design.backend, z, labels.population_weight, share)
            for share in (0.9, 0.1, likelihood.prior)
        )
        spread = max((high - low) / 2.56, (labels.population_sum(z * z) / labels.total) ** 0.5 / 2)
        if spread > 1e-9:
            starts.append(np.append(direction[:-1], -cut) / spread)
    return starts


def column_gains(problem: TiedProblem, point: TiedPoint, rows: float) -> Floats:
    """About how much the log-likelihood would rise if the propensity also saw each column."""
    width, slope, scores = problem.width, point.pair.gradient[1, :-1], problem.pair(0.0)[0]
    if width > _WIDEST:
        information = scores.hessian_diagonal(point.pair)[1, :-1]
    else:  # allow for what the other parameters can take over
        assert problem.free is not None
        pair, moving = scores.hessian(point.pair), problem.free[0] > 0
        cross = problem.pull(point.theta, pair[:width, width:-1], pair[width:, width:-1])[moving]
        own = problem.tie(point, pair)[np.ix_(moving, moving)]
        own[np.diag_indices_from(own)] += 1e-3 / rows
        plain = pair.diagonal()[width:-1]
        taken = (cross * np.linalg.solve(own, cross)).sum(axis=0)
        information = np.maximum(plain - taken, 0.05 * np.abs(plain))
    gains = rows * slope**2 / (2 * (information + 1 / rows))
    gains[problem.columns] = 0.0
    return gains


def thin(
    likelihood: Likelihood, pilot: Floats, rng: np.random.Generator
) -> tuple[Likelihood, Array | slice]:
    """A weighted sample of a long table's rows to search on, and their positions.

    Unlabeled rows that ``pilot`` calls surely negative say little, so few of them are kept.
    """
    backend, labels = likelihood.design.backend, likelihood.labels
    xp, size = backend.xp, len(labels.label)
    if size <= FEW_ROWS:
        return likelihood, slice(None)
    labeled = float(labels.label.sum())
    expected = sigmoid(xp, likelihood.design.scores(pilot)) * labeled / (likelihood.prior * size)
    chance = xp.maximum(expected / 0.15, max(2 * labeled, FEW_ROWS / 2) / size)
    chance = xp.where(labels.label > 0, 1.0, xp.minimum(chance, 1.0))
    share = min(1.0, max(_MOST_ROWS / float(chance.sum()), FEW_ROWS / labeled))
    rows = backend.collect(xp.flatnonzero(backend.uniform(chance, rng) < share * chance))
    kept = PULabels(labels.label[rows], labels.weighted(1 / chance)[rows], labels.censoring)
    return replace(likelihood, design=likelihood.design.take(rows), labels=kept), rows


def coarse(likelihood: Likelihood) -> Likelihood:
    """Evenly spaced rows of each kind, enough to tell one basin of the likelihood from another."""
    xp, labels = likelihood.design.backend.xp, likelihood.labels
    present = labels.weighted(xp.ones(len(labels.label))) > 0
    sides = [xp.flatnonzero(present & (labels.label == label)) for label in (1, 0)]
    step = min(len(sides[0]) // 700, len(sides[1]) // 1500)
    if step < 2:
        return likelihood
    rows = xp.concatenate([side[::step] for side in sides])
    weight = None if labels.weight is None else labels.weight[rows]
    kept = PULabels(labels.label[rows], weight, labels.censoring)
    return replace(likelihood, design=likelihood.design.take(rows), labels=kept)
