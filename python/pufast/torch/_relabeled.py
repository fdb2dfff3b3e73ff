"""The second stages of the two methods that first learn which rows are labeled."""

import torch
from torch import Tensor

from pufast._classifiers.pgpu import relabel
from pufast._data.params import check_number
from pufast.torch._batch import (
    PerRow,
    PULoss,
    checked_prior,
    cross_entropy,
    normalized,
    per_row,
    require,
)


class WPULoss(PULoss):
    """Cross-entropy, with each unlabeled row counted partly as a positive (Elkan and Noto 2008).

    Call it as ``criterion(scores, labels, weight=None, labeling_scores=...)``. The last are the
    log-odds that each row is labeled, from a first model that did not train on that row.

    Parameters
    ----------
    prior, scenario, labeled_share
        As in `UPULoss`.
    """

    prior: float

    def __init__(
        self, prior: float, *, scenario: str = "censoring", labeled_share: float | None = None
    ) -> None:
        super().__init__(checked_prior(prior), scenario, labeled_share)

    def forward(
        self,
        scores: Tensor,
        labels: PerRow,
        weight: PerRow | None = None,
        *,
        labeling_scores: PerRow,
    ) -> Tensor:
        batch = self._batch(scores, labels, weight)
        log_odds = per_row(labeling_scores, batch.z, "labeling_scores").detach()
        require(~log_odds.isnan(), log_odds, "labeling_scores", "Give the row's log-odds.")
        # `hidden_probability`, on the scores' device and for a batch that may lack either side.
        positives = self.prior if self.censoring else batch.share + self.prior * (1 - batch.share)
        c = (batch.share / positives).clamp(1e-12, 1)
        hidden = (1 - c) / c * log_odds.clamp(max=50).exp()
        return batch.population_loss(torch.maximum(batch.label, hidden.clamp(max=1)))


class PGPULoss(PULoss):
    """Cross-entropy on the rows whose class their gap makes clear (He, Liu, Webb and Tao 2018).

    Call it as ``criterion(scores, labels, weight=None, gap=...)``. A row's gap is
    2 P(labeled | x) - 1, and ``weight`` takes the kept rows' weights from kernel mean matching.
    Labeled rows and rows with a gap above 0 are positive, unlabeled rows at or below the boundary
    are negative, and the rest are dropped. The scenario enters through the gaps and the weights.

    Parameters
    ----------
    boundary : float in [-1, 0]
    labeled_share : float, optional
        As in `UPULoss`, but of the weights that are given here.
    """

    def __init__(self, boundary: float, *, labeled_share: float | None = None) -> None:
        super().__init__(None, "censoring", labeled_share)
        self.boundary = check_number("boundary", boundary, -1, 0, "[]")

    def forward(
        self, scores: Tensor, labels: PerRow, weight: PerRow | None = None, *, gap: PerRow
    ) -> Tensor:
        batch = self._batch(scores, labels, weight)
        gap = per_row(gap, batch.z, "gap")
        require(gap.abs() <= 1, gap, "gap", "Give 2 P(labeled | x) - 1, which is in [-1, 1].")
        positive, negative = relabel(batch.label, gap, self.boundary)
        kept = normalized(batch.table * (positive | negative))
        return (kept * cross_entropy(batch.z, positive.to(kept.dtype))).sum()
