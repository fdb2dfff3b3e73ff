"""What every loss starts from: one batch's scores, and each row's share of L, U and M."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from pufast._backend.objectives import LOSSES
from pufast._data.params import check_choice, check_number
from pufast._data.pu_labels import SCENARIOS
from pufast._prior import PriorEstimate
from pufast._utils.warn import warn

_LARGEST_SCORE = 1e15  # its square is finite in float32

PerRow: TypeAlias = Tensor | ArrayLike
"""What a loss is given for each row of a batch."""


def _hinge(z: Tensor) -> Tensor:
    return torch.maximum((1 - z) / 2, z.new_zeros(()))


# l(z). At a kink the slope is the mean of the two sides, as in the compiled core.
_MARGIN_LOSSES: dict[str, Callable[[Tensor], Tensor]] = {
    "logistic": lambda z: -logsigmoid(z),
    "squared": lambda z: (z - 1) ** 2 / 4,
    "double-hinge": lambda z: torch.maximum(_hinge(z), -z),
    "sigmoid": lambda z: torch.sigmoid(-z),
    "ramp": lambda z: torch.minimum(_hinge(z), z.new_ones(())),
}


def check_loss(loss: object) -> str:
    """One of the core's losses that has a formula for tensors."""
    name = check_choice("loss", loss, LOSSES)
    if name not in _MARGIN_LOSSES:
        listed = ", ".join(map(repr, _MARGIN_LOSSES))
        raise ValueError(
            f"loss={name!r} has no formula for tensors, so it cannot train a network. Choose one "
            f"of {listed}, or add its formula to pufast/torch/_batch.py."
        )
    return name


def margin_loss(name: str, z: Tensor) -> Tensor:
    return _MARGIN_LOSSES[check_loss(name)](z)


def cross_entropy(z: Tensor, target: Tensor) -> Tensor:
    return -target * logsigmoid(z) - (1 - target) * logsigmoid(-z)


def normalized(weight: Tensor) -> Tensor:
    """Weights that sum to 1, or stay all zero: a mean over no rows is 0."""
    return weight / weight.sum().clamp(min=torch.finfo(weight.dtype).tiny)


def reported(value: Tensor, differentiated: Tensor) -> Tensor:
    """The value of the first, with the gradient of the second."""
    return value.detach() + (differentiated - differentiated.detach())


def as_scores(scores: Tensor, name: str = "scores") -> Tensor:
    """One finite score a row, in at least single precision."""
    if not isinstance(scores, Tensor) or not scores.is_floating_point():
        raise TypeError(f"{name} must be a floating-point tensor: the network's raw outputs.")
    if scores.ndim == 0 or scores.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{name} has shape {tuple(scores.shape)}, but one score a row is needed, of shape (n,) "
            "or (n, 1). End the network with a layer of one output, and no sigmoid."
        )
    scores = scores.flatten().to(torch.promote_types(scores.dtype, torch.float32))
    return scores.clamp(-_LARGEST_SCORE, _LARGEST_SCORE)


def per_row(values: PerRow, z: Tensor, name: str) -> Tensor:
    vector = torch.as_tensor(values, dtype=z.dtype, device=z.device)
    if vector.shape not in ((len(z),), (len(z), 1)):
        raise ValueError(
            f"{name} has shape {tuple(vector.shape)}, but there are {len(z)} scores. Give one "
            "value for each."
        )
    return vector.flatten()


def require(valid: Tensor, values: Tensor, name: str, cure: str) -> None:
    if not bool(valid.all()):
        row = int(valid.int().argmin())
        raise ValueError(f"{name} is {values[row].item():g} at row {row} of the batch. {cure}")


@dataclass(frozen=True)
class Batch:
    """``labeled`` and ``unlabeled`` each sum to 1, or to 0 if the batch has no such row."""

    z: Tensor
    label: Tensor
    labeled: Tensor
    unlabeled: Tensor
    share: Tensor
    """The labeled rows' share of the whole table."""
    censoring: bool

    @classmethod
    def of(
        cls, z: Tensor, label: Tensor, weight: Tensor, share: float | None, censoring: bool
    ) -> "Batch":
        """From checked vectors. Without ``share``, the batch has the table's proportions."""
        whole = (normalized(weight) * label).sum() if share is None else z.new_tensor(share)
        sides = normalized(weight * label), normalized(weight * (1 - label))
        return cls(z, label, *sides, whole, censoring)

    @cached_property
    def table(self) -> Tensor:
        """The weights that restore the table's proportions."""
        return self.share * self.labeled + (1 - self.share) * self.unlabeled

    @property
    def population(self) -> Tensor:
        return self.table if self.censoring else self.unlabeled

    def population_loss(self, target: Tensor) -> Tensor:
        """The mean cross-entropy over M."""
        return (self.population * cross_entropy(self.z, target)).sum()

    def risks(
        self, loss: str, prior: float | Tensor, positives: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The positives' risk and N. ``positives`` stands in for the weights of L."""
        positives = prior * (self.labeled if positives is None else positives)
        negatives = (self.population - positives) * margin_loss(loss, -self.z)
        return (positives * margin_loss(loss, self.z)).sum(), negatives.sum()


class PULoss(nn.Module):
    """The arguments and the validation that all the losses share."""

    def __init__(self, prior: float | None, scenario: str, labeled_share: float | None) -> None:
        super().__init__()
        self.censoring = check_choice("scenario", scenario, SCENARIOS) == "censoring"
        self.prior = None if prior is None else checked_prior(prior)
        self.labeled_share, self._doubted = labeled_share, False
        if labeled_share is not None:
            self.labeled_share = check_number("labeled_share", labeled_share, 0, 1)
            if self.censoring and (self.prior or 1) < labeled_share * (1 - 1e-9):
                raise ValueError(
                    f"prior={self.prior:g} is below labeled_share={labeled_share:.4g}: every "
                    "labeled row is a positive, so that is impossible. Raise it, or set "
                    "scenario='case-control' if the positives were sampled apart."
                )

    def _batch(self, scores: Tensor, labels: PerRow, weight: PerRow | None) -> Batch:
        z = as_scores(scores)
        given = per_row(labels, z, "labels")
        cure = "Give 1 for a known positive, and 0 or -1 for an unlabeled row."
        require((given == 0) | (given.abs() == 1), given, "labels", cure)
        label = given.clamp(min=0)
        if weight is None:
            weight = torch.ones_like(label)
            self._doubt_the_share(label)
        else:
            weight = per_row(weight, z, "weight")
            cure = "Give a finite number that is not negative."
            require((weight >= 0) & weight.isfinite(), weight, "weight", cure)
        return Batch.of(z, label, weight, self.labeled_share, self.censoring)

    def _doubt_the_share(self, label: Tensor) -> None:
        """Warns, once, of more labeled rows than a batch drawn at random could have positives."""
        if self._doubted or self.labeled_share or not (self.censoring and self.prior):
            return
        count, expected = int(label.sum()), self.prior * len(label)
        if count > expected + 5 * (expected * (1 - self.prior)) ** 0.5 + 5:
            self._doubted = True
            warn(
                f"{count} of this batch's {len(label)} rows are labeled, far more than prior="
                f"{self.prior:g} allows, so the risk is wrong. If positives are oversampled, give "
                "labeled_share=sampler.labeled_share; if they were sampled apart, set "
                "scenario='case-control'."
            )


def checked_prior(prior: object) -> float:
    return check_number("prior", prior.prior if isinstance(prior, PriorEstimate) else prior, 0, 1)
