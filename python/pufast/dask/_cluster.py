"""Passes over partitions as Dask graphs, and what is kept in memory between them."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING
from weakref import WeakSet

import dask.array
import dask.threaded
import numpy as np
from dask.base import get_scheduler

from pufast._utils.memory import spare_bytes
from pufast._utils.typing import Positions
from pufast.dask._graphs import Part, graph_of, literal, new_key, task
from pufast.dask._recipes import Merge, Node, Result, Source, merged, plan_for, run

if TYPE_CHECKING:
    from distributed import Client, Worker

_FAN_IN = 16
_INLINE_BYTES = 2**15  # a larger plan goes to each worker once, and not with each task
# Of a worker's memory limit. Dask starts to spill at 0.6, and a pass needs room too.
_HELD_SHARE = 0.5


def _room_on_worker(dask_worker: "Worker") -> int:
    limit = dask_worker.memory_manager.memory_limit
    if not limit:
        return spare_bytes() // 8
    return max(0, int(_HELD_SHARE * limit) - dask_worker.monitor.get_process_memory())


class Cluster:
    """The scheduler of one fit: a client's, or else the one that Dask is set to use."""

    def __init__(self, client: "Client | None", n_jobs: int | None) -> None:
        self._get = get_scheduler(scheduler=client) or dask.threaded.get
        self.n_jobs = 1 if n_jobs is None else n_jobs  # Dask already runs a task on each core
        self._holding: WeakSet[Node] = WeakSet()
        owner = getattr(self._get, "__self__", None)
        self.client: Client | None = owner if hasattr(owner, "scheduler_info") else None

    def combine(self, results: Sequence[Part], merge: Merge[Result]) -> Result:
        """The results, merged by the workers. Only the last merge's comes here."""
        while len(results) > 1:
            groups = (results[at : at + _FAN_IN] for at in range(0, len(results), _FAN_IN))
            results = [task(partial(merged, merge), "merge", *group) for group in groups]
        return self._get(graph_of(results), [results[0].key])[0]

    @cached_property
    def _room(self) -> int:
        if self.client is None:
            return spare_bytes() // 4
        return sum(self.client.run(_room_on_worker, on_error="ignore").values())

    def room(self) -> int:
        """The bytes that may still be held."""
        return self._room - sum(node.held_bytes for node in self._holding)

    def hold(self, node: Node, parts: Sequence[Part], size: int) -> None:
        """A client gets futures, and the local scheduler the values themselves."""
        keys, options = [part.key for part in parts], {"sync": False} if self.client else {}
        kept = self._get(graph_of(parts), keys, **options)
        node.held = [Part(key, {key: each}) for key, each in zip(keys, kept, strict=True)]
        node.held_bytes = size
        self._holding.add(node)

    def release(self) -> None:
        for node in self._holding:
            node.held, node.held_bytes = [], 0


class Partitions:
    """How one table's rows are spread. None of the partitions is empty."""

    def __init__(self, cluster: Cluster, sizes: Sequence[int]) -> None:
        self.cluster, self.sizes = cluster, np.array(sizes, np.int64)
        self.starts = np.cumsum(self.sizes) - self.sizes

    def _tasks(self, goal: Node, merge: Merge[Result] | None, numbers: Iterable[int]) -> list[Part]:
        tasks, stop = [], -1
        for number in map(int, numbers):
            if number >= stop:  # a plan serves until one of its held inputs runs out
                plan, inputs = self._plan(goal, merge, number)
                shared = [literal(plan, "plan")] if len(plan) > _INLINE_BYTES else []
                ends = (len(node.held) for node in inputs if node.held)
                stop = min(ends, default=len(self.sizes))
            parts = [(n.parts if isinstance(n, Source) else n.held)[number] for n in inputs]
            place = number, int(self.starts[number]), int(self.sizes[number])
            call = partial(run, *place) if shared else partial(run, *place, plan)
            tasks.append(task(call, "rows" if merge is None else "pass", *shared, *parts))
        return tasks

    def _plan(
        self, goal: Node, merge: Merge[Result] | None, number: int
    ) -> tuple[bytes, list[Node]]:
        return plan_for(goal, lambda n: number < len(n.held), merge, self.cluster.n_jobs)

    def reduce(self, goal: Node, merge: Merge[Result], only: Iterable[int] | None = None) -> Result:
        """One pass: the node's values on all blocks, merged. ``only`` rises."""
        numbers = range(len(self.sizes)) if only is None else only
        return self.cluster.combine(self._tasks(goal, merge, numbers), merge)

    def hold(self, node: Node, row_bytes: float, *, spill: bool = False) -> None:
        """Keep the node's values for as many partitions as there is room for.

        With ``spill``, a cluster keeps them all, on its workers' disks if need be.
        """
        needed, count = np.cumsum(self.sizes) * row_bytes, len(self.sizes)
        if not spill or self.cluster.client is None:
            count = int(np.searchsorted(needed, self.cluster.room(), side="right"))
        if count:
            self.cluster.hold(node, self._tasks(node, None, range(count)), int(needed[count - 1]))

    def as_array(self, node: Node, sizes: Positions) -> dask.array.Array:
        """A vector with so many entries in each partition, as a lazy Dask array."""
        parts, name = self._tasks(node, None, range(len(self.sizes))), new_key("array")
        graph = graph_of(parts) | {(name, at): part.key for at, part in enumerate(parts)}
        return dask.array.Array(graph, name, (tuple(sizes.tolist()),), meta=node.meta)
