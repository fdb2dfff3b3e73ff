"""The work that `gpu.py` times on both devices, and the same formulas in CuPy and PyTorch."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse

import pufast
from pufast._backend.cuda.arrays import on_host
from pufast._backend.matrix import RiskPass
from pufast._backend.objectives import RowObjective
from pufast.density_ratio import KLIEP, KMM, ULSIF

COLUMNS, SPARSE_ENTRIES, CENTRES = 108, 14, 256
PROBLEMS = 16
EXACT_STEPS, EPOCHS, BATCH = 100, 3, 512
GAMMA = 1 / (2 * COLUMNS)


@dataclass
class Work:
    """``ours(backend, *arrays)`` returns the call to time, and so does ``plain(library, ...)``.

    What happens before they return is preparation, which only the time with transfer includes.
    """

    arrays: tuple
    ours: Any
    plain: Any = None
    bytes_read: int = 0
    answer: Any = on_host


def normal(rows, columns):
    """Drawn in blocks, on every core."""
    values = np.empty((rows, columns), np.float32)
    blocks = np.array_split(values, 64)

    def fill(block, seed):
        np.random.default_rng([1, seed]).standard_normal(dtype=np.float32, out=block)

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, blocks, range(len(blocks))))
    return values


@lru_cache(2)
def table(rows, sparse):
    """float32 rows with Adult's width and, if sparse, its 14 entries a row; labels; the prior."""
    rng = np.random.default_rng(0)
    if sparse:
        group = COLUMNS // SPARSE_ENTRIES
        columns = rng.integers(group, size=(rows, SPARSE_ENTRIES), dtype=np.int32)
        columns += group * np.arange(SPARSE_ENTRIES, dtype=np.int32)
        starts = np.arange(0, columns.size + 1, SPARSE_ENTRIES)
        values = normal(rows, SPARSE_ENTRIES).ravel()
        X = scipy.sparse.csr_matrix((values, columns.ravel(), starts), (rows, COLUMNS))
    else:
        X = normal(rows, COLUMNS)
    score = X @ rng.standard_normal(COLUMNS, np.float32)
    positive = 3 * score / score.std() + rng.logistic(size=rows) > 1.6
    return X, (positive & (rng.random(rows) < 0.3)).astype(float), float(positive.mean())


def matrix_pass(ours, plain, sparse=False):
    """``ours(matrix, coef, label)`` beside ``plain(library, X, coef, label)``."""

    def work(rows):
        X, label, _ = table(rows, sparse)
        coef = np.append(np.linspace(-0.1, 0.1, COLUMNS), 0.0)

        def prepare(backend, X, label, _):
            matrix = backend.matrix(X)
            return lambda: ours(matrix, coef, label)

        def prepare_plain(library, X, label, slopes):
            label = library.asarray(label, dtype=X.dtype)
            return lambda: plain(library, X, slopes, label)

        size = X.data.nbytes + X.indices.nbytes if sparse else X.nbytes
        arrays = X, label, coef[:-1].astype(np.float32)
        return Work(arrays, prepare, plain and prepare_plain, size)

    return work


def gradient(matrix, coef, label):
    objective = RowObjective("logistic", (1, 0, 1))
    return matrix.evaluate(objective, coef[None], label, native_precision=True)[1][0, :-1]


def plain_gradient(library, X, slopes, label):
    z = X @ slopes
    float((library.logaddexp(z, 0 * z) - label * z).sum())
    return X.T @ (1 / (1 + library.exp(-z)) - label)


def many_gradients(sparse=False, together=True):
    """Each problem has its own coefficients and labels."""

    def work(rows):
        X, label, _ = table(rows, sparse)
        labels = np.stack([np.roll(label, at) for at in range(PROBLEMS)])
        coef = np.random.default_rng(0).uniform(-0.1, 0.1, (PROBLEMS, 1, COLUMNS + 1))
        coef[..., -1] = 0

        def ours(backend, X, labels, _):
            matrix, objective = backend.matrix(X), RowObjective("logistic", (1, 0, 1))
            passes = [RiskPass(objective, *own) for own in zip(coef, labels, strict=True)]
            batches = [passes] if together else [[each] for each in passes]
            return lambda: np.column_stack(
                [sums.values[0, :-1] for batch in batches for sums in matrix.together(batch, True)]
            )

        def plain(library, X, labels, slopes):
            labels = library.asarray(labels.T, dtype=X.dtype)
            return lambda: plain_gradient(library, X, slopes, labels)

        slopes = coef[:, 0, :-1].T.astype(np.float32, order="C")
        return Work((X, labels, slopes), ours, plain if together else None)

    return work


def public_gradient(rows):
    """With its checks of the labels and the coefficients."""
    X, label, prior = table(rows, False)

    def ours(backend, X, label, slopes):
        return lambda: pufast.ops.risk_and_gradient(X, label, slopes, 0.0, prior=prior)[1]

    return Work((X, label > 0, np.linspace(-0.1, 0.1, COLUMNS)), ours, bytes_read=X.nbytes)


