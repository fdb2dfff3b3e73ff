"""Per-row values as recipes, and the plan by which a worker follows one on a partition.

Workers keep no state of a fit. So any of them can take any task, and Dask can replace a lost one.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from pufast._backend.cpu import CpuBackend
from pufast._utils.threads import resolve_threads
from pufast._utils.typing import Positions, Table
from pufast.dask._blocks import Block, aligned, sliced, stack
from pufast.dask._graphs import Part

# A partition is worked through in blocks, so that kernel features and other temporaries stay small.
_BLOCK_ENTRIES, _FEWEST_ROWS, _MOST_ROWS = 2**21, 2**12, 2**17

Result = TypeVar("Result")
Merge: TypeAlias = Callable[[Result, Result], Result]
Step: TypeAlias = tuple[Callable[..., object] | None, list[object]]
"""A function and its arguments. One without a function reads the next input."""


class Node:
    """``function(*arguments)`` on each block of rows. An argument may be a node, or `Here`."""

    def __init__(
        self,
        function: Callable[..., object] | None,
        arguments: Sequence[object] = (),
        meta: Table | None = None,
    ) -> None:
        self.function = function
        # A solver may go on to change its vectors in place.
        self.arguments = [each.copy() if type(each) is np.ndarray else each for each in arguments]
        self.meta = meta
        """The value for no rows, which has its type and its other dimensions."""
        self.held: list[Part] = []
        """The values of the first partitions, as Dask keeps them."""
        self.held_bytes = 0
        self.kept: tuple[Positions, Table] | None = None
        """The rising positions of a few rows that are on the client, and their values."""

    def follow(self, other: "Node") -> None:
        """Take the other's recipe, and so change all that was made from this one."""
        self.function, self.arguments = other.function, other.arguments


class Source(Node):
    """One of the user's collections, by its partitions."""

    def __init__(self, parts: list[Part]) -> None:
        super().__init__(None)
        self.parts = parts


@dataclass
class Here:
    """Where a block is. As an argument of a node, the class stands for the current instance."""

    partition: int
    start: int = 0
    """The position of its first row in the whole table."""
    size: int = 0
    threads: int = 1
    passed: dict[str, int] = field(default_factory=dict)
    """For each selection of rows, how many of them the partition's earlier blocks had."""

    @property
    def backend(self) -> CpuBackend:
        return CpuBackend(self.threads)


class _Earlier(NamedTuple):
    step: int


@dataclass(frozen=True)
class Plan:
    """Steps in order. The last one gives the result."""

    steps: list[Step]
    merge: Merge[Any] | None
    """Joins two blocks' results. With None they are rows, and are stacked."""
    block_rows: int
    n_jobs: int


def plan_for(
    goal: Node, is_held: Callable[[Node], bool], merge: Merge[Result] | None, n_jobs: int
) -> tuple[bytes, list[Node]]:
    """The pickled plan, and the nodes whose partitions are its inputs."""
    places: dict[Node, int] = {}
    steps: list[Step] = []
    inputs, waiting, widest = [], [goal], 1
    while waiting:
        node = waiting.pop()
        if node in places:
            continue
        if isinstance(node, Source) or is_held(node):
            inputs.append(node)
            steps.append((None, []))
        elif missing := [n for n in node.arguments if isinstance(n, Node) and n not in places]:
            waiting += [node, *missing]
            continue
        else:
            given = [_Earlier(places[n]) if isinstance(n, Node) else n for n in node.arguments]
            steps.append((node.function, given))
        places[node] = len(steps) - 1
        if isinstance(node.meta, np.ndarray):
            widest = max(widest, *node.meta.shape)
    block_rows = min(max(_BLOCK_ENTRIES // widest, _FEWEST_ROWS), _MOST_ROWS)
    return pickle.dumps(Plan(steps, merge, block_rows, n_jobs)), inputs


def merged(merge: Merge[Result], *results: Result | None) -> Result | None:
    """The results joined in order, so that a sum repeats bit for bit. None is no result."""
    total = None
    with np.errstate(all="ignore"):  # the client finds an overflow, and explains it
        for result in results:
            if result is not None:
                total = result if total is None else merge(total, result)
    return total


def _follow(plan: Plan, here: Here, inputs: list[Block]) -> object:
    values: list[object] = []

    def resolve(given: object) -> object:
        return here if given is Here else values[given.step] if type(given) is _Earlier else given

    for function, arguments in plan.steps:
        values.append(inputs.pop(0) if function is None else function(*map(resolve, arguments)))
    return values[-1]


def run(partition: int, start: int, size: int, pickled: bytes, *inputs: Block) -> object:
    """A worker's task: the plan's result on one partition."""
    plan: Plan = pickle.loads(pickled)
    here, pieces = Here(partition, threads=resolve_threads(plan.n_jobs)), []
    for first in range(0, size, plan.block_rows):
        here.start, here.size = start + first, min(plan.block_rows, size - first)
        rows = slice(first, first + here.size)
        blocks = [part if here.size == size else sliced(part, rows) for part in inputs]
        with np.errstate(all="ignore"):
            pieces.append(_follow(plan, here, [*map(aligned, blocks)]))
        if plan.merge is not None:
            pieces = [merged(plan.merge, *pieces)]
    return stack(pieces)
