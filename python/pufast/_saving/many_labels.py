"""The entries for a classifier of many labels, which holds one classifier for each."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from pufast._classifiers.answers import FittedState
from pufast._data.stored import (
    SHARE,
    Array,
    Fields,
    Invalid,
    Is,
    Labels,
    OrAbsent,
    OrNone,
    Place,
    Plain,
    Record,
    Rule,
    Tuple,
)
from pufast._multilabel.classifier import MultiLabelPUClassifier
from pufast._saving.checks import placement, require
from pufast._saving.entries import Entry, Sizes, estimator
from pufast._saving.values import Writer

BY_LABEL = "priors-by-label"
_READING = ("encoder", "no_data", "feature_names_in_")
_PRIOR = Plain(("prior-estimate",))


def _reading(record: Record) -> tuple[object, bytes]:
    """All that says how a classifier reads X."""
    writer = Writer()
    return writer([record.fields.get(name) for name in _READING]), b"".join(writer.arrays)


@dataclass(frozen=True)
class _Members(Rule):
    """A classifier or None for each label. X is read once for them all, so they must agree."""

    tags: tuple[str, ...] = ()

    def __call__(self, value: object, place: Place) -> object:
        if not isinstance(value, list):
            place.refuse(value, "a list")
        members = Tuple(OrNone(Is(self.tags)), "labels")(tuple(value), place)
        assert isinstance(members, tuple)
        if not (records := [each for each in value if each is not None]):
            raise Invalid(f"{place.path} has no fitted label")
        first = records[0].tag, _reading(records[0])
        if any((each.tag, _reading(each)) != first for each in records[1:]):
            raise Invalid(f"{place.path} differ in their method, or in how they read X")
        return list(members)


def _check(model: MultiLabelPUClassifier, sizes: Sizes) -> None:
    placement(model)
    count = len(model.labels_)
    require(model.labels_.dtype == object, "its labels are not an array of objects")
    require(len(set(model.labels_)) == count, "a label is repeated")
    require(
        np.array_equal(model.classes_, np.arange(max(count, 2))),
        "its classes are not its labels' positions",
    )
    names = list(getattr(model, "feature_names_in_", ()))
    for member, prior in zip(model.estimators_, model.prior_, strict=True):
        if member is None:
            require(0 < prior < 1, "a skipped label's prior is 0 or 1")
            continue
        used = member.prior_ or prior  # some methods need none
        require(used == prior, "its priors are not those of its classifiers")
        require(FittedState.of(member).sign > 0, "a label's positive class is not its second")
        own = list(getattr(member, "feature_names_in_", ()))
        require(own == names, "its columns are not those of its classifiers")


def entry(argument: Plain, columns: Fields, methods: list[str], settings: list[str]) -> Entry:
    """The lists hold the tags of the fitted classifiers, and of the unfitted ones."""
    fields = columns | {
        "estimator": OrAbsent(OrNone(Is(tuple(settings)))),
        "prior": OrAbsent(replace(argument, tags=(*argument.tags, BY_LABEL))),
        "labels_": _Names("labels", object),
        "classes_": Array("classes", "int32 int64", 0),
        "prior_": Array("labels", low=SHARE.low, high=SHARE.high),
        "estimators_": _Members(tuple(methods)),
    }
    return estimator(MultiLabelPUClassifier, argument, fields, _check)


class _Names(Labels):
    def __call__(self, value: object, place: Place) -> object:
        return Plain()(super().__call__(value, place), place)


def _by_label(labels: tuple[Hashable, ...], priors: tuple[object, ...]) -> dict[Hashable, object]:
    require(len(set(labels)) == len(labels), "a label is repeated")
    return dict(zip(labels, priors, strict=True))


PRIORS = Entry(
    dict,
    {"labels": Tuple(Plain(), "labels"), "priors": Tuple(_PRIOR, "labels")},
    parts=lambda given: {"labels": tuple(given), "priors": tuple(given.values())},
    make=_by_label,
)
