"""What a user would try instead of pufast: labeled against unlabeled rows, scored out of fold."""

import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tables import five_folds, remembered

TREES = 200


def numbers(X):
    """One-hot, with medians in the gaps, and standardised unless a column is 0 or 1."""
    X = pd.get_dummies(X, dtype=float)
    values = X.fillna(X.median()).fillna(0).to_numpy(float, copy=True)
    numeric = ~np.isin(values, (0, 1)).all(axis=0)
    if numeric.any():
        values[:, numeric] = StandardScaler().fit_transform(values[:, numeric])
    return values


def logistic(X, labels):
    return five_folds(LogisticRegression(max_iter=1000), numbers(X), labels, "decision_function")


def boosted(X, labels, threads=1):
    from lightgbm import LGBMClassifier

    return five_folds(LGBMClassifier(n_jobs=threads, verbose=-1, random_state=0), X, labels)


def bagging(X, labels):
    """Mordelet and Vert's: full trees on as many unlabeled rows as labeled, scored out of bag."""
    X, rng = numbers(X).astype(np.float32), np.random.default_rng(0)
    sides = [np.flatnonzero(labels == side) for side in (1, 0)]
    votes, counts = np.zeros((2, len(X)))
    for seed in range(TREES):
        bag = np.concatenate([rng.choice(side, len(sides[0])) for side in sides])
        tree = DecisionTreeClassifier(max_features="sqrt", random_state=seed)
        tree.fit(X[bag], labels[bag], check_input=False)
        out = np.bincount(bag, minlength=len(X)) == 0
        votes += out * tree.predict_proba(X, check_input=False)[:, 1]
        counts += out
    return votes / np.maximum(counts, 1)


PLAIN = {"Logistic regression": logistic, "LightGBM": boosted, "Plain bagging": bagging}


@remembered
def plain_precision(method, case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return case.precision(PLAIN[method](case.X, case.labels))
