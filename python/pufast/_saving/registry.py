"""Everything that a model file can name, under the tag that the file uses.

A tag is for ever: a class may move or be renamed, and only its line here changes. A released tag
may gain an argument or an `OrAbsent` field; any other change needs a step in `migrations`. An
estimator's private attributes go by the names that `entries` gives them.
"""

import math
from typing import Any

import pufast.density_ratio as ratios
from pufast import classic, pnu
from pufast._classifiers.auto import AutoPUClassifier
from pufast._classifiers.auto.evidence import Evidence
from pufast._classifiers.importances import Importances
from pufast._classifiers.nnpu import NNPUClassifier
from pufast._classifiers.pgpu import PGPUClassifier
from pufast._classifiers.pusb import PUSBClassifier
from pufast._classifiers.sarpu import SARPUClassifier
from pufast._classifiers.tree_likelihood import GapFunction
from pufast._classifiers.upu import UPUClassifier
from pufast._classifiers.wpu import WPUClassifier
from pufast._data import cells
from pufast._data.encoder import Encoder, Feature
from pufast._data.levels import Levels
from pufast._models import functions
from pufast._models.expansion import KernelExpansion
from pufast._models.nystrom import Nystrom
from pufast._models.ratio_fit import RatioFunction
from pufast._models.tree_sums import Forest, TreeFunction
from pufast._prior import PriorEstimate
from pufast._saving import checks, foreign
from pufast._saving.entries import Entry, estimator
from pufast._saving.rules import (
    Array,
    Choice,
    Count,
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
)

_MOST = checks.MOST_SCORE
_FLAG, _TEXT, _SCORE = Typed(bool), Typed(str), Number(-_MOST, _MOST)
_SIZE, _POSITIVE, _SHARE = Number(0), Number(5e-324), Number(0, 1 + 1e-6)
_OF_ONE_HOT = Is(("linear", "kernel", "sum", "capped", "ratio"))
_SCORER = Is((*_OF_ONE_HOT.tags, "trees", "gap"))
_MECHANISM = Choice(("random", "gap", "attributes"))
_ARGUMENT = Plain((*foreign.ARGUMENTS, "prior-estimate", "kmm-settings"))
_FILL, _SCALE = Array("width"), OrNone(Array("width", low=0))
_KINDS = {
    "number": cells.NUMBERS,
    "category": cells.CATEGORIES,
    "nothing": cells.NOTHING,
    "duration": cells.DURATIONS,
    "time": cells.TIMES,
    "date": cells.DATES,
    "zoned-date": cells.ZONED_DATES,
}


def _scores(shape: str) -> Rule:
    return Array(shape, low=-_MOST, high=_MOST)


def _feature_parts(feature: Feature) -> dict[str, Any]:
    kind = next(name for name, kind in _KINDS.items() if kind == feature.kind)
    return {"name": feature.name, "label": feature.label, "kind": kind, "levels": feature.levels}


_COLUMNS: dict[str, Rule] = {
    "n_features_in_": Count(1, size="columns"),
    "feature_names_in_": OrAbsent(Labels("columns", str)),
}
_CLASSIFIER = _COLUMNS | {
    "classes_": Labels("2"),
    "pos_label_": Plain(),
    "n_iter_": Count(),
    "prior_": _SHARE,
    "alpha_": _SIZE,
    "calibrated_": _FLAG,
    "encoder": OrNone(Is(("encoder",))),
    "scorer": _SCORER,
    "coef_": OrAbsent(Array("1 width")),
    "intercept_": OrAbsent(Array("1")),
    "gamma_": OrAbsent(_POSITIVE),
    "importances": Is(("importances",)),
    "prior_estimate": OrNone(Is(("prior-estimate",))),
    "sign": Choice((-1.0, 1.0)),
    "censoring": _FLAG,
    "propensity_given": _FLAG,
    "labeled_share": Number(0, 1),
}
_LINK = {"linear_link": _FLAG, "link_slope": Number(0, _MOST)}
_PRIOR_FREE = {"prior_": OrNone(_SHARE)}
_WITH_NEGATIVES = {
    "eta_": Number(-1, 1),
    "known_negative_share": _SIZE,
    "labeled_share": Number(-1e13, 1),  # below 0 if negatives are known more often
}
_EXPANSION = Is(("expansion",))


def _classifier(cls: type, **own: Any) -> Entry:
    return estimator(cls, _ARGUMENT, _CLASSIFIER | own, checks.classifier)


def _ratio(cls: type, **own: Any) -> Entry:
    fitted = {"expansion": _EXPANSION, "gamma_": _POSITIVE, "weights_": Array("rows", low=0)}
    return estimator(cls, _ARGUMENT, _COLUMNS | fitted | own, checks.ratio)


