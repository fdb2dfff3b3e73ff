"""What an ensemble makes of a table without its labels, for many fits to share."""

from dataclasses import dataclass, replace

from pufast._models.ensemble.bins import Bins
from pufast._models.ensemble.features import SmoothFeatures
from pufast._models.nystrom import Nystrom
from pufast._utils.typing import Array, Table


@dataclass(frozen=True)
class Prepared:
    """Three forms of the rows, each after the means of making it."""

    bins: Bins
    binned: Array
    features: SmoothFeatures
    smooth: Table
    nystrom: Nystrom
    kernel: Array

    def take(self, rows: Array) -> "Prepared":
        return replace(
            self, binned=self.binned[rows], smooth=self.smooth[rows], kernel=self.kernel[rows]
        )
