"""What a command found for each of many labels, as facts for --json and as a table for people."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from pufast._classifiers.answers import FittedState
from pufast._classifiers.base import PUClassifier
from pufast._cli.console import Result
from pufast._cli.problem import TableProblem
from pufast._cli.summary import entry, joined, of_table
from pufast._cli.tables.messages import counted, listed
from pufast._data.pu_labels import PULabels
from pufast._multilabel.classifier import MultiLabelPUClassifier
from pufast._multilabel.ranking import LabelRanking
from pufast._review.count import TYPICAL, Count, from_labels, is_biased

_TOP_COLUMNS, _MOST_SKIPPED = 3, 20
_BACKGROUNDS = {
    "all": "every row that lacks it",
    "unlabeled": "the rows with no label",
    "labeled": "the rows with another label",
}


def _table(rows: Sequence[Sequence[str]], numbers: range) -> list[str]:
    """Between blank lines. The columns at ``numbers`` are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def cell(text: str, at: int) -> str:
        return text.rjust(widths[at]) if at in numbers else text.ljust(widths[at])

    return ["", *("  ".join(map(cell, row, range(len(row)))).rstrip() for row in rows), ""]


def _of_skipped(skipped: Sequence[Hashable]) -> Result:
    lines = [entry("Skipped", f"{listed(skipped, _MOST_SKIPPED)} (too few rows)")] * bool(skipped)
    return Result({"skipped": [*map(str, skipped)]}, lines)


def _cautions(counts: Mapping[Hashable, Count | LabelRanking]) -> list[str]:
    """Each once, with its labels unless it holds for all."""
    lines = []
    for caveat in dict.fromkeys(each for count in counts.values() for each in count.caveats):
        labels = [label for label, count in counts.items() if caveat in count.caveats]
        which = f"For {listed(labels)}: " * (len(labels) < len(counts))
        lines.append(entry("Caution", which + caveat))
    return lines


def _counted_by_fit(member: PUClassifier, known: int, others: int) -> Count:
    sample = PULabels(np.repeat([1.0, 0.0], [known, others]), None, member.scenario == "censoring")
    estimate = FittedState.of(member).prior_estimate
    return from_labels(sample, member.prior_, estimate, is_biased(member))


def of_labels(
    problem: TableProblem,
    Y: pd.DataFrame,
    model: MultiLabelPUClassifier,
    rankings: Mapping[Hashable, LabelRanking],
) -> Result:
    """Without ``rankings``, the counts are those of the fits."""
    options, size, labeled = problem.options, len(Y), int(problem.y.sum())
    counts: dict[Hashable, Count | LabelRanking] = {}
    facts, rows = [], [("Label", "Known", "Background", "Hidden", "Main columns")]
    for label, member in zip(model.labels_, model.estimators_, strict=True):
        if member is None:
            continue
        known = int(Y[label].sum())
        sizes = {"all": size - known, "unlabeled": size - labeled, "labeled": labeled - known}
        others = sizes[options.background]
        count = counts[label] = rankings.get(label) or _counted_by_fit(member, known, others)
        given = count.basis == "prior"
        importances = member.named_importances_.sort_values(ascending=False, kind="stable")
        facts.append(
            {
                "label": label,
                "n_labeled": known,
                "n_unlabeled": others,
                "prior": member.prior_,
                "n_hidden": count.n_hidden,
                "n_hidden_interval": None if given else count.interval,
                "basis": count.basis,
                "caveats": count.caveats,
                "mechanism": getattr(member, "mechanism_", None),
                "calibrated": bool(member.calibrated_),
                "importances": importances.to_dict(),
            }
        )
        hidden = f"about {count.n_hidden:,.0f}" if given else f"at most {count.interval[1]:,.0f}"
        top = ", ".join(f"{name} {share:.0%}" for name, share in importances[:_TOP_COLUMNS].items())
        rows.append((label, f"{known:,}", f"{others:,}", hidden, top))

    typical = f", {TYPICAL}" * (options.prior == "auto")
    against = f"{options.background}: each label is set against {_BACKGROUNDS[options.background]}"
    lines = [
        entry("Rows", f"{size:,}: {labeled:,} with a label and {size - labeled:,} with none"),
        entry("Columns used", f"{len(problem.schema.kinds):,}"),
        entry("Background", against),
        entry("Method", f"{options.method}, {options.model}"),
        *_table(rows, range(1, 4)),
        entry("Hidden", f"the positives in the label's background{typical}"),
        *_cautions(counts),
    ]
    whole = {"background": options.background, "method": options.method, "labels": facts}
    return joined(Result({**of_table(problem).facts, **whole}, lines), _of_skipped(model.skipped_))


def of_scores(size: int, positive: Mapping[Hashable, int], skipped: Sequence[Hashable]) -> Result:
    """``positive`` is how many rows are predicted to have each label."""
    facts = [{"label": str(name), "n_predicted_positive": n} for name, n in positive.items()]
    rows = [("Label", "Predicted positive"), *((str(k), f"{n:,}") for k, n in positive.items())]
    lines = [
        entry("Rows", f"{size:,}, each scored for {counted(len(positive), 'label')}"),
        *_table(rows, range(1, 2)),
    ]
    return joined(Result({"n_rows": size, "labels": facts}, lines), _of_skipped(skipped))
