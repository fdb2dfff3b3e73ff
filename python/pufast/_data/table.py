"""The user's table in each form that a model may ask for."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from pufast._backend import Backend
from pufast._data.added import added_columns
from pufast._data.arrays import as_table, refuse_non_finite
from pufast._data.columns import Columns, column_statistics
from pufast._data.counts import scaled_as_one, word_counts
from pufast._data.encoder import Encoder
from pufast._data.form import TableForm
from pufast._data.frames import Frame, as_mixed, rows_of
from pufast._data.no_data import NoData
from pufast._data.pu_labels import PULabels
from pufast._data.reading import ReadOptions
from pufast._data.tails import Taming, stretched
from pufast._utils.typing import Array, Floats, Given, Names, Table
from pufast._utils.warn import warn


@dataclass(frozen=True)
class Encoded:
    """X as numbers. Each form is made when it is first called for."""

    encoder: Encoder | None
    """None if the columns are all plain numbers."""
    one_hot: Callable[[], Table]
    coded: Callable[[], Table]


@dataclass(frozen=True)
class RawTable:
    """X before it is encoded. That waits for the weights, which say what categories are rare."""

    given: Given
    shape: tuple[int, int]
    encode: Callable[[PULabels], Encoded]
    mixed: "Frame | Array | None" = None
    """X as a frame or an array, if it holds more than plain numbers."""
    options: ReadOptions = field(default_factory=ReadOptions)

    @classmethod
    def read(cls, backend: Backend, X: Given, options: ReadOptions | None = None) -> "RawTable":
        options = options or ReadOptions()
        if (mixed := cast("Frame", X) if added_columns(X) else as_mixed(X)) is not None:
            return cls(X, mixed.shape, partial(_encode, backend, mixed, options), mixed, options)
        numbers = as_table(backend, X)
        options.refuse_text(getattr(X, "columns", None), numbers.shape[1])
        encoded = Encoded(None, lambda: numbers, lambda: numbers)
        return cls(X, numbers.shape, lambda _: encoded, None, options)


def _encode(
    backend: Backend, mixed: "Frame | Array", options: ReadOptions, labels: PULabels
) -> Encoded:
    weight = labels.weight
    repeats = None if weight is None else backend.to_host(weight) * labels.rows_per_weight
    encoder, cells = Encoder.learn(mixed, repeats, options)
    return Encoded(
        encoder,
        lambda: backend.to_device(encoder.one_hot(cells)),
        lambda: backend.to_device(encoder.coded(cells)),
    )


class InputTable:
    """``shape`` and ``names`` are of the user's columns; ``values`` may have more, one-hot."""

    def __init__(
        self,
        backend: Backend,
        raw: RawTable,
        labels: PULabels,
        filled: tuple[Table, Columns] | None = None,
    ) -> None:
        self._backend, self._labels, self._already_filled = backend, labels, filled
        self.raw, self.shape = raw, raw.shape
        self.names: Names | None = getattr(raw.given, "columns", None)
        self._no_data = None if raw.options.missing is None else NoData(raw.options.missing)
        self._has_no_data, self._warned = bool(raw.options.missing), False
        self._whole: InputTable | None = None

    @cached_property
    def _encoded(self) -> Encoded:
        return self.raw.encode(self._labels)

    @property
    def encoder(self) -> Encoder | None:
        return self._encoded.encoder

    def _form(self, coded: bool) -> TableForm:
        return TableForm(self.encoder, coded, self.shape[1], self.names)

    def _blanked(self, table: Table, coded: bool, moments: Floats | None = None) -> Table:
        """With NaN for each no-data code. Those are learned from the first form that is made."""
        backend, weight, form = self._backend, self._labels.weight, self._form(coded)
        if self._no_data is None:
            if moments is None:
                moments = backend.matrix(table).column_moments(weight)
            total = self._labels.total
            self._no_data, self._has_no_data = NoData.learn(backend, table, moments, total, form)
        if not self._has_no_data:
            return table
        blanked, self._warned = self._no_data.blank(backend, table, form, self._warned), True
        return blanked

    @property
    def no_data(self) -> NoData:
        """Which numbers were taken as missing, once a form of the table has been made."""
        return self._whole.no_data if self._whole else self._no_data or NoData()

    @cached_property
    def _as_encoded(self) -> Table:
        return self._encoded.one_hot()

    @cached_property
    def one_hot(self) -> Table:
        """With its gaps. It may be the user's own array."""
        return self._blanked(self._as_encoded, False)

    @cached_property
    def coded(self) -> Table:
        """The user's columns, with a category as its code and NaN kept. It may be their own.

        The last `words` columns are words of free text.
        """
        table = self._blanked(self._encoded.coded(), True)
        refuse_non_finite(self._backend, table, allow_nan=True, names=self.names)
        return table

    @cached_property
    def _filled(self) -> tuple[Table, Columns]:
        if self._already_filled is not None:
            return self._already_filled
        backend, weight, moments = self._backend, self._labels.weight, None
        if self._no_data is None:  # one pass serves both, unless a code is found
            packed = backend.pack_if_sparse(self._as_encoded)
            moments = backend.matrix(packed).column_moments(weight)
            vars(self)["one_hot"] = self._blanked(self._as_encoded, False, moments)
        if moments is None or self.one_hot is not self._as_encoded:
            packed, moments = backend.pack_if_sparse(self.one_hot), None
        table, columns = column_statistics(backend, packed, weight, self.encoded_names, moments)
        words = self._form(False).is_word
        if self.raw.options.finds_counts:
            words |= word_counts(columns, self._form(False).quantities >= 0)
        return table, scaled_as_one(columns, words)

    @property
    def values(self) -> Table:
        """One-hot, with the gaps filled, and packed if they are mostly zeros."""
        return self._filled[0]

    @property
    def smallest(self) -> Table:
        """`one_hot`, or `values` if they have been made and are packed."""
        packed = "_filled" in vars(self) and self._backend.sparse.issparse(self.values)
        return self.values if packed else self.one_hot

    @cached_property
    def tamed(self) -> "InputTable | None":
        """With amounts as their logarithms and extreme cells drawn in; None if it has none."""
        backend, columns = self._backend, self.columns
        taming = Taming.find(backend, self.one_hot, columns)
        if not len(taming.columns):
            return None
        reading = ReadOptions(finds_counts=self.raw.options.finds_counts)
        raw = RawTable.read(backend, taming.of(backend, self.one_hot), reading)
        return InputTable(backend, raw, self._labels)

    @property
    def columns(self) -> Columns:
        """Of `values`."""
        return self._filled[1]

    def warn_of_tails(self, also: str = "") -> None:
        """For a fit that is linear in the columns or in their distances. ``also`` ends the cure."""
        columns = self.columns  # first, so that one pass finds them and the no-data codes
        if len(found := stretched(self._backend, self.one_hot, columns)):
            warn(
                f"A few extreme values make nearly all the variance of "
                f"{self._form(False).named(found)} of X, so the fit can learn little from the "
                f"others. Correct them or write NaN; if they are real, take logarithms{also}."
            )

    def take(self, rows: Array, labels: PULabels) -> "InputTable":
        """Some rows of `values`, with the `columns` of them all."""
        values = self.values[rows]
        raw = RawTable.read(self._backend, values)
        return InputTable(self._backend, raw, labels, (values, self.columns))

    def part(self, rows: Array, labels: PULabels) -> "InputTable":
        """The rows at these positions on the host, read as the whole table was."""
        raw, at = self.raw, self._backend.to_device(rows)
        encoded = Encoded(self.encoder, lambda: self.one_hot[at], lambda: self.coded[at])
        mixed = None if raw.mixed is None else rows_of(raw.mixed, rows)
        shape = len(rows), self.shape[1]
        part = InputTable(
            self._backend, replace(raw, shape=shape, encode=lambda _: encoded, mixed=mixed), labels
        )
        part._whole, part._no_data, part._has_no_data = self, NoData(), False
        return part

    @property
    def encoded_names(self) -> Names | None:
        """Of the columns of `values`, such as "workclass=Private"; None for an array of numbers."""
        return self.names if self.encoder is None else self.encoder.names

    @property
    def categorical(self) -> tuple[int, ...]:
        """The columns of `coded` that hold codes."""
        return () if self.encoder is None else self.encoder.categorical

    @property
    def words(self) -> int:
        """How many of the last columns of `coded` are words."""
        return int(self._form(True).is_word.sum())

    @property
    def origin(self) -> Array:
        """For each column of `values`, the position of the user's column that it comes from."""
        return np.arange(self.shape[1]) if self.encoder is None else self.encoder.origin

    def expand(self, positions: Array) -> Array:
        """The columns of `values` that come from these of the user's."""
        return np.flatnonzero(np.isin(self.origin, positions))

    def name_of(self, position: int) -> Hashable:
        """The name of the user's column behind one of `coded`, or in an array its position."""
        if position >= self.shape[1]:
            position = self._form(True).origin[position]
        return int(position) if self.names is None else self.names[int(position)]
