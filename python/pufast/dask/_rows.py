"""Tables and per-row vectors on a cluster, which take the part of NumPy that the methods use.

Arithmetic, masks and slices only extend a recipe. A sum, or a request for some rows, is a pass.

They are not `dask.array`s, because a recipe is one task for each partition. A pass or a masked
reduction through `dask.array` takes up to twice as long. Plain arithmetic takes about as long, or
less on a few long partitions, but it feeds those steps and so must be in their recipes. A recipe
also works through a partition in blocks, so that kernel features need not fit in memory, and it
can be sliced after a mask, where a Dask array no longer knows its chunks' sizes.
"""

from __future__ import annotations

import operator
import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, NoReturn, TypeAlias, TypeGuard, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from pufast._data.frames import rows_of
from pufast._utils.typing import Array, Positions, Table
from pufast.dask._blocks import Block, stack
from pufast.dask._cluster import Partitions
from pufast.dask._recipes import Here, Merge, Node, Result

_Tally: TypeAlias = list[tuple[int, int]]
"""Partitions in order, each with a count of its rows."""


def _whole_span(here: Here) -> range:
    return range(here.start, here.start + here.size)


def _selected_span(here: Here, key: str, starts: Positions, mask: Array) -> range:
    before = here.passed.get(key, 0)
    here.passed[key] = after = before + int(np.count_nonzero(mask))
    return range(starts[here.partition] + before, starts[here.partition] + after)


def _count(mask: Array, here: Here) -> _Tally:
    return [(here.partition, int(np.count_nonzero(mask)))]


def _tally(first: _Tally, second: _Tally) -> _Tally:
    if first[-1][0] != second[0][0]:
        return first + second
    return [*first[:-1], (first[-1][0], first[-1][1] + second[0][1]), *second[1:]]


def _positions(span: range) -> Positions:
    return np.arange(span.start, span.stop)


class RowLayout:
    """The rows that a value has entries for: all of a table's, or those that a mask selects."""

    def __init__(self, partitions: Partitions, mask: ClusterRows | None = None) -> None:
        self.partitions, self.mask = partitions, None if mask is None else mask.node

    @cached_property
    def sizes(self) -> Positions:
        """The rows in each partition. For a selection this takes a pass."""
        if self.mask is None:
            return self.partitions.sizes
        counts = self.partitions.reduce(Node(_count, (self.mask, Here)), _tally)
        return np.array([count for _, count in counts])

    @cached_property
    def span(self) -> Node:
        """The range of each block's positions among these rows."""
        if self.mask is None:
            return Node(_whole_span, (Here,))
        starts = np.cumsum(self.sizes) - self.sizes
        return Node(_selected_span, (Here, uuid.uuid4().hex, starts, self.mask))

    def generate(self, function: Callable[..., Array], *arguments: object) -> ClusterRows:
        """The values that ``function(span, *arguments)`` gives."""
        meta = function(range(0), *arguments)
        return ClusterRows(self, Node(function, (self.span, *arguments), meta))

    def positions(self) -> ClusterRows:
        return self.generate(_positions)


def _unless_empty(
    function: Callable[..., Result], otherwise: Result, first: Block, *others: object
) -> Result:
    return otherwise if 0 in first.shape else function(first, *others)


def on_cluster(values: object) -> TypeGuard[ClusterRows]:
    """After `isinstance`, mypy would skip the branch: to it no `Array` can be of this class."""
    return isinstance(values, ClusterRows)


def _node(
    function: Callable[..., object], arguments: tuple[object, ...], meta: Table | None
) -> tuple[RowLayout, Node]:
    layouts = [each.layout for each in arguments if on_cluster(each)]
    if any(layout.partitions is not layouts[0].partitions for layout in layouts):
        raise ValueError("Values of two tables cannot be combined row by row.")
    given = [each.node if on_cluster(each) else each for each in arguments]
    return layouts[0], Node(function, given, meta)


