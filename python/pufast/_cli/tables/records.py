"""A long file of records, each of which names its label, as a table with a column for each."""

import re

import numpy as np
import pandas as pd

from pufast._cli.tables.cells import TextCells
from pufast._cli.tables.ids import ids_of
from pufast._cli.tables.messages import UsageError, counted, listed, notify, quoted
from pufast._cli.tables.source import MAX_COLUMNS, TableSource, key
from pufast._utils.typing import Positions

_TAGS = re.compile(r"\s*[|;,]\s*")
_ROUNDING = 0.01  # of a column's spread


def _differing(X: pd.DataFrame, first: Positions, second: Positions) -> pd.DataFrame:
    """For each pair of rows, whether each column differs by more than rounding."""
    found = {}
    for name, column in X.items():
        numbers = pd.factorize(column)[0]
        found[name] = numbers[first] != numbers[second]
        if column.dtype.kind == "f":
            gap = np.abs(column.to_numpy()[first] - column.to_numpy()[second])
            found[name] &= ~(gap <= _ROUNDING * column.std())
    return pd.DataFrame(found)


def _numbered(frame: pd.DataFrame) -> Positions:
    """A number that equal rows share. Two missing cells are equal."""
    numbers = np.zeros(len(frame), np.intp)
    for _, column in frame.items():
        numbers = pd.factorize(numbers * (len(frame) + 1) + pd.factorize(column)[0] + 1)[0]
    return numbers


class Records:
    def __init__(self, source: TableSource, by: str) -> None:
        self.source, self.by = source, source.find(by, "--by")

    def _labels(self) -> pd.Categorical:
        """Each record's, with the names sorted."""
        cells = TextCells(self.source.load()[self.by])
        labels = cells.categories().to_pandas().array.take(cells.codes)
        return labels.reorder_categories(sorted(labels.categories))

    def refuse_without_features(self, others: TableSource, features: list[str]) -> None:
        if not any(map(self.source.match, features)):
            raise UsageError(
                f"{self.source.path} has none of the columns to learn from in {others.path}. Give "
                "each record those columns; or add a column for each label to that table, and "
                "name them in --labels."
            )

    def drop_unnamed(self) -> None:
        """Leaves the source without the records that name no label."""
        labels, where = self._labels(), f"--by: column {quoted(self.by)} of {self.source.path}"
        names, blank = labels.categories, labels.isna()
        if not len(names) or len(names) > min(MAX_COLUMNS, max(len(labels) / 2, 10)):
            raise UsageError(
                f"{where} has {counted(len(names), 'different value')} in "
                f"{counted(len(labels), 'record')}. Give the column that names each record's "
                "label, such as its species, with several records for each."
            )
        if blank.any():
            notify(
                f"{where} is blank or NA in {counted(int(blank.sum()), 'record')}, first in "
                f"data row {int(blank.argmax()) + 1:,}. Such records are left out."
            )
            self.source.whole = self.source.load().filter(~blank)
        joined = [name for name in names if (tag := _TAGS.split(name)[0]) != name and tag in names]
        if joined:
            notify(
                f"{where} has names that seem to join several labels: {listed(joined, 3)}. "
                "Each is a label of its own. To count its parts, give each part a record."
            )
        if len(alike := names[names.map(key).duplicated(keep=False)]):
            notify(
                f"{where} has names that differ only in case or spaces: "
                f"{listed(sorted(alike, key=key), 6)}. Each is a label of its own. If two mean "
                "the same, spell them one way."
            )

    def _ids(self, others: TableSource, identifier: str | None) -> Positions | None:
        """A number for each row's id, or -1 for a blank. None unless both files have ids."""
        if identifier is None or (own := self.source.match(identifier)) is None:
            return None
        columns = others.load()[identifier], self.source.load()[own]
        ids = pd.concat([ids_of(column).to_pandas() for column in columns], ignore_index=True)
        return pd.factorize(ids.mask(ids == ""))[0]

    def _places(self, X: pd.DataFrame, others: TableSource, identifier: str | None) -> Positions:
        """A number that the rows of one place share."""
        size, places, ids = len(others.load()), _numbered(X), self._ids(others, identifier)
        if 2 * len(np.unique(places[:size])) < size:  # as with a few categories
            equal = f"Most rows of {others.path} have the same features as another, so "
            alone = len(X) + np.arange(len(X))
            if ids is None:
                notify(
                    f"{equal}each record counts as a place of its own. If records share places, "
                    "name those in a column of both files, and give it to --id."
                )
                return alone
            notify(f"{equal}records count as one place only if they also share their --id.")
            return _numbered(pd.DataFrame({"place": places, "id": np.where(ids < 0, alone, ids)}))
        if ids is not None:
            named, rows = np.unique(ids[:size], return_index=True)
            twice = size + np.flatnonzero((ids[size:] >= 0) & np.isin(ids[size:], named))
            twice = twice[~np.isin(places[twice], places[:size])]
            rows = rows[np.searchsorted(named, ids[twice])]
            differs = _differing(X, twice, rows)
            apart = differs.any(axis=1).to_numpy()
            places[twice[~apart]] = places[rows[~apart]]
            if count := len(set(rows[apart])):
                notify(
                    f"By {quoted(identifier)}, {count:,} of the rows of {others.path} are also in "
                    f"{self.source.path}, but with other features, so they count as other places. "
                    "If they are the same, give the columns that differ to --drop: "
                    f"{listed(list(X.columns[differs.any()]))}."
                )
        return places

    def merged(
        self, X: pd.DataFrame, others: TableSource, identifier: str | None
    ) -> tuple[Positions, pd.DataFrame]:
        """The rows of X to keep, and their labels. X has the rows of ``others``, then the records.

        All of ``others`` are kept, and the first record of each place that is not among them. A
        row has every label that was recorded at its place.
        """
        size, labels = len(others.load()), self._labels()
        _, first, places = np.unique(self._places(X, others, identifier), True, True)
        rows = np.concatenate([np.arange(size), np.sort(first[first >= size])])
        recorded = np.zeros((len(first), len(labels.categories)), np.int8)
        recorded[places[size:], labels.codes] = 1
        Y = recorded[places[rows]]
        if (count := len(np.unique(places[size:]))) < len(labels):
            notify(
                f"The {len(labels):,} records of {self.source.path} are of "
                f"{counted(count, 'place')}. The records of a place are merged into one row, which "
                "has all their labels."
            )
        if count := int(Y[:size].any(axis=1).sum()):
            notify(
                f"{count:,} of the rows of {others.path} are the place of a record. Such a "
                "row has that record's label, and is not in that label's list."
            )
        return rows, pd.DataFrame(Y, columns=list(labels.categories))
