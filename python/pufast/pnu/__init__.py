"""Learning from known positives, unlabeled rows, and any number of known negatives."""

from pufast.pnu._auc import AUCClassifier
from pufast.pnu._pnu import PNUClassifier

__all__ = ["AUCClassifier", "PNUClassifier"]
