"""The rows that the recipes use. They are drawn once for a release, and stored with it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import expit

SHORT = 160


class Rows(NamedTuple):
    X: Any
    y: np.ndarray
    new: Any
    numbers: np.ndarray
    """The columns a, b and c of X, whatever its form."""


def _columns(size, seed):
    rng = np.random.default_rng(seed)
    numbers = (rng.normal(size=(3, size)) * (rng.random((3, size)) < 0.8)).round(3)
    town = rng.choice(["Århus", "Bern", "007", None], size, p=[0.4, 0.3, 0.2, 0.1])
    day = np.datetime64("2020-01-01") + rng.integers(900, size=size).astype("timedelta64[D]")
    columns = *numbers.tolist(), town.tolist(), day.astype(str).tolist()
    return dict(zip(("a", "b", "c", "town", "day"), columns, strict=True))


def draw(size=1500):
    """Plain lists: the training rows, their labels under each mechanism, and new rows."""
    columns = _columns(size, 0)
    a, b, c, town = (np.array(columns[name]) for name in ("a", "b", "c", "town"))
    z, chance = 4 * a - 2 * b + 4 * (town == "Bern") - 1.2, np.random.default_rng(1).random(size)
    propensities = {"random": 0.5, "attributes": 0.9 * expit(4 * c), "gap": 0.9 * expit(z - 4)}
    labels = {name: (1 * (chance < expit(z) * e)).tolist() for name, e in propensities.items()}
    return {"training": columns, "labels": labels, "new": _columns(12, 2)}


def _as_form(frame, form):
    numbers = frame[["a", "b", "c"]]
    if form == "frame":
        return frame.assign(day=pd.to_datetime(frame.day), b=frame.b.mask(frame.b > 1))
    if form == "clocks":
        moment = pd.to_datetime(frame.day) + pd.to_timedelta((frame.a * 1000).round(), "min")
        return numbers.assign(
            zoned=moment.dt.tz_localize("Etc/GMT-2"),
            time=moment.dt.time,
            wait=pd.to_timedelta((frame.b * 10).round(), "h"),
            blank=None,
        )
    if form == "named":
        return numbers
    array = np.array(numbers, order="C")
    if form == "sparse":
        return scipy.sparse.csr_matrix(array)
    return {"array": array, "gaps": np.where(array > 1.5, np.nan, array)}[form]


def rows(tables, form, labeling=None):
    """All the rows, labeled by this mechanism; or without one a few, labeled at random."""
    size = None if labeling else SHORT
    training, y = pd.DataFrame(tables["training"])[:size], tables["labels"][labeling or "random"]
    new = _as_form(pd.DataFrame(tables["new"]), form)
    return Rows(_as_form(training, form), np.array(y[:size]), new, _as_form(training, "array"))
