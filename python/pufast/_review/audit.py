"""A stratified random sample of the list, whose count assumes nothing about labeling or model.

The model only decides where the checks go. If it is wrong, the interval is wider but still holds.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from pufast._data.params import check_number
from pufast._review.answers import read_audit_answers
from pufast._review.count import Estimate
from pufast._utils.typing import Array, Floats, Given, Positions
from pufast._utils.warn import warn

_STRATA, _FEWEST_EACH = 10, 5
_UNIFORM = 0.25  # of the checks are spread evenly, in case the model is wrong about the far end
_FLOOR = 0.5  # of a hit and of a miss, without which a stratum that shows none would seem certain


@dataclass(frozen=True)
class AuditCount:
    """The result of `Audit.count`."""

    n_hidden: float
    """The positives in the list that the audit was drawn from, with those that it found."""
    interval: tuple[float, float]


def _bound(sizes: Array, checks: Array, hits: Array, level: float) -> float:
    """Korn and Graubard's: Clopper and Pearson's at the effective size of the sample."""
    total, floored = sizes.sum(), (hits + _FLOOR) / (checks + 2 * _FLOOR)
    variance = (sizes * (sizes - checks) * floored * (1 - floored) / checks).sum() / total**2
    least, most = hits.sum(), total - (checks - hits).sum()
    if variance <= 0:
        return float(least)
    share, smooth = sizes @ (hits / checks) / total, sizes @ floored / total
    size = smooth * (1 - smooth) / variance
    a, b = size * share + (level > 0.5), size * (1 - share) + (level <= 0.5)
    found = betaincinv(max(a, 1e-9), max(b, 1e-9), level)
    return float(np.clip(total * found, least, most))


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The result of ``draw_audit``. Check every one of its ``rows``."""

    rows: Positions
    """Their positions, in random order."""
    strata: Positions
    """Each one's stratum."""
    sizes: Positions
    """How many rows each stratum has."""
    drawn: Positions
    """How many of them were drawn."""
    found_before: int
    """The positives that were labeled or checked when it was drawn."""

    def __repr__(self) -> str:
        return f"<Audit of {self.drawn.sum():,} of {self.sizes.sum():,} rows>"

    def count(self, answers: Given, *, confidence: float = 0.95) -> AuditCount:
        """How many positives the list held when the audit was drawn.

        Parameters
        ----------
        answers : dict or sequence
            True or False for each of ``rows``: by position, or in their order. A row without an
            answer, or with None, counts as negative for the interval's bottom and as positive for
            its top.
        confidence : float, default=0.95
        """
        tail = (1 - check_number("confidence", confidence, 0, 1)) / 2
        known = read_audit_answers(answers, self.rows)
        if note := unanswered_note(self, known):
            warn(note)
        found = counted(self, known, tail)
        return AuditCount(found.estimate, found.interval)


def counted(audit: Audit, answers: Floats, tail: float) -> Estimate:
    """Each end of the interval is wrong with a chance of at most ``tail``."""
    hits, answered = (
        np.bincount(audit.strata, side, len(audit.sizes))
        for side in (answers == 1, ~np.isnan(answers))
    )
    sizes, drawn = audit.sizes.astype(float), audit.drawn.astype(float)
    low = _bound(sizes, drawn, hits, tail)
    high = _bound(sizes, drawn, hits + drawn - answered, 1 - tail)
    if hits.sum() == answered.sum():  # only the hits were typed, so the blanks are likely misses
        answered = drawn
    overall = hits.sum() / max(answered.sum(), 1)
    estimate = float(sizes @ np.where(answered > 0, hits / np.maximum(answered, 1), overall))
    return Estimate(estimate, (min(low, estimate), max(high, estimate)))


def unanswered_note(audit: Audit, answers: Floats) -> str | None:
    lacking, drawn = int(audit.drawn.sum() - (~np.isnan(answers)).sum()), int(audit.drawn.sum())
    if not lacking:
        return None
    return (
        f"{lacking:,} of the audit's {drawn:,} rows are missing or have no answer. The interval "
        "allows for any answers to them, so it is wider. Check them all."
    )


def _design(chances: Floats, size: int) -> tuple[Positions, Positions]:
    """The sizes of the strata along the list, and how many to draw from each.

    Neyman's rule draws a row in proportion to its standard deviation. So each stratum gets an equal
    sum of those, and an equal share of the checks unless it has too few rows.
    """
    deviation = np.sqrt(chances * (1 - chances)) + 1e-12
    mass = np.cumsum((1 - _UNIFORM) * deviation / deviation.sum() + _UNIFORM / len(chances))
    count = int(np.clip(size // _FEWEST_EACH, 1, _STRATA))
    ends = np.append(np.searchsorted(mass, np.arange(1, count) / count), len(chances))
    sizes = np.diff(np.unique(np.append(0, ends)))
    drawn, left = np.zeros_like(sizes), size
    for remaining, at in zip(range(len(sizes), 0, -1), np.argsort(sizes), strict=True):
        drawn[at] = min(sizes[at], left // remaining)
        left -= drawn[at]
    return sizes, drawn


def draw(
    order: Positions, chances: Floats, size: int, found: int, rng: np.random.Generator
) -> Audit:
    """``chances`` are those of the rows of ``order``, of which there are at least ``size``."""
    sizes, drawn = _design(chances, size)
    parts = np.split(order, np.cumsum(sizes)[:-1])
    rows = np.concatenate([rng.permutation(part)[:n] for part, n in zip(parts, drawn, strict=True)])
    shuffled = rng.permutation(size)
    return Audit(
        rows[shuffled], np.repeat(np.arange(len(sizes)), drawn)[shuffled], sizes, drawn, found
    )


def expected_margin(chances: Floats, size: int) -> float:
    """Half the width of the 95% interval, if the checks come out as the chances say."""
    sizes, drawn = _design(chances, size)
    hits = drawn * np.add.reduceat(chances, np.cumsum(sizes) - sizes) / sizes
    low, high = (_bound(sizes * 1.0, drawn * 1.0, hits, level) for level in (0.025, 0.975))
    return (high - low) / 2


def size_for(chances: Floats, margin: float) -> int:
    """The fewest checks whose expected margin is at most so many rows."""
    sizes = range(1, len(chances))
    return 1 + bisect_left(sizes, True, key=lambda size: expected_margin(chances, size) <= margin)
