"""Tables and per-row vectors on a cluster, which take the part of NumPy that the methods use.

Arithmetic, masks and slices only extend a recipe. A sum, or a request for some rows, is a pass.
"""

import operator
import uuid
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from pufast.dask._blocks import stack
from pufast.dask._cluster import Partitions
from pufast.dask._recipes import Here, Merge, Node


def _whole_span(here: Here) -> range:
    return range(here.start, here.start + here.size)


def _selected_span(here: Here, key: str, starts: Any, mask: Any) -> range:
    before = here.passed.get(key, 0)
    here.passed[key] = after = before + int(np.count_nonzero(mask))
    return range(starts[here.partition] + before, starts[here.partition] + after)


def _count(mask: Any, here: Here) -> list[tuple[int, int]]:
    return [(here.partition, int(np.count_nonzero(mask)))]


def _tally(first: list[Any], second: list[Any]) -> list[tuple[int, int]]:
    if first[-1][0] != second[0][0]:
        return first + second
    return [*first[:-1], (first[-1][0], first[-1][1] + second[0][1]), *second[1:]]


def _positions(span: range) -> Any:
    return np.arange(span.start, span.stop)


class RowLayout:
    """The rows that a value has entries for: all of a table's, or those that a mask selects."""

    def __init__(self, partitions: Partitions, mask: "ClusterRows | None" = None) -> None:
        self.partitions, self.mask = partitions, None if mask is None else mask.node

    @cached_property
    def sizes(self) -> Any:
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

    def generate(self, function: Any, *arguments: Any) -> "ClusterRows":
        """The values that ``function(span, *arguments)`` gives."""
        meta = function(range(0), *arguments)
        return ClusterRows(self, Node(function, (self.span, *arguments), meta))

    def positions(self) -> "ClusterRows":
        return self.generate(_positions)


def _unless_empty(function: Any, otherwise: Any, first: Any, *others: Any) -> Any:
    return otherwise if 0 in first.shape else function(first, *others)


def _node(function: Any, arguments: tuple[Any, ...], meta: Any) -> tuple[RowLayout, Node]:
    layouts = [each.layout for each in arguments if isinstance(each, ClusterRows)]
    if any(layout.partitions is not layouts[0].partitions for layout in layouts):
        raise ValueError("Values of two tables cannot be combined row by row.")
    given = [each.node if isinstance(each, ClusterRows) else each for each in arguments]
    return layouts[0], Node(function, given, meta)


def apply(function: Any, *arguments: Any, meta: Any = None) -> "ClusterRows":
    """``function`` of each block. Given its ``meta``, it never sees an empty first argument."""
    if meta is None:
        meta = function(
            *(each.node.meta if isinstance(each, ClusterRows) else each for each in arguments)
        )
    else:
        function = partial(_unless_empty, function, meta)
    return ClusterRows(*_node(function, arguments, meta))


def reduce(function: Any, merge: Merge, *arguments: Any, only: Any = None) -> Any:
    """A pass: ``function`` of each block whose first argument has rows, merged. None if none."""
    layout, node = _node(partial(_unless_empty, function, None), arguments, None)
    return layout.partitions.reduce(node, merge, only)


def _call(values: Any, method: str, *arguments: Any) -> Any:
    return getattr(values, method)(*arguments)


def _assigned(values: Any, key: Any, new: Any) -> Any:
    values = values.copy()
    values[key] = new
    return values


def _wanted(values: Any, span: range, positions: Any) -> list[Any]:
    low, high = np.searchsorted(positions, [span.start, span.stop])
    return [values[positions[low:high] - span.start]] if high > low else []


def _joined(*tables: Any) -> Any:
    return np.concatenate(tables, axis=1)


