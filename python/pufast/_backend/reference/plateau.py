"""The curves behind the default estimate of the prior, as in ``cpp/plateau.hpp``."""

import numpy as np
from scipy.special import expit, log_expit

from pufast._utils.typing import Floats


def fit_curves(
    labeled: Floats,
    unlabeled: Floats,
    basis: Floats,
    mean: Floats,
    precision: Floats,
    top: Floats,
    theta: Floats,
) -> tuple[Floats, Floats]:
    both, top, reach = labeled + unlabeled, top[:, None], np.ones(len(top))

    def at(theta: Floats) -> tuple[Floats, Floats]:
        log_f = log_expit(np.exp(theta) @ basis.T - 2)
        penalty = ((theta - mean) @ precision * (theta - mean)).sum(axis=1) / 2
        return (top + log_f) @ labeled - np.logaddexp(0, top + log_f) @ both - penalty, log_f

    for steps in range(41):
        value, log_f = at(theta)
        f, g = np.exp(log_f), expit(top + log_f)
        slopes = (basis * np.exp(theta)[:, None] * (1 - f)[..., None]).transpose(0, 2, 1)
        gradient = (slopes @ (labeled - both * g)[..., None])[..., 0] - (theta - mean) @ precision
        information = (slopes * (both * g * (1 - g))[:, None]) @ slopes.transpose(0, 2, 1)
        information += precision
        step = np.linalg.solve(information, gradient[..., None])[..., 0]
        gain = (step * gradient).sum(axis=1) / 2
        if steps == 40 or (gain * reach < np.maximum(0.01, (value.max() - value - 10) / 10)).all():
            break
        trial = theta + step * (reach / np.maximum(1, np.abs(step).max(axis=1)))[:, None]
        better = at(trial)[0] > value
        theta = np.where(better[:, None], trial, theta)
        reach = np.where(better, np.minimum(1, 2 * reach), reach / 3)
    pull = slopes @ (f * unlabeled)[..., None]
    variance = (pull * np.linalg.solve(information, pull)).sum(axis=(1, 2))
    return theta, np.array([value - np.linalg.slogdet(information)[1] / 2, f @ unlabeled, variance])
