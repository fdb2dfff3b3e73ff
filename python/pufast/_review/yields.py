"""How many hidden positives a reader can expect among the top of the ranking.

Known positives that were held out stand for hidden ones that score alike. That count is noisy, so
it gives the range, and within it the model's own probabilities give the figure, if it has them.
"""

from dataclasses import dataclass

import numpy as np

from pufast._data.pu_labels import PULabels
from pufast._review.out_of_fold import OutOfFold
from pufast._utils.typing import Array, Floats

_Z = 1.96
_LEAST_CHANCE = 0.05  # of the mean propensity: below it, one row would stand for too many


@dataclass(frozen=True)
class Yields:
    """Entry k - 1 is about the top k unlabeled rows."""

    order: Array
    expected: Floats
    low: Floats
    high: Floats
    overfull: bool
    """Whether some top's known positives stand for clearly more hidden ones than it has rows."""
    by_chance: float
    """The share of positives among all unlabeled rows."""


def floored_propensity(held: OutOfFold) -> Floats | None:
    if held.propensity is None:
        return None
    least = max(_LEAST_CHANCE * float(held.propensity[held.labeled].mean()), 1e-12)
    return np.nan_to_num(held.propensity, nan=1.0).clip(least, 1)


def stands_for(held: OutOfFold, labels: PULabels, total: float) -> Floats:
    """How many hidden positives each row stands for, if it is a known one."""
    e = floored_propensity(held)
    if e is None:
        return np.full(len(labels.label), total / labels.labeled)
    if labels.censoring:
        return (1 - e) / e
    return total / labels.weighted(labels.label / e).sum() / e


def _range(found: Floats, noise: Floats, total: float, spread: float) -> tuple[Floats, Floats]:
    """Wilson's interval for the share of ``total`` that is found, widened by its variance."""
    share, slack = np.minimum(found / total, 1), _Z**2 * noise / total
    middle = total * (share + slack / 2) / (1 + slack)
    reach = total * np.sqrt(slack * share * (1 - share) + slack**2 / 4) / (1 + slack)
    reach = np.sqrt(reach**2 + (_Z * share) ** 2 * spread)
    return middle - reach, middle + reach


def estimate_yields(held: OutOfFold, labels: PULabels) -> Yields:
    total, weight = labels.n_hidden(held.prior), labels.weighted(np.ones(len(held.labeled)))
    each = stands_for(held, labels, total)
    # Tied rows are shuffled, so that the labeled ones are spread evenly among them.
    keys = [np.random.default_rng(0).random(len(weight)), -held.score]
    ranked = np.lexsort(keys if held.hidden is None else [*keys, -held.hidden])
    ranked = ranked[weight[ranked] > 0]
    listed = ~held.labeled[ranked]

    def running(values: Floats) -> Floats:
        return (values * weight)[ranked].cumsum()[listed]

    def typical(mass: Floats) -> Floats:
        """The running mean of ``each`` over the hidden positives, if ``mass`` is where they are."""
        usual = np.average(each, weights=labels.weighted(labels.label))
        return (running(mass * each) + usual * 1e-100) / (running(mass) + 1e-100)

    size, found = running(1 - labels.label), running(labels.label * each)
    noise, modelled = typical(labels.label * each), found
    if held.hidden is not None:
        chances = held.hidden * ~held.labeled
        noise, modelled = np.maximum(noise, typical(chances)), running(chances)
        e = floored_propensity(held)
        if e is not None and held.propensity is not None and labels.censoring:
            # Where positives are hardly ever labeled, only the model can speak for them.
            unseen = np.nan_to_num(1 - held.propensity / e)
            found = found + running(chances * unseen)
    noise = (1 + noise) / labels.rows_per_weight
    # The table's own number of positives varies about the prior's.
    spread = labels.population * held.prior * (1 - held.prior) / labels.rows_per_weight
    low, high = _range(found, noise, max(total, 1e-9), spread)
    overfull = bool((found - size > 4 * np.sqrt(noise * found)).any())
    low, high = low.clip(0, size), high.clip(0, size)
    if overfull and held.hidden is not None:  # then the count is known to be too high
        low = np.minimum(low, modelled)
    expected = modelled.clip(low, high).clip(total - (labels.unlabeled - size), total)
    rows = np.arange(1, len(size) + 1) / size
    order = held.order()
    return Yields(
        order=order[weight[order] > 0],
        expected=expected * rows,
        low=low * rows,
        high=high * rows,
        overfull=overfull,
        by_chance=total / labels.unlabeled,
    )
