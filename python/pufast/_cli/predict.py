"""pufast predict"""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from pufast._classifiers.base import PUClassifier
from pufast._cli import many_labels, summary
from pufast._cli.console import Console, Result
from pufast._cli.outputs import origin_of, settle_outputs, shown
from pufast._cli.problem import given_conventions
from pufast._cli.saved import as_fitted, classifiers_of, load_with_schema
from pufast._cli.tables.features import FeatureReader
from pufast._cli.tables.reading import open_table
from pufast._cli.tables.writing import added_names, write_table
from pufast.metrics._scorers import positive_scores


def _scores(model: PUClassifier, frame: pd.DataFrame) -> dict[str, np.ndarray]:
    X = as_fitted(model, frame)
    score = positive_scores(model, X, model.pos_label_)
    added = {"pu_score": score}
    if model.calibrated_:
        positive = list(model.classes_).index(model.pos_label_)
        added["pu_probability"] = model.predict_proba(X)[:, positive]
    return added | {"pu_predicted": (score > 0).astype(np.int8)}


def run(options: Namespace, console: Console) -> Result:
    aside = settle_outputs(options, table=True)
    model, schema = load_with_schema(options.saved)
    for each in classifiers_of(model):
        each.set_params(device=options.device, verbose=False)
    positive = 0

    def scored(model: PUClassifier, reader: FeatureReader) -> Iterator[pa.Table]:
        nonlocal positive
        source = reader.source
        for chunk in source.chunks():
            added = _scores(model, reader.read(chunk))
            positive += int(added["pu_predicted"].sum())
            names = source.names + added_names(source, added)
            console.progress(f"Scoring: {reader.rows:,} rows")
            yield pa.table([*chunk.columns, *added.values()], names)
        reader.finish()  # before the output takes its place

    console.make_room(aside)
    hints = options.sheet, options.encoding, options.header
    with open_table(options.file, schema.kinds, *hints) as source:
        reader = FeatureReader(source, schema, given_conventions(options))
        if not isinstance(model, PUClassifier):
            return many_labels.predict(model, reader, options.out, console, aside)
        write_table(options.out, origin_of(reader), scored(model, reader))
    written = summary.of_outputs(out=shown(options.out))
    return summary.joined(summary.of_scores(reader.rows, positive), written, aside=aside)
