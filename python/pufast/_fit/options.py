"""The arguments that every method shares, checked."""

from collections.abc import Mapping
from dataclasses import dataclass

from sklearn.base import BaseEstimator

from pufast import _methods
from pufast._data.folds import check_splitter
from pufast._data.params import check_auto, check_choice, check_count, check_flag, check_number
from pufast._data.pu_labels import SCENARIOS
from pufast._data.reading import ReadOptions, check_missing, check_text
from pufast._fit.checks import warn_unused
from pufast._fit.typing import Folds, MissingValues, ModelParams, Seed, TextColumns
from pufast._models.base import Model, ModelOptions
from pufast._models.outside import OutsideModel, check_estimator
from pufast._solvers.options import SolverOptions


def model_named(name: object) -> type[Model]:
    return _methods.load(_methods.MODELS[check_choice("model", name, list(_methods.MODELS))])


def _check_settings(given: object, name: str, model_type: type[Model]) -> dict[str, float]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ValueError(f"model_params={given!r:.80} cannot be used. Give a dict, or None.")
    checks = model_type.settings
    if unknown := [key for key in given if key not in checks]:
        owner = "estimator" if model_type is OutsideModel else f"model={name!r}"
        cure = f"It takes {' and '.join(map(repr, checks))}"
        raise ValueError(
            f"model_params has {unknown[0]!r}, which is no setting of {owner}. "
            f"{cure if checks else 'It takes none there, so leave model_params out'}."
        )
    return {key: checks[key](f"model_params[{key!r}]", value) for key, value in given.items()}


@dataclass(frozen=True)
class FitOptions:
    scenario: str
    pos_label: object
    cv: Folds
    random_state: Seed
    device: str
    n_jobs: int | None
    model_type: type[Model]
    model: ModelOptions
    reading: ReadOptions

    @classmethod
    def check(
        cls,
        *,
        scenario: str = "censoring",
        model: str = "linear",
        model_params: ModelParams = None,
        text: TextColumns = "auto",
        missing: MissingValues = "auto",
        gamma: float | str = "auto",
        n_components: int = 256,
        alpha: float | str = "auto",
        standardize: bool = True,
        estimator: BaseEstimator | None = None,
        pos_label: object = None,
        cv: Folds = 5,
        tol: float = 1e-6,
        max_iter: int = 200,
        verbose: bool | int = False,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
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
            warn_unused("n_components" if width is None else "gamma", "unless model='rbf'")
        if not (standardize or model_type.standardizes):
            warn_unused("standardize", f"with model={model!r}")
            standardize = True  # for the propensities and the kernel matching beside the model
        settings = _check_settings(model_params, model, model_type)
        own = ModelOptions(
            model, penalty, width, n_components, standardize, estimator, solver, settings
        )
        prose = check_text(text)
        reading = ReadOptions(
            prose if prose is not None or model_type.finds_text else (),
            check_missing(missing),
            finds_counts=standardize and penalty is None and width is None,
        )
        return cls(scenario, pos_label, cv, random_state, device, n_jobs, model_type, own, reading)

    @property
    def solver(self) -> SolverOptions:
        return self.model.solver
