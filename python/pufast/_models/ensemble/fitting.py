"""The first stage of a fit: every row's held-out score by forests, or by the whole ensemble."""

import math
from dataclasses import dataclass

import numpy as np

from pufast._models.ensemble.forest import Grower, Recipe
from pufast._models.ensemble.functions import BlendFunction, ForestsFunction, log_odds
from pufast._models.ensemble.rows import HostRows
from pufast._models.ensemble.smooth import SmoothMembers
from pufast._models.ensemble.stack import Judges, stack
from pufast._models.functions import DecisionFunction
from pufast._utils.typing import Floats

_LABELS_A_LEAF = 200  # with more, a leaf grows too, so that it averages over hidden positives
_MOST_TRIED = 128  # columns at a node, which bounds the time on a wide table


def recipes(width: int, labeled: int, trees: int) -> tuple[Recipe, Recipe]:
    """Best splits find sharp rules. Random ones are smoother, and bear noisy labels better."""
    leaf, tried = round(labeled / _LABELS_A_LEAF), min(-(-width // 3), _MOST_TRIED)
    return (
        Recipe(trees, random=False, columns=round(math.sqrt(width)), ratio=2, leaf=max(leaf, 1)),
        Recipe(trees, random=True, columns=tried, ratio=4, leaf=max(leaf, 2)),
    )


@dataclass(frozen=True)
class Stacked:
    """P(labeled | x) = sigma(ceiling) sigma(z)."""

    scores: Floats
    """Each row's z, from members that did not see it."""
    ceiling: float
    function: BlendFunction
    """The z of new rows."""


def _shares(gains: Floats) -> Floats:
    return gains / (gains.sum() or 1.0)


def fit_stack(rows: HostRows, members: SmoothMembers | None, trees: int) -> Stacked:
    """Without the smooth ``members``, only the forests are stacked."""
    grower, grown = Grower(rows), []
    for recipe in recipes(len(grower.bins.columns), grower.labeled, trees):
        rows.say(f"Growing trees with {'random' if recipe.random else 'best'} splits")
        grown.append(grower.grow(recipe))
    bins, (forests, shares, gains) = grower.bins, zip(*grown, strict=True)
    scores = [*map(log_odds, shares)]
    del grower, grown, shares
    judges = Judges.draw(rows, (scores[0] + scores[1]) / 2, rows.holdout.scored)
    if members is not None:
        scores += list(members.held_out)
        gains += tuple(members.gains())

    rows.say("Stacking")
    judged = np.array([each[judges.at] for each in scores])
    count = len(forests)
    mix = stack(rows.backend, judges, judged, None if members is None else count)
    used = np.flatnonzero(mix.weights[:count])
    parts: list[DecisionFunction] = [
        ForestsFunction(bins, tuple(forests[at] for at in used), mix.weights[used])
    ]
    if members is not None and mix.weights[count:].any():
        parts.append(members.combined(mix.weights[count:]))
    importances = (mix.weights * judged.std(axis=1)) @ np.array([*map(_shares, gains)])
    function = BlendFunction(tuple(parts), np.ones(len(parts)), mix.intercept, importances)
    z = np.full(len(scores[0]), mix.intercept)
    for weight, each in zip(mix.weights, scores, strict=True):
        z += weight * each
    return Stacked(z, mix.ceiling, function)
