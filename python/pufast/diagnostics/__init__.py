"""Checks of how far a PU model's assumptions and answers can be trusted."""

from pufast.diagnostics._sweep import sweep_prior

__all__ = ["sweep_prior"]
