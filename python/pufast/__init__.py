"""Fast positive-unlabeled learning."""

from pufast import datasets, ops
from pufast._classifiers.nnpu import NNPUClassifier
from pufast._classifiers.pusb import PUSBClassifier
from pufast._classifiers.sarpu import SARPUClassifier
from pufast._classifiers.upu import UPUClassifier
from pufast._classifiers.wpu import WPUClassifier
from pufast._prior import estimate_prior

__all__ = [
    "NNPUClassifier",
    "PUSBClassifier",
    "SARPUClassifier",
    "UPUClassifier",
    "WPUClassifier",
    "datasets",
    "estimate_prior",
    "ops",
]
