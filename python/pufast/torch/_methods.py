"""Each method as an objective over the rows of one training table.

Known negatives are taken for a random sample of the population's negatives.
"""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from pufast._backend.objectives import CONVEX_LOSSES
from pufast._classifiers.wpu import hidden_probability
from pufast._data.ranking import roc_auc
from pufast._utils.typing import Array, Floats
from pufast.torch._batch import Batch, as_scores, cross_entropy, margin_loss, normalized
from pufast.torch._inputs import Inputs, Scaling
from pufast.torch._likelihoods import AdaptiveLoss, likelihood, propensity_log_odds
from pufast.torch._risks import UPULoss, total_risk
from pufast.torch._training import Data, Objective

# In rows' worth of log-likelihood: the penalty on g, which keeps random labeling from looking
# biased, and that on each entry of v when the propensity sees every input.
_SLOPE_PENALTY, _INPUT_PENALTY = 30.0, 64.0


def _at(values: Array, rows: Array, z: Tensor) -> Tensor:
    return torch.as_tensor(values[rows], dtype=z.dtype, device=z.device)


def _batch(data: Data, z: Tensor, rows: Array, weight: Tensor) -> Batch:
    """The labels and weights were checked for the whole table, and are not checked again."""
    label, weight = _at(data.labels.label, rows, z), weight.to(z.dtype)
    return Batch.of(as_scores(z), label, weight, data.labeled_share, data.labels.censoring)


def _known_share(data: Data, prior: float) -> float:
    """The share of the population's negatives that are known."""
    labels = data.labels
    return min(labels.population_sum(data.negative) / ((1 - prior) * labels.population), 0.999)


class LabelingObjective(Objective):
    """Labeled against unlabeled rows, with the two sides weighted alike."""

    def __init__(self, data: Data) -> None:
        super().__init__()
        self.label = data.labels.label

    def forward(self, z: Tensor, rows: Array, weight: Tensor) -> Tensor:
        label = _at(self.label, rows, z)
        weight = normalized(weight * label) + normalized(weight * (1 - label))
        return (weight * cross_entropy(z, label)).sum() / 2


class RiskObjective(Objective):
    """uPU, nnPU, and SAR-PU with the inverses of known propensities.

    Known negatives give a second estimate of the negatives' loss, which is mixed in as in PNU
    learning (Sakai et al. 2017), so that each weighs as much as a labeled positive.
    """

    def __init__(self, data: Data, criterion: UPULoss, inverse: Floats | None = None) -> None:
        super().__init__()
        self.data, self.criterion, self.inverse = data, criterion, inverse
        known, prior = data.labels.population_sum(data.negative), criterion.prior
        self.mix = known / (known + data.labels.labeled * (1 - prior) / prior)

    @property
    def convex(self) -> bool:
        return self.criterion.loss in CONVEX_LOSSES

    def logistic(self) -> "RiskObjective":
        criterion = copy.deepcopy(self.criterion)
        criterion.loss = "logistic"
        return RiskObjective(self.data, criterion, self.inverse)

    def _weighted(self, z: Tensor, rows: Array, weight: Tensor) -> tuple[Batch, Tensor]:
        """The batch, and each row's weight among the positives."""
        weight = weight * _at(~self.data.apart, rows, z)
        batch = _batch(self.data, z, rows, weight)
        if self.inverse is None:
            return batch, batch.labeled
        return batch, normalized(batch.labeled * _at(self.inverse, rows, z))

    def forward(self, z: Tensor, rows: Array, weight: Tensor) -> Tensor:
        loss, prior = self.criterion.loss, self.criterion.prior
        batch, positives = self._weighted(z, rows, weight)
        positive, negative = batch.risks(loss, prior, positives)
        value = total_risk(self.criterion.correction, batch, prior, positive, negative)
        if not self.mix:
            return value
        known = normalized(weight * _at(self.data.negative, rows, z)) * margin_loss(loss, -z)
        return (1 - self.mix) * value + self.mix * (positive + (1 - prior) * known.sum())

    def score(self, z: Tensor, rows: Array, weight: Tensor) -> float:
        """Minus the unbiased estimate of Brier's score, which unlike the risk is bounded."""
        batch, positives = self._weighted(z, rows, weight)
        p = ((z + 1) / 2).clamp(0, 1) if self.criterion.loss == "squared" else torch.sigmoid(z)
        brier = batch.population * p**2 + self.criterion.prior * positives * (1 - 2 * p)
        return -float(brier.sum())


class RankingObjective(RiskObjective):
    """PUSB, whose cut is set afterwards."""

    def score(self, z: Tensor, rows: Array, weight: Tensor) -> float:
        label, sizes = self.data.labels.label[rows], weight.cpu().numpy()
        return roc_auc(np, z.cpu().numpy(), sizes * label, sizes * (1 - label))


