import json
from dataclasses import dataclass

import pytest

from claims import make_claims
from pufast._cli import main


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def pufast(capfd):
    def pufast(line, *more):
        return Run(main([*line.split(), *more]), *capfd.readouterr())

    return pufast


@pytest.fixture(scope="session")
def generated():
    return make_claims(600)


@pytest.fixture
def truth(generated):
    return generated[1]


@pytest.fixture(autouse=True)
def claims(generated, tmp_path, monkeypatch):
    """The table, which is also claims.csv in the current folder."""
    monkeypatch.chdir(tmp_path)
    generated[0].to_csv("claims.csv", index=False)
    return generated[0].copy()
