"""KMM, uLSIF and KLIEP on pairs of samples whose true ratio is known."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit
from sklearn.metrics.pairwise import rbf_kernel

import problems
from harness import Suite, compare, faster, fastest, measure
from pufast.density_ratio import KLIEP, KMM, ULSIF

suite = Suite("Density ratios")
run = suite.run

ROWS = 10_000


@dataclass(frozen=True)
class Shift:
    name: str
    source: np.ndarray
    target: np.ndarray
    ratio: np.ndarray

    def fit(self, estimator, **options):
        return estimator(random_state=0, **options).fit(self.source, self.target)

    def time(self, estimator, **options):
        return measure(lambda: self.fit(estimator, **options).weights_)

    def median_gamma(self):
        return self.fit(KMM).gamma_

    def error(self, weights):
        return float(np.sqrt(np.mean((weights - self.ratio) ** 2)))

    def row(self, work, ours, peer, target):
        """Ours must be nearer the true ratio than the peer's weights, and than uniform ones."""
        uniform = self.error(1)
        return compare(
            f"{work}, {ROWS:,} × {ROWS:,}, {self.name}",
            ours,
            peer,
            target,
            quality=lambda weights: (
                f"error {self.error(weights):.3f} (uniform weights {uniform:.3f})"
            ),
            sound=self.error(ours.result) < min(uniform, self.error(peer.result)),
        )

    def skada(self, adapter, **options):
        X = np.vstack([self.source, self.target])
        domain = np.repeat([1, -1], [len(self.source), len(self.target)])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it reaches its iteration limit
            model = adapter(**options).fit(X, sample_domain=domain)
        return model.compute_weights(X, sample_domain=domain)[: len(self.source)]


def gaussians(rows):
    rng, centre, spread = np.random.default_rng(0), 0.2, 0.8
    source, target = rng.normal(size=(rows, 5)), rng.normal(centre, spread, (rows, 5))
    exponent = (source**2 - ((source - centre) / spread) ** 2).sum(axis=1) / 2
    return Shift("Gaussians", source, target, np.exp(exponent) / spread**5)


def adult(rows):
    rng, problem = np.random.default_rng(0), problems.adult()
    X = rng.permutation(np.vstack([problem.X, problem.X_test]))
    X[:, :6] = (X[:, :6] - X[:, :6].mean(axis=0)) / X[:, :6].std(axis=0)
    target, pool = X[:rows], X[rows:]
    chance = 0.1 + 0.9 * expit(-1.5 * pool[:, 0])
    kept = np.flatnonzero(rng.random(len(pool)) < chance)[:rows]
    return Shift("Adult", pool[kept], target, chance.mean() / chance[kept])


@suite.case
def default_kmm():
    """In "Adult", the target is a random sample, the source is drawn from the other rows with a
    chance that falls with age, and numeric columns are standardised. In "Gaussians", the source is
    N(0, 1) and the target N(0.2, 0.8²) in each of 5 columns. The error is the root mean square
    distance of the weights from the true ratio. skada is given our bandwidth."""
    from skada import KMMReweightAdapter

    for make in (gaussians, adult):
        shift = make(ROWS)
        call = partial(shift.skada, KMMReweightAdapter, gamma=shift.median_gamma())
        peer = fastest({"skada, Frank-Wolfe": call})
        yield shift.row("Default KMM", shift.time(KMM), peer, faster(100))


class QuadraticProgram:
    """The published problem, with its default bounds."""

    def __init__(self, shift, gamma):
        self.gram = rbf_kernel(shift.source, gamma=gamma)
        kernel = rbf_kernel(shift.source, shift.target, gamma=gamma)
        self.linear = len(shift.source) * kernel.mean(axis=1)

    def gain(self, weights):
        """How far the objective is below that of uniform weights."""
        return (1 - weights) @ (self.gram @ (1 + weights) / 2 - self.linear)

    def solve(self):
        import cvxopt

        n = len(self.linear)
        eye, ones = cvxopt.spmatrix(1.0, range(n), range(n)), cvxopt.matrix(1.0, (1, n))
        slack = n - np.sqrt(n)
        limits = np.r_[np.zeros(n), np.full(n, 1000.0), n + slack, slack - n]
        found = cvxopt.solvers.qp(
            cvxopt.matrix(self.gram),
            cvxopt.matrix(-self.linear),
            cvxopt.sparse([-eye, eye, ones, -ones]),
            cvxopt.matrix(limits),
            options={"show_progress": False},
        )
        return np.ravel(found["x"])


def exact_row(shift):
    gamma = shift.median_gamma()
    program = QuadraticProgram(shift, gamma)
    ours, peer = shift.time(KMM, solver="exact", gamma=gamma), fastest({"cvxopt": program.solve})
    best = program.gain(peer.result)
    return compare(
        f"Exact KMM, {len(shift.source):,} rows, {shift.name}",
        ours,
        peer,
        faster(10),
        quality=lambda weights: f"{program.gain(weights) / best:.3%} of the best gain",
        sound=program.gain(ours.result) >= 0.999 * best,
    )


@suite.case
def exact_kmm():
    """The gain is how far the objective falls below that of uniform weights, and the best gain is
    cvxopt's. Our time includes the kernel matrices; cvxopt's does not, and its constraints are
    sparse."""
    import cvxopt  # noqa: F401

    for make, rows in [(gaussians, 2000), (adult, 2000), (adult, 5000)]:
        yield exact_row(make(rows))


@suite.case
def ulsif():
    """Both choose the bandwidth and the penalty by cross-validation, with their default grids."""
    from densratio import densratio

    def theirs(shift):
        np.random.seed(0)  # noqa: NPY002 - densratio draws its centres from the global state
        fitted = densratio(shift.target, shift.source, method="uLSIF", verbose=False)
        return fitted.compute_density_ratio(shift.source)

    shift = gaussians(ROWS)
    peer = fastest({"densratio": partial(theirs, shift)})
    yield shift.row("uLSIF", shift.time(ULSIF), peer, faster(50))


@suite.case
def kliep():
    """skada has no default grid. It cross-validates seven bandwidths, from a quarter of the median
    rule's gamma to 16 times it; ours searches from a 64th to 1,024 times, and stops early."""
    from skada import KLIEPReweightAdapter

    for make in (gaussians, adult):
        shift = make(ROWS)
        grid = list(shift.median_gamma() * 2.0 ** np.arange(-2, 5))
        call = partial(shift.skada, KLIEPReweightAdapter, gamma=grid, random_state=0)
        yield shift.row("KLIEP", shift.time(KLIEP), fastest({"skada": call}), faster(5))


if __name__ == "__main__":
    suite.main()
