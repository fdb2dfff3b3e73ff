"""A table in a file, whatever its format."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from pufast._cli.tables.messages import UsageError, listed, notify, quoted, suggestion

MAX_COLUMNS = 10_000
CHUNK_CELLS = 500_000
SHEET_ROWS = 1_048_576


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return tidy(name).casefold()


def distinct_names(header: Sequence[str]) -> list[str]:
    """The header with its gaps named by position, and its repeats numbered."""
    given = [tidy(name) for name in header]
    taken, names, copies = set(given), dict[str, None](), Counter[str]()
    for position, own in enumerate(given, 1):
        name = base = own or f"column{position}"
        while name in names or (name != own and name in taken):
            copies[base] += 1
            name = f"{base}_{copies[base] + 1}"
        names[name] = None
    return list(names)


def check_width(path: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise UsageError(
            f"{path} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Remove some, or give "
            "the Python classifiers an array or a sparse matrix."
        )


def chunk_rows(width: int) -> int:
    return CHUNK_CELLS // min(max(width, 10), 100) // (1 + width // 2000)


def in_chunks(table: pa.Table) -> Iterator[pa.Table]:
    step = chunk_rows(table.num_columns)
    return (table.slice(start, step) for start in range(0, len(table), step))


@dataclass
class TableSource:
    """Raw cells, which can be read any number of times. Text files give every cell as text."""

    path: str
    header: list[str]
    """As the file spells it; all blank if it has none."""
    read: Callable[[], Iterator[pa.Table]]
    separator: str | None = None
    marked: bool = False
    """Whether it came in an encoding that a spreadsheet recognises and plain UTF-8 would lose."""
    untyped: Sequence[int] = ()
    """The columns whose text may stand for numbers, because the file could not tell them apart."""
    index: Sequence[int] = ()
    """The columns that the file itself marks as names of its rows."""
    whole: pa.Table | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        check_width(self.path, len(self.header))
        self.names = distinct_names(self.header)
        self.repeated = [
            n for n, count in Counter(map(tidy, self.header)).items() if n and count > 1
        ]
        if self.repeated:
            notify(
                f"{self.path} has several columns named {listed(self.repeated)}. They are told "
                "apart by their order, with _2, _3 and so on after the later ones."
            )

    @property
    def has_header(self) -> bool:
        return any(self.header)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for position, name in enumerate(self.names, 1):
            spellings.setdefault(key(name), []).append(name)
            if not self.has_header:
                spellings[str(position)] = [name]
        return spellings

    def match(self, name: str) -> str | None:
        """The column of this name, in any case if that leaves no doubt."""
        found = self._spellings.get(key(name), [])
        return found[0] if len(found) == 1 else tidy(name) if tidy(name) in found else None

    def find(self, name: str, flag: str) -> str:
        """The column that a flag names."""
        found = self.match(name)
        if found is None:
            raise UsageError(f"{flag}: {self.path} has no column {quoted(name)}.{self.hint(name)}")
        if found in self.repeated and flag != "--drop":
            raise UsageError(
                f"{flag}: {self.path} has several columns named {quoted(name)}. Rename all but one."
            )
        return found

    def hint(self, name: str) -> str:
        if not self.has_header:
            return (
                f" It seems to have no header, so its columns go by position: column1 to "
                f"column{len(self.names)}. Use those names, or add a header."
            )
        return suggestion(name, self.names) or f" Its columns are {listed(self.names, 12)}."

    def chunks(self) -> Iterator[pa.Table]:
        """The rows, some at a time and never none."""
        if self.whole is not None:
            yield from in_chunks(self.whole)
            return
        empty = True
        for chunk in filter(len, self.read()):
            empty = False
            yield chunk.rename_columns(self.names)
        if empty:
            raise UsageError(f"{self.path} has a header but no rows. Export it again.")

    def load(self) -> pa.Table:
        if self.whole is None:
            self.whole = pa.concat_tables(self.chunks())
        return self.whole
