"""The non-negative PU risk by minibatches, with Kiryo's correction step."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pufast._backend.cuda.matrix import CudaMatrix
from pufast._backend.matrix import AdamSteps
from pufast._backend.objectives import RowObjective
from pufast._data.pu_labels import PULabels
from pufast._solvers.design import Design
from pufast._solvers.options import SolverOptions, SolverReport
from pufast._utils.typing import Array, ArrayModule, Floats, Positions

_HALVINGS = 8
_LEAST_STEPS = 50
POSITIVES_SEEN = 32
_GATHERED = 2**23  # entries of the table that are copied at a time, for the batches to come


@dataclass(frozen=True)
class Schedule:
    batch_size: int
    beta: float
    discount: float
    learning_rate: float


def _draws(rows: Positions, size: int, rng: np.random.Generator) -> Iterator[Positions]:
    """Endless batches of ``size`` rows, shuffled anew each time that they run out."""
    while True:
        order = rng.permutation(rows)
        yield from order[: len(order) - len(order) % size].reshape(-1, size)


def batch_gradient(
    design: Design,
    batch: PULabels,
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


class Batches:
    """At least a quarter of each batch is labeled, and weights restore the table's proportions."""

    def __init__(
        self, design: Design, labels: PULabels, size: int, rng: np.random.Generator
    ) -> None:
        self._design, self._labels = design, labels
        backend = design.backend
        labeled, unlabeled = (np.flatnonzero(backend.to_host(side)) for side in labels.present())
        share = max(0.25, len(labeled) / (len(labeled) + len(unlabeled)))
        self._first = first = min(len(labeled), max(1, min(round(share * size), size - 1)))
        second = min(len(unlabeled), size - first)
        self._label = backend.to_device(np.repeat([1.0, 0.0], [first, second]))
        self._drawn = zip(_draws(labeled, first, rng), _draws(unlabeled, second, rng), strict=True)

    def gather(self, count: int) -> Iterator[tuple[Design, Array, Array]]:
        """The next batches, many at a time: their rows, the labels of any one, and the weights."""
        backend, labels, size = self._design.backend, self._labels, len(self._label)
        most = max(1, _GATHERED // (size * (1 + self._design.table.size // len(labels.label))))
        for start in range(0, count, most):
            drawn = islice(self._drawn, min(most, count - start))
            rows = backend.to_device(np.concatenate([side for both in drawn for side in both]))
            weight = backend.xp.ones(len(rows)) if labels.weight is None else labels.weight[rows]
            weight = weight.reshape(-1, size)
            sides = weight[:, : self._first], weight[:, self._first :]
            for side, total in zip(sides, (labels.labeled, labels.unlabeled), strict=True):
                side *= total / side.sum(axis=1, keepdims=True)
            yield self._design.take(rows), self._label, weight


class Adam:
    """The state of the descent, which stays on the device."""

    def __init__(
        self,
        xp: ArrayModule,
        labels: PULabels,
        loss: str,
        prior: float,
        penalty: Floats,
        schedule: Schedule,
    ) -> None:
        self._labels, self._risk, self._schedule = labels, (loss, prior), schedule
        self._penalty, self._taken = xp.asarray(penalty), 0
        self.moments = xp.zeros((3, *penalty.shape))
        """theta, and the running means of the gradient and of its square."""
        # A batch with few hidden positives has N < 0 by chance, and correcting that costs recall.
        self._forgetting = prior * schedule.batch_size / POSITIVES_SEEN
        self._negative = xp.zeros(1)

    def move_to(self, theta: Array, negative: float) -> None:
        """Goes on from a point at which N is ``negative``, with no momentum."""
        self.moments[0], self.moments[1], self._negative[0] = theta, 0.0, negative

    def take_steps(self, design: Design, label: Array, weight: Array, rate: float) -> None:
        """One for each line of ``weight``, on the design's rows in order."""
        if isinstance(design.matrix, CudaMatrix):
            design.matrix.take_steps(self._planned(design, label, weight, rate))
            self._taken += len(weight)
            return
        for start, line in zip(range(0, weight.size, len(label)), weight, strict=True):
            rows = design.take(slice(start, start + len(label)))
            self._step(rows, PULabels(label, line, self._labels.censoring), rate)

    def _judged(self, negative: float) -> float:
        share = min(1.0, max(self._forgetting, 1 / self._taken))
        self._negative[0] += share * (negative - self._negative[0])
        return float(self._negative[0])

    def _step(self, design: Design, batch: PULabels, rate: float) -> None:
        self._taken += 1
        theta, mean, square = self.moments
        gradient = batch_gradient(design, batch, *self._risk, theta, self._schedule, self._judged)
        gradient += self._penalty * theta
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        size = np.sqrt(square / (1 - 0.999**self._taken)) + 1e-8
        theta -= rate / (1 - 0.9**self._taken) * mean / size

    def _planned(self, design: Design, label: Array, weight: Array, rate: float) -> AdamSteps:
        return AdamSteps(
            unbiased=self._labels.unbiased_risk(*self._risk),
            correction=self._labels.negative_risk(*self._risk),
            label=label,
            weight=weight,
            scale=design.backend.to_device(design.scale),
            offset=design.backend.to_device(design.offset),
            penalty=self._penalty,
            beta=self._schedule.beta,
            discount=self._schedule.discount,
            rate=rate,
            forgetting=self._forgetting,
            taken=self._taken,
            moments=self.moments,
            negative=self._negative,
        )


def descend(
    design: Design,
    labels: PULabels,
    loss: str,
    prior: float,
    penalty: Floats,
    start: Floats,
    schedule: Schedule,
    rng: np.random.Generator,
    options: SolverOptions,
    report: SolverReport,
) -> Floats:
    """Adam. Each epoch that fails to lower the clipped risk by tol halves the rate.

    A loss that is not convex also goes back to its best point then. A long run of correction steps
    can carry it onto the plateau where every row is negative, and no gradient leads off that.
    """
    adam = Adam(design.backend.xp, labels, loss, prior, penalty, schedule)
    batches = Batches(design, labels, schedule.batch_size, rng)
    steps = max(_LEAST_STEPS, -(-len(labels.label) // schedule.batch_size))
    unmixed = RowObjective(loss, (0, 0, 0))

    def judge(theta: Floats) -> tuple[float, float]:
        """The penalised, clipped risk, and N."""
        parts, _ = design.evaluate(unmixed, theta, labels.label, labels.weight)
        positive, negative = labels.risks(parts, prior)
        return positive + max(negative, 0.0) + float(np.vdot(penalty * theta, theta)) / 2, negative

    guarded = not unmixed.traits.convex
    best, kept_negative = judge(start) if guarded else (np.inf, 0.0)
    kept, halvings = start, 0
    adam.move_to(design.backend.to_device(kept), kept_negative)
    for epoch in range(options.max_iter):
        rate = schedule.learning_rate / 2**halvings
        for gathered in batches.gather(steps):
            adam.take_steps(*gathered, rate)
        theta = design.backend.to_host(adam.moments[0]).copy()
        value, negative = judge(theta)
        report.n_iter += 1
        options.say(f"epoch {epoch + 1}: objective {value:.6g}, learning rate {rate:.2g}")
        halvings += not value < best - options.tol
        if value < best:
            best, kept, kept_negative = value, theta, negative
        elif guarded:
            theta = kept
            adam.move_to(design.backend.to_device(kept), kept_negative)
        if halvings == _HALVINGS:
            return theta
    report.failure = (
        f"the risk was still falling after max_iter={options.max_iter} epochs. "
        "Raise max_iter or learning_rate."
    )
    return theta
