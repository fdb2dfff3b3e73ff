"""A penalty that keeps the second score close to a multiple of the first."""

from dataclasses import dataclass

import numpy as np

from pufast._utils.typing import Floats


@dataclass(frozen=True)
class PropensityPenalty:
    """The least, over g, of ``(sum(strength * (v - g * w)**2) + slack * g**2) / 2``.

    w and v are the rows of theta. It amounts to the propensity sigma(a + g z + r · x) with a
    penalty on r, and spares the solver the product of two unknowns.
    """

    strength: Floats
    slack: float

    def at(self, theta: Floats) -> "PenaltyTerms":
        w, v = theta
        pulled = self.strength * w
        stiffness = float(pulled @ w) + self.slack
        g = float(pulled @ v) / stiffness
        rest = v - g * w
        force = self.strength * rest
        value = (float(force @ rest) + self.slack * g**2) / 2
        through_g = np.array([g * pulled - force, -pulled]) / np.sqrt(stiffness)
        along = np.array([-g, 1.0])
        return PenaltyTerms(value, np.outer(along, force), along, self.strength, through_g)


@dataclass(frozen=True)
class PenaltyTerms:
    """Its Hessian is that at a fixed g, less the outer product of ``through_g``."""

    value: float
    gradient: Floats
    along: Floats
    strength: Floats
    through_g: Floats

    def hessian(self) -> Floats:
        fixed = np.kron(np.outer(self.along, self.along), np.diag(self.strength))
        return fixed - np.outer(self.through_g, self.through_g)

    def product(self, vector: Floats) -> Floats:
        fixed = np.outer(self.along, self.strength * (self.along @ vector))
        return fixed - np.vdot(self.through_g, vector) * self.through_g

    def diagonal(self) -> Floats:
        return np.outer(self.along**2, self.strength)
