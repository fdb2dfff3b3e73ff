"""The classic PU methods: costs, reliable negatives, bagging and centroids."""

import typing as _typing

from pufast import _methods

if _typing.TYPE_CHECKING:
    from pufast.classic._bagging import BaggingPUClassifier as BaggingPUClassifier
    from pufast.classic._biased import BiasedSVMClassifier as BiasedSVMClassifier
    from pufast.classic._biased import WeightedLogisticClassifier as WeightedLogisticClassifier
    from pufast.classic._centroid import CentroidClassifier as CentroidClassifier
    from pufast.classic._two_step import TwoStepClassifier as TwoStepClassifier

__all__ = list(_methods.exported_by(__name__))
globals().update(
    {name: _methods.load(home) for name, home in _methods.exported_by(__name__).items()}
)
