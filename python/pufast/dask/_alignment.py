"""Whether two collections have their rows in the same order, as far as that can be known.

A shuffle deals a frame's rows to new partitions in an order that Dask does not promise, and Dask
optimises each selection of the frame's columns apart. So X and y may each get a shuffle of its own.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from dask.typing import Key

from pufast.dask._graphs import Collection, Graph

if TYPE_CHECKING:
    from distributed import Scheduler

# In the names of a frame's shuffles: as tasks, on disk, peer to peer, and for two kinds of join.
_SHUFFLE = re.compile(
    r"split-\w+shuffle|shuffle-partition|shuffle-transfer|hash-join-transfer|inter-broadcastjoin"
)
# A task that starts with one of these has no other input, and so follows no shuffle.
_READER = re.compile(r"frompandas|from_pandas|fromarray|read_?-?(parquet|csv)|from_?map")
_FRAME_AS_ARRAY = re.compile(r"(^|-)values-")
_CURE = (
    "Write the whole frame to Parquet and read that, or persist it, before you select its columns."
)


class IndexSummary(NamedTuple):
    """Of one partition's pandas index."""

    size: int
    unordered: int
    """A hash that ignores the order."""
    ordered: int
    first: int
    unique: bool
    counted: bool
    """Whether it only counts the rows, as after a merge or `reset_index`."""

    @classmethod
    def of(cls, index: pd.Index) -> IndexSummary:
        hashes = pd.util.hash_pandas_object(index).to_numpy()
        sums = int(hashes.sum()), int(hashes @ np.arange(len(hashes), dtype=np.uint64))
        counted = isinstance(index, pd.RangeIndex)
        return cls(len(index), *sums, int(hashes[0]), index.is_unique, counted)


def _name(key: Key) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _shuffles_among(keys: Iterable[Key]) -> set[str]:
    return {name for name in set(map(_name, keys)) if _SHUFFLE.search(name)}


def refuse_shuffle_to_do(graph: Graph, name: str) -> None:
    if _shuffles_among(graph):
        raise ValueError(
            f"{name} comes from a shuffle, such as a merge, a sort, set_index or drop_duplicates, "
            f"after which Dask may give X and y their rows in different orders. {_CURE}"
        )


def _shuffles_behind(keys: list[Key], dask_scheduler: Scheduler) -> set[str]:
    """A scheduler remembers how each result was made, so that it can make it again."""
    waiting = [dask_scheduler.tasks[key] for key in keys if key in dask_scheduler.tasks]
    seen = set(waiting)
    while waiting:
        new = waiting.pop().dependencies - seen
        seen |= new
        waiting += new
    return _shuffles_among(task.key for task in seen)


def _is_from_frame(key: Key, value: object) -> bool:
    """Whether a graph's entry is a partition of a frame, which was computed and kept."""
    as_array = isinstance(value, np.ndarray) and _FRAME_AS_ARRAY.search(_name(key))
    return bool(as_array or isinstance(value, pd.DataFrame | pd.Series))


@dataclass(frozen=True)
class Provenance:
    """What is known of the order of some rows."""

    name: str
    collection: Collection | None
    """None for rows in memory."""
    indexes: list[IndexSummary | None]
    """Of the partitions that have rows."""

    @cached_property
    def hashes(self) -> tuple[int, int] | None:
        """The two of the whole index, which are the same however it is partitioned."""
        unordered = ordered = start = 0
        for index in self.indexes:
            if index is None:
                return None
            unordered += index.unordered
            ordered += index.ordered + start * index.unordered
            start += index.size
        return unordered % 2**64, ordered % 2**64

    @property
    def index_names_rows(self) -> bool:
        indexes = [index for index in self.indexes if index and index.unique]
        if len({index.first for index in indexes}) < len(self.indexes):
            return False
        divided = getattr(self.collection, "known_divisions", False)
        return divided or not all(index.counted for index in indexes)

    @cached_property
    def shuffles(self) -> set[str]:
        """The names of those that led to its partitions that are persisted on a cluster."""
        if self.collection is None:
            return set()
        try:
            from distributed import futures_of
        except ModuleNotFoundError:
            return set()
        if not (futures := futures_of(self.collection)):
            return set()
        keys = [future.key for future in futures]
        return set(futures[0].client.run_on_scheduler(_shuffles_behind, keys))

    @cached_property
    def _entries(self) -> dict[Key, object]:
        graph = {} if self.collection is None else dict(self.collection.__dask_graph__())
        return {
            key: value.value if type(value).__name__ == "DataNode" else value
            for key, value in graph.items()
        }

    @property
    def without_history(self) -> set[str]:
        """The names of its frames that the local scheduler persisted, which forgets their past."""
        names = {_name(key) for key, value in self._entries.items() if _is_from_frame(key, value)}
        return {name for name in names if not _READER.match(name)}

    @property
    def is_kept_array(self) -> bool:
        """Whether it is an array that the local scheduler persisted, and so may be of any past."""
        kept = (key for key, value in self._entries.items() if isinstance(value, np.ndarray))
        return any(not _name(key).startswith(("array-", "original-")) for key in kept)


def check_alignment(X: Provenance, other: Provenance) -> None:
    """Of two that have equally many rows."""
    both, ours, theirs = f"{X.name} and {other.name}", X.hashes, other.hashes
    if ours and theirs and ours[0] == theirs[0] and ours != theirs:
        raise ValueError(
            f"{both} have the same index in different orders, as happens when each is shuffled or "
            f"sorted apart. {_CURE} If they do match by position, give {other.name} as an array."
        )
    if other.collection is None or (ours == theirs and X.index_names_rows):
        return
    # Beside a shuffled table, an array with no such past is most likely made to measure.
    if X.shuffles != other.shuffles and ((ours and theirs) or (X.shuffles and other.shuffles)):
        raise ValueError(
            f"{both} were persisted apart after a shuffle, such as a merge, a sort, set_index or "
            f"drop_duplicates, and no index shows that their rows have the same order. {_CURE}"
        )
    first, second = X.without_history, other.without_history
    in_doubt = (first and (second or other.is_kept_array)) or (second and X.is_kept_array)
    if in_doubt and first.isdisjoint(second):
        raise ValueError(
            f"{both} were persisted apart, and no index shows that their rows have the same "
            "order. After a merge, a sort, set_index or drop_duplicates they may not. Persist the "
            "whole frame before you select its columns. If you know that they match, compute "
            f"{other.name} and give it as an array."
        )
