"""Which of the rows' own cells a writer may turn from text into numbers."""

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from pufast._cli.tables.cells import search
from pufast._cli.tables.source import TableSource


@dataclass(frozen=True)
class Origin:
    """What a writer needs to know of the rows' own columns."""

    source: TableSource
    decimal: str
    identifiers: Collection[str]
    quantities: Collection[str]

    def may_be_numbers(self) -> list[int]:
        return [at for at in self.source.untyped if self.source.names[at] not in self.identifiers]

    def numbers(self, text: pa.Array, name: str) -> pa.Array:
        """The cells that are plain numbers and lose nothing as one, with null for the others."""
        decimals = rf"(\{self.decimal}\d*[1-9])?"
        if name in self.quantities:  # elsewhere 1.10 may differ from 1.1, and 3e5 be a code
            decimals = rf"(\{self.decimal}\d+)?([eE][-+]?\d\d?)?"
        plain = search(text, rf"^-?(0|[1-9]\d{{0,14}}){decimals}$")
        return pc.replace_substring(pc.if_else(plain, text, None), ",", ".").cast(pa.float64())
