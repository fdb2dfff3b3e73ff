"""Does pufast's main job with the installed copy, and fails unless it finds the hidden positives.

It needs no extra and no data. Run it from any folder, with the Python that pufast is installed in.
"""

import argparse
import contextlib
import io
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd

import pufast
from pufast import _cli
from pufast.datasets import label_positives, make_two_gaussians
from pufast.density_ratio import KMM

ROOT = Path(__file__).resolve().parents[1]


def check_files() -> None:
    package = Path(pufast.__file__).parent
    assert package.is_relative_to(sys.prefix), f"{package} is not an installed copy"
    assert metadata.version("pufast") == pufast.__version__
    for name in ("py.typed", "_core.pyi", "_cuda.pyi"):
        assert (package / name).is_file(), f"{name} was not installed"
    command = [Path(sys.executable).with_name("pufast"), "--version"]
    assert subprocess.check_output(command, text=True) == f"pufast {pufast.__version__}\n"


def check_configuration(expected: list[str]) -> None:
    with contextlib.redirect_stdout(io.StringIO()) as shown:
        pufast.show_config()
    print(shown.getvalue(), end="")
    for words in expected:
        assert words in shown.getvalue(), f"show_config() does not say {words!r}"


def check_library(folder: Path) -> None:
    X, truth = make_two_gaussians(2000, separation=4, random_state=0)
    y = label_positives(truth, 0.3, random_state=0)
    for name in [name for name in pufast.__all__ if name.endswith("Classifier")]:
        labels = y[:, None] if name == "MultiLabelPUClassifier" else y
        model = getattr(pufast, name)(prior=0.5, random_state=0).fit(X, labels)
        pufast.save(model, folder / "model.pufast")
        accuracy = np.mean(pufast.load(folder / "model.pufast").predict(X).ravel() == truth)
        print(f"{name}: {accuracy:.1%} right")
        assert accuracy > 0.9  # taking unlabeled rows as negative gives about 0.5
    weights = KMM(random_state=0).fit(X, X[truth == 1]).weights_
    assert np.average(truth, weights=weights) > 0.9


def check_command(folder: Path) -> None:
    claims, truth = run_path(str(ROOT / "examples" / "claims.py"))["make_claims"]()
    table, ranked, report = (folder / name for name in ("in.csv", "out.csv", "report.html"))
    claims.to_csv(table, index=False)
    # In this process, so that an emulator of the CPU runs it too.
    options = ["--label", "fraud", "--id", "claim", "--out", ranked, "--report", report]
    assert _cli.main(list(map(str, ["rank", table, *options]))) == 0
    frauds = truth[pd.read_csv(ranked)["claim"] - 1]
    print(f"{frauds[:50].sum()} of the top 50 are frauds, and {frauds.mean():.0%} of all")
    assert frauds[:50].mean() > 5 * frauds.mean()
    assert "How many positives are hidden?" in report.read_text("utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("expected", nargs="*", help="words that pufast.show_config() must print")
    check_configuration(parser.parse_args().expected)
    check_files()
    with tempfile.TemporaryDirectory() as name:
        check_library(Path(name))
        check_command(Path(name))
