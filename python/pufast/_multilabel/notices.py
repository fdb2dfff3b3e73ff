"""The warnings and errors of many labels' fits, each said once and with its labels."""

import re
from collections.abc import Hashable, Sequence
from typing import TypeVar

from pufast._backend.matrix import Sums
from pufast._solvers.steps import Steps
from pufast._utils.warn import Notice, kept_back, listed, warn

Result = TypeVar("Result")
_NUMBER = re.compile(r"(?<![\w'])(?<!Column )\d[\d.,]*(e[+-]?\d+)?")


def named(labels: Sequence[Hashable]) -> str:
    return f"label{'s' * (len(labels) > 1)} {listed([repr(label) for label in labels])}"


class Notices:
    def __init__(self) -> None:
        self._by_label: dict[Hashable, list[Notice]] = {}

    def of(self, label: Hashable, steps: Steps[Result]) -> Steps[Result]:
        """The same steps, whose warnings are kept and whose errors name the label."""
        kept = self._by_label.setdefault(label, [])
        sums: Sequence[Sums] | None = None
        while True:
            try:
                with kept_back(kept):
                    requests = next(steps) if sums is None else steps.send(sums)
            except StopIteration as end:
                return end.value
            except ValueError as error:
                raise ValueError(f"For {named([label])}: {error}") from error
            sums = yield requests

    def issue(self, *silenced: type[Warning]) -> None:
        """Warnings that differ only in their figures are given with the first label's."""
        alike: dict[Notice, dict[Hashable, str]] = {}
        for label, kept in self._by_label.items():
            for message, category in kept:
                alike.setdefault((_NUMBER.sub("", message), category), {}).setdefault(
                    label, message
                )
        for (_, category), messages in alike.items():
            (first, message), *_ = messages.items()
            differ = len(set(messages.values())) > 1
            figures = f" (These figures are those of {first!r}.)" * differ
            if category not in silenced:
                warn(f"For {named(list(messages))}: {message}{figures}", category)
