"""A model's file, which also says how its columns are read."""

from typing import TypeAlias

import pandas as pd

from pufast._classifiers.answers import FittedState
from pufast._classifiers.base import PUClassifier
from pufast._cli.tables.conventions import DATE, NUMBER
from pufast._cli.tables.features import Schema
from pufast._cli.tables.kinds import CATEGORY, TEXT
from pufast._cli.tables.messages import UsageError, quoted
from pufast._data import cells
from pufast._data.reading import check_missing
from pufast._multilabel.classifier import MultiLabelPUClassifier
from pufast._saving import read, write

Saved: TypeAlias = PUClassifier | MultiLabelPUClassifier
_KINDS = {
    cells.NUMBERS: NUMBER,
    cells.DATES: DATE,
    cells.ZONED_DATES: DATE,
    cells.CATEGORIES: CATEGORY,
    cells.TEXT: TEXT,
    cells.NOTHING: CATEGORY,  # the model does not look at it, and anything is a category
}


def classifiers_of(model: Saved) -> list[PUClassifier]:
    """The model itself, or those of its fitted labels, which all read a table alike."""
    if isinstance(model, PUClassifier):
        return [model]
    return [each for each in model.estimators_ if each is not None]


def save_with_schema(model: Saved, schema: Schema, path: str) -> None:
    write(model, path, {"columns": schema.as_json()})


def _schema_of(model: PUClassifier) -> Schema:
    """For a model that was fitted in Python."""
    width, named = model.n_features_in_, hasattr(model, "feature_names_in_")
    names = model.feature_names_in_ if named else [f"column{at + 1}" for at in range(width)]
    schema = Schema(dict.fromkeys(map(str, names), NUMBER), widths=[] if named else [width])
    schema.missing.extend(
        each for each in check_missing(model.missing) or () if isinstance(each, str)
    )
    encoder = FittedState.of(model).encoder
    features = encoder.features if encoder else ()
    for name, feature in zip(list(schema.kinds), features, strict=False):
        if feature.kind not in _KINDS:
            raise UsageError(
                f"The model's column {quoted(name)} holds {feature.kind}, which the command line "
                "does not read. Predict in Python, or fit with pufast fit."
            )
        schema.kinds[name] = _KINDS[feature.kind]
        if feature.levels is not None:
            schema.categories[name] = list(feature.levels.names)
    return schema


def load_with_schema(path: str) -> tuple[Saved, Schema]:
    try:
        model, extra = read(path)
    except ValueError as error:  # its words are fit for anyone, and hold the file's name
        raise UsageError(str(error)) from None
    if not isinstance(model, PUClassifier | MultiLabelPUClassifier):
        raise UsageError(f"{path} holds a {type(model).__name__}, which is not a classifier.")
    stored = extra.get("columns") if isinstance(extra, dict) else None
    if stored is None:
        return model, _schema_of(classifiers_of(model)[0])
    return model, Schema.from_json(stored)


def as_fitted(model: PUClassifier, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame, with the time zones and the lack of names that a fit in Python may have had."""
    encoder = FittedState.of(model).encoder
    features = encoder.features if encoder else ()
    for name, feature in zip(frame.columns, features, strict=False):
        if feature.kind == cells.ZONED_DATES:
            frame[name] = frame[name].dt.tz_localize("UTC")
    named = hasattr(model, "feature_names_in_")
    return frame if named else frame.set_axis(range(frame.shape[1]), axis=1)