MODELS = {
    "wpu": _classifier(
        WPUClassifier,
        label_frequency_=Number(1e-300, 1 + 1e-6),
        rescaled=Choice((None, "censoring", "case-control")),
    ),
    "upu": _classifier(UPUClassifier, **_LINK, risk_=Number()),
    "nnpu": _classifier(NNPUClassifier, **_LINK, risk_=Number()),
    "pusb": _classifier(PUSBClassifier, threshold_=Number()),
    "sarpu": _classifier(SARPUClassifier, propensity=OrNone(_SCORER)),
    "pgpu": _classifier(
        PGPUClassifier,
        **_PRIOR_FREE,
        boundary_=Number(),
        gap_=Array("rows"),
        relabeled_=Array("rows", "int8", -1, 1),
        weights_=Array("rows", low=0),
    ),
    "auto": _classifier(
        AutoPUClassifier,
        propensity=OrNone(_SCORER),
        mechanism_=_MECHANISM,
        evidence_=Tuple(Is(("evidence",))),
        propensity_columns_=Tuple(Plain()),
        explanation_=_TEXT,
    ),
    "pnu": _classifier(pnu.PNUClassifier, **_WITH_NEGATIVES, **_LINK),
    "auc": _classifier(pnu.AUCClassifier, **_WITH_NEGATIVES, threshold_=Number()),
    "bagging": _classifier(
        classic.BaggingPUClassifier,
        **_PRIOR_FREE,
        threshold_=Number(),
        oob_decision_function_=Array("rows"),
    ),
    "biased-svm": _classifier(classic.BiasedSVMClassifier, **_PRIOR_FREE, cost_=_POSITIVE),
    "weighted-logistic": _classifier(
        classic.WeightedLogisticClassifier, **_PRIOR_FREE, cost_=_POSITIVE
    ),
    "centroid": _classifier(classic.CentroidClassifier, **_LINK),
    "two-step": _classifier(
        classic.TwoStepClassifier, **_PRIOR_FREE, reliable_negative_=Array("rows", "bool")
    ),
    "ulsif": _ratio(ratios.ULSIF, alpha_=_SIZE),
    "kliep": _ratio(ratios.KLIEP, n_iter_=Count()),
    "kmm": _ratio(
        ratios.KMM,
        expansion=OrNone(_EXPANSION),
        greatest_weight=Number(0, math.inf),
        alpha_=_SIZE,
        n_iter_=Count(),
    ),
}

_PARTS = {
    "linear": Entry(functions.LinearFunction, {"coef": Array("width+1"), "fill": _FILL}),
    "kernel": Entry(
        functions.KernelFunction,
        {"features": Is(("nystrom",)), "coef": _scores("centres+1"), "fill": _FILL},
        checks.kernel_function,
    ),
    "sum": Entry(functions.SumFunction, {"parts": Tuple(_OF_ONE_HOT)}, checks.sum_function),
    "capped": Entry(functions.CappedFunction, {"scorer": _OF_ONE_HOT, "ceiling": _SCORE}),
    "ratio": Entry(RatioFunction, {"ratio": _EXPANSION, "fill": _FILL, "cut": _SCORE}),
    "trees": Entry(
        TreeFunction,
        {"forest": Is(("forest",)), "intercept": _SCORE, "importances": Array("columns", low=0)},
    ),
    "gap": Entry(GapFunction, {"trees": Is(("trees",)), "level": _SCORE, "gap": _SCORE}),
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
        },
        checks.forest,
    ),
    "kmm-settings": estimator(ratios.KMM, Plain(tuple(foreign.ARGUMENTS)), {}),
    "nystrom": Entry(
        Nystrom,
        {
            "centres": Table("centres width"),
            "whitening": _scores("centres centres"),
            "gamma": _POSITIVE,
            "scale": _SCALE,
        },
    ),
    "expansion": Entry(
        KernelExpansion,
        {
            "centres": Table("centres width"),
            "coef": _scores("centres"),
            "gamma": _POSITIVE,
            "scale": _SCALE,
            "offset": _SCORE,
        },
    ),
    "encoder": Entry(Encoder, {"features": Tuple(Is(("feature",)), "columns")}),
    "feature": Entry(
        Feature,
        {
            "name": _TEXT,
            "label": _TEXT,
            "kind": Choice(tuple(_KINDS)),
            "levels": OrNone(Is(("levels",))),
        },
        checks.feature,
        _feature_parts,
        lambda kind, **others: Feature(kind=_KINDS[kind], **others),
    ),
    "levels": Entry(
        Levels, {"names": Tuple(_TEXT), "pooled": _FLAG, "missing": _FLAG}, checks.levels
    ),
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
            "prior": _SHARE,
            "label_frequency": _SHARE,
            "n_hidden": _SIZE,
            "interval": Tuple(_SHARE, "2"),
            "assumption": _TEXT,
            "method": _TEXT,
            "scenario": _TEXT,
        },
    ),
    "evidence": Entry(
        Evidence,
        {
            "mechanism": _MECHANISM,
            "alpha": _SIZE,
            "log_likelihood": Number(),
            "standard_error": _SIZE,
            "reclassified": _SHARE,
        },
    ),
}

REGISTRY = MODELS | _PARTS | foreign.ARGUMENTS | {"csr": foreign.CSR}
