"""How much each of the user's columns moves a model's score.

A fit only keeps what that takes. Unless its decision function has ``importances`` of its own, a
column's is the root mean square change of the score when its value is taken from another
training row.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from pufast._backend import use_backend
from pufast._fit.context import FitContext
from pufast._models.centres import draw_rows
from pufast._models.functions import DecisionFunction, LinearFunction
from pufast._utils.typing import Array, Floats, Table

_ROWS = 512


@dataclass(frozen=True)
class Importances:
    """What is kept of the training rows: moments for a linear score, or else a few of them."""

    mean: Floats | None = None
    variance: Floats | None = None
    rows: Table | None = None
    mass: Floats | None = None

    @cached_property
    def _found(self) -> list[Floats]:
        return []

    def shares(self, decision: DecisionFunction, origin: Array) -> Floats:
        """One for each of the user's columns. They sum to 1, unless the score is constant."""
        if not self._found:
            self._found.append(self._sizes(decision, origin))
        return self._found[0] / (self._found[0].sum() or 1.0)

    def _sizes(self, decision: DecisionFunction, origin: Array) -> Floats:
        if self.rows is not None:
            return self._by_swapping(decision, origin)
        if hasattr(decision, "importances"):
            return np.asarray(decision.importances, float)
        assert isinstance(decision, LinearFunction)
        return self._of_linear(decision.coef[:-1], origin)

    def _of_linear(self, coef: Floats, origin: Array) -> Floats:
        """The standard deviation of each column's term. A row has one level of each category."""
        assert self.mean is not None
        assert self.variance is not None
        several = np.bincount(origin)[origin] > 1
        share = np.where(several, self.mean, 0.0)
        centred = coef - np.bincount(origin, share * coef)[origin]
        spread = np.abs(centred) * np.sqrt(np.where(several, share, self.variance))
        return np.sqrt(np.bincount(origin, spread**2))

    def _by_swapping(self, decision: DecisionFunction, origin: Array) -> Floats:
        assert self.mass is not None
        rows: Any = self.rows  # NumPy's or SciPy's, which are sliced and compared alike
        partner = np.roll(np.arange(len(self.mass)), 1)  # the rows are in random order
        others, mass = rows[partner], self.mass * self.mass[partner]
        differs, spread = rows != others, np.zeros(origin[-1] + 1)
        if sparse := scipy.sparse.issparse(rows):
            differs = differs.tocsc()
        with use_backend("cpu", None) as backend:
            scores = decision(backend, rows, None)
            for column in np.unique(origin[differs.nonzero()[1]]):
                start, stop = np.searchsorted(origin, [column, column + 1])
                moved = np.unique(differs[:, start:stop].nonzero()[0])
                own, other = rows[moved], others[moved]
                parts = [own[:, :start], other[:, start:stop], own[:, stop:]]
                swapped = scipy.sparse.hstack(parts, "csr") if sparse else np.hstack(parts)
                change = decision(backend, swapped, None) - scores[moved]
                spread[column] = np.sqrt(mass[moved] @ change**2)
        return spread


def importances_of(context: FitContext, decision: DecisionFunction) -> Importances | None:
    """None for the user's own ``estimator``, which is the one to ask."""
    if context.options.model.estimator is not None:
        return None
    if hasattr(decision, "importances"):
        return Importances()
    if context.model.is_linear:
        return Importances(context.table.columns.mean, context.table.columns.variance)
    table = context.table.coded if decision.coded else context.table.values
    rng = np.random.default_rng(0)
    rows, mass = draw_rows(context.backend, table, _ROWS, rng, context.labels.weight)
    return Importances(rows=rows, mass=mass / mass.max())
