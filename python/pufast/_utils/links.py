"""From scores to probabilities."""

from pufast._utils.typing import Array, ArrayModule


def sigmoid(xp: ArrayModule, z: Array) -> Array:
    return 1 / (1 + xp.exp(xp.minimum(-z, 700.0)))


def log_sigmoid(xp: ArrayModule, z: Array) -> Array:
    return xp.minimum(z, 0.0) - xp.log1p(xp.exp(-xp.abs(z)))


def agree_with_sign(xp: ArrayModule, probability: Array, z: Array) -> Array:
    """Keeps a probability on its score's side of 0.5, where rounding would put it on 0.5."""
    side = xp.sign(z)
    return xp.where(side * (probability - 0.5) > 0.0, probability, 0.5 + side * 2.0**-52)
