"""Reads one file of the UCI Adult census data into a numeric table."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from pufast._utils.typing import Floats

# The fields of a line, each with its categories; a numeric field has none. They are fixed here so
# that any part of the data gives the same columns.
_FIELDS = {
    "age": "",
    "workclass": "? Federal-gov Local-gov Never-worked Private Self-emp-inc Self-emp-not-inc "
    "State-gov Without-pay",
    "fnlwgt": "",
    "education": "10th 11th 12th 1st-4th 5th-6th 7th-8th 9th Assoc-acdm Assoc-voc Bachelors "
    "Doctorate HS-grad Masters Preschool Prof-school Some-college",
    "education-num": "",
    "marital-status": "Divorced Married-AF-spouse Married-civ-spouse Married-spouse-absent "
    "Never-married Separated Widowed",
    "occupation": "? Adm-clerical Armed-Forces Craft-repair Exec-managerial Farming-fishing "
    "Handlers-cleaners Machine-op-inspct Other-service Priv-house-serv Prof-specialty "
    "Protective-serv Sales Tech-support Transport-moving",
    "relationship": "Husband Not-in-family Other-relative Own-child Unmarried Wife",
    "race": "Amer-Indian-Eskimo Asian-Pac-Islander Black Other White",
    "sex": "Female Male",
    "capital-gain": "",
    "capital-loss": "",
    "hours-per-week": "",
    "native-country": "? Cambodia Canada China Columbia Cuba Dominican-Republic Ecuador "
    "El-Salvador England France Germany Greece Guatemala Haiti Holand-Netherlands Honduras Hong "
    "Hungary India Iran Ireland Italy Jamaica Japan Laos Mexico Nicaragua "
    "Outlying-US(Guam-USVI-etc) Peru Philippines Poland Portugal Puerto-Rico Scotland South "
    "Taiwan Thailand Trinadad&Tobago United-States Vietnam Yugoslavia",
}
_ENCODINGS = ["utf-8", "utf-16", "latin-1"]
_LABELS = {"<=50k": 0, "<=50k.": 0, ">50k": 1, ">50k.": 1}
_MISSING = ("", "na", "n/a", "nan", "null")
# "77.000" is refused: it is 77 or 77,000, depending on who saved the file.
_NUMBER = re.compile(r"\d+(\.00?)?|\d(\.\d+)?e\+?\d+")
_WIDTH = len(_FIELDS) + 1

FEATURE_NAMES = (
    *(name for name, categories in _FIELDS.items() if not categories),
    *(f"{name}={value}" for name, categories in _FIELDS.items() for value in categories.split()),
)


def read_adult_file(path: Path) -> tuple[Floats, NDArray[np.int64]]:
    """The table, with the columns of `FEATURE_NAMES`, and the 0/1 labels."""
    lines, rows = _records(path)
    *fields, labels = zip(*rows, strict=True)

    def convert(
        name: str, cells: Sequence[str], parse: Callable[[str], int | None], expected: str
    ) -> NDArray[np.int64]:
        values = {cell: parse(cell.strip().lower()) for cell in dict.fromkeys(cells)}
        for cell, value in values.items():
            if value is None:
                problem = f"{name} is {cell.strip()[:40]!r}, but must be {expected}"
                raise _damaged(path, lines[cells.index(cell)], problem)
        return np.fromiter(map(values.__getitem__, cells), np.int64, len(cells))

    X = np.zeros((len(rows), len(FEATURE_NAMES)))
    for (name, listed), cells in zip(_FIELDS.items(), fields, strict=True):
        categories = listed.split()
        if not categories:
            expected = "a whole number with no sign or thousands separator"
            X[:, FEATURE_NAMES.index(name)] = convert(name, cells, _whole_number, expected)
            continue
        columns = {value.lower(): FEATURE_NAMES.index(f"{name}={value}") for value in categories}
        if "?" in columns:
            columns |= dict.fromkeys(_MISSING, columns["?"])
        expected = "one of " + ", ".join(categories)
        X[np.arange(len(X)), convert(name, cells, columns.get, expected)] = 1.0
    return X, convert("the label", labels, _LABELS.get, "<=50K or >50K")


def _whole_number(text: str) -> int | None:
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text)
    return int(value) if value.is_integer() and value < 2**53 else None


def _records(path: Path) -> tuple[list[int], list[list[str]]]:
    """The line number and the fields of each line that holds data."""
    # Any bytes are Latin-1, so one always matches. Damage is reported below, with its line.
    matches = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf)
    text = str(matches.best()).rstrip("\x1a")
    delimiter = max(",;\t", key=text.count)
    reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
    lines: list[int] = []
    rows: list[list[str]] = []
    end = 0
    try:
        for row in reader:
            line, end = end + 1, reader.line_num
            content = "".join(row).strip()
            if not content or content.startswith("|"):
                continue
            if not rows and row[0].strip().lower() == "age":
                _check_header(path, line, row)
            elif len(row) < _WIDTH or "".join(row[_WIDTH:]).strip():
                problem = f"a row has {_WIDTH} comma-separated fields, but this has {len(row)}"
                raise _damaged(path, line, problem)
            else:
                lines.append(line)
                rows.append(row[:_WIDTH])
    except csv.Error as error:
        raise _damaged(path, end + 1, f"it cannot be split into fields ({error})") from None
    if not rows:
        raise ValueError(f"{path} has no rows of data. Replace it with a fresh copy.")
    return lines, rows


def _check_header(path: Path, line: int, row: list[str]) -> None:
    """Names vary between copies, so only a known name in the wrong place is refused."""
    for cell, expected in zip(row, _FIELDS, strict=False):
        name = cell.strip().lower().replace("_", "-").replace(".", "-").replace(" ", "-")
        if name in _FIELDS and name != expected:
            raise _damaged(path, line, f"the header has {name} where Adult has {expected}")


def _damaged(path: Path, line: int, problem: str) -> ValueError:
    return ValueError(
        f"{path}, line {line}: {problem}. Correct or remove the line, or replace the file with a "
        "fresh copy."
    )
