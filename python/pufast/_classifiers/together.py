"""Many fits to one table, which share its features and its passes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from pufast._classifiers.base import PUClassifier, check_arguments, fitting
from pufast._data.params import check_rng
from pufast._data.training import TrainingData
from pufast._fit.context import FitContext
from pufast._models.base import Fit, Model
from pufast._solvers.steps import Steps, run, together
from pufast._utils.typing import Array, Given

Result = TypeVar("Result")

# A fit in progress holds a few vectors as long as the table, and a dozen as long as a row.
_MOST_FITS, _ENTRIES = 32, 2**24


def fitting_beside(
    model: PUClassifier,
    data: TrainingData,
    whole: Model,
    rows: Array | None = None,
    per_row: dict[str, Given] | None = None,
    context_type: type[FitContext] = FitContext,
) -> Steps[tuple[Fit, float]]:
    """Fits the model to ``data``, which is these rows of the table that ``whole`` is bound to."""
    options = check_arguments(model)
    context = context_type.of(replace(data, rng=check_rng(options.random_state)), options)
    context.model.share_features(whole, rows)
    return fitting(model, context, per_row or {})


def in_step(fits: Iterable[Steps[Result]], shape: tuple[int, int]) -> list[Result]:
    """As many at a time as suits a table of this shape."""
    return run(together(fits, min(_ENTRIES // (shape[0] + 4 * shape[1]), _MOST_FITS)))
