"""Estimators of a target density over a source density, from a sample of each."""

from pufast.density_ratio._kliep import KLIEP
from pufast.density_ratio._kmm import KMM
from pufast.density_ratio._ulsif import ULSIF

__all__ = ["KLIEP", "KMM", "ULSIF"]
