"""Numbers that stand for a missing value, such as -9999.

A usual code counts as one only where it is far from the column's other values: over `_FAR` times
as large as any of them on its side of 0. A fit finds those limits, and keeps them for new rows, so
that a row's result never depends on the other rows in a call.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pufast._backend import Backend
from pufast._data.form import TableForm
from pufast._data.glimpse import glimpse, in_groups, numeric_columns
from pufast._data.reading import Value
from pufast._data.stored import LARGEST
from pufast._utils.typing import Array, Floats, Positions, Table
from pufast._utils.warn import listed, warn

_FAR = 5.0
_NINES = [10.0**digits - 1 for digits in range(3, 11)] + [999.9, 999.99, 9999.9, 9999.99]
_REPEATED = [float(digit * count) for digit in "678" for count in range(4, 10)]
_EITHER_SIGN = [*_NINES, *_REPEATED, 32767.0, 2.0**31 - 1, 1e20, 1e30, 1e38]
_EXACT = {*_EITHER_SIGN, 65535.0, 2.0**32 - 1}
_EXACT |= {-code for code in (*_EITHER_SIGN, 99.0, 99.9, 99.99, 32768.0, 2.0**31, 2.0**63)}
_EXACT |= {float(np.float32(code)) for code in _EXACT}
# netCDF's fill value, Surfer's, and the largest floats, however they were rounded.
_HUGE = [(9.96e36, 9.97e36), (1.699e38, 1.702e38), (3.399e38, 3.41e38), (1.79e308, LARGEST)]
_SPANS = [(code, code) for code in _EXACT] + _HUGE + [(-high, -low) for low, high in _HUGE]
_STARTS, _ENDS = np.array([*sorted(_SPANS), (np.inf, np.nan)]).T.copy()
_BELOW, _ABOVE = -98.0, 998.0  # no code lies between them


def _is_code(values: Floats) -> Array:
    return values <= _ENDS[np.searchsorted(_STARTS, values, "right") - 1]


def _blocks(backend: Backend, table: Table, width: int) -> Iterator[Table]:
    """Dense rows in pieces, of which so many columns are small beside the table."""
    if backend.sparse.issparse(table):
        return iter([table])
    size = max(256, backend.block_entries // 8 // width)
    return (block for _, block in backend.row_blocks(table, size))


def _reaches(columns: Positions, backend: Backend, table: Table) -> Floats:
    """For these columns, the most of -x and of x without the codes, and then among the codes."""
    found = np.full((4, len(columns)), -np.inf)
    for block in _blocks(backend, table, len(columns)):
        some = backend.to_host(block[:, backend.to_device(columns)])
        values = np.array(some.T if isinstance(some, np.ndarray) else some.data, float, order="C")
        coded = (values < _BELOW) | (values > _ABOVE)
        coded[coded] = _is_code(values[coded])
        codes, values[coded] = values[coded], np.nan
        if isinstance(some, np.ndarray):
            at = np.flatnonzero(coded) // len(some)
            ends = -np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
            found[:2] = np.fmax(found[:2], ends)
        else:
            at = some.indices[coded]
            found[:2, np.bincount(some.indices, minlength=len(columns)) < some.shape[0]] = 0.0
            np.fmax.at(found[0], some.indices, -values)
            np.fmax.at(found[1], some.indices, values)
        np.maximum.at(found[2], at, -codes)
        np.maximum.at(found[3], at, codes)
    return found


def _limits(reaches: Floats) -> Floats:
    """Of -x and of x, from the most of each. Beside one value alone, a code is just a second."""
    below, above = reaches
    limits = _FAR * np.array([below, np.where(above > 0, above, below)])
    return np.where(above > -below, limits, np.inf).clip([[-_BELOW], [_ABOVE]], LARGEST)


def _summary(backend: Backend, lines: Array) -> Floats:
    """The least value, the greatest and the variance of each line. NaN if it has no value."""
    xp, gap = backend.xp, backend.xp.isnan(lines)
    count, known = (~gap).sum(axis=1), xp.where(gap, 0.0, lines)
    mean = known.sum(axis=1) / count
    variance = (known * known).sum(axis=1) / count - mean**2
    filled = xp.where(gap, mean[:, None], lines)
    return backend.to_host(xp.stack([filled.min(axis=1), filled.max(axis=1), variance]))


def _values(backend: Backend, table: Table) -> Array:
    return table.data if backend.sparse.issparse(table) else table


def _far_codes(limits: Floats, backend: Backend, table: Table) -> Array | None:
    """A mask of the `_values` that are codes beyond their column's limits, or None for none."""
    values = _values(backend, table)
    if not values.size:
        return None
    lines = values.T if values.flags.f_contiguous else values  # or CuPy would reduce a copy
    none_low, none_high = float(lines.min()) >= _BELOW, float(lines.max()) <= _ABOVE
    if none_low and none_high:
        return None
    low, high = backend.to_device(limits)
    if backend.sparse.issparse(table):
        low, high = low[table.indices], high[table.indices]
    far = values > high if none_low else (values < low) | (values > high)
    if not bool(far.any()):
        return None
    far[far.copy()] = backend.to_device(_is_code(backend.to_host(values[far]).astype(float)))
    return far


