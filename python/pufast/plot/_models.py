"""Pictures of fitted models and of diagnostics."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import BaseEstimator

from pufast._backend import HOST
from pufast._data.arrays import as_table, as_weights
from pufast._data.frames import rows_of
from pufast._review.rows import as_indexable, spaced_rows
from pufast._utils.typing import Array, Floats, Given
from pufast.metrics._rows import LabeledRows
from pufast.metrics._scorers import fitted_pos_label, positive_scores
from pufast.plot._axes import (
    BLUE,
    GREEN,
    GREY,
    PLAIN,
    RED,
    as_percent,
    column_name,
    legend,
    prepare,
    printable,
)
from pufast.plot._columns import is_quantity, names_of, position_of, read_column

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from pufast.diagnostics._sweep import PriorSweep

_MOST_ROWS, _MOST_DOTS, _MOST_BARS, _GRID = 50_000, 2000, 12, 150


def prior_sweep(sweep: PriorSweep, *, ax: Axes | None = None) -> Axes:
    """How the answers move with the prior, from a result of `pufast.diagnostics.sweep_prior`."""
    if not hasattr(sweep, "top_agreement"):
        raise ValueError(
            f"sweep is a {type(sweep).__name__}. Give the result of pufast.diagnostics.sweep_prior."
        )
    ax = prepare(ax, "Prior: the share of positives", "Share of rows")
    for shares, colour, style, label in (
        (sweep.agreement, BLUE, "o-", "Unlabeled rows that keep their class"),
        (sweep.top_agreement, GREEN, "^:", f"Top {sweep.top:,} that stay there"),
        (sweep.share_positive, RED, "s--", "Rows called positive"),
    ):
        ax.plot(sweep.priors, shares, style, color=colour, markersize=4, label=label)
    ax.plot([sweep.reference] * 2, [0, 1], color=GREY, linewidth=1, label="The prior used")
    ax.set(ylim=(0, 1.55), yticks=np.linspace(0, 1, 6))  # room for the legend
    as_percent(ax.xaxis, ax.yaxis)
    legend(ax, "upper left")
    return ax


def _means(codes: Array, values: Floats, weight: Floats) -> Floats:
    return np.bincount(codes, values * weight) / np.bincount(codes, weight)


def _draw_levels(ax: Axes, values: pd.Series, e: Floats, weight: Floats) -> None:
    codes, levels = values.factorize(use_na_sentinel=False)
    means = _means(codes, e, weight)
    shown = np.argsort(-np.bincount(codes, weight), kind="stable")[:_MOST_BARS]
    shown = shown[np.argsort(means[shown], kind="stable")]
    names = ["(missing)" if levels.isna()[at] else printable(levels[at], 24) for at in shown]
    heights = means[shown]
    if (rest := ~np.isin(codes, shown)).any():
        names.insert(0, f"({len(levels) - len(shown):,} more)")
        heights = np.append(np.average(e[rest], weights=weight[rest]), heights)
    ax.barh(range(len(names)), heights, color=BLUE, alpha=0.6)
    ax.set_ylim(-0.6 - len(names) / 6, len(names) - 0.4)  # room for the legend
    ax.set_yticks(range(len(names)), names, **PLAIN)
    as_percent(ax.xaxis)


def _draw_trend(ax: Axes, values: pd.Series, e: Floats, weight: Floats) -> None:
    present, dated = values.notna().to_numpy(), values.dtype.kind == "M"
    x = (values.dt.tz_localize(None) if dated else values)[present]
    x = x.to_numpy("datetime64[us]").astype(float) if dated else x.to_numpy(float)
    order = np.argsort(x)
    reached = weight[present][order].cumsum()  # bins hold equal shares of the positives
    cuts = x[order][np.searchsorted(reached, np.linspace(0, 1, _MOST_BARS + 1)[1:-1] * reached[-1])]
    codes = np.unique(np.searchsorted(cuts, x), return_inverse=True)[1]
    middles, means = (_means(codes, part, weight[present]) for part in (x, e[present]))
    middles = middles.astype(np.int64).astype("datetime64[us]") if dated else middles
    ax.plot(middles, means, "o-", color=BLUE, markersize=4)
    if dated:
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    if not present.all():
        mean = np.average(e[~present], weights=weight[~present])
        ax.axhline(mean, color=RED, linestyle="--", label="Where it is missing")
    ax.set_ylim(0, 1.15 * ax.dataLim.y1 or 1)
    as_percent(ax.yaxis)


def propensity(model: BaseEstimator, X: Given, column: Hashable, *, ax: Axes | None = None) -> Axes:
    """A positive's chance of being labeled, by the values of one column.

    Each point or bar is the mean over the positives with such values, so it includes the effect
    of any column that goes with this one. Under case-control only the ratios mean anything.

    Parameters
    ----------
    model : fitted classifier with ``predict_propensity``
    X : array, sparse matrix or data frame
    column : name or position
        Numbers, dates and durations are binned. The twelve commonest of other values get bars.
    ax : Matplotlib Axes, optional
    """
    if not hasattr(model, "predict_propensity"):
        raise ValueError(
            f"{type(model).__name__} learns no propensity. Give a fitted AutoPUClassifier or "
            "SARPUClassifier."
        )
    X = as_indexable(X)
    if len(X.shape) != 2:
        raise ValueError(f"X has shape {X.shape}. Give the whole table, and one of its columns.")
    X = rows_of(X, spaced_rows(X.shape[0], _MOST_ROWS))
    name, values = read_column(X, position_of(X, column))
    e = HOST.to_host(model.predict_propensity(X))
    weight = HOST.to_host(model.predict_proba(X))[:, int(model.classes_[1] == model.pos_label_)]
    weight, chance = np.maximum(weight, 1e-100), "Chance that a positive is labeled"
    if values.dtype.kind == "m":
        name, values = f"{name} (days)", values / np.timedelta64(1, "D")
    if is_quantity(values):
        ax = prepare(ax, name, chance)
        _draw_trend(ax, values, e, weight)
        line: Callable[..., object] = ax.axhline
    else:
        ax = prepare(ax, chance, name)
        _draw_levels(ax, values, e, weight)
        line = ax.axvline
    line(np.average(e, weights=weight), color=GREY, linestyle=":", label="All positives")
    legend(ax, "lower right")
    return ax


def decision_boundary(
    model: BaseEstimator, X: Given, y: Given, *, pos_label: object = None, ax: Axes | None = None
) -> Axes:
    """Where a classifier of two numeric columns calls rows positive, under a sample of the rows.

    Parameters
    ----------
    model : fitted classifier or pipeline
    X : array or data frame of shape (n_rows, 2)
    y : array of shape (n_rows,)
        The observed labels.
    pos_label : optional
        The known positives' value in y. By default a pufast classifier's own.
    ax : Matplotlib Axes, optional
    """
    given, names = as_table(HOST, X), names_of(X)
    if given.shape[1] != 2:
        raise ValueError(
            f"X has {given.shape[1]} columns, but a boundary is drawn over 2. Fit a model on two "
            "columns, or on two principal components."
        )
    table = given if isinstance(given, np.ndarray) else given.toarray()
    pos_label = fitted_pos_label(model) if pos_label is None else pos_label
    rows = LabeledRows(y, "censoring", pos_label, None, None)
    complete = np.isfinite(table).all(axis=1)
    if rows.size != len(table) or not complete.any():
        raise ValueError(
            f"X has {len(table)} rows, {complete.sum()} of them complete, and y has {rows.size}. "
            "Give one label for each row, and some rows with both values."
        )
    ends = np.array([table[complete].min(axis=0), table[complete].max(axis=0)], float)
    pad = np.where(ends[1] > ends[0], (ends[1] - ends[0]) / 20, 0.5)
    across, up = np.meshgrid(*np.linspace(ends[0] - pad, ends[1] + pad, _GRID).T)
    grid = np.column_stack([across.ravel(), up.ravel()])
    if names:
        import pandas as pd

        grid = pd.DataFrame(grid, columns=names)
    z = positive_scores(model, grid, rows.classes.pos_label)
    z = z.reshape(across.shape) - (0 if hasattr(model, "decision_function") else 0.5 + 1e-12)

    ax = prepare(ax, *map(column_name, names or ["Column 0", "Column 1"]))
    if z.max() > 0:
        ax.contourf(across, up, z, [0, z.max()], colors=RED, alpha=0.15)
    if z.min() < 0 < z.max():
        ax.contour(across, up, z, [0], colors="black", linewidths=1.2)

    def dots(side: Array, most: int) -> tuple[Array, Array]:
        shown = table[side & complete]
        shown = shown[spaced_rows(len(shown), most)]
        return shown[:, 0], shown[:, 1]

    unlabeled, labeled = dots(~rows.labeled, _MOST_DOTS), dots(rows.labeled, _MOST_DOTS // 4)
    ax.scatter(*unlabeled, label="Unlabeled rows", c=BLUE, s=9, lw=0, alpha=0.5)
    ax.scatter(*labeled, label="Known positives", c=RED, s=18, marker="+")
    ax.fill([], [], color=RED, alpha=0.15, label="Called positive")
    ax.set(xlim=across[0, [0, -1]], ylim=up[[0, -1], 0])
    legend(ax, "upper left")
    return ax


def density_ratio_weights(weights: Given, *, ax: Axes | None = None) -> Axes:
    """A histogram of importance weights, with the number of even rows that they are worth.

    ``weights`` is a fitted estimator of `pufast.density_ratio`, or an array. The counts are on a
    log scale, since a few large weights are what to look for.
    """
    weights = getattr(weights, "weights_", weights)
    if not hasattr(weights, "__len__") or not len(weights):
        raise ValueError("weights holds none. Give a fitted KMM, ULSIF or KLIEP, or its weights_.")
    weights = as_weights(HOST, weights, len(weights), "weights")
    assert weights is not None
    top = max(float(weights.max()), 1.0)
    counts, edges = np.histogram(weights, 40, (0, 1.02 * top))
    worth = weights.sum() ** 2 / (weights @ weights)
    ax = prepare(ax, "Weight: target density over source density", "Source rows")
    ax.stairs(np.maximum(counts, 0.5), edges, baseline=0.5, fill=True, color=BLUE, alpha=0.7)
    ax.axvline(1, color="black", linestyle=":", label="No shift")
    ax.set(yscale="log", ylim=(0.5, 5 * counts.max()))
    legend(ax, "upper right", f"Effective size: {worth:,.0f} of {len(weights):,} rows")
    return ax
