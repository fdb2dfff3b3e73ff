"""How many positives are left, what that rests on, and what to do next.

The console, the JSON, the report and Python all take their words from here.
"""

from dataclasses import dataclass

from pufast._data.pu_labels import PULabels
from pufast._prior import PriorEstimate

_FEW_LABELED, _NEARLY_ALL = 30, 0.75
TYPICAL = "if the known positives are typical"

CEILING = "The labels alone only set a ceiling. The true count can be far lower."
BIASED = (
    "Some positives seem to have been likelier to be labeled than others, so the truth may lie far "
    "outside this range."
)
NEARLY_ALL = (
    "This count says that most positives are known already. The table would look the same if one "
    "kind of positive was nearly always labeled and others hardly ever."
)
FEW = "There are very few known positives, and a count from so few is often far off."
OF_BACKGROUND = "The count is of the rows with another label only. The list may hold many more."
GIVEN = "The count follows from the share that was given, and is exactly as right as that."
FROM_THE_TOP = "The checked rows were not drawn at random, so they cannot show what lies far below."
REFUTED = "More positives have been found than the given share allows, so it was set aside."
UNANSWERED = "None of the audit's rows has an answer, so it was not used."
AUDIT_REFUTED = (
    "More positives have been found since the audit than it allows, so it was set aside. Its "
    "answers may be wrong, or its draw unlucky."
)
ONLY_HITS = (
    "Every answer is a yes, and rows between them have none. If you checked those too, answer no "
    "for them, or the count is too high."
)

CHECK = "Check the first rows of the ranked list, and hand the answers back."
AUDIT = "Go on checking from the top. For a count that assumes nothing, draw an audit."
GO_ON = "Go on checking from the top, until the recall is high enough or the hits are too few."
ANSWER_AUDIT = "Check every row of the audit, and hand the answers back with all earlier ones."
FINISH_AUDIT = "Check the rest of the audit's rows."
DONE = "Every row has been checked."


@dataclass(frozen=True)
class Estimate:
    """A number of positives, and an interval for it."""

    estimate: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Count:
    """Of the rows that are neither labeled nor checked."""

    n_hidden: float
    interval: tuple[float, float]
    basis: str
    """One of "bound", "prior", "checks" and "audit"."""
    caveats: tuple[str, ...]
    next_step: str

    @property
    def headline(self) -> str:
        (low, high), about = self.interval, f"about {self.n_hidden:,.0f}"
        return {
            "bound": f"at most {high:,.0f}, {TYPICAL}",
            "prior": about,
            "checks": f"{about} ({low:,.0f} to {high:,.0f}), {TYPICAL}",
            "audit": f"{about} ({low:,.0f} to {high:,.0f}), by the audit",
        }[self.basis]


def is_biased(model: object) -> bool:
    """Whether a fitted model found that the known positives are not typical."""
    return getattr(model, "mechanism_", "random") != "random"


def doubts(labels: PULabels, biased: bool) -> tuple[str, ...]:
    """Of any count that takes the known positives to be typical."""
    few = labels.labeled * labels.rows_per_weight < _FEW_LABELED
    return (BIASED,) * biased + (FEW,) * few


def from_labels(
    labels: PULabels, prior: float, estimate: PriorEstimate | None, biased: bool = False
) -> Count:
    """``estimate`` is None if the prior was given."""
    hidden = labels.n_hidden(prior)
    if estimate is None:
        return Count(hidden, (hidden, hidden), "prior", (GIVEN,), CHECK)
    nearly_all = labels.censoring and labels.label_frequency(prior) > _NEARLY_ALL and not biased
    caveats = (CEILING, *doubts(labels, biased), *(NEARLY_ALL,) * nearly_all)
    top = max(labels.n_hidden(estimate.interval[1]), hidden)
    return Count(hidden, (0.0, top), "bound", caveats, CHECK)