def _codes_in(limits: Floats, backend: Backend, table: Table) -> Floats:
    """For each column, the most of -x and of x among its far codes, or 0."""
    found = np.zeros(limits.shape)
    for block in _blocks(backend, table, table.shape[1]):
        if (far := _far_codes(limits, backend, block)) is not None:
            at = block.indices[far] if backend.sparse.issparse(block) else far.nonzero()[1]
            codes, columns = backend.to_host(_values(backend, block)[far]), backend.to_host(at)
            np.maximum.at(found[0], columns, -codes)
            np.maximum.at(found[1], columns, codes)
    return found


def _blanked(backend: Backend, table: Table, mask: Array) -> Table:
    table = table.copy() if backend.sparse.issparse(table) else table.copy(order="K")
    _values(backend, table)[mask] = np.nan
    return table


def _without_codes(backend: Backend, table: Table, limits: Floats) -> Table:
    far = _far_codes(limits, backend, table)
    return table if far is None else _blanked(backend, table, far)


def _without_values(backend: Backend, table: Table, given: Floats) -> Table:
    values = _values(backend, table)
    with np.errstate(over="ignore"):
        mask = backend.xp.isin(values, backend.to_device(given.astype(table.dtype)))
    return _blanked(backend, table, mask) if bool(mask.any()) else table


@dataclass(frozen=True)
class NoData:
    """Which of a table's numbers are missing values."""

    given: tuple[Value, ...] = ()
    """Those that the user named. A frame's encoder has already looked for them."""
    limits: Floats | None = None
    """For each of the user's columns, the values below and above which a usual code is missing."""

    @classmethod
    def learn(
        cls, backend: Backend, table: Table, moments: Floats, total: float, form: TableForm
    ) -> tuple["NoData", bool]:
        """And whether the table holds any. ``moments`` are its sums, by weights of this ``total``.

        Only a column whose glimpse has a code, or lacks half of its variance, is read whole.
        """
        first, second, gaps, other = moments
        origin, plain = form.quantities, form.quantities >= 0
        with np.errstate(all="ignore"):
            reaches = np.tile(np.where(other > 0, np.sqrt(second), 1.0), (2, 1))
            suspect = plain & ~(reaches[0] < -_BELOW)
            for seen in in_groups(numeric_columns(backend, table, other / total * plain)):
                least, most, variance = _summary(backend, glimpse(backend, table, seen))
                mean, square = np.array([first, second])[:, seen] / (total - gaps)[seen]
                suspect[seen] &= _is_code(least) | _is_code(most)
                suspect[seen] |= ~(square - mean**2 <= 2 * variance) & (reaches[0, seen] > -_BELOW)
                spread = np.sqrt(np.maximum(square - mean**2, 0))
                reaches[:, seen] = np.fmax([-least, most], [spread - mean, spread + mean])
            limits, found = _limits(reaches), False
            if len(columns := np.flatnonzero(suspect)):
                exact = backend.max_rows(partial(_reaches, columns), table)
                limits[:, columns] = _limits(exact[:2])
                found = bool((exact[2:] > limits[:, columns]).any())
        own = np.full((2, form.columns), LARGEST)
        own[:, origin[plain]] = limits[:, plain]
        own[0] *= -1
        return cls(limits=own), found

    def blank(
        self, backend: Backend, table: Table, form: TableForm, quietly: bool = False
    ) -> Table:
        """The table itself if it has none, and otherwise a copy with NaN in their place."""
        if self.limits is None:
            given = np.array([each for each in self.given if not isinstance(each, str)])
            if not len(given) or form.encoder is not None:
                return table
            if backend.sparse.issparse(table) and not given.all():
                raise ValueError(
                    "missing has 0, which a sparse X does not store. Make X dense, or store NaN "
                    "for each missing value."
                )
            return backend.map_rows(_without_values, table, given)
        limits = self.limits
        if form.encoder is not None:
            limits = np.column_stack([limits, [-np.inf, np.inf]])[:, form.quantities]
        found = backend.max_rows(partial(_codes_in, limits), table)
        if not found.any():
            return table
        codes = np.unique((found * [[-1], [1]])[found > 0])
        message = (
            f"X has {listed([f'{code:.10g}' for code in codes])} in "
            f"{form.named(np.flatnonzero(found.any(axis=0)))}, far from the other values, and "
            "that is taken as missing. Fit with missing=[...] to name the codes yourself, or "
            "with missing=None to keep them as numbers."
        )
        if not quietly:
            warn(message)
        return backend.map_rows(_without_codes, table, limits)
