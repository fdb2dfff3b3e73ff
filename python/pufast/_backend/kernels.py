"""What a device offers to kernel methods. ``reference/kernels.py`` gives the formulas.

``x`` (n rows) and ``y`` (m rows) are finite tables on the device with the same columns. Each is
float32 or float64, and dense in any layout or canonical CSR, whatever the other is; a sparse table
may be far too wide to make dense. ``scale`` is a host vector that multiplies the columns of both.
``dtype`` is float32 or float64, the precision of the arithmetic. Accuracy must not depend on how
far the rows lie from the origin or, in bandwidths, from each other: equal rows have a kernel of 1
to that precision at any ``gamma``. Per-row vectors are contiguous float64 arrays on the device.
"""

from typing import Protocol

from numpy.typing import DTypeLike

from pufast._utils.typing import Array, Floats, Table


class Kernels(Protocol):
    def distances(self, x: Table, y: Table, scale: Floats | None = None) -> Array:
        """The n-by-m squared distances, float64 in C order. Equal rows give exactly 0."""

    def rbf(
        self, x: Table, y: Table, gamma: float, dtype: DTypeLike, scale: Floats | None = None
    ) -> Array:
        """exp(-gamma * distances), of ``dtype`` in C order. The tiniest values may be 0."""

    def matvec(
        self,
        x: Table,
        y: Table,
        weights: Array,
        gamma: float,
        dtype: DTypeLike,
        scale: Floats | None = None,
    ) -> Array:
        """rbf(x, y) @ weights as float64, without storing the matrix. Either table may be long."""

    def product(self, a: Array, b: Array, out: Array) -> None:
        """out = a @ b, for dense C-order matrices of one type."""

    def symmetric_product(self, gram: Array, vector: Array) -> Array:
        """gram @ vector as float64, for a symmetric C-order matrix and in its precision."""

    def project(
        self, values: Array, step: Array, weight: Array, upper: float, low: float, high: float
    ) -> tuple[Array, Array]:
        """clip(values + shift * step, 0, upper), and ``shift`` as an array of one entry.

        The shift is the nearest to 0 that puts the result's weighted sum in [low, high]. Steps are
        positive, weights are not negative, and 0 <= low <= high with low <= upper * sum(weight).
        Nothing is copied to the host.
        """

    def storage_limit(self) -> int:
        """The bytes that one stored kernel matrix may take now."""
