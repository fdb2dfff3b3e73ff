"""Finds the rows of a table of numbers that are sums of other rows.

Small numbers add up to each other all the time. So each match gets a rough chance of being a
coincidence, and rows count as totals only if those chances, multiplied, are tiny.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_ROUNDING, _PRECISION = 1e-3, 1e-5  # how far a total may be off, at most and in any case
_TELLING = 0.02  # a match that is likelier than this is no evidence
_LIKELY = 1e-4  # enough if most of the row's other numbers are sums too, or blank
_CERTAIN = 1e-7  # enough whatever they are
_GAP_ROWS = 2  # between two groups there may be a mean, or a total of a higher level
_FOOT_ROWS = 60  # means and subtotals that may stand with a closing total
_IDLE_SUMS = 30
_LEVELS = 5


@dataclass(frozen=True)
class _Sum:
    """``row`` may be the sum of the other rows from ``start`` up to ``stop``."""

    row: int
    start: int
    stop: int


class _Column:
    def __init__(self, cells: np.ndarray) -> None:
        self.cells, self.values = cells, np.nan_to_num(cells)
        self.before = np.concatenate([[0], np.cumsum(self.values)])
        self.signed, self.largest = self.values.min() < 0, np.abs(self.values).max()

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.sort(np.abs(self.values[:: len(self.values) // 2000 + 1]))

    @cached_property
    def _unit(self) -> float:
        """The step in which the values come."""
        steps = np.diff(self._sizes, prepend=0)
        return float(steps[steps > 1e-9 * self._sizes].min(initial=self.largest))

    def _slack(self, size: np.ndarray, count: np.ndarray | int) -> np.ndarray:
        """The terms may have been rounded after they were added."""
        return np.minimum(_ROUNDING * size, self._unit * np.sqrt(count)) + _PRECISION * size

    def chance(self, found: _Sum) -> float | None:
        """How easily this sum comes about by luck, or None if it does not hold here."""
        total, inside = self.values[found.row], found.start <= found.row < found.stop
        size, count = np.abs(total), found.stop - found.start
        gap = abs(self.before[found.stop] - self.before[found.start] - (1 + inside) * total)
        if not size or gap > self._slack(size, count):
            return None
        terms = np.abs(self.values[found.start : found.stop])
        terms = np.delete(terms, found.row - found.start) if inside else terms
        if terms.sum() - terms.max(initial=0) <= 2 * _ROUNDING * size:  # it only repeats one term
            return 1.0
        rivals = 1 + count * (1 - np.searchsorted(self._sizes, size / 2) / len(self._sizes))
        chance = (gap + self._unit / 2) / size * terms.max() / size * rivals
        return float(chance) if chance < _TELLING else 1.0

    def _first_sum(self, start: int) -> _Sum | None:
        """The row that adds up those from ``start`` down to itself."""
        end, first, window = len(self.values), start + 1, 256
        if not self.signed:
            beyond = self.before[start] + self.largest * (1 + 2 * _ROUNDING)
            end = min(end, int(np.searchsorted(self.before, beyond, "right")))
        while first < end:
            rows = slice(first, min(first + window, end))
            size = np.abs(self.values[rows])
            gap = np.abs(self.before[rows] - self.before[start] - self.values[rows])
            near = np.flatnonzero(gap < 2 * _ROUNDING * size)
            near = near[gap[near] <= self._slack(size[near], near + first - start)]
            if near.size:
                row = first + int(near[np.argmin((gap[near] + self._unit / 2) / size[near])])
                return _Sum(row, start, row)
            first, window = rows.stop, min(4 * window, 1 << 16)
        return None

    def subtotals(self) -> list[_Sum]:
        """From the top, the rows that each add up a group that ends with them."""
        sums: list[_Sum] = []
        start, telling = 0, set[float]()
        while len(sums) < _IDLE_SUMS * (1 + len(telling)):
            starts = range(start, min(start + _GAP_ROWS + 1, len(self.values)))
            if (found := next(filter(None, map(self._first_sum, starts)), None)) is None:
                break
            sums.append(found)
            if (self.chance(found) or 1) < 1:
                telling.add(self.values[found.row])
            start = found.row + 1
        return sums if telling else []

    def grand_total(self) -> list[_Sum]:
        """The row, wherever it is, that adds up all the others."""
        found = _Sum(int(np.abs(2 * self.values - self.before[-1]).argmin()), 0, len(self.values))
        return [found] if (self.chance(found) or 1) < 1 else []

    def closing_total(self) -> list[_Sum]:
        """The largest row, if it adds up all those above but the last few."""
        row = int(np.abs(self.values).argmax())
        if not len(stops := np.arange(max(row - _FOOT_ROWS, row // 2 + 1), row)):
            return []
        found = _Sum(row, 0, int(stops[np.abs(self.before[stops] - self.values[row]).argmin()]))
        return [found] if (self.chance(found) or 1) * len(stops) < _TELLING else []


def _confirmed(sums: list[_Sum], columns: Sequence[_Column]) -> list[_Sum]:
    """Those of the sums that one column suggests which all the columns together bear out."""
    tested = sums[:: len(sums) // 50 + 1]
    summed, evidence, contrary = [], [], 0
    for column in columns:
        filled = [found for found in tested if column.values[found.row]]
        held = [(found, chance) for found in filled if (chance := column.chance(found))]
        if len(held) > len(filled) / 2:
            summed.append(column)
            # A pattern that repeats, such as 1, 2, 3, is one coincidence and not many.
            distinct = {column.values[found.row]: chance for found, chance in held}
            evidence.append(np.log(list(distinct.values())).sum())
        else:
            contrary += bool(filled)
    luck = np.log(len(columns))
    likely = len(summed) >= contrary and sum(evidence) + luck < np.log(_LIKELY)
    if not (summed and (likely or min(evidence) + luck < np.log(_CERTAIN))):
        return []
    summed = summed[:5]
    borne_out, telling = [], []
    for found in sums:
        chances = [column.chance(found) for column in summed if column.values[found.row]]
        if chances.count(None) < len(chances) / 2:
            borne_out.append(found)
            telling += [found] * any((chance or 1) < 1 for chance in chances)
    # A row that repeats the one above is the subtotal of a group of one only among other subtotals.
    return borne_out if len(telling) > 1 else telling


def _beside(sums: list[_Sum], columns: Sequence[_Column]) -> Iterator[int]:
    """The rows beside a lone closing total that hold the same rows' mean, or its parts."""
    if len(sums) != 1 or (found := sums[0]).row < found.stop:
        return
    end = min(found.row + _FOOT_ROWS + 1, len(columns[0].values))
    for rows in range(found.stop, found.row), range(found.row + 1, end):
        parts = _Sum(found.row, rows.start, rows.stop)
        held = [c.chance(parts) is not None for c in columns if (c.chance(found) or 1) < 1]
        if len(rows) > 1 and held and all(held) and len(rows) < (found.stop - found.start) / 2:
            yield from rows
        else:
            yield from (row for row in rows[:_GAP_ROWS] if _is_mean(row, found, columns))


