"""The report's pictures. Each is an image with its data inline, in which nothing can run."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pufast._review.review import Review
from pufast.plot._axes import BLUE, GREY, legend, prepare
from pufast.plot._report.html import Html, tag

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The browser sets the text, so it has fonts for every script.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pufast",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 11,
}


def _svg(draw: Callable[[Axes], object]) -> bytes:
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, file = Figure((4.8, 3.5), layout="constrained"), io.BytesIO()
        draw(figure.subplots())
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return file.getvalue()


def picture(draw: Callable[[Axes], object], alt: str, caption: str) -> Html:
    source = Html("data:image/svg+xml;base64," + base64.b64encode(_svg(draw)).decode())
    return tag("figure", tag("img", src=source, alt=alt), tag("figcaption", caption))


def draw_yields(ax: Axes, review: Review, by_chance: float, most: int) -> None:
    """The hits so far, in the order of their scores, and then those that are expected."""
    prepare(ax, "Rows checked, from the top", "Hidden positives found")
    done, found, steps = len(review.checked), review.n_found, np.linspace(0, most, 41).astype(int)
    if done:
        rows = review.checked[np.argsort(-review.held.score[review.checked], kind="stable")]
        at = np.linspace(0, done, 201).astype(int)
        ax.plot(at, np.append(0, review.answers[rows].cumsum())[at], color="black", label="Found")
    hits = [review.hits(int(step)) for step in steps]
    expected, low, high = found + np.array([[each.estimate, *each.interval] for each in hits]).T
    if review.count.basis == "bound":
        ax.plot(steps, high, color=BLUE, label="At most")
    else:
        ax.plot(done + steps, expected, color=BLUE, label="In the model's order")
    ax.fill_between(done + steps, low, high, color=BLUE, alpha=0.2, lw=0, label="Likely range")
    ax.plot(done + steps, found + by_chance * steps, ":", color=GREY, label="In any order")
    ax.set(xlim=(0, done + most), ylim=(0, 1.45 * max(high.max(), 1)))
    ax.locator_params(nbins=5, integer=True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    legend(ax, "upper left")
