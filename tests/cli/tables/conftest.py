import warnings
from dataclasses import dataclass

import pytest

from pufast._cli.arguments import parse
from pufast._cli.console import Console
from pufast._cli.problem import read_problem


@dataclass
class Read:
    problem: object
    notices: str

    def __getitem__(self, name):
        column = self.problem.X[name]
        return column.astype(object).where(column.notna(), None).tolist()

    @property
    def cells(self):
        return {name: self[name] for name in self.problem.X} | {"label": self.problem.y.tolist()}


@pytest.fixture
def read(tmp_path):
    """Reads text, bytes or a file as the commands that fit do."""

    def read(content, *flags, label="known"):
        path = tmp_path / "table.csv"
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            path = content
        options = parse(["prior", str(path), "--label", label, *flags])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            with read_problem(options, Console()) as problem:
                return Read(problem, "\n".join(str(warning.message) for warning in caught))

    return read


@pytest.fixture
def column(read):
    """Reads cells as the column x of a table."""

    def column(cells, *flags, separator="\t"):
        rows = [f"{cell}{separator}{row % 2}" for row, cell in enumerate(cells)]
        return read("\n".join([f"x{separator}known", *rows]), *flags)

    return column


@pytest.fixture(autouse=True)
def claims():
    """These tests bring their own tables, in place of the one that the commands' tests share."""
