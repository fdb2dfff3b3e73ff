"""The types of the arguments that every method shares, as users may give them."""

from collections.abc import Iterable, Mapping
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from pufast._utils.typing import Given

Splits: TypeAlias = Iterable[tuple[ArrayLike, ArrayLike]]
"""The positions of each split's training rows, and of its held-out rows."""


class Splitter(Protocol):
    def split(self, X: Given, y: Given, groups: Given, /) -> Splits: ...


Folds: TypeAlias = int | Splitter | Splits
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
TextColumns: TypeAlias = str | int | Iterable[str | int] | None
MissingValues: TypeAlias = str | float | Iterable[str | float] | None
ModelParams: TypeAlias = Mapping[str, float] | None
