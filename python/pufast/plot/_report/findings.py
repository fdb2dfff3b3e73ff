"""Everything that the report says, worked out before any of it is put into words."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.inspection import permutation_importance

from pufast import diagnostics, metrics
from pufast._classifiers.base import PUClassifier
from pufast._data.frames import rows_of
from pufast._data.leaks import inner_fits
from pufast._review.count import BIASED, FEW, NEARLY_ALL
from pufast._review.review import Review
from pufast._review.rows import spaced_rows
from pufast._review.yields import floored_propensity
from pufast._utils.typing import Array, Floats, Given
from pufast._utils.warn import warn
from pufast.diagnostics._labeling import LabelingCheck
from pufast.diagnostics._labeling_bound import LEVEL
from pufast.diagnostics._sweep import PriorSweep

_MOST_ROWS, _ENOUGH_LABELED = 50_000, 2000
_SHUFFLED_ROWS, _SHUFFLED_COLUMNS = 2000, 100

Result = TypeVar("Result")


def _some_rows(labeled: Array, most: int, enough: int) -> Array:
    """A sample in which no greater share is labeled, so that the prior is still possible."""
    share = max(most / len(labeled), enough / int(labeled.sum()))
    sides = np.flatnonzero(labeled), np.flatnonzero(~labeled)
    sizes = math.floor(share * len(sides[0])), math.ceil(share * len(sides[1]))
    drawn = [side[spaced_rows(len(side), size)] for side, size in zip(sides, sizes, strict=True)]
    return np.sort(np.concatenate(drawn))


@dataclass
class Findings:
    review: Review
    per_row: dict[str, Array]

    def __post_init__(self) -> None:
        review = self.review
        self.model, self.X, self.labels = review.model, review.X, review.labels
        self.held, self.count = review.held, review.count

    @property
    def source(self) -> str:
        """Whether the prior was "given", "estimated", or "fitted" by the method itself."""
        estimate = self.held.estimate
        if estimate is None:
            return "given"
        return "estimated" if math.isclose(estimate.prior, self.held.prior) else "fitted"

    @property
    def by_chance(self) -> float:
        """The share of positives among the rows that are left."""
        left = self.labels.weighted(self.review.is_open * 1.0).sum()
        return float(self.count.n_hidden / left) if left else 0.0

    @property
    def unchecked(self) -> bool:
        """Whether the figures rest on the labels alone."""
        return not len(self.review.checked)

    @cached_property
    def auc(self) -> float:
        """Of the true classes, and not clipped."""
        return metrics.roc_auc_score(
            self.held.labeled,
            self.held.score,
            prior=self.held.prior,
            scenario=self.model.scenario,
            sample_weight=self.labels.weight,
            propensity=floored_propensity(self.held),
            clip=False,
        )

    @cached_property
    def informative(self) -> bool:
        return self.held.beats_luck(self.labels)

    @cached_property
    def checked_rows(self) -> Array:
        """The rows on which the labeling is tested and the prior is varied."""
        return _some_rows(self.held.labeled, _MOST_ROWS, _ENOUGH_LABELED)

    def _on_checked_rows(
        self, purpose: str, work: Callable[[Given, Array, dict[str, Array]], Result]
    ) -> Result | None:
        rows = self.checked_rows
        given = {name: values[rows] for name, values in self.per_row.items()}
        try:
            return work(rows_of(self.X, rows), self.held.labeled[rows], given)
        except ValueError as error:
            warn(f"{purpose} could not be done. {error}")
            return None

    @cached_property
    def check(self) -> LabelingCheck | None:
        def work(X: Given, y: Array, given: dict[str, Array]) -> LabelingCheck:
            return diagnostics.check_random_labeling(
                X,
                y,
                prior=self.held.prior if self.source == "given" else None,
                scenario=self.model.scenario,
                n_jobs=self.model.n_jobs,
                random_state=0 if self.model.random_state is None else self.model.random_state,
                sample_weight=given.get("sample_weight"),
                groups=given.get("groups"),
            )

        return self._on_checked_rows("The test of how the labels were chosen", work)

    @cached_property
    def sweep(self) -> PriorSweep | None:
        @inner_fits()
        def work(X: Given, y: Array, given: dict[str, Array]) -> PriorSweep:
            share = np.average(y, weights=given.get("sample_weight")) * self.labels.censoring
            prior = max(self.held.prior, float(share))
            cv = self.model.cv if isinstance(self.model.cv, int) else 5
            model = clone(self.model).set_params(
                prior=prior, label_frequency=None, pos_label=None, cv=cv
            )
            return diagnostics.sweep_prior(model, X, y, None, top=None, **given)

        return self._on_checked_rows("Refitting with other shares of positives", work)

    @property
    def rejected(self) -> bool:
        p_value = None if self.check is None else self.check.p_value
        return p_value is not None and p_value < LEVEL

    @property
    def mechanism(self) -> str | None:
        """The way of labeling that the model chose, if it chooses one."""
        return getattr(self.model, "mechanism_", None)

    @property
    def biased(self) -> bool:
        """Whether anything suggests that the known positives are not typical."""
        shaped = self.check is not None and self.check.pattern != "unclear"
        return self.rejected or shaped or self.mechanism not in (None, "random")

    @property
    def doubt(self) -> str | None:
        """Why a count that takes the known positives as typical cannot be trusted, if so."""
        if self.count.basis in ("prior", "audit"):
            return None
        if not self.informative:
            return "no signal"
        if self.biased or BIASED in self.count.caveats:
            return "bias"
        if self.unchecked and self.check is not None and self.check.max_prior < self.held.prior:
            return "too high"
        return "caveat" if {FEW, NEARLY_ALL} & set(self.count.caveats) else None

    @property
    def corrected(self) -> bool:
        """Whether the model allows for positives' different chances of being labeled."""
        return self.held.propensity is not None and self.mechanism != "random"

    @property
    def labeling_columns(self) -> tuple[Hashable, ...]:
        own = tuple(getattr(self.model, "propensity_columns_", ()))
        return own if own or self.check is None else self.check.columns

    @property
    def too_rosy(self) -> bool:
        """Whether the figures on the ranking are likely to flatter it."""
        if not self.unchecked:
            return False
        uncorrected, overfull = self.biased and not self.corrected, self.review.yields.overfull
        return uncorrected or self.doubt == "too high" or overfull or self.auc > 1.02

    @cached_property
    def importances(self) -> Floats | None:
        """A share for each column of X, or None if they would take too long to find."""
        if hasattr(self.model, "feature_importances_"):
            return self.model.feature_importances_
        if self.X.shape[1] > _SHUFFLED_COLUMNS:
            return None
        rows = _some_rows(self.held.labeled, _SHUFFLED_ROWS, 100)
        X = rows_of(self.X, rows)
        X = X.toarray() if isinstance(X, scipy.sparse.spmatrix | scipy.sparse.sparray) else X
        X = X.to_pandas() if hasattr(X, "to_pandas") else X

        def steadiness(model: PUClassifier, shuffled: Given, scores: Floats) -> float:
            return -float(np.std(model.decision_function(shuffled) - scores))

        moved = permutation_importance(
            self.model,
            X,
            self.model.decision_function(X),
            scoring=steadiness,
            n_repeats=1,
            random_state=0,
        ).importances_mean.clip(0)
        return moved / (moved.sum() or 1.0)
