"""Leaving a stretch of a generator's stream to be drawn elsewhere."""

import copy

import numpy as np


def reserve(rng: np.random.Generator, size: int) -> np.random.PCG64:
    """The bits that give the next ``rng.random(size)``, which ``rng`` itself then skips."""
    bits = rng.bit_generator
    assert isinstance(bits, np.random.PCG64)
    first, state = copy.deepcopy(bits), bits.state
    state["state"] = bits.advance(size).state["state"]  # a jump drops the buffered half word
    bits.state = state
    return first


def can_reserve(rng: np.random.Generator) -> bool:
    """True of the generator that a seed gives."""
    return isinstance(rng.bit_generator, np.random.PCG64)
