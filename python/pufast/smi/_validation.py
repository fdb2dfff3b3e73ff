"""The classifiers' arguments and checks, for the functions here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pufast._backend import use_backend
from pufast._classifiers.base import PUClassifier
from pufast._data.frames import refuse_repeated_names
from pufast._fit.context import FitContext

SHARED = ("scenario", "pos_label", "device", "n_jobs", "random_state")
PRIOR = ("prior", "label_frequency", "cv")
MODEL = ("model", "gamma", "n_components", "standardize")


@contextmanager
def opened(
    who: str, allowed: tuple[str, ...], options: dict[str, Any], *data: Any
) -> Iterator[tuple[PUClassifier, FitContext]]:
    """``data`` is X, y, sample_weight and groups."""
    for name in options:
        if name not in allowed:
            raise TypeError(f"{who} takes no {name!r}. Its options are {', '.join(allowed)}.")
    if options.get("model") == "trees":
        raise ValueError(f"{who} has no model='trees'. Choose 'rbf' or 'linear'.")
    arguments = PUClassifier(**options)
    settings = arguments._settings()
    refuse_repeated_names(getattr(data[0], "columns", None))
    with use_backend(arguments.device, arguments.n_jobs, data[0]) as backend:
        yield arguments, FitContext(backend, settings, *data)
    settings.control.warn_if_failed(who)


def as_smi(objective: Any, prior: float) -> Any:
    """From the mean over L of r, less half the mean over M of r²."""
    return prior / (1 - prior) * (objective - 0.5)


def check_held_out(labeled: float, population: float) -> None:
    if not (labeled and population):
        raise ValueError(
            "cv holds out no labeled row, or no unlabeled row, so nothing can be estimated. Use a "
            "splitter that shuffles or stratifies, or give cv a number of folds."
        )
