"""One label's rows, in the order in which to check them."""

from dataclasses import dataclass, replace

import numpy as np

from pufast._backend import HOST
from pufast._classifiers.base import PUClassifier
from pufast._data.frames import rows_of
from pufast._data.leaks import inner_fits
from pufast._data.pu_labels import PULabels
from pufast._models.base import Fit
from pufast._multilabel.problems import Problems
from pufast._review.count import OF_BACKGROUND, Count
from pufast._review.out_of_fold import held_out_by_fit, holds_out_all, out_of_fold, warn_of_luck
from pufast._review.review import SUREST, Review
from pufast._review.rows import as_indexable
from pufast._utils.typing import Floats, Positions
from pufast._utils.warn import kept_back


@dataclass(frozen=True, eq=False, repr=False)
class LabelRanking:
    """What `MultiLabelPUClassifier.fit_rank` gives for each label, and describes."""

    order: Positions
    score: Floats
    probability: Floats | None
    n_hidden: float
    interval: tuple[float, float]
    basis: str
    caveats: tuple[str, ...]

    def __repr__(self) -> str:
        first = ", ".join(map(str, self.order[:5])) + ", ..." * (len(self.order) > 5)
        count = Count(self.n_hidden, self.interval, self.basis, self.caveats, "")
        lines = [f"Hidden positives in its background: {count.headline}.", *self.caveats]
        return "\n".join([f"Ranking of {len(self.order):,} rows: {first}", *lines])


def rank_label(
    problems: Problems, at: int, model: PUClassifier, fit: Fit, cut: float
) -> LabelRanking:
    """Rows outside the label's background were never learned from, so the model scores them."""
    X, mask, rows = as_indexable(problems.raw.given), problems.mask(at), problems.rows(at)
    among = np.arange(len(mask)) if rows is None else rows
    own, y = X if rows is None else rows_of(X, rows), mask[among].astype(np.int8)
    given = {"sample_weight": problems.weight, "groups": problems.groups}
    per_row = {name: values[among] for name, values in given.items() if values is not None}
    labels = PULabels(y * 1.0, per_row.get("sample_weight"), model.scenario == "censoring")
    if holds_out_all(model) and fit.held_out.mask.all():
        held = held_out_by_fit(model, fit, cut, own, y, labels, per_row)
    else:
        cv, model.cv = model.cv, problems.cv(at)
        with inner_fits(), kept_back([]):  # the label's own fit has warned of what is in these rows
            held = out_of_fold(model, own, y, **per_row)
        model.cv = cv
    warn_of_luck(held, labels)
    count = Review(model, own, labels, held, np.full(len(y), np.nan)).count

    score, hidden = np.zeros((2, len(mask)))
    score[among], hidden[among] = held.score, 0.0 if held.hidden is None else held.hidden
    if len(outside := np.setdiff1d(np.flatnonzero(~mask), among, assume_unique=True)):
        others = rows_of(X, outside)
        with kept_back([]):
            score[outside] = HOST.to_host(model.decision_function(others))
            if held.hidden is not None:
                hidden[outside] = HOST.to_host(model.hidden_positive_proba(others))
    partial = problems.background == "labeled" and len(outside) > 0
    caveats = (OF_BACKGROUND,) * partial + count.caveats
    order = replace(held, labeled=mask, score=score, hidden=hidden).order()
    probability = None if held.hidden is None else np.where(mask, 1.0, np.minimum(hidden, SUREST))
    return LabelRanking(
        order, score, probability, count.n_hidden, count.interval, count.basis, caveats
    )
