"""Reads the fixtures, which have a folder for each release."""

import json
import pickle
import traceback
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path

import joblib
import pytest
from sklearn.exceptions import InconsistentVersionWarning

FIXTURES = Path(__file__).parent / "fixtures"
RELEASES = sorted(folder.name for folder in FIXTURES.glob("*") if folder.is_dir())


@cache
def read(release, name):
    return json.loads((FIXTURES / release / f"{name}.json").read_text(encoding="utf-8"))


def cases(name):
    """Each release with each key of its file of this name."""
    return [(release, key) for release in RELEASES for key in read(release, name)]


def _load(path):
    if path.suffix == ".pt":
        return import_module("torch").load(path, weights_only=False)
    return joblib.load(path) if path.suffix == ".joblib" else pickle.loads(path.read_bytes())


def _involves_pufast(error):
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    modules = (frame.f_globals.get("__name__", "") for frame in frames)
    return "pufast" in str(error) or any(name.startswith("pufast") for name in modules)


def _other_versions(release, libraries):
    pairs = ((n, read(release, "versions")[n], import_module(n).__version__) for n in libraries)
    return [
        f"{name} is {now}, not {then}"
        for name, then, now in pairs
        if then.split(".")[:2] != now.split(".")[:2]
    ]


def load(release, name):
    """Skips if a library is absent, or if another version of it cannot read its own objects."""
    pytest.importorskip("numpy._core", reason="this NumPy cannot read the arrays of NumPy 2")
    record = read(release, "pickles")[name]
    for library in (*record["needs"], *record["libraries"]):
        pytest.importorskip(library)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InconsistentVersionWarning)
            value = _load(FIXTURES / release / record["file"])
        if "sklearn" in record["libraries"]:
            # scikit-learn loads any state, and only here finds it incomplete.
            value.get_params()
            value.get_metadata_routing()
    except Exception as error:
        others = _other_versions(release, record["libraries"])
        if others and not _involves_pufast(error):
            pytest.skip(f"{'; '.join(others)}: {error!r}")
        raise
    return value
