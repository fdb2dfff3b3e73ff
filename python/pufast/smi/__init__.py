"""Squared-loss mutual information between the columns and the true class, from PU data.

All three functions assume that positives were labeled at random (Sakai, Niu and Sugiyama 2021).
"""

from pufast.smi._estimate import estimate_smi
from pufast.smi._independence import IndependenceTest, independence_test
from pufast.smi._ranking import FeatureRanking, rank_features

__all__ = [
    "FeatureRanking",
    "IndependenceTest",
    "estimate_smi",
    "independence_test",
    "rank_features",
]
