"""All that a method is given for one fit: data, options, a model and the solver's report."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace

from pufast._backend import Backend, use_backend
from pufast._data.arrays import as_weights
from pufast._data.folds import check_groups, group_effect, one_per_group
from pufast._data.labels import encode_labels
from pufast._data.params import check_rng
from pufast._data.pu_labels import PULabels
from pufast._data.table import InputTable, RawTable
from pufast._data.training import TrainingData
from pufast._fit.options import FitOptions
from pufast._models.base import Model
from pufast._models.coefficients import CoefficientModel, LinearModel
from pufast._models.ensemble.flexible import FlexibleModel
from pufast._solvers.options import SolverOptions, SolverReport
from pufast._utils.typing import Array, Given


@dataclass(frozen=True)
class FitContext(TrainingData):
    options: FitOptions
    model: Model

    @classmethod
    def of(
        cls, data: TrainingData, options: FitOptions, report: SolverReport | None = None
    ) -> "FitContext":
        model = options.model_type(data, options.model, report or SolverReport())
        parts = {field.name: getattr(data, field.name) for field in fields(TrainingData)}
        parts["origin"] = data
        return cls(**parts, options=options, model=model)

    @property
    def report(self) -> SolverReport:
        return self.model.report

    @property
    def row_weights(self) -> Array:
        """``labels.weight``, with ones where that is None."""
        return self.labels.weighted(self.backend.full(self.labels.label, 1.0))

    @property
    def coefficient_model(self) -> CoefficientModel:
        """The model, for a method that has made sure that it `has_coefficients`."""
        assert isinstance(self.model, CoefficientModel)
        return self.model

    @property
    def flexible_model(self) -> FlexibleModel:
        """The model, for a method that has made sure that it `holds_out`."""
        assert isinstance(self.model, FlexibleModel)
        return self.model

    def warn_of_tails(self) -> None:
        """If the model is one that a few extreme cells would spoil."""
        if self.model.has_coefficients:
            self.table.warn_of_tails(", or choose model='ensemble'")

    def linear(self) -> "FitContext":
        """The same data with a linear model, the solver's default limits and its own report."""
        solver = SolverOptions(verbose=self.options.solver.verbose)
        model = replace(self.options.model, name="linear", solver=solver)
        return self.of(self.model.data, replace(self.options, model_type=LinearModel, model=model))

    def with_labels(self, labels: PULabels) -> "FitContext":
        """The same rows under other weights, which the columns' statistics follow too."""
        table = InputTable(self.backend, self.table.raw, labels)
        data = replace(self.model.data, table=table, labels=labels)
        return self.of(data, self.options, self.report)

    def label_effect(self) -> float:
        """How many rows hold one row's evidence of the labeled share."""
        return group_effect(self.backend, self.dependent, self.labels.label, self.row_weights)

    def one_per_group(self, groups: Array) -> Array:
        """Weights that keep one labeled and one unlabeled row of each."""
        return one_per_group(self.backend, self.labels, groups, self.rng)

    def local_sample(self) -> "FitContext":
        """A context whose labels fit on this machine: this one, unless its rows are elsewhere."""
        return self


def read_context(
    backend: Backend,
    options: FitOptions,
    X: Given,
    y: Given,
    sample_weight: Given = None,
    groups: Given = None,
) -> FitContext:
    options.model_type.check_device(backend)
    rng, raw = check_rng(options.random_state), RawTable.read(backend, X, options.reading)
    size = raw.shape[0]
    classes, label = encode_labels(backend, y, size, options.pos_label)
    weight = as_weights(backend, sample_weight, size)
    labels = PULabels(label, weight, options.scenario == "censoring")
    group_of_row = check_groups(backend, groups, size)
    table = InputTable(backend, raw, labels)
    data = TrainingData(backend, table, labels, classes, group_of_row, options.cv, rng)
    return FitContext.of(data, options)


@contextmanager
def open_context(
    options: FitOptions, X: Given, y: Given, sample_weight: Given = None, groups: Given = None
) -> Iterator[FitContext]:
    """The context, on its back end for as long as the fit lasts."""
    with use_backend(options.device, options.n_jobs, X) as backend:
        yield read_context(backend, options, X, y, sample_weight, groups)
