"""The arguments that every method shares, checked."""

from dataclasses import dataclass
from typing import Any

from pufast import _methods
from pufast._data.folds import check_splitter
from pufast._data.params import check_auto, check_choice, check_count, check_flag, check_number
from pufast._data.pu_labels import SCENARIOS
from pufast._models.base import Model, ModelOptions
from pufast._models.outside import OutsideModel, check_estimator
from pufast._solvers.options import SolverOptions
from pufast._utils.warn import warn


def model_named(name: object) -> type[Model]:
    return _methods.load(_methods.MODELS[check_choice("model", name, list(_methods.MODELS))])


@dataclass(frozen=True)
class FitOptions:
    scenario: str
    pos_label: object
    cv: Any
    random_state: object
    device: object
    n_jobs: object
    model_type: type[Model]
    model: ModelOptions

    @classmethod
    def check(
        cls,
        *,
        scenario: str = "censoring",
        model: str = "linear",
        gamma: float | str = "auto",
        n_components: int = 256,
        alpha: float | str = "auto",
        standardize: bool = True,
        estimator: object = None,
        pos_label: object = None,
        cv: object = 5,
        tol: float = 1e-6,
        max_iter: int = 200,
        verbose: bool | int = False,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: object = None,
    ) -> "FitOptions":
        penalty = check_auto("alpha", alpha, "[)")
        solver = SolverOptions(
            check_number("tol", tol), check_count("max_iter", max_iter), bool(verbose)
        )
        check_choice("scenario", scenario, SCENARIOS)
        named, width = model_named(model), check_auto("gamma", gamma)
        check_count("n_components", n_components)
        check_flag("standardize", standardize)
        check_splitter(cv)
        if estimator is not None:
            check_estimator(estimator)
        model_type = named if estimator is None else OutsideModel
        if not named.has_kernel and (width, n_components) != (None, ModelOptions.n_components):
            name = "n_components" if width is None else "gamma"
            warn(f"{name} has no effect unless model='rbf'. Leave it at its default.")
        if not (standardize or model_type.standardizes):
            warn(f"standardize has no effect with model={model!r}. Leave it at its default.")
            standardize = True  # for the propensities and the kernel matching beside the model
        own = ModelOptions(model, penalty, width, n_components, standardize, estimator, solver)
        return cls(scenario, pos_label, cv, random_state, device, n_jobs, model_type, own)

    @property
    def solver(self) -> SolverOptions:
        return self.model.solver
