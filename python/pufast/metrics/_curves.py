"""Metrics of scores, over every threshold."""

import numpy as np

from pufast._data.params import check_flag
from pufast._data.ranking import roc_auc, weights_at_or_above
from pufast._prior import PriorEstimate
from pufast._utils.typing import Floats, Given
from pufast.metrics._rows import LabeledRows, bounded, documented


def _shares_above(rows: LabeledRows, y_score: Given) -> tuple[Floats, Floats, Floats]:
    """The distinct scores, falling, and the positives' and the population's shares down to each."""
    counted = rows.positives + rows.population > 0
    thresholds, recall, share = weights_at_or_above(
        np, rows.scores(y_score)[counted], rows.positives[counted], rows.population[counted]
    )
    return thresholds, recall / recall[-1], share / share[-1]


def _precisions(
    rows: LabeledRows, y_score: Given, prior: float | PriorEstimate, clip: bool
) -> tuple[Floats, Floats, Floats]:
    thresholds, recall, share = _shares_above(rows, y_score)
    # Under case-control the top rows may all be labeled ones, with none of M among them.
    precision = np.divide(
        rows.prior(prior) * recall, share, out=np.ones(len(share)), where=share > 0
    )
    return np.minimum(precision, 1) if check_flag("clip", clip) else precision, recall, thresholds


@documented
def roc_curve(
    y: Given,
    y_score: Given,
    *,
    prior: float | PriorEstimate,
    scenario: str = "censoring",
    pos_label: object = None,
    sample_weight: Given = None,
    propensity: Given = None,
    clip: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """The ROC curve of the true classes. With ``clip`` it also never turns back.

    Parameters
    ----------
    (y, y_score, prior, shared, clip)

    Returns
    -------
    fpr, tpr, thresholds : arrays
        The rates of calling positive the scores at or above each threshold. The thresholds fall,
        from infinity.
    """
    rows = LabeledRows(y, scenario, pos_label, sample_weight, propensity)
    prior, (thresholds, recall, share) = rows.prior(prior), _shares_above(rows, y_score)
    false = np.append(0.0, (share - prior * recall) / (1 - prior))
    if check_flag("clip", clip):
        false = false.clip(0, 1)
        # Either envelope alone would push the whole curve to one side.
        false = (np.maximum.accumulate(false) + np.minimum.accumulate(false[::-1])[::-1]) / 2
    return false, np.append(0.0, recall), np.append(np.inf, thresholds)


@documented
def roc_auc_score(
    y: Given,
    y_score: Given,
    *,
    prior: float | PriorEstimate,
    scenario: str = "censoring",
    pos_label: object = None,
    sample_weight: Given = None,
    propensity: Given = None,
    clip: bool = True,
) -> float:
    """The chance that a positive outranks a negative, where a tie counts a half.

    Parameters
    ----------
    (y, y_score, prior, shared, clip)
    """
    rows = LabeledRows(y, scenario, pos_label, sample_weight, propensity)
    prior = rows.prior(prior)
    area = roc_auc(np, rows.scores(y_score), rows.positives, rows.population)
    return bounded("the ROC AUC", (area - prior / 2) / (1 - prior), clip)


@documented
def precision_recall_curve(
    y: Given,
    y_score: Given,
    *,
    prior: float | PriorEstimate,
    scenario: str = "censoring",
    pos_label: object = None,
    sample_weight: Given = None,
    propensity: Given = None,
    clip: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """The precision and recall of the true classes at each threshold.

    Parameters
    ----------
    (y, y_score, prior, shared, clip)

    Returns
    -------
    precision, recall, thresholds : arrays
        Of calling positive the scores at or above each threshold. The thresholds rise, and a last
        point, of precision 1 and recall 0, has none.
    """
    rows = LabeledRows(y, scenario, pos_label, sample_weight, propensity)
    precision, recall, thresholds = _precisions(rows, y_score, prior, clip)
    return np.append(precision[::-1], 1.0), np.append(recall[::-1], 0.0), thresholds[::-1]


@documented
def average_precision_score(
    y: Given,
    y_score: Given,
    *,
    prior: float | PriorEstimate,
    scenario: str = "censoring",
    pos_label: object = None,
    sample_weight: Given = None,
    propensity: Given = None,
    clip: bool = True,
) -> float:
    """The area under `precision_recall_curve`, in steps: the mean precision at the positives.

    Parameters
    ----------
    (y, y_score, prior, shared, clip)
    """
    rows = LabeledRows(y, scenario, pos_label, sample_weight, propensity)
    precision, recall, _ = _precisions(rows, y_score, prior, clip)
    return bounded("average precision", float(precision @ np.diff(recall, prepend=0.0)), clip)
