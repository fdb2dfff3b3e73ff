"""A back end: one place where rows live, and what can be done with them there.

Tables and per-row vectors take NumPy's arithmetic, masks and sums wherever they are. Whatever needs
more, such as a sort or a new vector with an entry for each row, is a method here. These are written
for rows that are all in one device's memory, and a cluster's back end has its own.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import cast

import numpy as np

from pufast._backend.kernels import Kernels
from pufast._backend.matrix import Matrix
from pufast._utils.typing import Array, ArrayModule, Floats, Moved, SomeTable, SparseModule, Table


class Backend(ABC):
    name: str
    threads: int
    block_entries: int
    """How much of a temporary matrix to make at a time: enough to outweigh the cost of a call."""
    xp: ArrayModule
    sparse: SparseModule
    kernels: Kernels

    @abstractmethod
    def matrix(self, table: Table, centre: Floats | None = None) -> Matrix:
        """The passes over a table. ``centre`` is subtracted from dense rows as they are read.

        Its entries must be exact in the table's type.
        """

    # Moving values

    @abstractmethod
    def to_device(self, array: Moved) -> Moved:
        """A dense array or a CSR matrix on this device, copied only if it is elsewhere."""

    @abstractmethod
    def to_host(self, array: Moved) -> Moved:
        """A NumPy array or a SciPy matrix, copied only if it is on a GPU."""

    def is_spread(self, values: object) -> bool:
        """Whether they are on other machines. Such values were checked when they were read."""
        return False

    def collect(self, values: Array) -> Array:
        """The values on this machine. The caller has made sure that they are few."""
        return values

    # New vectors, with an entry for each row of ``like``

    def full(self, like: Table, value: float) -> Array:
        return self.xp.full(like.shape[0], value)

    def empty(self, like: Array, count: int) -> Array:
        """Room for ``count`` such vectors, which a pass will fill."""
        return self.xp.empty((count, len(like)))

    def uniform(self, like: Array, rng: np.random.Generator) -> Array:
        """The numbers of ``rng.random``, whatever the device."""
        return self.to_device(rng.random(len(like)))

    # Order statistics

    def least(self, count: int, key: Array, *others: Array) -> tuple[Array, ...]:
        """The key and the other vectors at the ``count`` rows of least key, in the rows' order."""
        if len(key) <= count:
            return key, *others
        kept = self.xp.sort(self.xp.argpartition(key, count)[:count])
        return tuple(values[kept] for values in (key, *others))

    def around_share(
        self, scores: Array, weight: Array | None, share: float
    ) -> tuple[Array, Array]:
        """Scores and weights that are exact around the place above which ``share`` of it lies."""
        if weight is not None:
            return scores, weight
        # The score at that rank and its two neighbours, weighted by the rows on each side.
        xp, last = self.xp, len(scores) - 1
        rank = last - min(int(share * len(scores)), last)
        ranked = xp.partition(scores, rank)
        pivot, below, above = ranked[rank], ranked[:rank], ranked[rank:]
        sides = below[below < pivot], above[above > pivot]
        values = [
            float(pick(side)) if len(side) else 0.0
            for pick, side in zip((xp.max, xp.min), sides, strict=True)
        ]
        counts = [len(side) for side in sides]
        return xp.asarray([*values, float(pivot)]), xp.asarray([*counts, len(scores) - sum(counts)])

    # Work on a table's rows. Each function takes a back end and some rows that are in its memory.

    def map_rows(
        self,
        function: Callable[..., SomeTable],
        table: Table,
        *arguments: object,
        like: Array | None = None,
    ) -> SomeTable:
        """A new table, row for row. ``like`` is an empty one of its type and width, if it is new.

        A new kind of table is costly, and is kept. Any other may be made again at each pass.
        """
        return function(self, table, *arguments)

    def sum_rows(
        self, function: Callable[["Backend", SomeTable], Floats], table: SomeTable
    ) -> Floats:
        return function(self, table)

    def max_rows(
        self, function: Callable[["Backend", SomeTable], Floats], table: SomeTable
    ) -> Floats:
        """As `sum_rows`, for a function whose results on parts combine by their maximum."""
        return function(self, table)

    def check_rows(self, check: Callable[["Backend", Table, int], None], table: Table) -> None:
        """Raises the first ValueError of ``check``, which is also told its first row's position."""
        check(self, table, 0)

    def row_blocks(self, table: SomeTable, size: int) -> Iterator[tuple[slice, SomeTable]]:
        """Each block of ``size`` rows, with its slice. Only sparse blocks are copies."""
        if table.shape[0] <= size:
            yield slice(None), table
            return
        for start in range(0, table.shape[0], size):
            rows = slice(start, min(start + size, table.shape[0]))
            yield rows, cast(SomeTable, table[rows])

    def pack_if_sparse(self, table: Table) -> Table:
        """A dense table as CSR, where that makes its passes cheaper."""
        return table
