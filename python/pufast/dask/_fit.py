"""Fitting an estimator on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from numbers import Integral
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

import pufast
from pufast import _methods
from pufast._classifiers.auto.coefficients import FEW_ROWS
from pufast._classifiers.base import PUClassifier, fit_opened
from pufast._data.arrays import as_finite_table, check_propensity, refuse_non_finite
from pufast._data.lazy import is_lazy
from pufast._data.pu_labels import PULabels
from pufast._data.reading import check_text
from pufast._fit.context import FitContext
from pufast._fit.options import FitOptions, model_named
from pufast._models.ensemble.model import ForestModel
from pufast._multilabel.classifier import MultiLabelPUClassifier, fit_problems
from pufast._multilabel.problems import Problems
from pufast._utils.threads import resolve_threads, serial_blas
from pufast._utils.typing import Given, Table
from pufast.dask._backend import ClusterBackend
from pufast.dask._cluster import Cluster
from pufast.dask._context import Spread
from pufast.dask._labels import read_label_table, read_labels
from pufast.dask._predict import PER_ROW
from pufast.dask._problems import ClusterProblems, SampledProblems
from pufast.dask._reading import Input
from pufast.dask._rows import on_cluster
from pufast.dask._sample import sampled
from pufast.density_ratio import KMM, ULSIF
from pufast.density_ratio._base import RatioEstimator, check_columns, fit_samples

if TYPE_CHECKING:
    from distributed import Client

Estimator = TypeVar("Estimator", bound="PUClassifier | MultiLabelPUClassifier | RatioEstimator")


def _refuse_device(device: object) -> None:
    if not (isinstance(device, str) and device in ("auto", "cpu")):
        raise ValueError(
            f"device={device!r} cannot be used on a cluster, whose workers use their CPUs. "
            "Choose 'auto' or 'cpu'."
        )


def _refuse_unsupported(model: BaseEstimator) -> None:
    if type(model) is MultiLabelPUClassifier:
        _refuse_device(model.device)
        if isinstance(model.estimator, PUClassifier):  # it explains any other itself
            _refuse_unsupported(model.estimator)
        return
    methods = [each for each in _methods.METHODS if each.on_cluster]
    if type(model) not in (*(_methods.load(each.home) for each in methods), KMM, ULSIF):
        listed = ", ".join(each.class_name for each in methods)
        raise TypeError(
            f"pufast.dask.fit takes an instance of {listed}, MultiLabelPUClassifier, KMM or ULSIF, "
            f"and not {model!r:.80}. Fit it on a sample that fits in memory; pufast.dask.predict "
            "takes any pufast model."
        )
    given = model.get_params()

    def is_set(name: str, value: str) -> bool:
        return isinstance(given.get(name), str) and given[name] == value

    kind = given.get("model", "linear")
    forest = issubclass(model_named(kind), ForestModel)
    for refused, what, cure in (
        (
            not (forest or model_named(kind).has_coefficients),
            f"model={kind!r}",
            "Choose model='linear', 'rbf', 'forest' or 'ensemble'",
        ),
        (given.get("estimator") is not None, "An outside estimator", "Leave estimator at None"),
        (
            bool(check_text(given.get("text"))) and not forest,
            "Free text",
            "Choose model='forest' or 'ensemble', vectorise it first and leave text out",
        ),
        (given.get("batch_size") is not None, "A minibatch", "Leave batch_size at None"),
        (is_set("boundary", "cv"), "boundary='cv'", "Choose another boundary"),
        (not isinstance(given.get("cv", 5), Integral), "A splitter", "Give cv a number of folds"),
        (is_set("solver", "exact"), "Exact KMM", "Use solver='low-rank'"),
        (is_set("kmm__solver", "exact"), "Exact KMM", "Give kmm solver='low-rank'"),
    ):
        if refused:
            raise ValueError(
                f"{what} cannot be used on a cluster. {cure}, or fit a sample that fits in memory."
            )
    _refuse_device(model.device)


def _is_fitted_here(model: PUClassifier | None, spread: Spread) -> bool:
    """Whether rows come to the client. AutoPU would draw all those of a short table anyway."""
    short = isinstance(model, pufast.AutoPUClassifier) and spread.table.shape[0] <= FEW_ROWS
    return short or not spread.options.model_type.has_coefficients


def _fit_classifier(
    model: PUClassifier, read: Callable[[FitOptions], Spread], y: Given, propensity: Given
) -> None:
    @contextmanager
    def opener(options: FitOptions) -> Iterator[tuple[FitContext, dict[str, Given]]]:
        spread = read(options)
        classes, label = read_labels(spread.table, y, options.pos_label)
        labels = PULabels(label, spread.weight, options.scenario == "censoring")
        e = None if propensity is None else spread.table.vector(propensity, "propensity")
        if not _is_fitted_here(model, spread):
            yield spread.context(labels, classes), {"propensity": e}
            return
        if e is not None:  # here, so that a bad one is named by its row of the table
            check_propensity(e, needed=(label > 0) | ~np.isnan(e))
        with sampled(spread, label > 0) as sample:
            yield sample.context(labels, classes), {"propensity": sample.of(e)}
        if not sample.is_whole:
            _empty_per_row(model)

    fit_opened(model, opener)


def _fit_many(
    model: MultiLabelPUClassifier, read: Callable[[FitOptions], Spread], Y: Given
) -> None:
    @contextmanager
    def opener(options: FitOptions) -> Iterator[Problems]:
        spread = read(options)
        names, marks = read_label_table(spread.table, Y, options.pos_label)
        problems = ClusterProblems.of(spread, model.background, names, marks)
        if not _is_fitted_here(model.estimator, spread):
            yield problems
            return
        with sampled(spread, problems.rarity(), len(names)) as sample:
            yield SampledProblems.of(problems, sample)
        if not sample.is_whole:
            for each in filter(None, model.estimators_):
                _empty_per_row(each)

    fit_problems(model, opener)


def _empty_per_row(model: PUClassifier) -> None:
    """Those of a sample's rows would be mistaken for the table's."""
    for name in vars(model).keys() & PER_ROW:
        setattr(model, name, getattr(model, name)[:0].copy())


def _keep_lazily(model: BaseEstimator) -> None:
    """Its per-row attributes are made from the input alone, once nothing is held."""
    for name, value in vars(model).items():
        if on_cluster(value):
            setattr(model, name, value.layout.partitions.as_array(value.node, value.layout.sizes))
    for each in filter(None, getattr(model, "estimators_", ())):
        _keep_lazily(each)


def _finite(backend: ClusterBackend, table: Input) -> Table:
    rows = table.numbers()
    refuse_non_finite(backend, rows, table.name, names=getattr(table.header, "columns", None))
    return rows


def _fit_ratio(
    model: RatioEstimator, backend: ClusterBackend, cluster: Cluster, *samples: Given
) -> None:
    """Either sample may be in memory."""
    names, headers, tables = ("X_source", "X_target"), [], []
    if samples[1] is None:
        raise ValueError("A density ratio needs two samples. Pass the target's rows as y.")
    for name, X in zip(names, samples, strict=True):
        table: Input | Table
        if is_lazy(X) or not any(map(is_lazy, samples)):
            table = Input(cluster, X, name)
            headers.append(table.header)
        else:
            table = as_finite_table(backend, X, name)
            headers.append(X if hasattr(X, "columns") else table)
        tables.append(table)
    if (widths := [header.shape[1] for header in headers])[0] != widths[1]:
        raise ValueError(
            f"X_source has {widths[0]} columns, but X_target has {widths[1]}. Give both the same "
            "columns."
        )
    fitted = copy(model)  # a fit that fails leaves the last one whole
    check_columns(fitted, headers[0], headers[0], reset=True)
    if all(hasattr(header, "columns") for header in headers):
        check_columns(fitted, headers[1], headers[1], reset=False)
    source, target = (_finite(backend, t) if isinstance(t, Input) else t for t in tables)
    fitted.weights_ = fit_samples(fitted, backend, source, target)
    model.__dict__ = fitted.__dict__


def fit(
    model: Estimator,
    X: Given,
    y: Given,
    sample_weight: Given = None,
    *,
    groups: Given = None,
    propensity: Given = None,
    client: Client | None = None,
) -> Estimator:
    """Fit an estimator on a Dask array or data frame, and return it.

    The workers make each pass over their own partitions, and only sums and bounded samples come to
    this process. The result is an ordinary fitted estimator. Its attributes with an entry for each
    training row, such as ``weights_``, are lazy Dask arrays.

    Parameters
    ----------
    model : estimator
        `WPUClassifier`, `UPUClassifier`, `NNPUClassifier`, `PUSBClassifier`, `SARPUClassifier`,
        `PGPUClassifier` or `AutoPUClassifier`, with any model but "trees"; a
        `MultiLabelPUClassifier` of one of those; low-rank `KMM`; or `ULSIF`. A forest or an
        ensemble is fitted in this process, on a weighted sample of a long table.
        Its ``n_jobs`` is the threads of each Dask task, by default one.
    X : Dask array or data frame of shape (n_rows, n_columns)
        An array's chunks may be SciPy sparse, and a frame may hold text, categories and dates. For
        a density ratio, the source.
    y : Dask array, Dask series or array of shape (n_rows,)
        The observed labels, matched with X by position. For many labels, a table with a column
        for each. For a density ratio, the target's rows; then either sample may be in memory.
    sample_weight, propensity : float, Dask array, Dask series or array of shape (n_rows,), optional
        As in a classifier's own ``fit``. ``propensity`` is for `SARPUClassifier`.
    groups : Dask array, Dask series or array of shape (n_rows,), optional
        Rows of one group stay together in every internal split, in whichever partitions they are.
    client : distributed.Client, optional
        By default the current one, or else Dask's local scheduler.

    Returns
    -------
    ``model``

    Examples
    --------
    >>> import dask.array as da
    >>> import pufast.dask
    >>> X = da.from_array([[-2], [-1], [-1], [1], [2], [2]], chunks=2)
    >>> model = pufast.dask.fit(pufast.UPUClassifier(prior=0.5), X, [0, 0, 0, 0, 1, 1])
    >>> pufast.dask.predict(model, X).compute()
    array([0, 0, 0, 1, 1, 1])
    """
    _refuse_unsupported(model)
    if propensity is not None and not isinstance(model, pufast.SARPUClassifier):
        raise ValueError(f"{type(model).__name__} takes no propensity. Use SARPUClassifier.")
    for name, given in ("sample_weight", sample_weight), ("groups", groups):
        if given is not None and isinstance(model, RatioEstimator):
            raise ValueError(f"{type(model).__name__} takes no {name}. Leave it out.")
    n_jobs = model.n_jobs
    if n_jobs is None:  # a classifier of many labels leaves it to its estimator
        n_jobs = getattr(getattr(model, "estimator", None), "n_jobs", None)
    backend, cluster = ClusterBackend(resolve_threads(n_jobs)), Cluster(client, n_jobs)

    def read(options: FitOptions) -> Spread:
        return Spread.read(backend, options, Input(cluster, X, "X"), sample_weight, groups)

    try:
        with serial_blas():
            if isinstance(model, RatioEstimator):
                _fit_ratio(model, backend, cluster, X, y)
            elif isinstance(model, MultiLabelPUClassifier):
                _fit_many(model, read, y)
            else:
                _fit_classifier(model, read, y, propensity)
    finally:
        cluster.release()
        _keep_lazily(model)
    return model