def _is_mean(row: int, of: _Sum, columns: Sequence[_Column]) -> bool:
    filled = [column for column in columns if column.values[row]]
    terms = [column.cells[of.start : of.stop] for column in filled]
    means = [np.nansum(each) / max(np.isfinite(each).sum(), 1) for each in terms]
    own = [column.values[row] for column in filled]
    return bool(filled) and np.allclose(own, means, rtol=0.01, atol=0)


def _one_level(table: Sequence[np.ndarray]) -> list[int]:
    """The most rows that one column's sums explain, with totals below their groups or above."""
    best: list[int] = []
    for step in (1, -1):
        columns = [_Column(cells[::step]) for cells in table]
        tried: set[_Sum] = set()
        for column in columns:
            anywhere = column.grand_total() if step == 1 else []
            for sums in (column.subtotals(), column.closing_total(), anywhere):
                if len(sums) > len(best) and not tried.issuperset(sums):
                    tried.update(sums)
                    if len(sums := _confirmed(sums, columns)) > len(best):
                        rows = [*(found.row for found in sums), *_beside(sums, columns)]
                        best = [row if step == 1 else len(table[0]) - 1 - row for row in rows]
    return best


def find_totals(table: Sequence[np.ndarray]) -> np.ndarray:
    """The rows that are totals or subtotals. Each of the columns is finite, or NaN for a blank."""
    kept = np.ones(len(table[0]), bool)
    with np.errstate(all="ignore"):  # a sum that overflows matches nothing
        for _ in range(_LEVELS):
            if not (rows := _one_level(table)):
                break
            kept[np.flatnonzero(kept)[rows]] = False
            table = [np.delete(cells, rows) for cells in table]
    return np.flatnonzero(~kept)
