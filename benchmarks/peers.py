"""PU methods that no package offers, written plainly on scikit-learn and SciPy.

They get every ordinary economy: the Newton solver, warm starts and a low-rank kernel.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression


def newton(**options):
    return LogisticRegression(solver="newton-cholesky", **options)


@dataclass
class Cut:
    """A fitted scorer that calls a row positive above a threshold."""

    scorer: Any
    threshold: float

    def decision_function(self, X):
        return self.scorer.decision_function(X) - self.threshold

    def predict(self, X):
        return self.decision_function(X) > 0


def cut_at_prior(scorer, X, prior):
    """PUSB's last step: the threshold that a share ``prior`` of the rows exceeds."""
    return Cut(scorer, np.quantile(scorer.decision_function(X), 1 - prior))


def sar_em(X, labels, propensity_columns=slice(None), tol=1e-4, max_iter=500):
    """SAR-EM (Bekker, Robberechts and Davis 2019), until the mean log-likelihood gains < tol."""
    labeled, X_e = labels == 1, X[:, propensity_columns]
    both = np.vstack([X, X[~labeled]])
    classes = np.r_[np.ones(len(X)), np.zeros((~labeled).sum())]
    classifier, propensity = newton(warm_start=True), newton(warm_start=True)
    classifier.fit(X, labels, np.where(labeled, 1 - labels.mean(), labels.mean()))
    f = classifier.predict_proba(X)[:, 1]
    e = propensity.fit(X_e, labels, np.where(labeled, 1, f)).predict_proba(X_e)[:, 1]
    previous = -np.inf
    for _ in range(max_iter):
        q = np.where(labeled, 1, f * (1 - e) / (1 - f * e))
        f = classifier.fit(both, classes, np.r_[q, 1 - q[~labeled]]).predict_proba(X)[:, 1]
        e = propensity.fit(X_e, labels, q).predict_proba(X_e)[:, 1]
        likelihood = np.log(np.where(labeled, f * e, 1 - f * e)).mean()
        if likelihood - previous < tol:
            break
        previous = likelihood
    return classifier


def kmm_weights(X, kept, n_components=100, ridge=1.0):
    """Weights that match the kept rows to all rows, on Nyström features."""
    kernel = Nystroem(gamma=0.5 / X.var(axis=0).sum(), n_components=n_components, random_state=0)
    features = kernel.fit_transform(X)
    source, goal = features[kept], kept.sum() * features.mean(axis=0)

    def objective(weights):
        gap, excess = weights @ source - goal, weights - 1
        return (gap @ gap + ridge * excess @ excess) / 2, source @ gap + ridge * excess

    start, options = np.ones(len(source)), {"maxiter": 30}
    bounds = Bounds(0, 1000)
    return minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def pgpu(X, labels, prior):
    """PGPU (He, Liu, Webb and Tao 2018), with the boundary at the prior's quantile of the gaps."""
    gap = 2 * newton().fit(X, labels).predict_proba(X)[:, 1] - 1
    positive = (labels == 1) | (gap > 0)
    kept = positive | (gap <= min(np.quantile(gap, 1 - prior), 0))
    return newton().fit(X[kept], positive[kept], kmm_weights(X, kept))
