"""How the columns of a table of numbers stand to the user's columns."""

from dataclasses import dataclass

import numpy as np

from pufast._data.cells import NUMBERS
from pufast._data.encoder import Encoder, naming
from pufast._utils.typing import Array, Names, Positions
from pufast._utils.warn import listed


@dataclass(frozen=True)
class TableForm:
    encoder: Encoder | None
    """None if the table has the user's columns, all of them plain numbers."""
    coded: bool
    """Whether a category is one column of codes, and not one-hot."""
    columns: int
    """How many the user gave."""
    names: Names | None
    """Of those."""

    @property
    def origin(self) -> Positions:
        """For each column, the position of the user's."""
        if self.encoder is None:
            return np.arange(self.columns)
        return self.encoder.coded_origin if self.coded else self.encoder.origin

    @property
    def is_word(self) -> Array:
        """A mask of the columns that are words of free text."""
        if self.encoder is None:
            return np.zeros(self.columns, bool)
        return self.encoder.is_word(self.coded)

    @property
    def categorical(self) -> tuple[int, ...]:
        """The columns that hold the codes of categories."""
        return self.encoder.categorical if self.encoder is not None and self.coded else ()

    @property
    def quantities(self) -> Positions:
        """`origin`, but -1 unless the user's column holds plain numbers."""
        if self.encoder is None:
            return self.origin
        plain = np.array([feature.kind == NUMBERS for feature in self.encoder.features])
        return np.where(plain[self.origin], self.origin, -1)

    def named(self, columns: Positions) -> str:
        """For a message, as in "columns 'age' and 'income'"."""
        labels = [naming(self.names, at)[1] for at in np.unique(self.origin[columns]).tolist()]
        return f"column{'s' * (len(labels) > 1)} {listed(labels)}"
