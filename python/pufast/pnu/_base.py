"""What the methods with known negatives share: the mask, the prior, and the choice of eta."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from pufast._classifiers.base import PUClassifier
from pufast._data import stored
from pufast._data.params import check_number
from pufast._data.pu_labels import PULabels
from pufast._fit.context import FitContext
from pufast._utils.typing import Array, Given
from pufast.pnu._energy import energy_prior
from pufast.pnu._sides import Sides, read_known_negative

Self = TypeVar("Self", bound="WithNegatives")

_FOR_ENERGY = 30  # known negatives; with fewer, "auto" estimates the prior from L and U alone
_FOR_SEARCH = 10  # of each class
_ETAS = (1.0, 0.75, 0.5, 0.25, 0.0, -0.25, -0.5, -0.75, -1.0)


@dataclass(kw_only=True, eq=False, repr=False)
class WithNegatives(PUClassifier):
    eta: float | str = "auto"

    _own_priors: ClassVar[tuple[str, ...]] = ("energy",)

    __pufast_stored__: ClassVar[stored.Fields] = {
        "eta_": stored.Number(-1, 1),
        "known_negative_share": stored.SIZE,
        "labeled_share": stored.Number(-1e13, 1),  # below 0 if negatives are known more often
    }

    def _check_own_arguments(self) -> None:
        super()._check_own_arguments()
        if not (isinstance(self.eta, str) and self.eta == "auto"):
            check_number("eta", self.eta, -1, 1, "[]", also="'auto'")

    def fit(
        self: Self,
        X: Given,
        y: Given,
        sample_weight: Given = None,
        *,
        groups: Given = None,
        known_negative: Given = None,
    ) -> Self:
        """Learn from known positives, unlabeled rows and known negatives.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for every PU classifier. In y a known negative has the unlabeled rows' value.
        known_negative : boolean array of shape (n_rows,), optional
            True at the rows that are known to be negative. Under censoring they are rows of the
            table. Under case-control they are a sample of their own, as the positives are.
        """
        return self._fit(X, y, sample_weight, groups, known_negative=known_negative)

    def _read_sides(self, context: FitContext, known_negative: Given) -> Sides:
        """Also settles the prior."""
        labels = context.labels
        negative = read_known_negative(context.backend, known_negative, labels.label)
        sides = Sides.of(context, negative)
        prior = self._prior_choice.given(labels)
        self.prior_ = self._estimated_prior(context, sides, negative) if prior is None else prior
        self._known_share = 0.0
        if labels.censoring:
            most = 1 - sides.sizes[1] / labels.total
            if prior is not None and prior > most * (1 + 1e-9):
                raise ValueError(
                    f"A prior of {prior:.4g} is above {most:.4g}, the share of rows that are not "
                    "known negatives, so it is impossible. Lower it, or set "
                    "scenario='case-control' if the known rows were sampled apart from the others."
                )
            self.prior_ = min(self.prior_, most)
            self._known_share = (1 - most) / (1 - self.prior_)
        return sides

    def _estimated_prior(self, context: FitContext, sides: Sides, negative: Array) -> float:
        labels = context.labels
        unlabeled = labels.weighted(1 - labels.label - negative)
        if not bool(unlabeled.any()):
            if labels.censoring:
                return labels.labeled / labels.total
            raise ValueError(
                "Every row is a known positive or a known negative, so under case-control none "
                "shows the prior. Give it, or add unlabeled rows."
            )
        enough = min(int((side > 0).sum()) for side in sides.weights[:2]) >= _FOR_ENERGY
        if self.prior == "energy" or (self.prior == "auto" and enough):
            self._prior_estimate = estimate = energy_prior(context, sides, unlabeled)
            return estimate.prior
        if not labels.censoring and sides.sizes[1]:
            context = context.with_labels(labels.reweighted(1 - negative))
        return self._needed_prior(context)

    def _keep_labeling(self, labels: PULabels, prior: float | None, propensity_given: bool) -> None:
        super()._keep_labeling(labels, prior, propensity_given)
        # Taking negatives out of U raises the odds of the rest, as labeling fewer positives would.
        missed = (1 - self._label_frequency) / max(1 - self._known_share, 1e-12)
        self._label_frequency = 1 - missed

    def _candidates(self, context: FitContext, sides: Sides) -> list[float]:
        """The values of eta to compare, with the one to take on a tie first."""
        steadiest = sides.steadiest_eta(self.prior_)
        if not isinstance(self.eta, str):
            if not all(sides.sizes) and self.eta != steadiest:
                lacking = "unlabeled rows" if sides.sizes[1] else "rows in known_negative"
                raise ValueError(
                    f"eta={self.eta:g} needs {lacking}, and there are none. Give some, or leave "
                    "eta at 'auto'."
                )
            return [float(self.eta)]
        if min(int((side > 0).sum()) for side in sides.weights) < _FOR_SEARCH:
            return [steadiest]
        return [steadiest, *_ETAS]

    def _folds(self, context: FitContext, sides: Sides) -> Iterator[tuple[Array, Array]]:
        """The folds that have rows of each side to train on."""
        for train, test in context.folds():
            if all(sides.within(train).sizes):
                yield train, test

    def _best_eta(
        self,
        context: FitContext,
        sides: Sides,
        etas: list[float],
        scores: Callable[[Sides], Iterator[Array]],
        error: Callable[[FitContext, Sides, Array], float],
    ) -> float:
        """``scores`` fits each eta in turn to some rows, and ``error`` judges held-out scores."""
        if len(etas) == 1:
            return etas[0]
        xp = context.backend.xp
        total, count = xp.zeros((len(etas), len(sides.positive))), xp.zeros(len(sides.positive))
        for train, test in self._folds(context, sides):
            for at, z in enumerate(scores(sides.within(train))):
                total[at] += test * z
            count += test
        held = sides.within(count > 0)
        if not all(held.sizes):  # as when one group has all the known negatives
            return etas[0]
        return etas[int(np.argmin([error(context, held, z / xp.maximum(count, 1)) for z in total]))]
