"""The choice among labeling mechanisms, and the account of it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._models.base import Fit
from pufast._models.functions import DecisionFunction
from pufast._utils.typing import Array

MECHANISMS = ("random", "gap", "attributes")
# No model is exact, so on a long table a wrong mechanism can gain many standard errors by using the
# propensity to mend the classifier's shape. So one that swaps all the smaller class for other rows
# must gain this much for each labeled row; for a share of that class, times the share squared.
_SWAP_PRICE = 0.3
_TIE = 2  # standard errors
_FEWEST_TO_COMPARE = 30  # labeled rows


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
    """Their sum, less a charge for what was chosen with all the labels in view."""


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
    """Whether biased labeling won, and was set aside because the model does not fit."""


AnyTrial = TypeVar("AnyTrial", bound=Trial)


def can_compare(labeled: float) -> bool:
    """Whether so many labeled rows' worth of evidence can tell one mechanism from another."""
    return labeled >= _FEWEST_TO_COMPARE


def choose(
    context: FitContext,
    trials: Sequence[AnyTrial],
    prior: float,
    labels: PULabels,
    rows: Array | slice = slice(None),
) -> tuple[AnyTrial, tuple[Evidence, ...]]:
    """The simplest trial that no other clearly beats, and the evidence for each mechanism.

    The first trial is random labeling, and the rest follow from simple to complex. They were judged
    on these ``rows`` of the fit, which ``labels`` weights.
    """
    each = context.labels.rows_per_weight

    def error(first: Trial, second: Trial) -> float:
        return context.standard_error(first.of_rows - second.of_rows, rows)

    def moved(trial: Trial) -> float:
        return labels.population_sum(trial.called != trials[0].called) / labels.population

    def merit(trial: Trial) -> float:
        swapped = moved(trial) / (2 * min(prior, 1 - prior))
        return trial.total - _SWAP_PRICE * labels.labeled * each * min(swapped, 1.0) ** 2

    best = trials[0]
    for trial in trials[1:]:
        margin = 0 if trial.mechanism == best.mechanism == "gap" else _TIE
        if merit(trial) > merit(best) and trial.total > best.total + margin * error(trial, best):
            best = trial

    evidence = []
    for mechanism in MECHANISMS:
        if kind := [trial for trial in trials if trial.mechanism == mechanism]:
            top = best if best.mechanism == mechanism else max(kind, key=merit)
            gain = top.total - trials[0].total
            evidence.append(Evidence(mechanism, top.alpha, gain, error(top, trials[0]), moved(top)))
    return best, tuple(evidence)


def explain(outcome: Outcome, names: Sequence[Hashable], prior: float, estimated: bool) -> str:
    """The choice and its grounds, in plain sentences."""
    if len(outcome.evidence) < 2:
        sentences = [
            "There are too few labeled rows to compare ways of labeling, so positives are taken to "
            "have been labeled at random."
        ]
    elif outcome.misfit:
        sentences = [
            "Biased labeling would explain the labels better than labeling at random, but a "
            "curved boundary explains them better still. So the model takes them to be labeled at "
            "random; model='trees' is likely to rank them better."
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
            "A class whose shape the model cannot follow can look like biased labeling too.",
        ]
    if estimated:
        sentences.append(
            f"The prior, {prior:.3g}, was estimated by assuming random labeling, so this is no "
            "evidence that labeling was random: favouring the clearest positives looks the same, "
            "and would leave more of them hidden."
        )
    else:
        sentences.append(f"This rests on the given prior, {prior:.3g}.")
    return " ".join(sentences)
