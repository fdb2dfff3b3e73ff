"""A fitted model's answers on a Dask collection, as a lazy collection."""

import pickle
import re
from copy import copy
from functools import partial
from typing import cast

import cloudpickle
import numpy as np
import pandas as pd
from dask.delayed import delayed
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from pufast._classifiers.answers import FittedState
from pufast._data.frames import is_pandas, match_columns
from pufast._data.lazy import is_lazy
from pufast._data.params import check_choice
from pufast._multilabel.classifier import MultiLabelPUClassifier
from pufast._utils.typing import Array, Given
from pufast.dask._blocks import Block
from pufast.dask._graphs import Collection, new_key
from pufast.dask._reading import header, is_frame, whole_rows

_METHODS = (
    "predict",
    "predict_proba",
    "decision_function",
    "hidden_positive_proba",
    "predict_propensity",
)
# They have an entry for each training row, and no answer depends on them.
PER_ROW = ("weights_", "gap_", "relabeled_", "oob_decision_function_", "reliable_negative_")


def _light(model: BaseEstimator) -> BaseEstimator:
    light = copy(model)
    for name in PER_ROW:
        vars(light).pop(name, None)
    if isinstance(light, MultiLabelPUClassifier):
        light.estimators_ = [each and _light(each) for each in light.estimators_]
    elif getattr(light, "n_jobs", 1) is None:  # Dask already runs a task on each core
        light.n_jobs = 1
    return light


def for_workers(model: BaseEstimator) -> bytes:
    return bytes(cloudpickle.dumps(_light(model)))


def _example(model: BaseEstimator, method: str) -> tuple[Array, Array | None]:
    """Answers of the method's type and width, and the names of their columns if they have any."""
    if isinstance(model, MultiLabelPUClassifier):
        return np.zeros(
            (2, len(model.labels_)), int if method == "predict" else float
        ), model.labels_
    if method == "predict_proba":
        return np.zeros((2, 2)), model.classes_
    return getattr(model, "classes_", np.zeros(2)) if method == "predict" else np.zeros(2), None


def _answers(block: Block, pickled: bytes, *, method: str, meta: Block) -> Block:
    if not block.shape[0]:
        return meta
    try:
        answers = getattr(pickle.loads(pickled), method)(block)
    except ValueError as error:
        if not re.search(r"[Rr]ow \d", str(error)):
            raise
        raise ValueError(f"{error} Rows are counted from the start of their partition.") from None
    if not is_pandas(meta):
        return answers
    index = cast(pd.DataFrame, block).index
    if meta.ndim == 2:
        return pd.DataFrame(answers, index, meta.columns)
    return pd.Series(answers, index, meta.dtype, meta.name)


def predict(model: BaseEstimator, X: Given, *, method: str = "predict") -> Collection:
    """A fitted model's answer for each row of a Dask array or data frame, computed lazily.

    Parameters
    ----------
    model : fitted estimator
        Any pufast classifier or density ratio, wherever it was fitted.
    X : Dask array or data frame of shape (n_rows, n_columns)
    method : str, default="predict"
        The model's method to call on each partition: "predict", "predict_proba",
        "decision_function", "hidden_positive_proba" or "predict_propensity".

    Returns
    -------
    Dask array, series or data frame
        An array for an array. For a frame, a series with its index and partitions; or for
        "predict_proba" a frame, whose columns are ``classes_``. A `MultiLabelPUClassifier` always
        gives a column for each of its ``labels_``.
    """
    if is_lazy(model) or not type(model).__module__.startswith("pufast."):
        raise TypeError(
            f"pufast.dask.predict takes a fitted pufast model first, not a {type(model).__name__}. "
            "Apply any other with the collection's map_partitions or map_blocks."
        )
    if not hasattr(model, "predict"):
        raise TypeError(
            f"This {type(model).__name__} makes no predictions. Give a classifier or a density "
            "ratio, such as an ActiveLearner's estimator_."
        )
    check_choice("method", method, [name for name in _METHODS if hasattr(model, name)])
    check_is_fitted(model, "n_features_in_")
    many = isinstance(model, MultiLabelPUClassifier)
    if method == "hidden_positive_proba" and not many and FittedState.of(model).needs_propensity:
        raise ValueError(
            "This model was given its propensities, and pufast.dask.predict takes none. Call "
            "hidden_positive_proba(rows, propensity=...) in map_partitions or map_blocks."
        )
    X = whole_rows(X, "X")
    match_columns(model, header(X), reset=False)
    example, columns = _example(model, method)
    pickled = delayed(for_workers(model), name=new_key("model"))
    if is_frame(X):
        meta = (
            pd.Series(example, name=method)
            if columns is None
            else pd.DataFrame(example, columns=columns.tolist() if many else columns)
        )
        meta = meta.iloc[:0].set_axis(X._meta.index)
        function = partial(_answers, method=method, meta=meta)
        return X.map_partitions(function, pickled, meta=meta, enforce_metadata=False)
    function = partial(_answers, method=method, meta=example[:0])
    shape = {"drop_axis": 1} if columns is None else {"chunks": (X.chunks[0], (len(columns),))}
    return X.map_blocks(function, pickled, dtype=example.dtype, meta=example[:0], **shape)
