"""Rows and tables as Markdown, with each ratio in words."""

import math
import textwrap

from figures import format_figure, markdown_table, rounded, verdict
from records import Row, Table

MEASURES = {"s": "time", "B": "memory"}


def paragraph(text):
    """``text`` wrapped for a page. If it starts with "- ", it is an item of a list."""
    indent = "  " * text.startswith("- ")
    options = {"subsequent_indent": indent, "break_on_hyphens": False, "break_long_words": False}
    return textwrap.fill(" ".join(text.split()), 100, **options)


def cost(row):
    """Our figure over the peer's."""
    return row.ours / row.theirs if row.theirs else math.inf


def cost_in_words(ratio, unit="s", growth=False):
    """Our figure over the peer's as "4.6× slower", "2× faster" or "12% as much"."""
    if rounded(max(ratio, 1 / ratio if ratio else math.inf)) == "1":
        return "the same"
    if unit == "B" or growth:
        amount = f"{rounded(ratio)}×" if ratio > 1 else f"{rounded(100 * ratio)}%"
        return f"{amount} as {'much' if unit == 'B' else 'long'}"
    if ratio > 1:
        return f"{rounded(ratio)}× slower"
    return f"{rounded(1 / ratio if ratio else math.inf)}× faster"


def result_in_words(row):
    return "" if row.ratio is None else cost_in_words(cost(row), row.unit, row.growth)


def target_in_words(row):
    if row.target is None:
        return ""
    most = row.target.factor if row.target.kind == "within" else 1 / row.target.factor
    if most == 1:
        return "no slower" if row.unit == "s" else "no more"
    words = cost_in_words(most, row.unit, row.growth)
    return f"at {'least' if words.endswith('faster') else 'most'} {words}"


def cells(row):
    met = "" if row.met is None else verdict(row.met)
    return [
        row.work,
        format_figure(row.ours, row.unit),
        row.peer,
        format_figure(row.theirs, row.unit),
        result_in_words(row),
        target_in_words(row),
        met + " (answer not good enough)" * (row.met is False and not row.sound),
        row.quality,
        row.peer_quality,
    ]


def markdown(items):
    """A table of the times among ``items``, one of the memory, then each `Table`."""
    blocks = []
    for unit, measure in MEASURES.items():
        header = ["Work", f"Our {measure}", "Compared with", f"Its {measure}", "Ours against it"]
        header += ["Target", "Met", "Our answer", "Its answer"]
        if lines := [cells(item) for item in items if isinstance(item, Row) and item.unit == unit]:
            blocks.append(markdown_table(header, lines))
    for table in (item for item in items if isinstance(item, Table)):
        blocks += filter(None, [table.caption, markdown_table(table.header, table.lines)])
    return "\n\n".join(blocks)
