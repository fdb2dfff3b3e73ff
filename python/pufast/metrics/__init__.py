"""Estimates of how well a model finds the true classes, from positive and unlabeled rows alone."""

from pufast.metrics._curves import (
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)
from pufast.metrics._predictions import (
    accuracy_score,
    f1_score,
    lee_liu_score,
    precision_score,
    recall_score,
)
from pufast.metrics._scorers import make_scorer

__all__ = [
    "accuracy_score",
    "average_precision_score",
    "f1_score",
    "lee_liu_score",
    "make_scorer",
    "precision_recall_curve",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
]
