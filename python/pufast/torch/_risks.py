"""The unbiased and the non-negative PU risks."""

import numpy as np
import torch
from torch import Tensor, nn

from pufast._backend import HOST
from pufast._data.params import check_flag, check_number
from pufast._data.ranking import cut_at_share
from pufast._solvers.minibatch import POSITIVES_SEEN
from pufast.torch._batch import Batch, PerRow, PULoss, check_loss, checked_prior, reported


class Correction(nn.Module):
    """The clipped risk, with the gradient of the unbiased one or of the correction step."""

    average: Tensor
    count: Tensor

    def __init__(
        self, owner: PULoss, beta: float = 0, discount: float = 1, momentum: float | str = "auto"
    ) -> None:
        super().__init__()
        self.beta = check_number("beta", beta, ends="[)")
        self.discount = check_number("discount", discount, 0, 1, "[]")
        self.momentum: float | None = 0.0 if owner.labeled_share is None else None
        if momentum != "auto":
            self.momentum = check_number("momentum", momentum, 0, 1, "[)", also="'auto'")
        self.register_buffer("average", torch.zeros(()))
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))

    def forward(self, batch: Batch, prior: float, positive: Tensor, negative: Tensor) -> Tensor:
        judged, momentum = negative.detach(), self.momentum
        if momentum != 0 and self.training and negative.requires_grad:
            rows = int((batch.unlabeled > 0).sum())
            rate = min(1, prior * rows / POSITIVES_SEEN) if momentum is None else 1 - momentum
            self.count += 1
            rate = max(rate, 1 / int(self.count))
            judged = rate * judged + (1 - rate) * self.average.to(judged)
            self.average.copy_(judged.nan_to_num(0, 0, 0))
        step = torch.where(judged >= -self.beta, positive + negative, -self.discount * negative)
        return reported(positive + negative.clamp(min=0), step)


def total_risk(
    correction: Correction | None, batch: Batch, prior: float, positive: Tensor, negative: Tensor
) -> Tensor:
    """The unbiased risk, or with a correction the non-negative one."""
    if correction is None:
        return positive + negative
    return correction(batch, prior, positive, negative)


class UPULoss(PULoss):
    """The unbiased PU risk (du Plessis, Niu and Sugiyama 2014). A network can drive it below 0.

    Call it as ``criterion(scores, labels, weight=None)``: the network's raw outputs, 1 for a known
    positive and 0 for an unlabeled row, and weights that count as repeated rows.

    Parameters
    ----------
    prior : float
        P(y=1) in the population.
    loss : {"logistic", "squared", "double-hinge", "sigmoid", "ramp"}, default="logistic"
    scenario : {"censoring", "case-control"}, default="censoring"
    labeled_share : float, optional
        The labeled rows' share of the whole table, to which each batch is reweighted. Give it
        wherever positives are oversampled, as by `PUBatchSampler`. By default it is the batch's.
    """

    prior: float

    def __init__(
        self,
        prior: float,
        *,
        loss: str = "logistic",
        scenario: str = "censoring",
        labeled_share: float | None = None,
    ) -> None:
        super().__init__(checked_prior(prior), scenario, labeled_share)
        self.loss = check_loss(loss)
        self.correction: Correction | None = None

    def forward(self, scores: Tensor, labels: PerRow, weight: PerRow | None = None) -> Tensor:
        batch = self._batch(scores, labels, weight)
        return total_risk(self.correction, batch, self.prior, *batch.risks(self.loss, self.prior))


class NNPULoss(UPULoss):
    """The PU risk with its estimate N of the negatives' loss clipped at 0 (Kiryo et al. 2017).

    The value is always the clipped risk. The gradient is that of the unbiased risk or, where
    N < -beta, that of the correction step.

    Parameters
    ----------
    prior, loss, scenario, labeled_share
        As in `UPULoss`.
    beta : float, default=0
        How far below 0 N may go before the correction step is taken.
    discount : float, default=1
        The correction step descends on -discount * N.
    momentum : float in [0, 1) or "auto", default="auto"
        The step is chosen by a running mean of N with this momentum; 0 is the published rule. A
        batch with few hidden positives has N < 0 by chance, and correcting that costs recall. So
        if ``labeled_share`` is given, "auto" averages over enough batches to hold 32 positives.
    """

    def __init__(
        self,
        prior: float,
        *,
        loss: str = "logistic",
        beta: float = 0.0,
        discount: float = 1.0,
        momentum: float | str = "auto",
        scenario: str = "censoring",
        labeled_share: float | None = None,
    ) -> None:
        super().__init__(prior, loss=loss, scenario=scenario, labeled_share=labeled_share)
        self.correction = Correction(self, beta, discount, momentum)


class PUSBLoss(UPULoss):
    """The logistic PU risk, for a ranking that `threshold` cuts (Kato, Teshima and Honda 2019).

    Parameters
    ----------
    prior, scenario, labeled_share
        As in `UPULoss`.
    non_negative : bool, default=True
        Take nnPU's correction step.
    """

    def __init__(
        self,
        prior: float,
        *,
        non_negative: bool = True,
        scenario: str = "censoring",
        labeled_share: float | None = None,
    ) -> None:
        super().__init__(prior, scenario=scenario, labeled_share=labeled_share)
        self.correction = Correction(self) if check_flag("non_negative", non_negative) else None

    def threshold(self, scores: Tensor, labels: PerRow, weight: PerRow | None = None) -> float:
        """The score that a share ``prior`` of the population exceeds. Give it all the rows."""
        batch = self._batch(scores, labels, weight)
        z, population = (v.detach().cpu().double().numpy() for v in (batch.z, batch.population))
        if not population.any() or np.isnan(z).any():
            raise ValueError(
                "There is no unlabeled row to set the threshold on, or a score is NaN. Give the "
                "trained network's scores of all the training rows."
            )
        return cut_at_share(HOST, z, population, self.prior)
