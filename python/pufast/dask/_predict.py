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
from pufast._utils.typing import Given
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
_PER_ROW = ("weights_", "gap_", "relabeled_", "oob_decision_function_", "reliable_negative_")


def _pickled(model: BaseEstimator) -> bytes:
    light = copy(model)
    for name in _PER_ROW:
        vars(light).pop(name, None)
    if getattr(light, "n_jobs", 1) is None:  # Dask already runs a task on each core
        light.n_jobs = 1
    return bytes(cloudpickle.dumps(light))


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
        "predict_proba" a frame, whose columns are ``classes_``.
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
    if method == "hidden_positive_proba" and FittedState.of(model).needs_propensity:
        raise ValueError(
            "This model was given its propensities, and pufast.dask.predict takes none. Call "
            "hidden_positive_proba(rows, propensity=...) in map_partitions or map_blocks."
        )
    X = whole_rows(X, "X")
    match_columns(model, header(X), reset=False)
    labels = getattr(model, "classes_", None) if method == "predict" else None
    paired = method == "predict_proba"
    example = np.zeros((2, 2) if paired else 2) if labels is None else labels
    pickled = delayed(_pickled(model), name=new_key("model"))
    if is_frame(X):
        answers = pd.DataFrame(example, columns=model.classes_) if paired else pd.Series(example)
        meta = answers.iloc[:0].set_axis(X._meta.index)
        meta = meta if paired else meta.rename(method)
        function = partial(_answers, method=method, meta=meta)
        return X.map_partitions(function, pickled, meta=meta, enforce_metadata=False)
    function = partial(_answers, method=method, meta=example[:0])
    shape = {"chunks": (X.chunks[0], (2,))} if paired else {"drop_axis": 1}
    return X.map_blocks(function, pickled, dtype=example.dtype, meta=example[:0], **shape)
