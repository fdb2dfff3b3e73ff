"""Fitted models as files of arrays and JSON. docs/model-files.md describes the format."""

import os
from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from pufast import __version__
from pufast._data.stored import Invalid, brief
from pufast._saving.container import BadFile, frame, unframe
from pufast._saving.migrations import current_version, migrate
from pufast._saving.values import Reader, Writer
from pufast._utils.atomic import PathLike, atomic_write
from pufast._utils.warn import warn

_PICKLE = "Save it with pickle or joblib, and load that only from a source that you trust."


def _name(path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path should be a file's name, but is a {type(path).__name__}.")
    return os.fspath(path)


def _refuse_unsaveable(model: object) -> None:
    from pufast._multilabel.classifier import MultiLabelPUClassifier
    from pufast._saving.registry import MODELS  # it imports every estimator, so only on demand

    name = type(model).__name__
    if isinstance(model, str | os.PathLike):
        raise TypeError("The model comes first: call pufast.save(model, path).")
    if any(cls.__module__.startswith(("torch.", "pufast.torch.")) for cls in type(model).__mro__):
        raise ValueError(f"A model file cannot hold a network. Save this {name} with torch.save.")
    if type(model).__module__.startswith("pufast.active."):
        raise ValueError(
            f"This {name} holds its whole table, which a model file cannot. Save its estimator_ "
            "for the model alone, or pickle the learner to go on asking later."
        )
    if not any(type(model) is entry.cls for entry in MODELS.values()):
        raise ValueError(
            f"A model file holds one of pufast's own estimators, and a {name} is none: it can "
            f"hold no pipeline, search, subclass or other library's model. {_PICKLE}"
        )
    if not (hasattr(model, "classes_") or hasattr(model, "gamma_")):
        raise NotFittedError(f"This {name} is not fitted, so there is no model. Call fit first.")
    if hasattr(model, "estimator_"):
        raise ValueError(
            f"This {name} was fitted with an outside estimator, which a model file cannot hold. "
            f"{_PICKLE} Or fit it with model='trees' instead."
        )
    for member in model.estimators_ if isinstance(model, MultiLabelPUClassifier) else ():
        if member is not None:
            _refuse_unsaveable(member)


def write(model: BaseEstimator, path: PathLike, extra: Mapping[str, object] | None = None) -> None:
    """`save`, with any JSON beside the model."""
    from pufast._saving.records import pack_model

    _refuse_unsaveable(model)
    name, writer = _name(path), Writer()
    try:
        record, lost = pack_model(model)
        document = {"pufast": __version__, "model": writer(record), "extra": extra}
    except Invalid as error:
        message = f"This {type(model).__name__} cannot be saved: {error}. {_PICKLE}"
        raise ValueError(message) from None
    pieces = frame(current_version(), document, writer.arrays)
    for message in lost:
        warn(message)
    with atomic_write(name) as file:
        file.writelines(pieces)


def read(path: PathLike) -> tuple[BaseEstimator, dict[str, Any] | None]:
    """`load`, and the JSON that is beside the model. The caller checks what that holds."""
    from pufast._saving.records import build_model

    name, cure = _name(path), "Save the model again."
    try:
        with open(name, "rb") as file:
            version, document, data = unframe(file, current_version())
        match document:
            case {"pufast": str(release), "model": node, "extra": dict() | None as extra}:
                if release != __version__:  # a release may add to a format version
                    cure = (
                        f"It was saved by pufast {brief(release)}, and this is {__version__!r}: "
                        "if that is newer, upgrade."
                    )
                return build_model(migrate(Reader(data).whole(node), version)), extra
        raise Invalid("its JSON does not describe a model")
    except BadFile as error:
        raise ValueError(f"{name} {error}") from None
    except Invalid as error:
        raise ValueError(f"{name} holds no valid model: {error}. {cure}") from None


def save(model: BaseEstimator, path: PathLike) -> None:
    """Write a fitted model to a file that every later release of pufast can load.

    The file holds arrays and JSON, and no code. It is written whole or not at all.

    Parameters
    ----------
    model : fitted classifier or density-ratio estimator
        Any of pufast's own, unless it holds an outside ``estimator`` or a network.
    path : str or path
        By custom it ends in ``.pufast``. An existing file is replaced.

    Warns
    -----
    UserWarning
        If an argument, such as a splitter of your own, cannot be kept. Predictions are the same.

    Examples
    --------
    >>> import pufast, tempfile
    >>> X, y = [[0], [1], [2], [7], [8], [9]], [0, 0, 0, 0, 1, 1]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pufast.save(pufast.UPUClassifier(prior=0.5).fit(X, y), f"{folder}/model.pufast")
    ...     pufast.load(f"{folder}/model.pufast").predict([[0], [9]])
    array([0, 1])
    """
    write(model, path)


def load(path: PathLike) -> BaseEstimator:
    """Read a model that `save` or ``pufast fit`` wrote. Nothing in the file is run or imported.

    Raises
    ------
    ValueError
        If the file is truncated, altered, inconsistent, from a newer format or no model at all.
    """
    return read(path)[0]
