"""A kernel density ratio as a classifier's score."""

from dataclasses import dataclass, replace

from pufast._backend import Backend
from pufast._models.base import Fit
from pufast._models.contributions import Contributions, Credit
from pufast._models.expansion import KernelExpansion
from pufast._models.functions import DecisionFunction, complete
from pufast._models.integrated_gradients import of_kernels
from pufast._utils.typing import Array, Floats, Names, Table


@dataclass(frozen=True)
class RatioFunction(DecisionFunction):
    """The ratio before it is clipped at 0, less ``cut``."""

    ratio: KernelExpansion
    fill: Floats
    cut: float = 0.0

    def __call__(self, backend: Backend, table: Table, names: Names | None) -> Array:
        return self.ratio.scores(backend, complete(backend, table, self.fill, names)) - self.cut

    def contributions(self, host: Backend, table: Table, credit: Credit) -> Contributions:
        table = complete(host, table, self.fill, None)
        return of_kernels(table, self.ratio, self.fill, credit).plus(-self.cut)


@dataclass(frozen=True)
class RatioFit(Fit):
    model: RatioFunction
    training_scores: Array

    def scores(self) -> Array:
        return self.training_scores

    def decision(self, cut: float = 0.0) -> RatioFunction:
        return replace(self.model, cut=cut)
