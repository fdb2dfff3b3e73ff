"""What the methods that need no prior share."""

from dataclasses import dataclass
from typing import ClassVar

from pufast._classifiers.base import PUClassifier
from pufast._data import stored
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import cut_at_share, weights_at_or_above
from pufast._fit.context import FitContext
from pufast._utils.typing import Array


def _lee_liu(labels: PULabels, labeled: Array, unlabeled: Array) -> Array:
    """r²/m, from the weights of L and U that are called positive.

    One more row counts as called in M, or a few lucky ones could make the ratio as large as any.
    """
    called = labeled * labels.censoring + unlabeled + 1 / labels.rows_per_weight
    return (labeled / labels.labeled) ** 2 * labels.population / called


def lee_liu_score(labels: PULabels, called: Array) -> float:
    sides = (labels.weighted(side * called).sum() for side in (labels.label, 1 - labels.label))
    return float(_lee_liu(labels, *sides))


def lee_liu_cut(context: FitContext, scores: Array) -> float:
    """The threshold with the best r²/m, midway between two scores."""
    labels = context.labels
    present = context.row_weights > 0
    sides = (labels.weighted(side)[present] for side in (labels.label, 1 - labels.label))
    values, *above = weights_at_or_above(context.backend.xp, scores[present], *sides)
    if len(values) == 1:
        return float(values[0])
    best = int(_lee_liu(labels, *above)[:-1].argmax())
    return float(values[best] + values[best + 1]) / 2


@dataclass(kw_only=True, eq=False, repr=False)
class PriorFreeClassifier(PUClassifier):
    """These methods rank and cut. A prior is used if there is one, but "auto" estimates none."""

    __pufast_stored__: ClassVar[stored.Fields] = {"prior_": stored.OrNone(stored.SHARE)}

    def _optional_prior(self, context: FitContext) -> float | None:
        unknown = self._prior_choice.is_default
        self.prior_ = None if unknown else self._needed_prior(context)
        self.calibrated_ = False
        return self.prior_

    def _cut_at_prior(self, context: FitContext, scores: Array, prior: float) -> float:
        return cut_at_share(context.backend, scores, context.labels.population_weight, prior)

    def _refuse_without_coefficients(self, reason: str, cure: str) -> None:
        self._require_coefficients(
            f"{type(self).__name__} has no {{model}}: {reason}. Choose 'linear' or 'rbf', "
            f"or {cure}."
        )
