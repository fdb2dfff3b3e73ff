"""One fit of a network: its checked data, and the steps that the methods are made of."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np
import torch

from pufast._backend import HOST
from pufast._classifiers.pgpu import PGPUClassifier
from pufast._data.copies import units_of
from pufast._data.folds import check_groups, group_numbers, split
from pufast._data.leaks import inner_fits
from pufast._fit.typing import Folds
from pufast._prior import estimate_prior
from pufast._utils.typing import Array, Floats, Given
from pufast.torch._inputs import Scaling, on_host
from pufast.torch._methods import LabelingObjective, PGPUObjective
from pufast.torch._network import NetworkFunction, build, shift_to_mean
from pufast.torch._training import Data, Objective, TrainingOptions, train

_PROBED_ROWS = 1024


@dataclass(frozen=True)
class Checkpoint:
    """What a warm start takes over."""

    model: NetworkFunction
    objective: dict[str, torch.Tensor]
    held: Array | None
    known: Array


class Fitting:
    def __init__(
        self,
        data: Data,
        network: object,
        scaling: Scaling,
        options: TrainingOptions,
        cv: Folds,
        groups: Given,
        device: torch.device,
        rng: np.random.Generator,
    ) -> None:
        self.data, self.network, self.scaling, self.options = data, network, scaling, options
        self.cv, self.device, self.rng = cv, device, rng
        self.groups = check_groups(HOST, on_host(groups), len(data.negative))

    def seed(self) -> int:
        return int(self.rng.integers(2**31 - 1))

    def new_model(self, mean: float) -> NetworkFunction:
        """The untrained network, offset so that its mean probability starts at ``mean``."""
        X = self.data.X
        network = build(self.network, X.shape[1:], self.device)
        model = NetworkFunction(network, self.scaling, self.options.batch_size)
        rows = self.rng.permutation(np.flatnonzero(self.data.weight))[:_PROBED_ROWS]
        try:
            model.offset = shift_to_mean(model.scores(X, rows), None, mean)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise ValueError(
                f"The network cannot read rows of shape {X.shape[1:]}: {error}. Check its first "
                "layer. PyTorch's convolutions take images as (channels, height, width)."
            ) from error
        return model

    def resume(self, last: Checkpoint, objective: Objective) -> NetworkFunction:
        """A copy of the last model. An objective of the same form takes over its parameters."""
        states = last.objective, objective.state_dict()
        before, now = ({name: v.shape for name, v in state.items()} for state in states)
        if before == now:
            objective.load_state_dict(last.objective)
        network = build(last.model.network, (), self.device)
        return replace(last.model, network=network, batch_size=self.options.batch_size)

    def can_score(self, rows: Array) -> bool:
        """Whether this mask holds both labeled and unlabeled rows."""
        label = self.data.labels.label[rows & (self.data.weight > 0)]
        return bool(label.any() and not label.all())

    def _splits(self) -> Iterator[tuple[Array, Array]]:
        labels, units = self.data.labels, self.groups
        if isinstance(self.cv, Integral):
            units = units_of(self.data.X, labels, units)
        try:
            yield from split(HOST, labels, self.cv, None, units, self.rng)
        except ValueError as error:
            raise ValueError(f"{error} A network also needs early_stopping=False.") from None

    @cached_property
    def folds(self) -> list[tuple[Array, Array]]:
        folds = list(self._splits())
        if not any(self.can_score(held) for _, held in folds):
            raise ValueError(
                "No split of cv holds out both labeled and unlabeled rows. Label more rows, use a "
                "splitter that stratifies, or give the prior and set early_stopping=False."
            )
        return folds

    def holdout(self, last: Checkpoint | None) -> tuple[Array, Array]:
        """The rows to train on, and those to stop on.

        A warm start on the same table holds out the same rows, less those answered since. Rows
        that were appended are held out only with their group.
        """
        size = len(self.known)
        if last is not None and last.held is not None and size / 2 <= len(last.held) <= size:
            stays = last.held & (last.known == self.known[: len(last.held)])
            numbers = np.arange(size) if self.groups is None else group_numbers(self.groups)
            old = numbers[: len(stays)]
            held = np.isin(numbers, old[stays]) & ~np.isin(numbers, old[~stays])
            if self.can_score(held) and self.can_score(~held):
                return ~held, held
        return next(fold for fold in self.folds if self.can_score(fold[1]))

    @property
    def known(self) -> Array:
        return (self.data.labels.label - self.data.negative).astype(np.int8)

    @cached_property
    def labeling_scores(self) -> Floats:
        """Each row's log-odds of being labeled, by networks that did not train on it."""
        data, labels = self.data, self.data.labels
        alpha = 1 / (labels.labeled * labels.rows_per_weight)
        total, count = np.zeros((2, len(labels.label)))
        for rows, held in (fold for fold in self.folds if self.can_score(fold[1])):
            model = self.new_model(0.5)
            train(model, LabelingObjective(data), data, (rows, held), alpha, self.options, self.rng)
            total[held] += model.scores(data.X, np.flatnonzero(held))
            count += held
        if not count.all():  # a splitter may leave some rows out
            total[count == 0] = model.scores(data.X, np.flatnonzero(count == 0))
        return total / np.maximum(count, 1) + np.log(labels.labeled / labels.unlabeled)

    @inner_fits()
    def estimate_prior(self, method: str, scenario: str) -> float:
        return estimate_prior(
            self.labeling_scores[:, None],
            self.data.labels.label,
            method=method,
            scenario=scenario,
            sample_weight=self.data.drawn.weight,
            groups=self.groups,
            random_state=self.seed(),
        ).prior

    def prior_from_propensities(self, inverse: Floats) -> float:
        labels = self.data.labels
        if (positives := labels.reweighted(inverse).labeled) >= labels.total:
            raise ValueError(
                f"By their propensities the labeled rows stand for {positives:.0f} positives, but "
                f"there are only {labels.total:g} rows. Check the propensities, or give the prior."
            )
        return positives / labels.total

    def relabel(self, prior: float, scenario: str) -> PGPUObjective:
        """PGPU's classes and weights. A row is kept or dropped by its gap, so KMM matches that."""
        labels = self.data.labels
        gaps = PGPUClassifier(prior=prior, scenario=scenario, random_state=self.seed())
        gaps.fit(self.labeling_scores[:, None], labels.label, labels.weight)
        revived = self.data.negative & (gaps.relabeled_ >= 0)
        return PGPUObjective(
            (gaps.relabeled_ > 0) & ~revived, np.where(revived, 1.0, gaps.weights_)
        )
