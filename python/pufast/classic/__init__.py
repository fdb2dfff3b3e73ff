"""The classic PU methods: costs, reliable negatives, bagging and centroids."""

from pufast.classic._bagging import BaggingPUClassifier
from pufast.classic._biased import BiasedSVMClassifier, WeightedLogisticClassifier
from pufast.classic._centroid import CentroidClassifier
from pufast.classic._two_step import TwoStepClassifier

__all__ = [
    "BaggingPUClassifier",
    "BiasedSVMClassifier",
    "CentroidClassifier",
    "TwoStepClassifier",
    "WeightedLogisticClassifier",
]
