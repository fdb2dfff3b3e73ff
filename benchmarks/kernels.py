"""Matrix-free RBF products."""

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from harness import Suite, Unavailable, compare, faster, fastest, measure, within
from pufast.ops import rbf_matvec

suite = Suite("Kernel products")
run = suite.run

ROWS = 20_000
CHECKED_ROWS = 200


class Product:
    """Gaussian float32 rows and weights, with gamma one over the number of columns."""

    def __init__(self, columns):
        rng = np.random.default_rng(0)
        self.X, self.Y = rng.standard_normal((2, ROWS, columns), np.float32)
        self.weights, self.gamma = rng.standard_normal(ROWS, np.float32), 1 / columns
        self.work = f"`rbf_matvec`, float32, {ROWS:,} × {ROWS:,} × {columns}"
        few = self.X[:CHECKED_ROWS].astype(float)
        self.truth = rbf_kernel(few, self.Y.astype(float), gamma=self.gamma) @ self.weights

    def ours(self):
        return rbf_matvec(self.X, self.Y, self.weights, gamma=self.gamma)

    def error(self, sums):
        return abs(np.ravel(sums)[:CHECKED_ROWS] - self.truth).max() / abs(self.truth).max()

    def row(self, peer, target):
        ours = measure(self.ours, budget=3)

        def describe(sums):
            return "no kernel" if sums is None else f"error {self.error(sums):.0e}"

        sound = self.error(ours.result) < 1e-4
        return compare(self.work, ours, peer, target, quality=describe, sound=sound)


def tiles(height, width):
    for top in range(0, ROWS, height):
        for left in range(0, ROWS, width):
            yield slice(top, top + height), slice(left, left + width)


@suite.case
def rbf_matvec_beside_sgemm():
    """Gaussian rows, with gamma one over the number of columns. `sgemm` only multiplies X by the
    transpose of Y, into one reused tile of the best of three shapes. Errors are the largest over
    200 rows, as a share of the largest float64 result."""
    product = Product(108)

    def sgemm(height, width):
        out = np.empty((height, width), np.float32)

        def call():
            for rows, columns in tiles(height, width):
                np.matmul(product.X[rows], product.Y[columns].T, out=out)

        return call

    shapes = [(1000, 1000), (2000, 2000), (500, 4000)]
    calls = {f"`sgemm` in {h:,} × {w:,} tiles": sgemm(h, w) for h, w in shapes}
    yield product.row(fastest(calls), within(1.3))


@suite.case
def rbf_matvec_beside_scikit_learn():
    """The same with 8 columns, where the exponential is most of the work."""
    product = Product(8)

    def tiled(side):
        def call():
            sums = np.zeros(ROWS, np.float32)
            for rows, columns in tiles(side, side):
                kernel = rbf_kernel(product.X[rows], product.Y[columns], gamma=product.gamma)
                sums[rows] += kernel @ product.weights[columns]
            return sums

        return call

    calls = {
        f"`rbf_kernel` in {side:,} × {side:,} tiles": tiled(side) for side in (500, 1000, 2000)
    }
    yield product.row(fastest(calls), faster(8))


@suite.case
def rbf_matvec_beside_keops():
    """KeOps compiles its formula before the timing starts."""
    from pykeops.numpy import Genred

    product = Product(8)
    variables = ["g = Pm(1)", "x = Vi(8)", "y = Vj(8)", "w = Vj(1)"]
    arrays = np.float32([product.gamma]), product.X, product.Y, product.weights[:, None]
    try:
        reduction = Genred("Exp(-g * SqDist(x, y)) * w", variables, reduction_op="Sum", axis=1)
        reduction(*arrays, backend="CPU")
    except (OSError, ValueError, ImportError) as error:
        raise Unavailable(f"KeOps does not build here ({type(error).__name__})") from error
    peer = fastest({"KeOps": lambda: reduction(*arrays, backend="CPU")})
    yield product.row(peer, faster(2))


if __name__ == "__main__":
    suite.main()