class WPUObjective(Objective):
    """WPU, from each row's held-out log-odds of being labeled."""

    def __init__(self, data: Data, prior: float, log_odds: Floats) -> None:
        super().__init__()
        hidden = hidden_probability(np, log_odds, data.labels.label_frequency(prior))
        target, known = np.maximum(data.labels.label, hidden), _known_share(data, prior)
        self.data, self.target = data, target / (1 - known * (1 - target)) * ~data.negative

    def forward(self, z: Tensor, rows: Array, weight: Tensor) -> Tensor:
        return _batch(self.data, z, rows, weight).population_loss(_at(self.target, rows, z))


class PGPUObjective(Objective):
    """PGPU, from the rows' new classes and their weights, which are 0 for a dropped row."""

    def __init__(self, positive: Array, weights: Floats) -> None:
        super().__init__()
        self.positive, self.weights = positive, weights

    def forward(self, z: Tensor, rows: Array, weight: Tensor) -> Tensor:
        weight = normalized(weight) * _at(self.weights, rows, z)
        return (weight * cross_entropy(z, _at(self.positive, rows, z))).sum()


@dataclass(frozen=True)
class Propensity:
    """The log-odds a + g z + v·x of a positive's being labeled."""

    a: float
    g: float
    v: Floats
    scaling: Scaling | None
    needs_attributes: bool

    def __call__(self, z: Floats, x: Inputs) -> Floats:
        if self.scaling is None:
            return self.a + self.g * z
        if x.shape[1:] != self.scaling.mean.shape:
            raise ValueError(
                f"attributes has rows of shape {x.shape[1:]}, but {self.scaling.mean.shape} in "
                "fit. Give the same columns."
            )
        blocks = (self.scaling(x[start : start + 256]) for start in range(0, len(z), 256))
        return (
            self.a + self.g * z + np.concatenate([b.reshape(len(b), -1) @ self.v for b in blocks])
        )


class LikelihoodObjective(Objective):
    """The adaptive likelihood, and SAR-PU with a propensity that is learned.

    Without attributes SAR-PU's propensity sees the inputs themselves. Then v is kept small, or it
    would take over the network's work.
    """

    def __init__(
        self, data: Data, prior: float, scenario: str, attributes: Inputs | None, adaptive: bool
    ) -> None:
        super().__init__()
        self.sees_inputs = sees_inputs = attributes is None and not adaptive
        attributes = data.X if sees_inputs else attributes
        labels, self.data, self.attributes = data.labels, data, attributes
        self.scaling = None if attributes is None else Scaling.fit(attributes, labels.weight, True)
        size, share = labels.total * labels.rows_per_weight, data.labeled_share
        self.criterion = AdaptiveLoss(
            prior,
            n_attributes=0 if self.scaling is None else self.scaling.mean.size,
            scenario=scenario,
            labeled_share=share,
        )
        self.criterion.g.requires_grad_(adaptive or sees_inputs)
        self.slope_ridge = _SLOPE_PENALTY / size
        self.ridge = _INPUT_PENALTY * sees_inputs * len(self.criterion.v) / size
        self.l1 = adaptive * (share / size) ** 0.5  # about the noise in the gradient of v
        self.known = _known_share(data, prior)

    def forward(self, z: Tensor, rows: Array, weight: Tensor) -> Tensor:
        criterion, x = self.criterion, None
        if self.scaling is not None and self.attributes is not None:
            x = self.scaling(self.attributes[rows]).reshape(len(rows), -1)
        batch = _batch(self.data, z, rows, weight)
        u = propensity_log_odds(criterion, z.nan_to_num(), x)
        value = likelihood(criterion, batch, u)
        if self.known:  # the likelihood of which unlabeled rows are known to be negative
            clear = logsigmoid(-z - logsigmoid(-u) if batch.censoring else -z)
            rest = torch.log1p(-self.known * clear.exp())
            terms = torch.where(_at(self.data.negative, rows, z) > 0, clear, rest)
            value = value - (batch.table * (1 - batch.label) * terms).sum()
        if not self.training:
            return value
        squares = self.slope_ridge * criterion.g**2 + self.ridge * (criterion.v**2).sum()
        return value + squares / 2 + self.l1 * criterion.v.abs().sum()

    def propensity(self, shift: float) -> Propensity:
        """As a function of the scores once ``shift`` is added to them."""
        a, g, v = (part.detach().cpu().double().numpy() for part in self.criterion.parameters())
        given = self.attributes is not None and not self.sees_inputs
        return Propensity(float(a - g * shift), float(g), v, self.scaling, given)