def hessian_product(matrix, coef, label):
    return matrix.hessian_product(label[None], coef[None])[0, :-1]


def gram(matrix, coef, label):
    return matrix.gram(label + 1)[:-1, :-1]


def plain_rbf(library, X, Y):
    return library.exp(GAMMA * (2 * X @ Y.T - (X * X).sum(1)[:, None] - (Y * Y).sum(1)))


def in_tiles(library, X, function):
    return library.hstack([function(X[at : at + 2**18]) for at in range(0, len(X), 2**18)])


def rbf_tiles(rows):
    """The whole matrix would not fit, so only the first column of each tile is kept."""
    X = table(rows, False)[0]

    def ours(backend, X, Y):
        rbf = backend.kernels.rbf
        return lambda: in_tiles(backend.xp, X, lambda x: rbf(x, Y, GAMMA, np.float32)[:, 0] + 0)

    def plain(library, X, Y):
        return lambda: in_tiles(library, X, lambda x: plain_rbf(library, x, Y)[:, 0] + 0)

    return Work((X, X[:CENTRES]), ours, plain)


def rbf_matvec(rows):
    X = table(rows, False)[0]

    def ours(backend, X, Y, weights):
        return lambda: backend.kernels.matvec(X, Y, weights, GAMMA, np.float32)

    def plain(library, X, Y, weights):
        weights = library.asarray(weights, dtype=X.dtype)
        return lambda: in_tiles(library, X, lambda x: plain_rbf(library, x, Y) @ weights)

    return Work((X, X[:CENTRES], np.linspace(0, 1, min(rows, CENTRES))), ours, plain)


def projection(rows):
    def ours(backend, values, ones):
        return lambda: backend.kernels.project(values, ones, ones, 3.0, rows, rows)[0]

    return Work((np.random.default_rng(0).normal(size=rows), np.ones(rows)), ours)


def classifier(method, **settings):
    def work(rows):
        X, label, prior = table(rows, False)
        arguments = {"prior": prior, "random_state": 0, **settings}

        def ours(backend, X, label):
            return lambda: method(**arguments).fit(X, label)

        return Work((X, label), ours, answer=lambda model: model.decision_function(X[:1000]))

    return work


def density_ratio(kind, **settings):
    def work(rows):
        X, label, _ = table(rows, False)

        def ours(backend, source, target):
            return lambda: kind(random_state=0, **settings).fit(source, target).weights_

        return Work((X, X[label > 0]), ours)

    return work


PASSES = {
    "risk and gradient": matrix_pass(gradient, plain_gradient),
    "ops.risk_and_gradient": public_gradient,
    f"{PROBLEMS} problems at once": many_gradients(),
    f"{PROBLEMS} problems in turn": many_gradients(together=False),
    "scores": matrix_pass(lambda m, coef, _: m.scores(coef), lambda _, X, w, label: X @ w),
    "Hessian product": matrix_pass(hessian_product, lambda _, X, w, h: X.T @ (h * (X @ w))),
    "Gram matrix": matrix_pass(gram, lambda _, X, w, label: (X.T * (label + 1)) @ X),
    "column moments": matrix_pass(
        lambda m, coef, _: m.column_moments()[1], lambda _, X, w, label: (X * X).sum(0)
    ),
    "sparse risk and gradient": matrix_pass(gradient, plain_gradient, sparse=True),
    f"{PROBLEMS} sparse problems at once": many_gradients(sparse=True),
    f"{PROBLEMS} sparse problems in turn": many_gradients(sparse=True, together=False),
    "sparse Gram matrix": matrix_pass(gram, None, sparse=True),
    "RBF tiles": rbf_tiles,
    "RBF matvec": rbf_matvec,
    "KMM projection": projection,
}
METHODS = {
    "WPU": classifier(pufast.WPUClassifier),
    "uPU": classifier(pufast.UPUClassifier),
    "nnPU": classifier(pufast.NNPUClassifier),
    "PUSB": classifier(pufast.PUSBClassifier),
    "SAR-PU": classifier(pufast.SARPUClassifier),
    "PGPU": classifier(pufast.PGPUClassifier),
}
OTHER_FITS = {
    "exact KMM": density_ratio(KMM, solver="exact", tol=1e-15, max_iter=EXACT_STEPS),
    "uPU, prior estimated": classifier(pufast.UPUClassifier, prior="auto"),
    "nnPU in minibatches": classifier(pufast.NNPUClassifier, batch_size=BATCH, max_iter=EPOCHS),
    "KMM": density_ratio(KMM),
    "uLSIF": density_ratio(ULSIF),
    "KLIEP": density_ratio(KLIEP),
}
WORK = PASSES | METHODS | OTHER_FITS

# Columns, type and order of the other tables that risk and gradient are timed on.
SHAPES = [
    (108, "float32", "F"),
    (108, "float64", "C"),
    (107, "float32", "C"),
    (15, "float32", "C"),
    (256, "float32", "C"),
    (1000, "float32", "C"),
    (5000, "float32", "C"),
]