def apply(
    function: Callable[..., Table], *arguments: object, meta: Table | None = None
) -> ClusterRows:
    """``function`` of each block. Given its ``meta``, it never sees an empty first argument."""
    if meta is None:
        meta = function(*(each.meta if on_cluster(each) else each for each in arguments))
    else:
        function = partial(_unless_empty, function, meta)
    return ClusterRows(*_node(function, arguments, meta))


def reduce(
    function: Callable[..., Result],
    merge: Merge[Result],
    *arguments: object,
    only: Iterable[int] | None = None,
) -> Result:
    """A pass: ``function`` of each block whose first argument has rows, merged. None if none."""
    layout, node = _node(partial(_unless_empty, function, None), arguments, None)
    return layout.partitions.reduce(node, merge, only)


def _call(values: Table, method: str, *arguments: object) -> Table:
    return getattr(values, method)(*arguments)


def _assigned(values: Array, key: Array | int, new: Array | float) -> Array:
    values = values.copy()
    values[key] = new
    return values


def _wanted(values: Table, span: range, positions: Positions) -> list[Table]:
    low, high = np.searchsorted(positions, [span.start, span.stop])
    return [rows_of(values, positions[low:high] - span.start)] if high > low else []


def _sum_and_wanted(
    values: Table,
    span: range,
    positions: Positions,
    function: Callable[..., Array],
    *others: object,
) -> tuple[Array, list[Table]]:
    return function(values, *others), _wanted(values, span, positions)


def _add_both(
    first: tuple[Array, list[Table]], second: tuple[Array, list[Table]]
) -> tuple[Array, list[Table]]:
    return first[0] + second[0], first[1] + second[1]


def _joined(*tables: Array) -> Array:
    return np.concatenate(tables, axis=1)


