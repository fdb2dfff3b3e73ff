"""Names for the kinds of array that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""An array where the data lives: NumPy's or CuPy's."""

Table: TypeAlias = Any
"""A checked float32 or float64 matrix where the data lives: dense, or compressed sparse rows."""

Floats: TypeAlias = NDArray[np.float64]
"""A small array on the host."""