class ClusterRows(NDArrayOperatorsMixin):
    """A table, a vector, or a stack of a few vectors. Assignment gives it a new recipe."""

    def __init__(self, layout: RowLayout, node: Node) -> None:
        self.layout, self.node = layout, node

    def held(self, row_bytes: float | None = None) -> "ClusterRows":
        """The same values, kept where they are computed so that later passes need not redo that.

        A table says how large a row is, and is kept only as far as memory allows.
        """
        if self.layout.mask is None:
            size = row_bytes or self.dtype.itemsize
            self.layout.partitions.hold(self.node, size, spill=row_bytes is None)
        return self

    @property
    def dtype(self) -> Any:
        return self.node.meta.dtype

    @property
    def _stacked(self) -> bool:
        return bool(self.node.meta.shape[0])

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(size or int(self.layout.sizes.sum()) for size in self.node.meta.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def __len__(self) -> int:
        return int(self.node.meta.shape[0] or self.layout.sizes.sum())

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("This step needs every row on one machine, so it cannot run on a cluster.")

    __array__ = __bool__ = _refuse

    def __iter__(self) -> Iterator["ClusterRows"]:
        return (self[at] for at in range(len(self))) if self._stacked else self._refuse()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        if method != "__call__":
            return NotImplemented
        if ufunc is np.matmul:  # of two vectors
            return (inputs[0] * inputs[1]).sum()
        result = apply(ufunc, *inputs)
        if out is None:
            return result
        out[0].node = result.node
        return out[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        ours = _NUMPY_FUNCTIONS.get(function)
        return NotImplemented if ours is None else ours(*arguments, **keywords)

    def astype(self, dtype: Any) -> "ClusterRows":
        return apply(_call, self, "astype", dtype)

    def clip(self, low: float, high: float) -> "ClusterRows":
        return apply(_call, self, "clip", low, high)

    def toarray(self) -> "ClusterRows":
        return apply(_call, self, "toarray")

    def sum(self) -> Any:
        total = reduce(np.sum, operator.add, self)
        return 0 if total is None else total

    def min(self) -> Any:
        return reduce(np.min, np.minimum, self)

    def max(self) -> Any:
        return reduce(np.max, np.maximum, self)

    def any(self) -> bool:
        return bool(reduce(np.any, operator.or_, self))

    def all(self) -> bool:
        return not np.logical_not(self).any()

    def _first_at(self, value: object) -> int:
        return int(self.layout.positions()[self == value].min())

    def argmin(self) -> int:
        return self._first_at(self.min())

    def argmax(self) -> int:
        return self._first_at(self.max())

    def _mask(self, key: Any) -> "ClusterRows | None":
        """The mask that means the same, if the key selects rows that are to stay where they are."""
        if isinstance(key, ClusterRows):
            mask = ClusterRows(self.layout, key.layout.mask) if isinstance(key, Selected) else key
            return mask if mask.dtype == bool else self._refuse()
        if isinstance(key, slice) and not self._stacked:
            if (key.start, key.stop) != (None, None):
                self._refuse()
            return self.layout.positions() % (key.step or 1) == 0
        return None

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and key == slice(None):
            return ClusterRows(self.layout, self.node)
        if (mask := self._mask(key)) is not None:
            layout = key.layout if isinstance(key, Selected) else None
            node = apply(operator.getitem, self, mask).node
            return ClusterRows(layout or RowLayout(self.layout.partitions, mask), node)
        if self._stacked or key is None or isinstance(key, tuple):
            return apply(operator.getitem, self, key)
        return self._fetch(np.array([key]))[0] if np.isscalar(key) else self._fetch(key)

    def __setitem__(self, key: Any, values: Any) -> None:
        mask = self._mask(key)
        self.node = apply(_assigned, self, key if mask is None else mask, values).node

    def _fetch(self, positions: Any) -> Any:
        """The rows at these positions, here. Only their partitions are read."""
        if not len(positions):
            return self.node.meta
        rising, order = np.unique(positions, return_inverse=True)
        only = np.unique(np.searchsorted(np.cumsum(self.layout.sizes), rising, side="right"))
        rows = stack(reduce(_wanted, operator.add, self, self.layout.span, rising, only=only))
        return rows if np.array_equal(rising, positions) else rows[order]


class Selected(ClusterRows):
    """The positions of a mask's rows. As an index it selects them, and moves none."""

    layout: Any


def _flatnonzero(values: ClusterRows) -> Selected:
    positions = values.layout.positions()[values != 0]
    return Selected(positions.layout, positions.node)


def _where(*arguments: Any) -> ClusterRows:
    return apply(np.where, *arguments)


def _concatenate(tables: list[ClusterRows], *, axis: int) -> ClusterRows:
    return apply(_joined, *tables) if axis == 1 else NotImplemented


_NUMPY_FUNCTIONS: dict[object, Callable[..., ClusterRows]] = {
    np.flatnonzero: _flatnonzero,
    np.where: _where,
    np.concatenate: _concatenate,
}
