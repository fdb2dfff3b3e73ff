"""The training loop, with early stopping."""

import copy
import itertools
import sys
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from pufast._data.pu_labels import PULabels
from pufast._utils.typing import Array, Floats
from pufast.torch._inputs import Inputs
from pufast.torch._network import NetworkFunction
from pufast.torch._sampler import Strata

_LEAST_STEPS = 20
_LEAST_LABELED, _LEAST_NEGATIVE = 0.25, 0.05  # of each batch
_HALVE_AFTER = 3
# The propensity has few parameters, and they must keep up with a whole network's.
_PROPENSITY_RATE = 0.02


@dataclass(frozen=True)
class Data:
    X: Inputs
    labels: PULabels
    negative: Array
    """A mask of the unlabeled rows that are known to be negative."""

    @property
    def weight(self) -> Floats:
        return self.labels.weighted(np.ones(len(self.negative)))

    @property
    def labeled_share(self) -> float:
        return self.labels.labeled / self.labels.total

    @cached_property
    def apart(self) -> Array:
        """The known negatives that are a sample of their own, as they are under case-control."""
        return self.negative & (not self.labels.censoring)

    @cached_property
    def drawn(self) -> PULabels:
        """The labels without those rows. The prior is about their population."""
        if not self.apart.any():
            return self.labels
        if not (self.weight * (1 - self.labels.label - self.apart)).any():
            raise ValueError(
                "Every row is a known positive or a known negative, so under case-control none "
                "shows the population. Add unlabeled rows, or use pufast.pnu.PNUClassifier."
            )
        return self.labels.reweighted(1.0 - self.apart)

    def diluted(self, prior: float) -> float:
        """The prior once those rows are counted in. That only moves the log-odds by a constant."""
        return prior * (self.drawn.population / self.labels.population)


class Objective(nn.Module):
    """A method's loss at some rows of the training data, whose weights restore its proportions."""

    def forward(self, z: Tensor, rows: Array, weight: Tensor) -> Tensor:
        raise NotImplementedError

    def score(self, z: Tensor, rows: Array, weight: Tensor) -> float:
        """How good these scores of held-out rows are. Higher is better."""
        return -float(self(z, rows, weight))


@dataclass(frozen=True)
class TrainingOptions:
    batch_size: int
    learning_rate: float
    max_iter: int
    patience: int
    tol: float
    verbose: bool


@dataclass
class TrainingHistory:
    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    best: int = 0
    """The epoch whose weights were kept, counted from 1."""


def _strata(data: Data, kept: Array, size: int, rng: np.random.Generator) -> Strata:
    weight, labeled = data.weight * kept, data.labels.label > 0
    sides = [weight * side for side in (labeled, data.negative, ~labeled & ~data.negative)]
    sides = [side for side in sides if side.any()]
    return Strata(sides, size, [_LEAST_LABELED, _LEAST_NEGATIVE][: len(sides) - 1], rng)


def _optimizer(
    model: NetworkFunction, objective: Objective, rate: float, alpha: float
) -> torch.optim.Adam:
    free = [weights for weights in model.network.parameters() if weights.requires_grad]
    groups: list[dict[str, object]] = [
        {"params": [weights for weights in free if weights.ndim > 1], "weight_decay": alpha},
        {"params": [weights for weights in free if weights.ndim <= 1]},
        {"params": list(objective.parameters()), "lr": _PROPENSITY_RATE},
    ]
    return torch.optim.Adam(groups, lr=rate, fused=True)


def _is_frozen_norm(layer: nn.Module) -> bool:
    """Such a layer's running statistics must stay as they are too."""
    weights = list(layer.parameters()) if hasattr(layer, "running_mean") else []
    return bool(weights) and not any(each.requires_grad for each in weights)


def train(
    model: NetworkFunction,
    objective: Objective,
    data: Data,
    split: tuple[Array, Array | None],
    alpha: float,
    options: TrainingOptions,
    rng: np.random.Generator,
) -> TrainingHistory:
    """Adam on the first mask's rows. With a second, the epoch that scores best there is kept."""
    strata, history = _strata(data, split[0], options.batch_size, rng), TrainingHistory()
    held = None if split[1] is None else np.flatnonzero(split[1] & (data.weight > 0))
    both = nn.ModuleList([model.network, objective.to(model.device)])
    optimizer = _optimizer(model, objective, options.learning_rate, alpha)
    weight = torch.tensor(strata.weight, dtype=torch.float32, device=model.device)
    steps, best, state = max(strata.steps, _LEAST_STEPS), -np.inf, None
    frozen = [layer for layer in model.network.modules() if _is_frozen_norm(layer)]
    for epoch in range(1, options.max_iter + 1):
        both.train()
        for layer in frozen:
            layer.eval()
        total = 0.0
        for rows in itertools.islice(strata, steps):
            optimizer.zero_grad()
            loss = objective(model(data.X[rows]), rows, weight)
            total += loss.item()
            if not np.isfinite(total):
                raise ValueError(
                    f"Training diverged: the loss is {total} in epoch {epoch}. Lower "
                    "learning_rate, or set standardize=True."
                )
            loss.backward()
            optimizer.step()
        both.eval()
        history.losses.append(total / steps)
        message = f"epoch {epoch}: loss {total / steps:.6g}"
        if held is None:
            history.best = epoch
        else:
            pair = model.scores(data.X, held), data.weight[held]
            z, held_weight = (torch.tensor(vector, device=model.device) for vector in pair)
            with torch.no_grad():
                history.scores.append(score := objective.score(z, held, held_weight))
            message += f", held-out score {score:.6g}"
            if state is None or score > best + options.tol * abs(best):
                best, state, history.best = score, copy.deepcopy(both.state_dict()), epoch
        if options.verbose:
            print(message, file=sys.stderr)
        if (stale := epoch - history.best) >= options.patience:
            break
        if stale and stale % _HALVE_AFTER == 0:
            for group in optimizer.param_groups:
                group["lr"] /= 2
    optimizer.zero_grad()
    if state is not None:
        both.load_state_dict(state)
    return history
