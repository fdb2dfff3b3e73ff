"""Losses for labels that depend on the row: P(labeled | x) = sigma(z) sigma(u)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from pufast._data.params import check_count, check_flag, check_number
from pufast.torch._batch import (
    Batch,
    PerRow,
    PULoss,
    as_scores,
    checked_prior,
    cross_entropy,
    normalized,
    per_row,
    reported,
    require,
)
from pufast.torch._risks import Correction, total_risk

# Under case-control the labels fix the propensity only up to a factor: its mean is taken as this.
MEAN_PROPENSITY = 0.2
# A batch's mean is too noisy to be held to the prior, and a penalty on it would flatten the
# scores. So the force on the mean follows the relative gap, smoothed and summed over batches.
_SMOOTHING, _STIFFNESS, _DRIFT = 0.1, 5.0, 0.04


class LikelihoodLoss(PULoss):
    gap: Tensor
    drift: Tensor

    def __init__(self, prior: float | None, scenario: str, labeled_share: float | None) -> None:
        super().__init__(prior, scenario, labeled_share)
        if prior is None and not self.censoring:
            raise ValueError("Under case-control the labels do not determine the prior. Give it.")
        self.register_buffer("gap", torch.zeros(()))
        self.register_buffer("drift", torch.zeros(()))


def likelihood(criterion: LikelihoodLoss, batch: Batch, u: Tensor) -> Tensor:
    """The mean negative log-likelihood. In training its gradient also holds the prior."""
    z, log_f, prior = batch.z, logsigmoid(batch.z), criterion.prior
    if batch.censoring:
        unlabeled = torch.logaddexp(logsigmoid(-z), log_f + logsigmoid(-u))
        rows = -torch.where(batch.label > 0, log_f + logsigmoid(u), unlabeled)
    else:
        assert prior is not None
        offset = torch.logit(batch.share, 1e-7) - math.log(prior * MEAN_PROPENSITY)
        rows = cross_entropy(offset + log_f + logsigmoid(u), batch.label)
    value = (batch.table * rows).sum()
    if prior is None or not (criterion.training and z.requires_grad):
        return value
    gap = (batch.population * (torch.sigmoid(z) / prior - 1)).sum()
    force = batch.share * (criterion.drift + _STIFFNESS * criterion.gap).to(z)
    seen = gap.detach().nan_to_num().to(criterion.gap)
    criterion.gap += _SMOOTHING * (seen - criterion.gap)
    criterion.drift += _DRIFT * criterion.gap.clamp(-1, 1)
    return reported(value, value + force * gap)


class SARPULoss(LikelihoodLoss):
    """Corrects for each positive's own chance e of being labeled (Bekker et al. 2019).

    Call it as ``criterion(scores, labels, weight=None, ...)`` with one of two keywords. With
    ``propensity``, the known e, it is the logistic risk in which a labeled row stands for 1/e
    positives. With ``propensity_scores``, the log-odds of e from a model that is being trained
    too, it is the negative log-likelihood of the labels.

    Parameters
    ----------
    prior : float, optional
        If it is given, the weights 1/e are scaled to it, or the mean of sigma(scores) is held to
        it as in `AdaptiveLoss`. Case-control needs it.
    non_negative : bool, default=True
        With known propensities, take nnPU's correction step.
    scenario, labeled_share
        As in `UPULoss`.
    """

    def __init__(
        self,
        prior: float | None = None,
        *,
        non_negative: bool = True,
        scenario: str = "censoring",
        labeled_share: float | None = None,
    ) -> None:
        super().__init__(prior, scenario, labeled_share)
        self.correction = Correction(self) if check_flag("non_negative", non_negative) else None

    def forward(
        self,
        scores: Tensor,
        labels: PerRow,
        weight: PerRow | None = None,
        *,
        propensity: PerRow | None = None,
        propensity_scores: Tensor | None = None,
    ) -> Tensor:
        if (propensity is None) == (propensity_scores is None):
            raise ValueError(
                "Give either propensity, if it is known, or propensity_scores, to learn it."
            )
        batch = self._batch(scores, labels, weight)
        if propensity_scores is not None:
            u = as_scores(propensity_scores, "propensity_scores")
            return likelihood(self, batch, per_row(u, batch.z, "propensity_scores"))
        assert propensity is not None
        e = torch.where(batch.label > 0, per_row(propensity, batch.z, "propensity"), 1.0)
        cure = "Give the chance in (0, 1] that the row is labeled if it is positive."
        require((e > 0) & (e <= 1), e, "propensity", cure)
        inverse = batch.labeled / e.clamp(min=1e-12)
        prior = self.prior or batch.share * inverse.sum().detach()
        positive, negative = batch.risks("logistic", prior, normalized(inverse))
        return total_risk(self.correction, batch, float(prior), positive, negative)


class AdaptiveLoss(LikelihoodLoss):
    """The negative log-likelihood of P(labeled | x) = sigma(z) sigma(a + g z + v·x).

    g = v = 0 is random labeling, g > 0 favours the clearest positives, and v lets labeling depend
    on attributes x. These are parameters of the loss: give them to the optimiser too. Call it as
    ``criterion(scores, labels, weight=None, attributes=None)``.

    In training mode the gradient also holds the population's mean of sigma(z) to the prior, by a
    multiplier that follows the batches. Call ``eval()`` before scoring other rows with gradients.

    Parameters
    ----------
    prior, scenario, labeled_share
        As in `UPULoss`.
    n_attributes : int, default=0
        The columns of ``attributes``, which should be standardised.
    l1 : float, default=0
        Adds l1 * sum(|v|), since attributes that are not needed cost accuracy.

    Attributes
    ----------
    a, g, v : parameters of shapes (), () and (n_attributes,)
    """

    prior: float

    def __init__(
        self,
        prior: float,
        *,
        n_attributes: int = 0,
        l1: float = 0.0,
        scenario: str = "censoring",
        labeled_share: float | None = None,
    ) -> None:
        super().__init__(checked_prior(prior), scenario, labeled_share)
        self.l1 = check_number("l1", l1, ends="[)")
        share = self.labeled_share if self.censoring else None
        frequency = MEAN_PROPENSITY if share is None else share / self.prior
        self.a = nn.Parameter(torch.logit(torch.tensor(frequency), 1e-4))
        self.g = nn.Parameter(torch.zeros(()))
        self.v = nn.Parameter(torch.zeros(check_count("n_attributes", n_attributes, least=0)))

    def forward(
        self,
        scores: Tensor,
        labels: PerRow,
        weight: PerRow | None = None,
        *,
        attributes: PerRow | None = None,
    ) -> Tensor:
        batch = self._batch(scores, labels, weight)
        value = likelihood(self, batch, propensity_log_odds(self, batch.z, attributes))
        return value + self.l1 * self.v.to(value).abs().sum()

    def propensity(self, scores: Tensor, attributes: PerRow | None = None) -> Tensor:
        """The chance that each row is labeled if positive; under case-control, up to a factor."""
        return torch.sigmoid(propensity_log_odds(self, as_scores(scores), attributes))


def propensity_log_odds(criterion: AdaptiveLoss, z: Tensor, attributes: PerRow | None) -> Tensor:
    """a + g z + v·x."""
    given = z.new_zeros(len(z), 0) if attributes is None else attributes
    x = torch.as_tensor(given, dtype=z.dtype, device=z.device)
    if x.shape != (len(z), len(criterion.v)):
        raise ValueError(
            f"attributes has shape {tuple(x.shape)}, but {(len(z), len(criterion.v))} is needed. "
            "Give a row for each score, and set n_attributes to the number of columns."
        )
    pull = (x * criterion.v.to(z)).sum(1)  # autocast would take a matrix product to half precision
    require(pull.isfinite(), pull, "attributes · v", "Give finite attributes.")
    return criterion.a.to(z) + criterion.g.to(z) * z + pull
