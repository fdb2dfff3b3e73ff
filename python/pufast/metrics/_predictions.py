"""Metrics of predicted classes.

All follow from the prior and two shares that are predicted positive: that of the labeled rows,
which is the recall, and that of the population.
"""

from pufast._prior import PriorEstimate
from pufast._utils.typing import Given
from pufast.metrics._rows import LabeledRows, bounded, documented


@documented
def recall_score(
    y: Given,
    y_pred: Given,
    *,
    scenario: str = "censoring",
    pos_label: object = None,
    sample_weight: Given = None,
    propensity: Given = None,
) -> float:
    """The share of all positives that are predicted positive. It needs no prior.

    Parameters
    ----------
    (y, y_pred, shared)
    """
    rows = LabeledRows(y, scenario, pos_label, sample_weight, propensity)
    return rows.shares(y_pred)[0]


@documented
def precision_score(
    y: Given,
    y_pred: Given,
    *,
    prior: float | PriorEstimate,
    scenario: str = "censoring",
    pos_label: object = None,
    sample_weight: Given = None,
    propensity: Given = None,
    clip: bool = True,
) -> float:
    """The share of the predicted positives that are positive, and 0 if there are none.

    Parameters
    ----------
    (y, y_pred, prior, shared, clip)
    """
    rows = LabeledRows(y, scenario, pos_label, sample_weight, propensity)
    prior, (recall, share) = rows.prior(prior), rows.shares(y_pred)
    return bounded("precision", prior * recall / share if share else 0.0, clip)


@documented
def f1_score(
    y: Given,
    y_pred: Given,
    *,
    prior: float | PriorEstimate,
    scenario: str = "censoring",
    pos_label: object = None,
    sample_weight: Given = None,
    propensity: Given = None,
    clip: bool = True,
) -> float:
    """The harmonic mean of precision and recall, and 0 if nothing is predicted positive.

    Parameters
    ----------
    (y, y_pred, prior, shared, clip)
    """
    rows = LabeledRows(y, scenario, pos_label, sample_weight, propensity)
    prior, (recall, share) = rows.prior(prior), rows.shares(y_pred)
    return bounded("F1", 2 * prior * recall / (prior + share) if share else 0.0, clip)


@documented
def accuracy_score(
    y: Given,
    y_pred: Given,
    *,
    prior: float | PriorEstimate,
    scenario: str = "censoring",
    pos_label: object = None,
    sample_weight: Given = None,
    propensity: Given = None,
    clip: bool = True,
) -> float:
    """The share of the population whose true class is predicted.

    Parameters
    ----------
    (y, y_pred, prior, shared, clip)
    """
    rows = LabeledRows(y, scenario, pos_label, sample_weight, propensity)
    prior, (recall, share) = rows.prior(prior), rows.shares(y_pred)
    return bounded("accuracy", 1 - prior * (1 - 2 * recall) - share, clip)


@documented
def lee_liu_score(
    y: Given,
    y_pred: Given,
    *,
    scenario: str = "censoring",
    pos_label: object = None,
    sample_weight: Given = None,
    propensity: Given = None,
) -> float:
    """Precision times recall, over the prior, which it does not need (Lee and Liu 2003).

    Guessing scores at most 1, and a perfect classifier 1 / prior.

    Parameters
    ----------
    (y, y_pred, shared)
    """
    rows = LabeledRows(y, scenario, pos_label, sample_weight, propensity)
    recall, share = rows.shares(y_pred)
    return recall**2 / share if share else 0.0
