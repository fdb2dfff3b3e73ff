"""The summary that opens a page: each section's main result, and where pufast falls short.

It is made from the stored rows and tables alone, so a new suite appears in it without more work.
"""

import re
from dataclasses import dataclass

from figures import markdown_table, verdict
from headlines import headline
from layout import MEASURES, paragraph, result_in_words, target_in_words
from records import Row, Table

# A verdict can have a figure before it or a remark after it: "2.08: yes", "**no**: not testable".
VERDICT = re.compile(
    rf"(?:(?P<figure>.+): )?(?:(?P<met>{verdict(True)})|{re.escape(verdict(False))})"
    r"(?:: (?P<remark>.+))?"
)


@dataclass(frozen=True)
class Section:
    module: str
    title: str
    items: list

    @property
    def rows(self):
        return [item for item in self.items if isinstance(item, Row)]

    @property
    def link(self):
        anchor = re.sub(r"[^\w -]", "", self.title.lower()).replace(" ", "-")
        return f"[{self.title}](#{anchor})"


@dataclass(frozen=True)
class Outcome:
    """One result in words. ``met`` is None if it has no target."""

    case: str
    result: str
    target: str
    met: bool | None
    slower: bool = False


def row_outcome(row):
    words = result_in_words(row)
    result = f"{words} ({MEASURES[row.unit]}, compared with {row.peer})"
    if words.endswith(("slower", "faster")):
        result = f"{words} than {row.peer}"
    if not row.sound:
        result += ", but our answer is not good enough"
    slower = words.endswith("slower")
    return Outcome(row.work, result, target_in_words(row), row.met, slower)


def table_outcomes(table):
    """An `Outcome` for each verdict among the cells."""
    subject = table.caption.rstrip(":")
    for line in table.lines:
        named = dict(zip(table.header, line, strict=True))
        for column, cell in zip(table.header[1:], line[1:], strict=True):
            found = VERDICT.fullmatch(cell)
            if not found:
                continue
            if found["figure"]:  # a line of verdicts, whose first cell is their target
                name, figure, target = column, found["figure"], line[0]
            else:
                others = [key for key in table.header[1:] if key not in ("Target", column)]
                judged = table.judged or (others[0] if len(others) == 1 else None)
                figure = f"{judged}: {named[judged]}" if judged else "see the section"
                name, target = line[0], named.get("Target") or column
                figure = figure.removeprefix("Result: ")
            result = figure + (f" ({found['remark']})" if found["remark"] else "")
            case = ": ".join(filter(None, [subject, name]))
            yield Outcome(case, result, target[:1].lower() + target[1:], bool(found["met"]))


def outcomes(section):
    for item in section.items:
        if isinstance(item, Table):
            yield from table_outcomes(item)
        elif isinstance(item, Row) and item.ratio is not None:
            yield row_outcome(item)


def tally(found):
    verdicts = [outcome.met for outcome in found if outcome.met is not None]
    return f"{sum(verdicts)} of {len(verdicts)}" if verdicts else ""


def summary(sections):
    """The page's "Summary", in Markdown."""
    if not sections:
        return ""
    each = [(section, list(outcomes(section))) for section in sections]
    lines = [[s.link, headline(s.module, s.items), tally(found) or "none set"] for s, found in each]
    blocks = ["## Summary", markdown_table(["Section", "Main result", "Targets met"], lines)]
    if total := tally(outcome for _, found in each for outcome in found):
        blocks.append(f"pufast meets {total} targets on this page.")
    short = [
        [
            section.link,
            o.case,
            o.result,
            o.target or "none",
            "" if o.met is None else verdict(o.met),
        ]
        for section, found in each
        for o in found
        if o.slower or o.met is False
    ]
    if short:
        blocks.append("### Where pufast is slower or misses a target")
        blocks.append(markdown_table(["Section", "Case", "Result", "Target", "Met"], short))
    absent = [f"{r.work} ({r.quality})" for s in sections for r in s.rows if r.ours is None]
    if absent:
        blocks.append(paragraph(f"These cases have no figures: {', '.join(absent)}."))
    return "\n\n".join(blocks)
