"""The choice among labeling mechanisms, and the account of it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pufast._data.pu_labels import PULabels
from pufast._models.base import Fit
from pufast._models.functions import DecisionFunction
from pufast._utils.typing import Array

MECHANISMS = ("random", "gap", "attributes")
TIE = 2  # standard errors
_FEWEST_TO_COMPARE = 30  # labeled rows; with fewer, chance alone moves a fit more than a bias does


@dataclass(frozen=True)
class Trial:
    """How one hypothesis did on held-out rows."""

    mechanism: str
    alpha: float
    called: Array
    """Whether it calls each row positive."""
    of_rows: Array
    """Each row's log-likelihood, times its weight in rows' worth of evidence."""
    total: float
    """Their sum, less 1 for each parameter that was calibrated on these rows."""


@dataclass(frozen=True)
class Evidence:
    """The best fit of one labeling mechanism."""

    mechanism: str
    alpha: float
    log_likelihood: float
    """Of the held-out labels, less that under random labeling."""
    standard_error: float
    """Of that difference."""
    reclassified: float
    """The share of the rows whose class differs from that under random labeling."""


@dataclass(frozen=True)
class Outcome:
    """What the search over one kind of model gives the classifier."""

    fit: Fit
    propensity: DecisionFunction | None
    """The log-odds of e(x), or None if it is constant."""
    mechanism: str
    alpha: float
    evidence: tuple[Evidence, ...] = ()
    rising: bool = True
    """Whether the propensity rises with the classifier's score."""
    columns: tuple[int, ...] = ()
    """The positions, among the user's columns, of those that the propensity uses."""
    misfit: bool = False
    """Whether biased labeling would suit this model better only because its shape is wrong."""
    revised_prior: float | None = None
    """What an estimate of the prior becomes under the labeling that was found."""
    compared: bool = True
    """False if there were too few labeled rows to compare ways of labeling."""


AnyTrial = TypeVar("AnyTrial", bound=Trial)


def can_compare(labeled: float) -> bool:
    """Whether so many labeled rows' worth of evidence can tell one mechanism from another."""
    return labeled >= _FEWEST_TO_COMPARE


def weigh(
    trials: Sequence[AnyTrial],
    chosen: AnyTrial,
    labels: PULabels,
    error: Callable[[Array], float],
) -> tuple[Evidence, ...]:
    """The evidence for each mechanism, beside the first trial, which is random labeling.

    ``labels`` weights the rows that they were judged on, and ``error`` is that of a sum over those.
    """
    first, evidence = trials[0], []
    for mechanism in MECHANISMS:
        if kind := [trial for trial in trials if trial.mechanism == mechanism]:
            top = chosen if chosen.mechanism == mechanism else max(kind, key=lambda t: t.total)
            moved = labels.population_sum(top.called != first.called) / labels.population
            spread = error(top.of_rows - first.of_rows)
            evidence.append(Evidence(mechanism, top.alpha, top.total - first.total, spread, moved))
    return tuple(evidence)


def explain(outcome: Outcome, names: Sequence[Hashable], prior: float, estimated: bool) -> str:
    """The choice and its grounds, in plain sentences."""
    if not outcome.compared:
        sentences = [
            "There are too few labeled rows to compare ways of labeling, so positives are taken to "
            "have been labeled at random."
        ]
    elif outcome.misfit:
        sentences = [
            "Biased labeling would explain the labels better than labeling at random, but a "
            "curved boundary explains them better still. So the model takes them to be labeled at "
            "random; model='ensemble' is likely to rank them better."
        ]
    elif outcome.mechanism == "random":
        sentences = [
            "No way of favouring some positives explained held-out labels clearly better than "
            "labeling at random, so the model takes them to be labeled at random."
        ]
    else:
        listed = ", ".join(repr(name) for name in names)
        found = {
            "gap": "the clearest positives were labeled most often"
            if outcome.rising
            else "the positives that look most like negatives were labeled most often",
            "attributes": "a positive's chance of being labeled depended on "
            f"column{'s' * (len(names) > 1)} {listed}",
        }[outcome.mechanism]
        own = next(item for item in outcome.evidence if item.mechanism == outcome.mechanism)
        sentences = [
            f"The labels are best explained if {found}.",
            f"That raises the held-out log-likelihood by {own.log_likelihood:.0f} (standard error "
            f"{own.standard_error:.0f}) over labeling at random, and changes the class of "
            f"{own.reclassified:.1%} of the rows.",
        ]
    if estimated and outcome.revised_prior is not None:
        sentences.append(f"The prior, {prior:.3g}, was estimated under that way of labeling.")
    elif estimated:
        sentences.append(
            f"The prior, {prior:.3g}, was estimated by assuming random labeling, so this is no "
            "evidence that labeling was random: favouring the clearest positives looks the same, "
            "and would leave more of them hidden."
        )
    else:
        sentences.append(f"This rests on the given prior, {prior:.3g}.")
    return " ".join(sentences)
