"""Real, fully labeled tables, and four ways to hide most of their labels."""

from dataclasses import dataclass
from functools import cache

import joblib
import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import problems
from harness import ROOT, data_folder

# pufast's constants were chosen on the first six, and the second six check them.
CHOSEN_ON = (
    "bank_marketing",
    "california_houses",
    "hiva",
    "hypothyroid",
    "pol",
    "wilt",
)
CHECKED_ON = (
    "credit_default",
    "internet_ads",
    "iranian_churn",
    "lending_club",
    "mammography",
    "satimage",
)
TABLES = CHOSEN_ON + CHECKED_ON
EARLIER = (
    "adult",
    "breast_cancer_wisconsin",
    "image_segmentation",
    "mushroom",
    "splice",
    "shuttle",
    "skin",
)
EARLIER_ROWS = 10_000
LABELINGS = ("At random", "∝ posterior", "By one column", "Hardest first")
SHARES, DRAWS = (0.3, 0.1), (0, 1, 2)

remembered = joblib.Memory(ROOT / "build" / "benchmark-cache", verbose=0).cache
"""For the peers' answers, which take most of the time and do not change with pufast."""


@cache
def table(name):
    """A frame in random order, with text as categories, and the true classes."""
    if name in TABLES:
        X = pd.read_csv(data_folder("tables") / f"{name}.csv.gz")
        truth, size = X.pop("target").to_numpy(), len(X)
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    else:
        values, truth = problems.real(name)
        X, size = pd.DataFrame(values), EARLIER_ROWS
    rows = np.random.default_rng(0).permutation(len(X))[:size]
    return X.iloc[rows].set_axis([f"x{at}" for at in range(X.shape[1])], axis=1), truth[rows]


def five_folds(model, X, y, method="predict_proba"):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_val_predict(model, X, y, cv=folds, method=method)
    return scores[:, 1] if scores.ndim == 2 else scores


@remembered
def posterior(name):
    """A supervised boosted model's held-out probabilities."""
    return five_folds(HistGradientBoostingClassifier(random_state=0), *table(name))


def _by_one_column(X, truth, rng):
    """A table of indicators has no column with over five values, and gives its commonest ones."""
    numbers = X.select_dtypes("number")[truth == 1]
    varied = numbers.columns[numbers.nunique() > 5]
    names = varied if len(varied) else numbers.var().nlargest(20).index
    column = X[rng.choice(names)]
    x = ndtri(rankdata(column.fillna(column.median())) / (len(X) + 1))
    return expit(2 * (x - x[truth == 1].mean()) / x[truth == 1].std())


@dataclass(frozen=True)
class Case:
    table: str
    labeling: str
    share: float
    draw: int

    @property
    def X(self):
        return table(self.table)[0]

    @property
    def truth(self):
        return table(self.table)[1]

    @property
    def labels(self):
        rng = np.random.default_rng([self.draw, LABELINGS.index(self.labeling)])
        weights = {
            "At random": lambda: np.ones(len(self.truth)),
            "∝ posterior": lambda: posterior(self.table),
            "By one column": lambda: _by_one_column(self.X, self.truth, rng),
            "Hardest first": lambda: 1.05 - posterior(self.table),
        }[self.labeling]()
        positives, labels = np.flatnonzero(self.truth), np.zeros(len(weights), int)
        chances = weights[positives] / weights[positives].sum()
        labels[rng.choice(positives, round(self.share * len(positives)), False, chances)] = 1
        return labels

    def precision(self, scores):
        """Average precision among the unlabeled rows, in percent."""
        unlabeled = self.labels == 0
        return 100 * average_precision_score(self.truth[unlabeled], scores[unlabeled])


def cases(tables, shares=SHARES, labelings=LABELINGS, draws=DRAWS):
    return [
        Case(name, labeling, share, draw)
        for share in shares
        for name in tables
        for labeling in labelings
        for draw in draws
    ]
