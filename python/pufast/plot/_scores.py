"""Pictures of scores and observed labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pufast import metrics
from pufast._data.params import check_count
from pufast._prior import PriorEstimate
from pufast._utils.typing import Floats, Given
from pufast.metrics._rows import LabeledRows, as_prior, documented
from pufast.plot._axes import (
    BLUE,
    GREY,
    LINES,
    RED,
    as_percent,
    bin_edges,
    legend,
    prepare,
    printable,
    thinned,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def score_distributions(
    y: Given,
    y_score: Given,
    *,
    pos_label: object = None,
    sample_weight: Given = None,
    bins: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """Histograms of the known positives' scores and of the unlabeled rows', each summing to 1.

    Hidden positives lie where the two overlap. Far outliers are counted in the outermost bins.
    The arguments are those of `pufast.metrics.roc_curve`.
    """
    rows = LabeledRows(y, "case-control", pos_label, sample_weight, None)
    scores, sides = rows.scores(y_score), (rows.population, rows.positives)
    edges = bin_edges([scores[side > 0] for side in sides], check_count("bins", bins))
    scores = scores.clip(edges[0], edges[-1])
    unlabeled, labeled = (np.histogram(scores, edges, weights=side)[0] for side in sides)
    ax = prepare(ax, "Score", "Share of the group's rows")
    ax.stairs(unlabeled, edges, fill=True, color=BLUE, alpha=0.45, label="Unlabeled rows")
    ax.stairs(labeled, edges, color=RED, linewidth=2, label="Known positives")
    ax.set_ylim(0, 1.3 * max(unlabeled.max(), labeled.max()))
    as_percent(ax.yaxis)
    legend(ax, "upper left")
    return ax


def _draw_curve(
    ax: Axes, x: Floats, y: Floats, chance: list[float], name: str | None, area: str
) -> None:
    drawn = sum(line.get_gid() == "pufast-curve" for line in ax.lines)
    if not drawn:
        ax.plot([0, 1], chance, color=GREY, linestyle=":", linewidth=1, label="Guessing")
    colour, style = LINES[drawn % len(LINES)]
    label = area if name is None else f"{printable(name)}: {area}"
    label = " " * label.startswith("_") + label  # a legend skips labels that start with one
    ax.plot(*thinned(x, y), color=colour, linestyle=style, label=label, gid="pufast-curve")
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.02))


@documented
def roc_curve(
    y: Given,
    y_score: Given,
    *,
    prior: float | PriorEstimate,
    scenario: str = "censoring",
    pos_label: object = None,
    sample_weight: Given = None,
    propensity: Given = None,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The estimated ROC curve of the true classes. Call it again on ``ax`` to compare models.

    Parameters
    ----------
    (y, y_score, prior, shared)
    name : str, optional
        For the legend.
    ax : Matplotlib Axes, optional
    """
    rows = LabeledRows(y, scenario, pos_label, sample_weight, propensity)
    data = rows.labeled, rows.scores(y_score)
    false, true, _ = metrics.roc_curve(
        *data, prior=prior, scenario=scenario, sample_weight=sample_weight, propensity=propensity
    )
    area = metrics.roc_auc_score(
        *data, prior=prior, scenario=scenario, sample_weight=sample_weight, propensity=propensity
    )
    ax = prepare(ax, "False positive rate (estimated)", "True positive rate")
    _draw_curve(ax, false, true, [0, 1], name, f"AUC {area:.3f}")
    legend(ax, "lower right")
    return ax


@documented
def precision_recall_curve(
    y: Given,
    y_score: Given,
    *,
    prior: float | PriorEstimate,
    scenario: str = "censoring",
    pos_label: object = None,
    sample_weight: Given = None,
    propensity: Given = None,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The estimated precision-recall curve of the true classes, with the average precision.

    Parameters
    ----------
    (y, y_score, prior, shared)
    name : str, optional
        For the legend.
    ax : Matplotlib Axes, optional
    """
    precision, recall, _ = metrics.precision_recall_curve(
        y,
        y_score,
        prior=prior,
        scenario=scenario,
        pos_label=pos_label,
        sample_weight=sample_weight,
        propensity=propensity,
    )
    area = -np.diff(recall) @ precision[:-1]
    # In steps, as the area is taken: a slope between tied scores would promise too much.
    x, steps = recall.repeat(2)[1:-1], precision[:-1].repeat(2)
    flat = x[::2] > x[1::2]
    ax = prepare(ax, "Recall", "Precision (estimated)")
    x, steps = x[flat.repeat(2)], steps[flat.repeat(2)]
    _draw_curve(ax, x, steps, [as_prior(prior)] * 2, name, f"AP {area:.3f}")
    legend(ax, "lower left")
    return ax
