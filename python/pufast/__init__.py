"""Fast positive-unlabeled learning."""

from pufast import datasets, density_ratio, diagnostics, metrics, ops
from pufast._classifiers.auto import AutoPUClassifier
from pufast._classifiers.nnpu import NNPUClassifier
from pufast._classifiers.pgpu import PGPUClassifier
from pufast._classifiers.pusb import PUSBClassifier
from pufast._classifiers.sarpu import SARPUClassifier
from pufast._classifiers.upu import UPUClassifier
from pufast._classifiers.wpu import WPUClassifier
from pufast._config import __version__, show_config
from pufast._prior import estimate_prior
from pufast._saving import load, save

__all__ = [
    "AutoPUClassifier",
    "NNPUClassifier",
    "PGPUClassifier",
    "PUSBClassifier",
    "SARPUClassifier",
    "UPUClassifier",
    "WPUClassifier",
    "__version__",
    "datasets",
    "density_ratio",
    "diagnostics",
    "estimate_prior",
    "load",
    "metrics",
    "ops",
    "save",
    "show_config",
]
