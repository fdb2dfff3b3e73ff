"""Solving in step: several solves that share each read of a table.

A solve is a generator. It yields the passes that it needs next, and is sent their sums. `together`
makes one such generator of many, and `run` serves one until it ends.
"""

from collections.abc import Generator, Iterable, Sequence
from itertools import islice
from typing import TypeAlias, TypeVar

from pufast._backend.matrix import Pass, Sums
from pufast._solvers.design import Design

Result = TypeVar("Result")
Request: TypeAlias = tuple[Design, Pass]
Steps: TypeAlias = Generator[Sequence[Request], Sequence[Sums], Result]


def _serve(requests: Sequence[Request]) -> Sequence[Sums]:
    """One read for each design."""
    by_design: dict[int, list[int]] = {}
    for at, (design, _) in enumerate(requests):
        by_design.setdefault(id(design), []).append(at)
    found: dict[int, Sums] = {}
    for places in by_design.values():
        sums = requests[places[0]][0].together([requests[at][1] for at in places])
        found.update(zip(places, sums, strict=True))
    return [found[at] for at in range(len(requests))]


def run(steps: Steps[Result]) -> Result:
    try:
        requests = next(steps)
        while True:
            sums = _serve(requests)
            del requests  # they hold vectors as long as the table
            requests = steps.send(sums)
    except StopIteration as end:
        return end.value


def together(solves: Iterable[Steps[Result]], most: int | None = None) -> Steps[list[Result]]:
    """Each one's result. A solve drops out when it ends, and ``most`` go on at a time."""
    queue, results = enumerate(solves), {}
    asked: dict[int, tuple[Steps[Result], Sequence[Request]]] = {}

    def advance(at: int, solve: Steps[Result], sums: Sequence[Sums] | None) -> None:
        try:
            asked[at] = solve, next(solve) if sums is None else solve.send(sums)
        except StopIteration as end:
            results[at] = end.value

    while True:
        while (most is None or len(asked) < max(most, 1)) and (waiting := next(queue, None)):
            advance(*waiting, None)
        if not asked:
            return [results[at] for at in sorted(results)]
        sums = iter((yield [request for _, requests in asked.values() for request in requests]))
        for at in list(asked):
            solve, count = asked[at][0], len(asked.pop(at)[1])
            advance(at, solve, list(islice(sums, count)))


def already(result: Result) -> Steps[Result]:
    """For work that has no passes to share."""
    yield from ()
    return result
