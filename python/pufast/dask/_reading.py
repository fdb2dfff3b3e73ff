"""The user's collections as `ClusterRows`: counted, matched by row, and converted by block."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeAlias, TypeGuard, cast

import numpy as np
import pandas as pd
import scipy.sparse

from pufast._backend import HOST
from pufast._data.added import added_columns
from pufast._data.arrays import as_table, as_vector
from pufast._data.frames import is_mixed_frame, is_pandas, refuse_repeated_names
from pufast._data.lazy import is_lazy
from pufast._utils.typing import Array, Csr, Floats, Given, Positions, Table
from pufast.dask._alignment import IndexSummary, Provenance, check_alignment, refuse_shuffle_to_do
from pufast.dask._backend import ClusterBackend
from pufast.dask._blocks import Block, mark, opened, reopened, sliced, stack
from pufast.dask._cluster import Cluster, Partitions
from pufast.dask._graphs import Collection, Part, literal, parts_of, task
from pufast.dask._recipes import Merge, Node, Result, Source, merged
from pufast.dask._rows import ClusterRows, RowLayout, apply

if TYPE_CHECKING:
    import dask.dataframe as dd

_BATCH_ROWS = 50_000  # of a sample, since one worker gathers them; partitions are not split


def is_frame(values: object) -> TypeGuard[dd.DataFrame | dd.Series]:
    return isinstance(getattr(values, "_meta", None), pd.DataFrame | pd.Series)


def _as_collection(given: Given, name: str) -> Collection:
    values = cast(Collection, given)
    if not is_lazy(values) or not hasattr(values, "to_delayed") or not hasattr(values, "ndim"):
        raise TypeError(
            f"{name} is a {type(values).__name__}, not a Dask array or data frame. Make it one, "
            "or call the estimator's own method on data that is in memory."
        )
    meta = values._meta
    if not (is_frame(values) or isinstance(meta, np.ndarray) or scipy.sparse.issparse(meta)):
        raise TypeError(
            f"The partitions of {name} are of type {type(meta).__module__}.{type(meta).__name__}. "
            "Convert them to NumPy arrays, SciPy sparse matrices or pandas frames."
        )
    return values


def whole_rows(given: Given, name: str) -> Collection:
    """A checked Dask table, each of whose partitions has every column."""
    X = _as_collection(given, name)
    if X.ndim != 2 or not X.shape[1] > 0:
        raise ValueError(
            f"{name} needs two dimensions and a known number of columns, at least one. Select a "
            "list of a frame's columns; or use an array's reshape or compute_chunk_sizes."
        )
    if is_frame(X):
        refuse_repeated_names(X.columns)
        return X
    if X.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} is an array of {X.dtype} values, not real numbers. Convert them; or give a "
            "data frame, whose columns may hold text and dates."
        )
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def header(X: Collection) -> pd.DataFrame | scipy.sparse.csr_matrix:
    """Something in memory that has the table's columns, for scikit-learn's checks."""
    return X._meta if is_frame(X) else scipy.sparse.csr_matrix((1, X.shape[1]))


class _Count(NamedTuple):
    """What the first reading finds in a partition."""

    mark: Floats
    stored: int | None
    """The entries of a sparse one."""
    summary: IndexSummary | None

    @property
    def size(self) -> int:
        return int(self.mark[0])


_Looked: TypeAlias = tuple[list[_Count], Result | None]


def _look(describe: Callable[[Block], Result] | None, part: Block) -> _Looked[Result]:
    part = opened(part)
    if not part.shape[0]:
        return [_Count(np.zeros(1), None, None)], None
    index = IndexSummary.of(part.index) if is_pandas(part) else None
    stored = cast(Csr, part).nnz if scipy.sparse.issparse(part) else None
    return [_Count(mark(part), stored, index)], describe(part) if describe else None


def _both(merge: Merge[Result], first: _Looked[Result], second: _Looked[Result]) -> _Looked[Result]:
    return first[0] + second[0], merged(merge, first[1], second[1])


class Census(Generic[Result]):
    """The first reading of a collection. ``found`` is ``describe`` of each partition, merged."""

    def __init__(
        self,
        cluster: Cluster,
        values: Collection,
        name: str,
        describe: Callable[[Block], Result] | None = None,
        merge: Merge[Result] = operator.add,
    ) -> None:
        parts = parts_of(values)
        refuse_shuffle_to_do(parts[0].graph, name)
        looks = [task(partial(_look, describe), "census", part) for part in parts]
        counts, self.found = cluster.combine(looks, partial(_both, merge))
        self.counts: list[_Count] = [count for count in counts if count.size]
        self.sizes = [count.size for count in self.counts]
        self.parts = [
            task(partial(reopened, name=name, expected=count.mark), "open", part)
            for part, count in zip(parts, counts, strict=True)
            if count.size
        ]

        self.provenance = Provenance(name, values, [count.summary for count in self.counts])


def _cut(pieces: list[slice], *parts: Block) -> Block:
    return stack([sliced(part, rows) for part, rows in zip(parts, pieces, strict=True)])


def _recut(census: Census[Result], partitions: Partitions) -> list[Part]:
    """The same rows, in these partitions."""
    stops = np.cumsum(census.sizes)
    starts, parts = stops - census.sizes, []
    for start, stop in zip(partitions.starts, partitions.starts + partitions.sizes, strict=True):
        among = np.flatnonzero((starts < stop) & (stops > start))
        pieces = [slice(max(0, start - starts[at]), stop - starts[at]) for at in among]
        parts.append(task(partial(_cut, pieces), "cut", *(census.parts[at] for at in among)))
    return parts


def _numbers(block: Block, name: str, meta: Table, plain: bool) -> Table:
    block = cast(pd.DataFrame, block).to_numpy(meta.dtype) if plain else block
    table = as_table(HOST, block, name).astype(meta.dtype, copy=False)
    if table.shape[1] != meta.shape[1]:
        raise ValueError(
            f"A partition of {name} has {table.shape[1]} columns, but {name} declares "
            f"{meta.shape[1]}. Give every partition the same columns."
        )
    return scipy.sparse.csr_matrix(table) if scipy.sparse.issparse(meta) else table


def _vector(block: Block, name: str) -> Floats:
    if is_pandas(block) and block.dtype.kind in "biuf":
        block = block.to_numpy(float, na_value=np.nan)
    return as_vector(HOST, block, block.shape[0], name)


class Input:
    """A Dask table, and the way to read what is given for each of its rows."""

    def __init__(self, cluster: Cluster, X: Given, name: str) -> None:
        self.cluster, self.name, self.collection = cluster, name, whole_rows(X, name)
        self.header = header(self.collection)
        self.mixed = is_mixed_frame(self.header) or bool(added_columns(self.header))

    @cached_property
    def _census(self) -> Census[None]:
        census: Census[None] = Census(self.cluster, self.collection, self.name)
        if not census.sizes:
            raise ValueError(f"{self.name} has no rows in any partition. Give at least one.")
        return census

    @cached_property
    def _partitions(self) -> Partitions:
        return Partitions(self.cluster, self._census.sizes)

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self._census.sizes), self.header.shape[1]

    def _rows(self, parts: list[Part]) -> ClusterRows:
        return ClusterRows(RowLayout(self._partitions), Source(parts))

    @cached_property
    def given(self) -> ClusterRows:
        """The partitions as they are, for a function to convert."""
        return self._rows(self._census.parts)

    def numbers(self) -> Table:
        """The table, if it has only numbers."""
        (size, width), stored = self.shape, [count.stored for count in self._census.counts]
        X = self.collection
        example = X._meta_nonempty if is_frame(X) else np.ones((1, 1), X.dtype)
        dtype = as_table(HOST, example, self.name).dtype
        row_bytes: float
        if all(count is None for count in stored):
            meta, row_bytes = np.empty((0, width), dtype), width * dtype.itemsize
        else:
            meta = scipy.sparse.csr_matrix((0, width), dtype=dtype)
            row_bytes = 4 + (4 + dtype.itemsize) * sum(filter(None, stored)) / size
        # Checking a frame's types again for each block would cost more than the pass.
        plain = is_frame(X) and all(isinstance(each, np.dtype) for each in X.dtypes)
        return apply(_numbers, self.given, self.name, meta, plain, meta=meta).held(row_bytes).array

    def at(self, rows: Positions) -> Block:
        """The rows at these rising positions, here, in the form that the user gave."""
        firsts = np.searchsorted(rows, self._partitions.starts)
        cuts = firsts[1:][np.diff(firsts // _BATCH_ROWS) > 0]
        found = stack([self.given.fetch(batch) for batch in np.split(rows, cuts) if len(batch)])
        if not isinstance(found, pd.DataFrame):
            return found
        # Partitions whose categories differ are joined as plain values.
        kinds = self.header.dtypes.items()
        categories = {name: "category" for name, kind in kinds if kind.name == "category"}
        return found.reset_index(drop=True).astype(categories)

    def check_index(self, values: Given, name: str) -> None:
        """Of something in memory that has an entry for each row."""
        if is_pandas(values):
            theirs = Provenance(name, None, [IndexSummary.of(values.index)])
            check_alignment(self._census.provenance, theirs)

    def spread(self, values: Array) -> Array:
        """An array that is in memory, with an entry or a line for each row."""
        pieces = np.split(values, self._partitions.starts[1:])
        source = self._rows([literal(piece, "piece") for piece in pieces])
        node = Node(np.asarray, [source.node], values[:0].copy())
        return ClusterRows(source.layout, node).held().array

    def beside(
        self,
        given: Given,
        name: str,
        describe: Callable[[Block], Result] | None = None,
        merge: Merge[Result] = operator.add,
    ) -> tuple[ClusterRows, Result]:
        """A Dask vector as it is, but in the table's partitions; and what its census found."""
        values = _as_collection(given, name)
        if values.ndim != 1:
            raise ValueError(
                f"{name} has {values.ndim} dimensions. Give a series or a 1d array, with one value "
                "for each row."
            )
        return self.along(values, name, describe, merge)

    def along(
        self,
        values: Collection,
        name: str,
        describe: Callable[[Block], Result] | None = None,
        merge: Merge[Result] = operator.add,
    ) -> tuple[ClusterRows, Result]:
        """`beside`, for a collection of any shape that has been checked."""
        census, own = Census(self.cluster, values, name, describe, merge), self._census
        if sum(census.sizes) != self.shape[0]:
            raise ValueError(
                f"{self.name} has {self.shape[0]:,} rows, but {name} has {sum(census.sizes):,}. "
                "Give one value for each row."
            )
        check_alignment(own.provenance, census.provenance)
        if census.sizes != own.sizes:
            return self._rows(_recut(census, self._partitions)), census.found
        return self._rows(census.parts), census.found

    def vector(self, values: Given, name: str) -> Array:
        """A number for each row: from one number, a Dask vector, or a vector in memory."""
        if np.isscalar(values):
            value = float(as_vector(HOST, [values], 1, name)[0])
            return ClusterBackend(1).full(self.given.array, value)
        if not is_lazy(values):
            vector = as_vector(HOST, values, self.shape[0], name)
            self.check_index(values, name)
            return self.spread(vector)
        return apply(_vector, self.beside(values, name)[0], name, meta=np.empty(0)).held().array
