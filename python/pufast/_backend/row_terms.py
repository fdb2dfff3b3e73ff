"""A row objective's terms at given scores, on the host: what boosting asks for."""

import numpy as np

from pufast import _core
from pufast._backend.objectives import RowObjective
from pufast._utils.typing import Floats


def row_terms(
    objective: RowObjective,
    scores: Floats,
    label: Floats,
    weight: Floats | None = None,
    *,
    fisher: bool = False,
    threads: int = 1,
) -> tuple[Floats, Floats, Floats]:
    """Each row's weighted value, and its gradient and curvature with a line for each entry.

    With ``fisher``, a likelihood's curvature is its expectation over s, which is never negative.
    """
    return _core.row_terms(
        objective.kind,
        objective.mix,
        objective.smoothing,
        objective.offset,
        np.ascontiguousarray(np.atleast_2d(scores)),
        label,
        weight,
        fisher,
        threads,
    )
