"""The classifiers' arguments and checks, for the functions here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pufast._data.folds import check_held_out
from pufast._data.frames import refuse_repeated_names
from pufast._fit.context import FitContext, open_context
from pufast._fit.options import FitOptions, model_named
from pufast._prior import PriorChoice
from pufast._utils.typing import Floats, Given

SHARED = ("scenario", "pos_label", "device", "n_jobs", "random_state")
PRIOR = ("prior", "label_frequency", "cv")
MODEL = ("model", "gamma", "n_components", "standardize")


@contextmanager
def opened(
    who: str, allowed: tuple[str, ...], arguments: dict[str, Any], *data: Given
) -> Iterator[tuple[PriorChoice, FitContext]]:
    """``arguments`` are the user's keywords. ``data`` is X, y, sample_weight and groups."""
    for name in arguments:
        if name not in allowed:
            raise TypeError(f"{who} takes no {name!r}. Its options are {', '.join(allowed)}.")
    if not model_named(model := arguments.get("model", "linear")).has_coefficients:
        raise ValueError(f"{who} has no model={model!r}. Choose 'rbf' or 'linear'.")
    prior = PriorChoice(arguments.pop("prior", "auto"), arguments.pop("label_frequency", None))
    prior.check()
    options = FitOptions.check(**arguments)
    prior.warn_of_another_scenario(options.scenario)
    refuse_repeated_names(getattr(data[0], "columns", None))
    with open_context(options, *data) as context:
        yield prior, context
    context.report.warn_if_failed(who)


def as_smi(objective: Floats, prior: float) -> Floats:
    """From the mean over L of r, less half the mean over M of r²."""
    return prior / (1 - prior) * (objective - 0.5)


def check_sizes(labeled: float, population: float) -> None:
    """Of the held-out rows."""
    check_held_out(bool(labeled and population), "nothing can be estimated")
