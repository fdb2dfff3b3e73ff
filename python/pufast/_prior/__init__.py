"""Estimates of the class prior."""

from pufast._prior.choice import Prior, PriorChoice, warn_of_assumed_randomness
from pufast._prior.estimation import estimate_prior
from pufast._prior.methods import METHODS
from pufast._prior.result import PriorEstimate

# Released pickles name PriorEstimate and estimate_prior as this module's.
__all__ = [
    "METHODS",
    "Prior",
    "PriorChoice",
    "PriorEstimate",
    "estimate_prior",
    "warn_of_assumed_randomness",
]
