"""What every method returns: the share of positives among the unlabeled rows, and its doubt."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from pufast._utils.typing import Floats


@dataclass(frozen=True)
class Share:
    """An estimate, and a mixture of normal distributions for where the truth may lie."""

    value: float
    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def normal(cls, value: float, variance: float) -> "Share":
        return cls(value, np.ones(1), np.array([min(value, 1.0)]), np.array([variance]))

    def quantile(self, level: float, noise: float = 0.0) -> float:
        """Within [0, 1], once the variance ``noise`` is added."""
        deviations = np.sqrt(self.variances + noise + 1e-24)

        def excess(share: float) -> float:
            return float(self.weights @ ndtr((share - self.means) / deviations)) - level

        if excess(0.0) >= 0:
            return 0.0
        return 1.0 if excess(1.0) <= 0 else float(brentq(excess, 0.0, 1.0, xtol=1e-14))


def counting_variance(share: Floats | float, rows: float) -> Floats:
    """Of a share of some rows. None or all of them is still uncertain by about one."""
    return np.maximum(share * (1 - share), 1 / rows) / rows
