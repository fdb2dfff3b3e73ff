"""Everything that a model file can name, under the tag that the file uses.

A tag is for ever: a class may move or be renamed, and only its line here changes. A released tag
may gain an argument or an `OrAbsent` field; any other change needs a step in `migrations`. An
estimator's private attributes go by the names that `entries` gives them. A method's tag is its name
in `_methods`, and its class lists its own attributes in ``__pufast_stored__``.
"""

import math

import pufast.density_ratio as ratios
from pufast import _methods
from pufast._classifiers.auto.evidence import MECHANISMS, Evidence
from pufast._classifiers.importances import Importances
from pufast._data import cells
from pufast._data.encoder import Encoder, Feature
from pufast._data.levels import MOST_LEVELS, Levels
from pufast._data.no_data import NoData
from pufast._data.stored import (
    FLAG,
    FUNCTION,
    MOST_SCORE,
    OF_ONE_HOT,
    POSITIVE,
    SCORE,
    SHARE,
    SIZE,
    TEXT,
    Array,
    Choice,
    Is,
    Labels,
    Number,
    OrAbsent,
    OrNone,
    Plain,
    Rule,
    Table,
    Tuple,
    Typed,
    WholeNumber,
)
from pufast._data.words import Words
from pufast._models import functions
from pufast._models.ensemble.bins import Bins
from pufast._models.ensemble.features import SmoothFeatures
from pufast._models.ensemble.forest import BaggedForest
from pufast._models.ensemble.functions import (
    BlendFunction,
    ForestsFunction,
    SmoothFunction,
    SmoothKernel,
)
from pufast._models.expansion import KernelExpansion
from pufast._models.nystrom import Nystrom
from pufast._models.ratio_fit import RatioFunction
from pufast._models.tree_sums import Forest, GapFunction, TreeFunction
from pufast._prior import PriorEstimate
from pufast._saving import checks, foreign, many_labels
from pufast._saving.entries import Entry, estimator

_MECHANISM = Choice(MECHANISMS)
_ARGUMENT = Plain((*foreign.ARGUMENTS, "prior-estimate", "kmm-settings"))
_FILL, _SCALE = Array("width"), OrNone(Array("width", low=0))
_VALUES = Tuple(Typed(float | str))
_KINDS = {
    "number": cells.NUMBERS,
    "category": cells.CATEGORIES,
    "text": cells.TEXT,
    "nothing": cells.NOTHING,
    "duration": cells.DURATIONS,
    "time": cells.TIMES,
    "date": cells.DATES,
    "zoned-date": cells.ZONED_DATES,
}


def _scores(shape: str) -> Rule:
    return Array(shape, low=-MOST_SCORE, high=MOST_SCORE)


def _feature_parts(feature: Feature) -> dict[str, object]:
    kind = next(name for name, kind in _KINDS.items() if kind == feature.kind)
    return {
        "name": feature.name,
        "label": feature.label,
        "kind": kind,
        "levels": feature.levels,
        "words": feature.words,
    }


_COLUMNS: dict[str, Rule] = {
    "n_features_in_": WholeNumber(1, size="columns"),
    "feature_names_in_": OrAbsent(Labels("columns", str)),
}
_CLASSIFIER = _COLUMNS | {
    "classes_": Labels("2"),
    "pos_label_": Plain(),
    "n_iter_": WholeNumber(),
    "prior_": SHARE,
    "alpha_": SIZE,
    "calibrated_": FLAG,
    "encoder": OrNone(Is(("encoder",))),
    "no_data": OrAbsent(Is(("no-data",))),
    "scorer": FUNCTION,
    "coef_": OrAbsent(Array("1 width")),
    "intercept_": OrAbsent(Array("1")),
    "gamma_": OrAbsent(POSITIVE),
    "importances": Is(("importances",)),
    "prior_estimate": OrNone(Is(("prior-estimate",))),
    "sign": Choice((-1.0, 1.0)),
    "censoring": FLAG,
    "propensity_given": FLAG,
    "labeled_share": Number(0, 1),
}
_EXPANSION = Is(("expansion",))


def _classifier(cls: type) -> Entry:
    """Each class adds the attributes that it declares to those of its bases."""
    fields = dict(_CLASSIFIER)
    for each in reversed(cls.__mro__):
        fields |= vars(each).get("__pufast_stored__", {})
    return estimator(cls, _ARGUMENT, fields, checks.classifier)


def _ratio(cls: type, **own: Rule) -> Entry:
    fitted = {"expansion": _EXPANSION, "gamma_": POSITIVE, "weights_": Array("rows", low=0)}
    return estimator(cls, _ARGUMENT, _COLUMNS | fitted | own, checks.ratio)


_CLASSES = {method.name: _methods.load(method.home) for method in _methods.METHODS}
SETTINGS = {f"{name}-settings": estimator(cls, _ARGUMENT, {}) for name, cls in _CLASSES.items()}
"""An unfitted classifier, as an argument."""

MODELS = {name: _classifier(cls) for name, cls in _CLASSES.items()} | {
    "multi-label": many_labels.entry(_ARGUMENT, _COLUMNS, [*_CLASSES], [*SETTINGS]),
    "ulsif": _ratio(ratios.ULSIF, alpha_=SIZE),
    "kliep": _ratio(ratios.KLIEP, n_iter_=WholeNumber()),
    "kmm": _ratio(
        ratios.KMM,
        expansion=OrNone(_EXPANSION),
        greatest_weight=Number(0, math.inf),
        alpha_=SIZE,
        n_iter_=WholeNumber(),
    ),
}

