"""Generated PU problems whose true posterior is known."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

import pufast

SIX = [
    pufast.WPUClassifier,
    pufast.UPUClassifier,
    pufast.NNPUClassifier,
    pufast.PUSBClassifier,
    pufast.SARPUClassifier,
    pufast.PGPUClassifier,
]
CLASSIFIERS = [*SIX, pufast.AutoPUClassifier]
SLOPES, INTERCEPT = np.array([2.0, -1.5, 1.0, 0.0]), -1.0


@dataclass
class Problem:
    X: np.ndarray
    s: np.ndarray
    y: np.ndarray
    propensity: np.ndarray
    prior: float


def posterior(X):
    return expit(X @ SLOPES + INTERCEPT)


def logistic_problem(n=1000, seed=0, scenario="censoring", propensity=lambda X: 0.4):
    """Under case-control, the labeled rows of one table join all the rows of another."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2 * n, 4))
    y = rng.random(2 * n) < posterior(X)
    e = np.broadcast_to(propensity(X), 2 * n)
    s = y & (rng.random(2 * n) < e) & (np.arange(2 * n) < n)
    rows = np.arange(2 * n) < n if scenario == "censoring" else s | (np.arange(2 * n) >= n)
    return Problem(X[rows], s[rows].astype(int), y[rows].astype(int), e[rows], y.mean())


def loss(name, z):
    """The five losses, straight from their definitions."""
    return {
        "logistic": lambda: np.logaddexp(0, -z),
        "squared": lambda: (z - 1) ** 2 / 4,
        "double-hinge": lambda: np.maximum(np.maximum(-z, 0), (1 - z) / 2),
        "sigmoid": lambda: expit(-z),
        "ramp": lambda: np.clip((1 - z) / 2, 0, 1),
    }[name]()


def pu_risks(name, z, s, prior, scenario="censoring", weight=None):
    """prior * P+, and N."""
    weight = np.ones(len(s)) if weight is None else weight
    population = weight if scenario == "censoring" else weight * (1 - s)
    positive, flipped = (np.average(loss(name, side), weights=weight * s) for side in (z, -z))
    return prior * positive, np.average(loss(name, -z), weights=population) - prior * flipped
