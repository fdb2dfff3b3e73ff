"""The PU problems that several benchmarks share, and how an answer to one is scored."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import harness
import pufast
from pufast.datasets import label_positives, load_adult

LABELED_SHARE = 0.3
METHODS = {
    "WPU": "WPUClassifier",
    "uPU": "UPUClassifier",
    "nnPU": "NNPUClassifier",
    "PUSB": "PUSBClassifier",
    "SAR-PU": "SARPUClassifier",
    "PGPU": "PGPUClassifier",
}


def classifier(method, **options):
    return getattr(pufast, METHODS.get(method, f"{method}Classifier"))(random_state=0, **options)


def fit_without_prior(method, X, labels):
    """The fit with no arguments. Methods for biased labeling warn of the estimated prior."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*prior", UserWarning)
        return classifier(method).fit(X, labels)


@dataclass
class Problem:
    """Training rows with true classes ``y`` and PU ``labels``, and test rows."""

    X: Any
    y: Any
    X_test: Any
    y_test: Any

    @cached_property
    def labels(self):
        return label_positives(self.y, LABELED_SHARE, random_state=0)

    @cached_property
    def prior(self):
        return float(self.y.mean())

    def scaled(self):
        """The problem as pufast sees it inside: numeric columns standardised, 0/1 ones kept."""
        numeric = ((self.X != 0) & (self.X != 1)).any(axis=0) & (np.ptp(self.X, axis=0) > 0)
        mean, scale = self.X.mean(axis=0) * numeric, np.where(numeric, self.X.std(axis=0), 1)
        return replace(self, X=(self.X - mean) / scale, X_test=(self.X_test - mean) / scale)

    def accuracy(self, model):
        return float(np.mean((model.predict(self.X_test) > 0.5) == self.y_test))

    def describe(self, model):
        score = getattr(model, "decision_function", None)
        if score is None:
            return f"accuracy {self.accuracy(model):.2%}"
        auc = roc_auc_score(self.y_test, score(self.X_test))
        return f"accuracy {self.accuracy(model):.2%}, AUC {auc:.3f}"


def adult():
    data = load_adult(harness.data_folder("adult"))
    return Problem(data.X_train, data.y_train, data.X_test, data.y_test)


def real(name):
    """All the rows and classes of a data set that the tests also read."""
    sys.path.append(str(harness.ROOT / "tests"))
    import real_data

    return real_data.load(name, harness.data_folder(name).parent)


def _classes(score, rng):
    """About 30% positives, overlapping the negatives, from a logistic model."""
    return (rng.random(len(score)) < expit(3 * (score - score.mean()) / score.std() - 1.6)) * 1


def _split(X, y, n_train):
    return Problem(X[:n_train], y[:n_train], X[n_train:], y[n_train:])


def dense(n_rows, n_columns, dtype=np.float64, *, correlation=0.0, allocate=np.empty):
    """Gaussian columns, with the given correlation between neighbours; 20,000 more rows to test."""
    rng = np.random.default_rng(0)
    X = allocate(shape=(n_rows + 20_000, n_columns), dtype=dtype)
    lags = np.abs(np.subtract.outer(np.arange(n_columns), np.arange(n_columns)))
    mixing = np.linalg.cholesky(correlation**lags).T.astype(dtype)

    def fill(start):
        block = X[start : start + 50_000]
        np.random.default_rng([1, start]).standard_normal(dtype=dtype, out=block)
        if correlation:
            block[:] = block @ mixing

    with ThreadPoolExecutor(harness.CORES) as pool:
        list(pool.map(fill, range(0, len(X), 50_000)))
    return _split(X, _classes(X @ rng.standard_normal(n_columns).astype(dtype), rng), n_rows)


def sparse(n_rows, n_columns, per_row, *, words):
    """Rows with ``per_row`` entries each; 20,000 more rows to test.

    With ``words``, the entries are 1 and the columns' frequencies follow Zipf's law, as in text.
    Otherwise the entries are Gaussian and every column is equally likely.
    """
    rng = np.random.default_rng(0)
    draws = np.sort(rng.random((n_rows + 20_000, per_row)), axis=1)
    room = n_columns - per_row
    ranks = (room**draws if words else room * draws).astype(np.int32) + np.arange(per_row)
    indices = rng.permutation(n_columns).astype(np.int32)[ranks].ravel()
    values = np.ones(indices.size) if words else rng.standard_normal(indices.size)
    starts = np.arange(0, indices.size + 1, per_row)
    X = scipy.sparse.csr_matrix((values, indices, starts), (len(draws), n_columns))
    X.sort_indices()
    return _split(X, _classes(X @ rng.standard_normal(n_columns), rng), n_rows)
