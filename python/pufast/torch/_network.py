"""The network that a fit trains: where it comes from, where it runs, and its scores."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import brentq
from torch import Tensor, nn

from pufast._backend import gpu_of
from pufast._backend.cuda.arrays import CudaUnavailableError
from pufast._compat import old_names
from pufast._data.params import check_choice
from pufast._utils.links import sigmoid
from pufast._utils.threads import resolve_threads
from pufast._utils.typing import Array, Floats, Given
from pufast.torch._batch import as_scores
from pufast.torch._inputs import Inputs, Scaling

_HIDDEN = 128


def choose_device(device: object, X: Given, network: object) -> torch.device:
    """By default, the GPU that holds the data or the network, if one does."""
    if check_choice("device", device, ("auto", "cpu", "cuda")) == "cpu":
        return torch.device("cpu")
    weights = next(network.parameters(), None) if isinstance(network, nn.Module) else None
    if (gpu := gpu_of(X)) is not None:
        return torch.device("cuda", gpu)
    if weights is not None and weights.is_cuda:
        return weights.device
    if device == "auto":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise CudaUnavailableError(
            "device='cuda' was asked for, but PyTorch finds no GPU. Install a CUDA build of "
            "PyTorch and a driver, or use device='cpu'."
        )
    return torch.device("cuda", torch.cuda.current_device())


@contextmanager
def threads(n_jobs: object) -> Iterator[None]:
    before, allowed = torch.get_num_threads(), resolve_threads(n_jobs)
    torch.set_num_threads(min(before, allowed) if n_jobs is None else allowed)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Seeds initial weights and dropout, and leaves PyTorch's own random state as it was."""
    seed, gpus = int(rng.integers(2**63)), [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus), torch.inference_mode(False), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


def build(network: object, shape: tuple[int, ...], device: torch.device) -> nn.Module:
    """A module of our own to train: the default one, or a copy of the user's."""
    if network is None:
        layers = nn.Linear(math.prod(shape), _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, 1)
        return nn.Sequential(nn.Flatten(), *layers).to(device)
    module = network() if callable(network) and not isinstance(network, nn.Module) else network
    if not isinstance(module, nn.Module):
        raise ValueError(
            f"network={network!r} cannot be used. Give a torch.nn.Module, or a function of no "
            "arguments that returns one."
        )
    if not any(weights.requires_grad for weights in module.parameters()):
        raise ValueError("network has no parameter to train. Unfreeze at least its last layer.")
    last = module
    while isinstance(last, nn.Sequential):
        last = last[-1]
    if isinstance(last, nn.Sigmoid | nn.Softmax | nn.LogSigmoid | nn.LogSoftmax):
        raise ValueError(
            f"network ends with {type(last).__name__}, but the losses need raw scores. Remove that "
            "layer; predict_proba gives probabilities."
        )
    module = copy.deepcopy(module).to(device)
    # Adam's small steps and squared gradients vanish in half precision.
    return module if _dtype(module) == torch.float64 else module.float()


def _dtype(module: nn.Module) -> torch.dtype:
    return next(w.dtype for w in module.parameters() if w.is_floating_point())


@dataclass
class NetworkFunction:
    """The score of a row is ``network(scaling(row)) + offset``."""

    network: nn.Module
    scaling: Scaling
    batch_size: int
    offset: float = 0.0

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def __call__(self, block: Inputs) -> Tensor:
        values = self.scaling(block)
        tokens = values.dtype.kind in "iu" and any(
            isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in self.network.modules()
        )
        dtype = torch.int64 if tokens else _dtype(self.network)
        output = self.network(torch.tensor(values, dtype=dtype, device=self.device))
        if isinstance(output, Tensor) and output.ndim == 0:  # squeezed from a batch of one
            output = output[None]
        z = as_scores(output, "The network's output")
        if len(z) != len(values):
            raise ValueError(
                f"The network gave {len(z)} scores for {len(values)} rows. End it with a layer of "
                "one output."
            )
        return z + self.offset

    def scores(self, X: Inputs, rows: Array | None = None) -> Floats:
        """The scores of these rows, or of all, in evaluation mode."""
        rows = np.arange(X.shape[0]) if rows is None else rows
        self.network.eval()
        with torch.no_grad():
            blocks = np.split(rows, range(self.batch_size, len(rows), self.batch_size))
            z = torch.cat([self(X[block]) for block in blocks]).cpu().double().numpy()
        if np.isnan(z).any():
            raise ValueError(
                f"The network's score of row {rows[np.isnan(z).argmax()]} is NaN. Check that row "
                "for huge values; in training, lower learning_rate or set standardize=True."
            )
        return z


def shift_to_mean(z: Floats, weight: Floats | None, mean: float) -> float:
    """What must be added to the scores for sigma of them to have this weighted mean."""
    target = math.log(mean / (1 - mean))

    def gap(shift: float) -> float:
        return float(np.average(sigmoid(np, z + shift), weights=weight)) - mean

    return float(brentq(gap, target - z.max() - 1, target - z.min() + 1, maxiter=500))


__getattr__ = old_names(__name__)
