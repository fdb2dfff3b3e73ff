"""What the methods that need no prior share."""

from dataclasses import dataclass

from pufast._classifiers.base import PUClassifier
from pufast._data.pu_labels import PULabels
from pufast._data.ranking import cut_at_share, weights_at_or_above
from pufast._fit.context import FitContext
from pufast._utils.typing import Array


def _lee_liu(sample: PULabels, labeled: Array, unlabeled: Array) -> Array:
    """r²/m, from the weights of L and U that are called positive.

    One more row counts as called in M, or a few lucky ones could make the ratio as large as any.
    """
    called = labeled * sample.censoring + unlabeled + 1 / sample.rows_per_weight
    return (labeled / sample.labeled) ** 2 * sample.population / called


def lee_liu_score(sample: PULabels, called: Array) -> float:
    sides = (sample.weighted(side * called).sum() for side in (sample.label, 1 - sample.label))
    return float(_lee_liu(sample, *sides))


def lee_liu_cut(context: FitContext, scores: Array) -> float:
    """The threshold with the best r²/m, midway between two scores."""
    sample = context.sample
    present = sample.weighted(context.backend.xp.ones(len(scores))) > 0
    sides = (sample.weighted(side)[present] for side in (sample.label, 1 - sample.label))
    values, *above = weights_at_or_above(context.backend.xp, scores[present], *sides)
    if len(values) == 1:
        return float(values[0])
    best = int(_lee_liu(sample, *above)[:-1].argmax())
    return float(values[best] + values[best + 1]) / 2


@dataclass(kw_only=True, eq=False, repr=False)
class PriorFreeClassifier(PUClassifier):
    """These methods rank and cut. A prior is used if there is one, but "auto" estimates none."""

    def _optional_prior(self, context: FitContext) -> float | None:
        unknown = self.prior == "auto" and self.label_frequency is None
        self.prior_ = None if unknown else self._needed_prior(context)
        self.calibrated_ = False
        return self.prior_

    def _cut_at_prior(self, context: FitContext, scores: Array, prior: float) -> float:
        return cut_at_share(context.backend.xp, scores, context.sample.population_weight, prior)

    def _refuse_trees(self, reason: str, cure: str) -> None:
        if self.model == "trees":
            raise ValueError(
                f"{type(self).__name__} has no model='trees': {reason}. Choose 'linear' or 'rbf', "
                f"or {cure}."
            )
