"""The non-negative PU risk by minibatches, with Kiryo's correction step."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pufast._objectives import RowObjective
from pufast._sample import Sample
from pufast._solvers.design import Design
from pufast._solvers.newton import Control
from pufast._typing import Floats

_HALVINGS = 8
_LEAST_STEPS = 50
_POSITIVES_SEEN = 32


@dataclass(frozen=True)
class Schedule:
    batch_size: int
    beta: float
    discount: float
    learning_rate: float


@dataclass
class _RunningMean:
    rate: float
    value: float = 0.0
    count: int = 0

    def __call__(self, new: float) -> float:
        self.count += 1
        self.value += min(1.0, max(self.rate, 1 / self.count)) * (new - self.value)
        return self.value


def _draws(rows: Any, size: int, rng: np.random.Generator) -> Iterator[Any]:
    """Endless batches of ``size`` rows, shuffled anew each time that they run out."""
    while True:
        order = rng.permutation(rows)
        yield from order[: len(order) - len(order) % size].reshape(-1, size)


def batch_gradient(
    design: Design,
    batch: Sample,
    loss: str,
    prior: float,
    theta: Floats,
    schedule: Schedule,
    judged: Callable[[float], float] = float,
) -> Floats:
    """The gradient of the unbiased risk or, where ``judged(N)`` < -beta, of -discount * N."""
    objective = batch.unbiased_risk(loss, prior)
    parts, gradient = design.evaluate(objective, theta, batch.label, batch.weight)
    if judged(batch.risks(parts, prior)[1]) >= -schedule.beta:
        return gradient
    objective = batch.negative_risk(loss, prior)
    return -schedule.discount * design.evaluate(objective, theta, batch.label, batch.weight)[1]


def _batches(
    design: Design, sample: Sample, size: int, rng: np.random.Generator
) -> Iterator[tuple[Design, Sample]]:
    """At least a quarter of each batch is labeled, and weights restore the table's proportions."""
    backend = design.backend
    labeled, unlabeled = (
        np.flatnonzero(backend.to_host(sample.weighted(side) > 0))
        for side in (sample.label, 1 - sample.label)
    )
    share = max(0.25, len(labeled) / (len(labeled) + len(unlabeled)))
    first = min(len(labeled), max(1, min(round(share * size), size - 1)))
    second = min(len(unlabeled), size - first)
    label = backend.to_device(np.repeat([1.0, 0.0], [first, second]))
    for drawn in zip(_draws(labeled, first, rng), _draws(unlabeled, second, rng), strict=True):
        rows = backend.to_device(np.concatenate(drawn))
        weight = backend.xp.ones(len(rows)) if sample.weight is None else sample.weight[rows]
        weight[:first] *= sample.labeled / weight[:first].sum()
        weight[first:] *= sample.unlabeled / weight[first:].sum()
        yield design.take(rows), Sample(label, weight, sample.censoring)


def descend(
    design: Design,
    sample: Sample,
    loss: str,
    prior: float,
    penalty: Floats,
    schedule: Schedule,
    rng: np.random.Generator,
    control: Control,
) -> Floats:
    """Adam from zero. Each epoch that fails to lower the clipped risk by tol halves the rate."""
    theta, mean, square = np.zeros((3, *penalty.shape))
    batches = _batches(design, sample, schedule.batch_size, rng)
    steps = max(_LEAST_STEPS, -(-len(sample.label) // schedule.batch_size))
    best, halvings = np.inf, 0
    # A batch with few hidden positives has N < 0 by chance, and correcting that costs recall.
    judged = _RunningMean(prior * schedule.batch_size / _POSITIVES_SEEN)
    for epoch in range(control.max_iter):
        rate = schedule.learning_rate / 2**halvings
        for step in range(epoch * steps + 1, (epoch + 1) * steps + 1):
            gradient = batch_gradient(*next(batches), loss, prior, theta, schedule, judged)
            gradient += penalty * theta
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            size = np.sqrt(square / (1 - 0.999**step)) + 1e-8
            theta -= rate / (1 - 0.9**step) * mean / size
        parts, _ = design.evaluate(
            RowObjective(loss, (0, 0, 0)), theta, sample.label, sample.weight
        )
        positive, negative = sample.risks(parts, prior)
        value = positive + max(negative, 0.0) + float(np.vdot(penalty * theta, theta)) / 2
        control.n_iter += 1
        control.say(f"epoch {epoch + 1}: objective {value:.6g}, learning rate {rate:.2g}")
        halvings += not value < best - control.tol
        best = min(best, value)
        if halvings == _HALVINGS:
            return theta
    control.failure = (
        f"the risk was still falling after max_iter={control.max_iter} epochs. "
        "Raise max_iter or learning_rate."
    )
    return theta
