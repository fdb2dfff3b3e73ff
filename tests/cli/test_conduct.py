"""Exit codes, streams and wording."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pufast as package
from pufast._cli import listing
from pufast._cli.arguments import METHODS, parse
from pufast._cli.wording import reword

TABLE = "claims.csv --label fraud --id claim"
RANK = f"rank {TABLE} --method upu --prior 0.15"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Give a command"),
        ("rnak claims.csv", "invalid choice"),
        ("rank --label fraud", "Give the table's file"),
        ("rank claims.csv", "either --label"),
        ("rank claims.csv other.csv", "--unlabeled"),
        ("rank claim.csv --label fraud", "no file claim.csv. Did you mean 'claims.csv'?"),
        ("rank . --label fraud", "is a folder"),
        ("rank claims.csv --lable fraud", "Did you mean '--label'?"),
        ("rank claims.csv --label fruad", "Did you mean 'fraud'?"),
        ("rank claims.csv --label fraud --group fraud", "is the label"),
        ("rank claims.csv --label fraud --prior 0.001", "--prior 0.001 is below the labeled share"),
        (f"{RANK} --prior 15", "--prior: '15' is no share"),
        (f"{RANK} --prior nan", "--prior: 'nan' is no share"),
        (f"{RANK} --seed -1", "--seed"),
        (f"{RANK} --drop agee", "--drop: claims.csv has no column 'agee'. Did you mean 'age'?"),
        (f"{RANK} --drop filed,amount,months_insured,age,channel,region,witness", "no column to"),
        (f"{RANK} --json", "--json needs standard output"),
        (f"{RANK} --out ./claims.csv", "would overwrite the input"),
        (f"{RANK} --out a.csv --report a.csv", "would overwrite the other output"),
        (f"{RANK} --out a.doc", "does not tell the format"),
        ("rank absent.csv --label fraud --out no/a.csv", "folder does not exist"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(pufast, line, message):
    run = pufast(line)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert run.err.startswith("pufast: error: ")
    assert message in run.err
    assert os.listdir() == ["claims.csv"]


def test_warnings_are_single_lines_that_name_flags(pufast):
    run = pufast("rank claims.csv --label fraud --method pusb --out a.csv")
    lines = run.err.splitlines()
    assert all(line.startswith("pufast: warning: ") for line in lines)
    assert len(set(lines)) == len(lines)
    assert "--id" in lines[0]
    assert (run.out + run.err).count("if the known positives are typical") == 1
    assert "labeled at random" not in run.out + run.err
    assert not re.search(r"Classifier|label_frequency|\w=|\r", run.err + run.out)


def test_a_cure_that_needs_python_is_replaced():
    failure = "UPUClassifier did not converge: it stalled. Raise alpha or tol."
    expected = "--method upu did not converge: it stalled. Try another --method or --model."
    assert reword(failure) == expected
    assert reword("Raise it, or set scenario='case-control'.").endswith("--scenario case-control.")


@pytest.mark.parametrize(
    ("model", "step"), [("linear", "5 of 5 folds done"), ("ensemble", "growing trees")]
)
def test_progress_shows_on_a_terminal_and_is_erased(pufast, monkeypatch, model, step):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    run = pufast(f"{RANK} --model {model} --out a.csv")
    assert f"\rScoring: {step}" in run.err
    assert run.err.endswith(" \r")
    assert "\r" not in run.out


@pytest.mark.parametrize(
    ("name", "sent"), [("a.csv", signal.SIGTERM), ("a.parquet", None), ("a.xlsx", None)]
)
def test_an_interrupt_is_quiet_and_leaves_the_old_file(pufast, monkeypatch, name, sent):
    def interrupted(*arguments, rows=listing.listed_rows):
        yield from rows(*arguments)
        if sent:
            signal.raise_signal(sent)
        raise KeyboardInterrupt

    Path(name).write_text("old")
    monkeypatch.setattr(listing, "listed_rows", interrupted)
    run = pufast(f"{RANK} --out {name}")
    assert (run.status, run.out, run.err) == (143 if sent else 130, "", "")
    assert (Path(name).read_text(), len(os.listdir())) == ("old", 2)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_a_full_disk_is_one_line(pufast, name):
    os.symlink("/dev/full", name)
    run = pufast(f"{RANK} --out {name}")
    assert (run.status, run.err) == (2, f"pufast: error: {name}: No space left on device.\n")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "pufast", *RANK.split()]
    child = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (child.returncode, child.stderr) == (141, b"")


def test_the_examples_in_the_help_and_the_manual_parse(pufast):
    assert pufast("--version").out == f"pufast {package.__version__}\n"
    texts = [
        pufast(f"{name} --help").out for name in ("", "fit", "predict", "rank", "prior", "compare")
    ]
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text("utf-8")
    for text in [*texts, manual]:
        examples = re.findall(r"^(?:  |\$ )pufast ([^|\n]+)", text, re.MULTILINE)
        assert examples
        assert all(parse(shlex.split(example)) for example in examples)
    assert all(flag in manual for flag in re.findall(r"--[a-z-]+", "".join(texts)))


@pytest.mark.parametrize("name", METHODS.values())
def test_verbose_shows_progress_in_python(name, claims, truth, capfd):
    y = np.array(claims["fraud"] == "yes")
    model = getattr(package, name)(prior=truth.mean(), verbose=True, random_state=0)
    model.fit(claims[["amount", "months_insured", "channel"]], y)
    out, err = capfd.readouterr()
    assert (out, bool(err)) == ("", True)


def test_nothing_slow_is_imported_before_ctrl_c_is_caught():
    code = "import sys, pufast._cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"numpy", b"sklearn", b"pandas"} & set(loaded.split())
