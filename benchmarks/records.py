"""What a case yields: rows with their targets, tables and plots."""

import math
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """A bound on the peer's figure over ours ("faster") or on ours over the peer's ("within")."""

    kind: str
    factor: float


def faster(factor):
    return Target("faster", factor)


def within(factor):
    return Target("within", factor)


@dataclass(frozen=True)
class Row:
    """One line of a table: our figure beside a peer's, or beside a limit.

    ``unit`` is "s" or "B". ``sound`` is false when our answer is not as good as the target asks,
    which makes the row a miss whatever its ratio. A row without a peer leaves ``theirs`` None.
    """

    work: str
    ours: float | None
    peer: str = ""
    theirs: float | None = None
    target: Target | None = None
    quality: str = ""
    peer_quality: str = ""
    sound: bool = True
    unit: str = "s"

    @property
    def ratio(self):
        if self.ours is None or self.theirs is None:
            return None
        top, bottom = self.theirs, self.ours
        if self.target and self.target.kind == "within":
            top, bottom = bottom, top
        return top / bottom if bottom else math.inf

    @property
    def growth(self):
        """Whether the peer is a size, such as "10,000 rows": the same work on less data."""
        return bool(re.fullmatch(r"[\d,]+ \w+", self.peer))

    @property
    def met(self):
        """True or False; None without a target or without both figures."""
        if self.target is None or self.ratio is None:
            return None
        sign = 1 if self.target.kind == "faster" else -1
        return bool(self.sound and sign * self.ratio >= sign * self.target.factor)


@dataclass(frozen=True)
class Table:
    """What a case yields when its figures are not ratios. ``lines`` are lists of strings.

    A cell made by `verdict` counts as a target in the page's summary. ``judged`` names the column
    that the summary quotes for a miss, and is needed only if several columns hold figures.
    """

    header: list
    lines: list
    caption: str = ""
    judged: str = ""


@dataclass(frozen=True)
class Plot:
    """Curves on logarithmic axes, which the manual shows as ``docs/img/<name>.png``.

    ``panels`` maps each y-axis label to ``{curve name: (xs, ys)}``.
    """

    name: str
    title: str
    xlabel: str
    panels: dict


@dataclass(frozen=True)
class Points:
    """Named points, each ``name: (x, y)`` with x on a logarithmic axis. The first stands out."""

    name: str
    title: str
    xlabel: str
    ylabel: str
    points: dict
