"""What must hold among an object's fields, beyond the rule of each."""

import numpy as np
from sklearn.base import BaseEstimator

from pufast._backend import use_backend
from pufast._classifiers.answers import FittedState
from pufast._classifiers.base import PUClassifier
from pufast._data.cells import CATEGORIES, TEXT
from pufast._data.encoder import MOST_INDICATORS, Encoder, Feature
from pufast._data.levels import Levels
from pufast._data.stored import MOST_SCORE, Invalid
from pufast._data.words import Words
from pufast._models.ensemble.bins import Bins
from pufast._models.ensemble.features import LOW, SCALE, SmoothFeatures
from pufast._models.ensemble.forest import BaggedForest
from pufast._models.ensemble.functions import SmoothFunction
from pufast._models.functions import DecisionFunction, KernelFunction, LinearFunction, SumFunction
from pufast._models.tree_sums import Forest
from pufast._saving.entries import Sizes
from pufast._utils.threads import resolve_threads
from pufast._utils.typing import Positions
from pufast.density_ratio._base import RatioEstimator


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Invalid(otherwise)


def levels(found: Levels, sizes: Sizes) -> None:
    require(found.indicators, "it has no level")
    require(len(set(found.names)) == len(found.names), "a level is repeated")


def words(found: Words, sizes: Sizes) -> None:
    require(found.names, "it has no word")
    require(len(set(found.names)) == len(found.names), "a word is repeated")


def encoder(found: Encoder, sizes: Sizes) -> None:
    """Its words fix how many columns the trees see."""
    sizes["coded"] = len(found.coded_origin)


def _coded(sizes: Sizes) -> int:
    return sizes.get("coded", sizes["columns"])


def feature(found: Feature, sizes: Sizes) -> None:
    require((found.kind == CATEGORIES) == bool(found.levels), "only categories have levels")
    require((found.kind == TEXT) == bool(found.words), "only text has words")
    count = len(found.parts)
    require(count * len(found.name) < 2**24, "its name is absurdly long")


def kernel_function(found: KernelFunction, sizes: Sizes) -> None:
    wanted = len(found.features.whitening) + 1
    require(len(found.coef) == wanted, f"it has {len(found.coef)} coefficients, not {wanted}")


def sum_function(found: SumFunction, sizes: Sizes) -> None:
    require(found.parts, "it has no part")


def forest(found: Forest, sizes: Sizes) -> None:
    splits, count = np.flatnonzero(found.column >= 0), len(found.column)
    children = found.children[splits]
    reached = np.append(found.roots, children)
    require((reached < count).all(), "a root or a child is out of range")
    require((children > splits[:, None]).all(), "a child comes before its parent")
    require((np.bincount(reached, minlength=count) == 1).all(), "its nodes do not form trees")
    starts = found.set_starts
    require((np.diff(starts) >= 0).all() and starts[-1] == len(found.sets), "its sets are unsound")
    require((found.column < _coded(sizes)).all(), "it splits on a column that X lacks")
    require((np.abs(found.value[found.column < 0]) <= MOST_SCORE).all(), "a leaf is absurd")


def _rises_below(positions: Positions, width: int) -> bool:
    return bool((np.diff(np.append(positions, width)) > 0).all())


def bins(found: Bins, sizes: Sizes) -> None:
    require(len(found.columns), "it has no column")
    require(_rises_below(found.columns, _coded(sizes)), "its columns are not those of X")


def bagged(found: BaggedForest, sizes: Sizes) -> None:
    """The core checks each walk, when the trial row is scored. This bounds the time of one."""
    count = len(found.values)
    left = found.splits[found.splits[:, 1] != np.arange(count), 1].astype(np.int64)
    reached = np.concatenate([found.roots, left, left + 1])
    require((reached < count).all(), "a root or a child is out of range")
    require((np.bincount(reached, minlength=count) == 1).all(), "its nodes do not form trees")


def smooth_features(found: SmoothFeatures, sizes: Sizes) -> None:
    require(_rises_below(found.marked, _coded(sizes)), "its columns are not those of X")
    require(found.levels.sum() <= 2 * MOST_INDICATORS, "it has too many categories")
    require((found.curves[SCALE] > 0).all(), "a scale is not positive")
    require((np.abs(found.curves[LOW:]) <= 1e10).all(), "a curve is absurd")


def smooth(found: SmoothFunction, sizes: Sizes) -> None:
    width = len(found.features.origin)
    require(len(found.coef) == width + 1, f"it has {len(found.coef)} coefficients, not {width + 1}")
    require(not found.kernel or found.kernel.centres.shape[1] == width, "its centres do not fit")


def placement(model: BaseEstimator) -> None:
    named = isinstance(model.device, str) and model.device in ("auto", "cpu", "cuda")
    require(named, "its device is unknown")
    resolve_threads(model.n_jobs)


def ratio(model: RatioEstimator, sizes: Sizes) -> None:
    placement(model)
    require(sizes.get("width", sizes["columns"]) == sizes["columns"], "its centres do not fit X")


def _importances(state: FittedState, sizes: Sizes) -> None:
    kept, decision = state.importances, state.decision
    assert kept is not None  # the rules demand them
    moments, rows = kept.mean is not None, kept.rows is not None
    paired = moments == (kept.variance is not None) and rows == (kept.mass is not None)
    require(paired, "its importances are incomplete")
    own = isinstance(decision, LinearFunction) if moments else hasattr(decision, "importances")
    require(rows or own, "its importances are those of another kind of model")
    if kept.rows is not None:
        require(kept.rows.shape[1] == _width(decision, sizes), "its kept rows do not fit X")


def _width(decision: DecisionFunction, sizes: Sizes) -> int:
    return _coded(sizes) if decision.coded else sizes["width"]


def classifier(model: PUClassifier, sizes: Sizes) -> None:
    placement(model)
    state = FittedState.of(model)
    width = sizes["columns"] if state.encoder is None else len(state.encoder.origin)
    require(sizes.setdefault("width", width) == width, "its coefficients do not fit its columns")
    coded = sizes["columns"] if state.encoder is None else len(state.encoder.coded_origin)
    require(_coded(sizes) == coded, "its parts do not fit its columns")
    first, second = model.classes_
    require(first < second, "its classes are not two sorted values")
    positive = second if state.sign > 0 else first
    same = type(model.pos_label_) is type(positive) and model.pos_label_ == positive
    require(same, "its pos_label_ is not its positive class")
    linear = isinstance(state.decision, LinearFunction)
    shown = hasattr(model, "coef_") == hasattr(model, "intercept_") == linear
    require(shown, "linear models, and no others, have coef_ and intercept_")
    _importances(state, sizes)
    with use_backend("cpu", 1) as backend, np.errstate(all="ignore"):
        for decision in filter(None, (state.decision, state.propensity)):
            missing = np.full((1, _width(decision, sizes)), np.nan)
            scores = decision(backend, missing, None)
            require(np.isfinite(scores).all(), "its scores are not finite")
        # Importances from kept rows take long to find, and come from the scores.
        if state.importances and state.importances.rows is None:
            require(np.isfinite(model.feature_importances_).all(), "its importances are not finite")
