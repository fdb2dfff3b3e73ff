"""Checks of how far a PU model's assumptions and answers can be trusted."""

from pufast.diagnostics._labeling import check_random_labeling
from pufast.diagnostics._sweep import sweep_prior

__all__ = ["check_random_labeling", "sweep_prior"]
