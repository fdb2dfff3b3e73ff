"""The user's table in each form that a model may ask for."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from pufast._backend import Backend
from pufast._data.arrays import as_table, refuse_non_finite
from pufast._data.columns import Columns, column_statistics
from pufast._data.encoder import Encoder
from pufast._data.frames import as_mixed
from pufast._data.pu_labels import PULabels
from pufast._utils.typing import Array, Given, Names, Table

if TYPE_CHECKING:
    import pandas as pd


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
    mixed: "pd.DataFrame | Array | None" = None
    """X as a frame or an array, if it holds more than plain numbers."""

    @classmethod
    def read(cls, backend: Backend, X: Given) -> "RawTable":
        if (mixed := as_mixed(X)) is not None:
            return cls(X, mixed.shape, partial(_encode, backend, mixed), mixed)
        numbers = as_table(backend, X)
        return cls(X, numbers.shape, lambda _: Encoded(None, lambda: numbers, lambda: numbers))


def _encode(backend: Backend, mixed: "pd.DataFrame | Array", labels: PULabels) -> Encoded:
    weight = labels.weight
    repeats = None if weight is None else backend.to_host(weight) * labels.rows_per_weight
    encoder, cells = Encoder.learn(mixed, repeats)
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

    @cached_property
    def _encoded(self) -> Encoded:
        return self.raw.encode(self._labels)

    @property
    def encoder(self) -> Encoder | None:
        return self._encoded.encoder

    @cached_property
    def one_hot(self) -> Table:
        """With its gaps. It may be the user's own array."""
        return self._encoded.one_hot()

    @cached_property
    def coded(self) -> Table:
        """The user's columns, with a category as its code and NaN kept. It may be their own."""
        table = self._encoded.coded()
        refuse_non_finite(self._backend, table, allow_nan=True, names=self.names)
        return table

    @cached_property
    def _filled(self) -> tuple[Table, Columns]:
        if self._already_filled is not None:
            return self._already_filled
        packed = self._backend.pack_if_sparse(self.one_hot)
        return column_statistics(self._backend, packed, self._labels.weight, self.encoded_names)

    @property
    def values(self) -> Table:
        """One-hot, with the gaps filled, and packed if they are mostly zeros."""
        return self._filled[0]

    @property
    def columns(self) -> Columns:
        """Of `values`."""
        return self._filled[1]

    def take(self, rows: Array, labels: PULabels) -> "InputTable":
        """Some rows of `values`, with the `columns` of them all."""
        values = self.values[rows]
        raw = RawTable.read(self._backend, values)
        return InputTable(self._backend, raw, labels, (values, self.columns))

    @property
    def encoded_names(self) -> Names | None:
        """Of the columns of `values`, such as "workclass=Private"; None for an array of numbers."""
        return self.names if self.encoder is None else self.encoder.names

    @property
    def categorical(self) -> tuple[int, ...]:
        """The columns of `coded` that hold codes."""
        return () if self.encoder is None else self.encoder.categorical

    @property
    def origin(self) -> Array:
        """For each column of `values`, the position of the user's column that it comes from."""
        return np.arange(self.shape[1]) if self.encoder is None else self.encoder.origin

    def expand(self, positions: Array) -> Array:
        """The columns of `values` that come from these of the user's."""
        return np.flatnonzero(np.isin(self.origin, positions))

    def name_of(self, position: int) -> Hashable:
        """The name of one of the user's columns, or in an array its position."""
        return int(position) if self.names is None else self.names[int(position)]
