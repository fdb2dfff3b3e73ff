"""What the pictures share: colours, axes, and text that is never read as a formula."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from pufast._utils.typing import Array, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.typing import LegendLocType

# From Okabe and Ito's palette for colour-blind readers.
BLUE, RED, GREEN, PINK, ORANGE = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"
GREY = "#666666"
LINES = ((BLUE, "-"), (RED, "--"), (GREEN, "-."), (PINK, ":"), (ORANGE, (0, (6, 1))))
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_MOST_POINTS = 1000
# Controls, halves of surrogate pairs, and marks that would reverse the text that follows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(value: object, most: int = 40) -> str:
    text = _UNPRINTABLE.sub(" ", str(value)[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


def column_name(name: object, most: int = 40) -> str:
    """A long one loses its middle: a questionnaire's items often differ only at the end."""
    text, tail = str(name), most // 2
    if len(text) <= most:
        return printable(text, most)
    return printable(text, most - tail) + printable(text[-tail:], tail)


def prepare(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    elif not hasattr(ax, "set_xlabel"):
        raise ValueError(f"ax is a {type(ax).__name__}. Give one Matplotlib Axes, or None.")
    ax.set_xlabel(xlabel, **PLAIN)
    ax.set_ylabel(ylabel, **PLAIN)
    return ax


def legend(ax: Axes, place: LegendLocType, title: str | None = None) -> None:
    box = ax.legend(loc=place, title=title, fontsize="small", title_fontsize="small")
    for text in [*box.get_texts(), box.get_title()]:
        text.set(**PLAIN)


def _percent(share: float, position: float) -> str:
    return f"{round(100 * share, 10):.4g}%"


def as_percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(_percent)


def thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Points evenly spaced along a long curve, with both its ends."""
    if len(x) <= _MOST_POINTS:
        return x, y
    length = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
    steps = np.linspace(0, length[-1], _MOST_POINTS // 2)
    even = np.linspace(0, len(x) - 1, _MOST_POINTS // 2).astype(int)  # a jagged end takes length
    kept = np.union1d(np.searchsorted(length, steps), even)
    return x[kept], y[kept]


def bin_edges(samples: list[Array], bins: int) -> Floats:
    """Edges that a few far outliers do not stretch. Clip the values to them."""
    inner = np.array([np.quantile(values, [0.04, 0.96]) for values in samples])
    low, high = inner.min(), inner.max()
    reach = (high - low) / 3 or np.inf
    low = max(low - reach, min(values.min() for values in samples))
    high = min(high + reach, max(values.max() for values in samples))
    pad = max(0.5, abs(high) * 1e-6) if high - low <= 1e-9 * abs(high) else 0.0
    return np.linspace(low - pad, high + pad, bins + 1)