_PARTS = {
    "linear": Entry(functions.LinearFunction, {"coef": Array("width+1"), "fill": _FILL}),
    "kernel": Entry(
        functions.KernelFunction,
        {"features": Is(("nystrom",)), "coef": _scores("centres+1"), "fill": _FILL},
        checks.kernel_function,
    ),
    "sum": Entry(functions.SumFunction, {"parts": Tuple(OF_ONE_HOT)}, checks.sum_function),
    "capped": Entry(functions.CappedFunction, {"scorer": OF_ONE_HOT, "ceiling": SCORE}),
    "ratio": Entry(RatioFunction, {"ratio": _EXPANSION, "fill": _FILL, "cut": SCORE}),
    "trees": Entry(
        TreeFunction,
        {"forest": Is(("forest",)), "intercept": SCORE, "importances": Array("coded", low=0)},
    ),
    "gap": Entry(GapFunction, {"trees": Is(("trees",)), "level": SCORE, "gap": SCORE}),
    "forest": Entry(
        Forest,
        {
            "roots": Array("trees", "int32", 0),
            "column": Array("nodes", "int32", -1),
            "children": Array("nodes 2", "int32", 0),
            "value": Array("nodes"),
            "missing_left": Array("nodes", "uint8", 0, 1),
            "set_starts": Array("nodes+1", "int32", 0),
            "sets": Array("words", "uint32"),
            "counts": OrAbsent(OrNone(Array("nodes", "uint32"))),
        },
        checks.forest,
    ),
    "blend": Entry(
        BlendFunction,
        {
            "parts": Tuple(Is(("blend", "forests", "smooth", "trees")), "parts"),
            "weights": _scores("parts"),
            "intercept": SCORE,
            "importances": Array("coded", low=0),
            "ceiling": OrNone(SCORE),
        },
    ),
    "forests": Entry(
        ForestsFunction,
        {
            "bins": Is(("bins",)),
            "forests": Tuple(Is(("bagged",)), "forests"),
            "weights": _scores("forests"),
        },
    ),
    "bins": Entry(
        Bins,
        {
            "columns": Array("binned", "int64", 0),
            "starts": Array("binned+1", "int32", 0),
            "edges": Array("edges"),
        },
        checks.bins,
    ),
    "bagged": Entry(
        BaggedForest,
        {
            "roots": Array("trees", "int32", 0),
            "splits": Array("nodes 3", "int32", 0),
            "values": Array("nodes", "float32", 0, 1),
            "sets": Array("words", "uint32"),
        },
        checks.bagged,
    ),
    "smooth": Entry(
        SmoothFunction,
        {
            "features": Is(("smooth-features",)),
            "coef": _scores("features+1"),
            "kernel": OrNone(Is(("smooth-kernel",))),
            "mean": OrAbsent(OrNone(_scores("features"))),
        },
        checks.smooth,
    ),
    "smooth-features": Entry(
        SmoothFeatures,
        {
            "curves": Array("6 coded"),
            "marked": Array("marked", "int64", 0),
            "levels": Array("marked", "int64", 0, MOST_LEVELS + 1),
            "unit_length": FLAG,
        },
        checks.smooth_features,
    ),
    "smooth-kernel": Entry(
        SmoothKernel,
        {"centres": Table("centres features"), "coef": _scores("centres"), "gamma": POSITIVE},
    ),
    "kmm-settings": estimator(ratios.KMM, Plain(tuple(foreign.ARGUMENTS)), {}),
    many_labels.BY_LABEL: many_labels.PRIORS,
    "nystrom": Entry(
        Nystrom,
        {
            "centres": Table("centres width"),
            "whitening": _scores("centres centres"),
            "gamma": POSITIVE,
            "scale": _SCALE,
        },
    ),
    "expansion": Entry(
        KernelExpansion,
        {
            "centres": Table("centres width"),
            "coef": _scores("centres"),
            "gamma": POSITIVE,
            "scale": _SCALE,
            "offset": SCORE,
        },
    ),
    "encoder": Entry(
        Encoder,
        {"features": Tuple(Is(("feature",)), "columns"), "missing": OrAbsent(_VALUES)},
        checks.encoder,
    ),
    "no-data": Entry(NoData, {"given": _VALUES, "limits": OrNone(Array("2 columns"))}),
    "feature": Entry(
        Feature,
        {
            "name": TEXT,
            "label": TEXT,
            "kind": Choice(tuple(_KINDS)),
            "levels": OrNone(Is(("levels",))),
            "words": OrAbsent(OrNone(Is(("words",)))),
        },
        checks.feature,
        _feature_parts,
        lambda kind, **others: Feature(kind=_KINDS[kind], **others),
    ),
    "words": Entry(
        Words,
        {"names": Tuple(TEXT, "words"), "rarity": Array("words", low=0, high=1e3)},
        checks.words,
    ),
    "levels": Entry(Levels, {"names": Tuple(TEXT), "pooled": FLAG, "missing": FLAG}, checks.levels),
    "importances": Entry(
        Importances,
        {
            "mean": OrNone(_FILL),
            "variance": OrNone(Array("width", low=0)),
            "rows": OrNone(Table("rows cells")),
            "mass": OrNone(Array("rows", low=0, high=1)),
        },
    ),
    "prior-estimate": Entry(
        PriorEstimate,
        {
            "prior": SHARE,
            "label_frequency": SHARE,
            "n_hidden": SIZE,
            "interval": Tuple(SHARE, "2"),
            "assumption": TEXT,
            "method": TEXT,
            "scenario": TEXT,
        },
    ),
    "evidence": Entry(
        Evidence,
        {
            "mechanism": _MECHANISM,
            "alpha": SIZE,
            "log_likelihood": Number(),
            "standard_error": SIZE,
            "reclassified": SHARE,
        },
    ),
}

REGISTRY = MODELS | SETTINGS | _PARTS | foreign.ARGUMENTS | {"csr": foreign.CSR}
