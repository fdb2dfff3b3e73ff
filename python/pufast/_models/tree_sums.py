"""A sum of decision trees, as plain arrays that our own kernel reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from pufast import _core
from pufast._backend import Backend
from pufast._backend.cpu import core_matrix
from pufast._data.arrays import refuse_non_finite
from pufast._models.contributions import Contributions, Credit
from pufast._models.functions import DecisionFunction
from pufast._utils.links import log_sigmoid
from pufast._utils.typing import Array, Floats, Names, Table

Dumped: TypeAlias = dict[str, Any]
"""A tree or a node in the JSON of LightGBM's ``dump_model``."""


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees in one numbering, as in ``cpp/forest.hpp``, which checks them."""

    roots: Array
    column: Array
    children: Array
    value: Floats
    missing_left: Array
    set_starts: Array
    sets: Array
    counts: Array | None = None
    """The training rows at each node. Old models lack them."""

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"counts": None} | state)

    def _checked(self) -> _core.CheckedForest:
        nodes = self.column, self.children, self.value, self.missing_left
        return _core.CheckedForest(self.roots, *nodes, self.set_starts, self.sets)

    def scores(self, table: Table, threads: int) -> Floats:
        return self._checked().scores(core_matrix(table), threads)

    def contributions(self, table: Table, credit: Credit, threads: int) -> Contributions:
        """Along each row's paths. Without ``counts``, both sides of a split weigh the same."""
        counts = np.zeros(len(self.column), np.uint32) if self.counts is None else self.counts
        used, terms, constant = self._checked().contributions(core_matrix(table), counts, threads)
        return Contributions(credit.of_columns(used).summed(terms), constant)


@dataclass(frozen=True)
class TreeFunction(DecisionFunction):
    forest: Forest
    intercept: float
    importances: Floats
    """How far the splits on each column lowered the training risk."""

    coded: ClassVar[bool] = True

    @classmethod
    def constant(cls, score: float, width: int) -> "TreeFunction":
        forest, gains = read_trees([], 1.0, width)
        return cls(forest, score, gains)

    def __call__(self, backend: Backend, table: Table, names: Names | None) -> Array:
        refuse_non_finite(backend, table, allow_nan=True, names=names)
        scores = self.forest.scores(backend.to_host(table), backend.threads)
        return backend.to_device(scores + self.intercept)

    def contributions(self, host: Backend, table: Table, credit: Credit) -> Contributions:
        return self.forest.contributions(table, credit, host.threads).plus(self.intercept)


@dataclass(frozen=True)
class GapFunction(DecisionFunction):
    """The log-odds of a propensity that follows the trees' probability. Only old files have it."""

    trees: TreeFunction
    level: float
    gap: float

    coded: ClassVar[bool] = True

    def __call__(self, backend: Backend, table: Table, names: Names | None) -> Array:
        return self.level + self.gap * log_sigmoid(backend.xp, self.trees(backend, table, names))


def _words(categories: str) -> list[int]:
    bits = sum(1 << int(code) for code in categories.split("||"))
    return [bits >> shift & 0xFFFFFFFF for shift in range(0, bits.bit_length(), 32)]


def _rows_of(node: Dumped) -> int:
    return int(node.get("internal_count") or node.get("leaf_count", 0))


def read_trees(trees: Iterable[Dumped], factor: float, width: int) -> tuple[Forest, Floats]:
    """The trees of LightGBM's ``dump_model``, their leaves scaled; and each column's gain."""
    nodes = [tree["tree_structure"] for tree in trees]
    roots, gains = np.arange(len(nodes), dtype=np.int32), np.zeros(width)
    records: list[tuple[int, int, float, bool, int]] = []
    sets: list[int] = []
    for node in nodes:  # it grows, so that children follow their parents
        if "split_feature" not in node:
            records.append((-1, 0, factor * node["leaf_value"], False, len(sets)))
            continue
        left, right = node["left_child"], node["right_child"]
        by_category = node["decision_type"] == "=="
        # Where training saw no gap LightGBM would read one as 0. It joins the majority instead.
        learned = node["missing_type"] == "NaN"
        missing_left = node["default_left"] if learned else _rows_of(left) > _rows_of(right)
        threshold = 0.0 if by_category else node["threshold"]
        records.append((node["split_feature"], len(nodes), threshold, missing_left, len(sets)))
        sets += _words(str(node["threshold"])) if by_category else []
        gains[node["split_feature"]] += factor * node["split_gain"]
        nodes += [left, right]
    column, child, value, missing, starts = np.array(records, float).reshape(-1, 5).T
    forest = Forest(
        roots,
        column.astype(np.int32),
        np.column_stack([child, child + 1]).astype(np.int32),
        value.copy(),
        missing.astype(np.uint8),
        np.append(starts, len(sets)).astype(np.int32),
        np.array(sets, np.uint32),
        np.array([*map(_rows_of, nodes)], np.uint32),
    )
    return forest, gains
