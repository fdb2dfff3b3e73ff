"""Every classifier under every model that it has, and data on which any of them should do well."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import pufast
from problems import CLASSIFIERS
from pufast import classic, pnu

PRIOR = 0.25
ALL = CLASSIFIERS + [getattr(module, name) for module in (classic, pnu) for name in module.__all__]
WRAPPERS = [cls for cls in ALL if "estimator" in cls().get_params()]
_WITHOUT_TREES = [
    classic.BaggingPUClassifier,
    classic.BiasedSVMClassifier,
    classic.CentroidClassifier,
    pnu.AUCClassifier,
]
_SMALL = {"rbf": {"n_components": 16, "cv": 3}, "trees": {"max_iter": 15, "cv": 3}}


@dataclass(frozen=True)
class Case:
    cls: type
    model: str = "linear"
    own: dict = field(default_factory=dict)

    def __call__(self, **options):
        bags = {"n_estimators": 5} if self.cls is classic.BaggingPUClassifier else {}
        shared = {"prior": PRIOR, "model": self.model, "random_state": 0}
        return self.cls(**shared | _SMALL.get(self.model, {}) | bags | self.own | options)

    def __str__(self):
        name = self.cls.__name__.removesuffix("Classifier")
        return "-".join([name, self.model, *map(str, self.own.values())])


LINEAR = [Case(cls) for cls in ALL]
RBF = [Case(cls, "rbf") for cls in ALL]
TREES = [Case(cls, "trees") for cls in ALL if cls not in _WITHOUT_TREES]
OTHER_PATHS = [
    Case(pufast.WPUClassifier, own={"weighted": False}),
    Case(pufast.UPUClassifier, own={"loss": "squared"}),
    Case(pufast.NNPUClassifier, own={"loss": "sigmoid"}),
    Case(pufast.PUSBClassifier, "rbf", {"method": "density-ratio"}),
    Case(classic.TwoStepClassifier, own={"method": "rocchio"}),
]
EVERY = LINEAR + RBF + TREES + OTHER_PATHS
PRIOR_METHODS = ["plateau", "bbe", "dedpul", "elkan-noto", "km2", "likelihood", "tice"]

# Small or odd data rightly draws our own warnings. NumPy's, about overflow or NaN, stay errors.
advice_is_expected = pytest.mark.filterwarnings("ignore::UserWarning")


def each(cases):
    return pytest.mark.parametrize("make", cases, ids=str)


def apart(n=400, seed=0, *, prior=PRIOR, labeled=0.5, gap=4):
    """X, the labels and the truth, in random order. The classes differ in the first two columns."""
    rng = np.random.default_rng(seed)
    rank, positives = rng.permutation(n), round(prior * n)
    y = rank < positives
    X = rng.normal(size=(n, 3)) + np.outer(y, [gap, gap, 0]) / 2**0.5
    return X, (rank < round(labeled * positives)).astype(int), y


def auc(model, X, y):
    """On the truth, after checking that every answer is sound."""
    scores, chances = model.decision_function(X), model.predict_proba(X)
    assert np.isfinite(scores).all()
    assert ((chances >= 0) & (chances <= 1)).all()
    return roc_auc_score(y, scores)
