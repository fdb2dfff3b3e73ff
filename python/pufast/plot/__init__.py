"""Pictures of PU models, and a report that gathers them.

Each picture is drawn on ``ax``, or on a new pyplot figure, and returns its axes.
"""

from pufast.plot._models import decision_boundary, density_ratio_weights, prior_sweep, propensity
from pufast.plot._page import report
from pufast.plot._scores import precision_recall_curve, roc_curve, score_distributions

__all__ = [
    "decision_boundary",
    "density_ratio_weights",
    "precision_recall_curve",
    "prior_sweep",
    "propensity",
    "report",
    "roc_curve",
    "score_distributions",
]
