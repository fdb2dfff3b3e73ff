"""Which rows each tree, and each fold of a smooth model, does not see."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pufast._data.folds import deal
from pufast._data.pu_labels import PULabels
from pufast._utils.typing import Array, Positions

TRAINS, HELD_OUT = 1, 2  # as in cpp/bagged.hpp; 0 is neither
_PARTS = 40  # at least; enough that two rows are seldom always held out together
# Of each eight trees three hold a part out, so a tree sees as many rows as a bootstrap would show.
_ROUND, _HELD = 8, 3


@dataclass(frozen=True)
class Holdout:
    """The rows fall into parts, and a model trains on, or holds out, whole parts."""

    part: Array
    folds: Array
    """For each fold, its use of each part."""
    dealt: bool
    """Whether the parts were dealt at random, so that any of them may be held out together."""

    @classmethod
    def deal(
        cls, labels: PULabels, units: Positions | None, count: int, rng: np.random.Generator
    ) -> "Holdout":
        """``count`` folds, in which the rows of a unit stay together."""
        part = deal(*labels.present(), units, count * -(-_PARTS // count), rng)
        parts = part.max() + 1
        held = np.arange(parts) % count == np.arange(min(count, parts))[:, None]
        return cls(part, np.where(held, HELD_OUT, TRAINS).astype(np.uint8), True)

    @classmethod
    def of_splits(cls, splits: Iterable[tuple[Array, Array]]) -> "Holdout":
        """A part is the rows that every split treats alike."""
        uses = np.array([np.where(test, HELD_OUT, TRAINS * train) for train, test in splits])
        folds, part = np.unique(uses.astype(np.uint8), return_inverse=True, axis=1)
        return cls(part.ravel().astype(np.int32), np.ascontiguousarray(folds), False)

    @property
    def scored(self) -> Array:
        """A mask of the rows that are ever held out."""
        return (self.folds == HELD_OUT).any(axis=0)[self.part]

    def plan(self, trees: int, rng: np.random.Generator) -> Array:
        """For at least so many trees, each one's use of each part.

        Every row is held out by equally many, so labeled and unlabeled rows get equally noisy
        scores. Otherwise a count of the hidden positives that is made from them would be biased.
        """
        if not self.dealt:
            return np.tile(self.folds, (-(-trees // len(self.folds)), 1))
        rounds, parts = -(-trees // _ROUND), self.folds.shape[1]
        places = rng.permuted(np.tile(np.arange(parts), (rounds, 1, 1)), axis=2)
        held = (places + np.arange(_ROUND)[:, None]) % _ROUND < _HELD
        return np.where(held, HELD_OUT, TRAINS).astype(np.uint8).reshape(-1, parts)