class ClusterRows(NDArrayOperatorsMixin):
    """A table, a vector, or a stack of a few vectors. Assignment gives it a new recipe."""

    def __init__(self, layout: RowLayout, node: Node) -> None:
        self.layout, self.node = layout, node

    def held(self, row_bytes: float | None = None) -> ClusterRows:
        """The same values, kept where they are computed so that later passes need not redo that.

        A table says how large a row is, and is kept only as far as memory allows.
        """
        if self.layout.mask is None:
            size = row_bytes or self.dtype.itemsize * int(np.prod(self.meta.shape[1:]))
            self.layout.partitions.hold(self.node, size, spill=row_bytes is None)
        return self

    @property
    def array(self) -> Array:
        """Itself, under the type by which the rest of the package knows it."""
        return cast(Array, self)

    @property
    def meta(self) -> Table:
        """The value for no rows. The user's own partitions have none until they are converted."""
        return cast(Table, self.node.meta)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self.meta.dtype

    @property
    def _stacked(self) -> bool:
        return bool(self.meta.shape[0])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(size or int(self.layout.sizes.sum()) for size in self.meta.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def __len__(self) -> int:
        return int(self.meta.shape[0] or self.layout.sizes.sum())

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError("This step needs every row on one machine, so it cannot run on a cluster.")

    __array__ = __bool__ = _refuse

    def __iter__(self) -> Iterator[ClusterRows]:
        return (self[at] for at in range(len(self))) if self._stacked else self._refuse()

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, out: tuple[ClusterRows] | None = None
    ) -> ClusterRows | float:
        if method != "__call__":
            return NotImplemented
        if ufunc is np.matmul:  # of two vectors
            return apply(np.multiply, *inputs).sum()
        result = apply(ufunc, *inputs)
        if out is None:
            return result
        out[0].node = result.node
        return out[0]

    def __array_function__(
        self,
        function: object,
        types: object,
        arguments: tuple[object, ...],
        keywords: dict[str, object],
    ) -> ClusterRows:
        ours = _NUMPY_FUNCTIONS.get(function)
        return NotImplemented if ours is None else ours(*arguments, **keywords)

    def astype(self, dtype: DTypeLike) -> ClusterRows:
        return apply(_call, self, "astype", dtype)

    def clip(self, low: float, high: float) -> ClusterRows:
        return apply(_call, self, "clip", low, high)

    def toarray(self) -> ClusterRows:
        return apply(_call, self, "toarray")

    def sum(self) -> float:
        total = reduce(np.sum, operator.add, self)
        return 0 if total is None else total

    def min(self) -> float:
        return reduce(np.min, np.minimum, self)

    def max(self) -> float:
        return reduce(np.max, np.maximum, self)

    def any(self) -> bool:
        return bool(reduce(np.any, operator.or_, self))

    def all(self) -> bool:
        return not apply(np.logical_not, self).any()

    def _first_at(self, value: float) -> int:
        return int(self.layout.positions()[self == value].min())

    def argmin(self) -> int:
        return self._first_at(self.min())

    def argmax(self) -> int:
        return self._first_at(self.max())

    def _mask(self, key: object) -> ClusterRows | None:
        """The mask that means the same, if the key selects rows that are to stay where they are."""
        if isinstance(key, ClusterRows):
            if isinstance(key, Selected):
                key = ClusterRows(self.layout, cast(Node, key.layout.mask))
            return key if key.dtype == bool else self._refuse()
        if isinstance(key, slice) and not self._stacked:
            if (key.start, key.stop) != (None, None):
                self._refuse()
            return self.layout.positions() % (key.step or 1) == 0
        return None

    def __getitem__(self, key: object) -> Any:
        if isinstance(key, slice) and key == slice(None):
            return ClusterRows(self.layout, self.node)
        if (mask := self._mask(key)) is not None:
            layout = key.layout if isinstance(key, Selected) else None
            node = apply(operator.getitem, self, mask).node
            return ClusterRows(layout or RowLayout(self.layout.partitions, mask), node)
        if self._stacked or key is None or isinstance(key, tuple):
            return apply(operator.getitem, self, key)
        return self.fetch(np.array([key]))[0] if np.isscalar(key) else self.fetch(cast(Array, key))

    def __setitem__(self, key: object, values: object) -> None:
        mask = self._mask(key)
        self.node = apply(_assigned, self, key if mask is None else mask, values).node

    def sum_and_keep(
        self, positions: Positions, function: Callable[..., Array], *others: object
    ) -> Array:
        """The sum of ``function`` over the blocks. These rising rows will then take no pass."""
        given = self, self.layout.span, positions, function, *others
        total, rows = reduce(_sum_and_wanted, _add_both, *given)
        self.node.kept = positions, stack(rows)
        return total

    def fetch(self, positions: Positions) -> Table:
        """The rows at these positions, here. Only their partitions are read."""
        if not len(positions):
            return self.meta
        if (kept := self.node.kept) is not None and np.isin(positions, kept[0]).all():
            return kept[1][np.searchsorted(kept[0], positions)]
        rising, order = np.unique(positions, return_inverse=True)
        only = np.unique(np.searchsorted(np.cumsum(self.layout.sizes), rising, side="right"))
        rows = stack(reduce(_wanted, operator.add, self, self.layout.span, rising, only=only))
        return rows if np.array_equal(rising, positions) else rows[order]


class Selected(ClusterRows):
    """The positions of a mask's rows. As an index it selects them, and moves none."""


def _flatnonzero(values: ClusterRows) -> Selected:
    positions = values.layout.positions()[values != 0]
    return Selected(positions.layout, positions.node)


def _where(*arguments: object) -> ClusterRows:
    return apply(np.where, *arguments)


def _concatenate(tables: list[ClusterRows], *, axis: int) -> ClusterRows:
    return apply(_joined, *tables) if axis == 1 else NotImplemented


_NUMPY_FUNCTIONS: dict[object, Callable[..., ClusterRows]] = {
    np.flatnonzero: _flatnonzero,
    np.where: _where,
    np.concatenate: _concatenate,
}
