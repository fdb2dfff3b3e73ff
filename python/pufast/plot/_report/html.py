"""Builds the page. Every string is escaped on its way in, unless it was built here."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from pufast.plot._axes import column_name, printable

_LONGEST = 2000
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Html(str):
    """Markup, as opposed to text."""


def join(*parts: object) -> Html:
    return Html(
        "".join(
            part if isinstance(part, Html) else escape(printable(part, _LONGEST))
            for part in parts
            if part
        )
    )


def tag(name: str, *parts: object, **attributes: str) -> Html:
    """An element. ``class_`` stands for ``class``, and parts that are None are left out."""
    given = "".join(
        f' {key.rstrip("_")}="{value if isinstance(value, Html) else join(value)}"'
        for key, value in attributes.items()
    )
    return Html(f"<{name}{given}>" + ("" if name == "img" else f"{join(*parts)}</{name}>"))


def p(*parts: object) -> Html:
    return tag("p", *parts)


def caution(*parts: object) -> Html:
    return tag("p", *parts, class_="caution")


def bullets(items: Iterable[object]) -> Html:
    return tag("ul", *(tag("li", item) for item in items if item))


def table(heads: Sequence[object], rows: Iterable[Sequence[object]], kind: str) -> Html:
    head = tag("thead", tag("tr", *(tag("th", cell, scope="col") for cell in heads)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body, class_=kind), class_="scroll", tabindex="0")


def section(name: str, heading: str, *parts: object) -> Html:
    return Html(tag("section", tag("h2", heading), *parts, id=name) + "\n")


def page(title: str, *parts: object) -> str:
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{tag('title', title)}\n<style>\n{style}</style>\n</head>\n"
        f"<body>\n{tag('main', *parts)}\n</body>\n</html>\n"
    )


def count(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 or value == round(value) else f"{value:.2g}"


def about(value: float) -> str:
    """An estimated count, without digits that would claim too much."""
    digits = min(0, 2 - math.floor(math.log10(max(value, 1))))
    return f"{round(max(value, 0), digits):,.0f}"


def between(low: float, high: float) -> str:
    return about(low) if about(low) == about(high) else f"{about(low)} to {about(high)}"


def percent(share: float) -> str:
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{share:.0%}" if share >= 0.095 or share <= 0 else f"{max(100 * share, 1e-4):.2g}%"


def quoted(name: object) -> str:
    return f"“{column_name(name)}”"
