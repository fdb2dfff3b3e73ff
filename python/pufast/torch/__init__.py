"""PU learning with PyTorch: losses, a batch sampler, and a classifier that trains a network."""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "pufast.torch needs PyTorch, which is not installed. Run `pip install torch`.",
        name="torch",
    ) from None

from pufast.torch._classifier import NeuralPUClassifier
from pufast.torch._likelihoods import AdaptiveLoss, SARPULoss
from pufast.torch._relabeled import PGPULoss, WPULoss
from pufast.torch._risks import NNPULoss, PUSBLoss, UPULoss
from pufast.torch._sampler import PUBatchSampler

__all__ = [
    "AdaptiveLoss",
    "NNPULoss",
    "NeuralPUClassifier",
    "PGPULoss",
    "PUBatchSampler",
    "PUSBLoss",
    "SARPULoss",
    "UPULoss",
    "WPULoss",
]
