"""Readers for the fully labeled public data sets that tests and benchmarks use.

`load` takes the folder that holds one subfolder for each set.
"""

from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder

from pufast.datasets import load_adult


def _cells(*paths, skip=0):
    tables = [np.loadtxt(path, dtype=str, delimiter=",", skiprows=skip) for path in paths]
    return np.char.strip(np.vstack(tables))


def _one_hot(cells):
    return OneHotEncoder(sparse_output=False).fit_transform(cells)


def _adult(folder):
    data = load_adult(folder)
    return np.vstack([data.X_train, data.X_test]), np.r_[data.y_train, data.y_test]


def _breast_cancer(folder):
    cells = _cells(folder / "breast-cancer-wisconsin.data")
    cells = cells[(cells != "?").all(axis=1)]
    return cells[:, 1:-1], cells[:, -1] == "4"


def _segmentation(folder):
    cells = _cells(folder / "segmentation.data", folder / "segmentation.test", skip=5)
    return cells[:, 1:], np.isin(cells[:, 0], ["SKY", "GRASS", "FOLIAGE"])


def _mushroom(folder):
    cells = _cells(folder / "agaricus-lepiota.data")
    return _one_hot(cells[:, 1:]), cells[:, 0] == "p"


def _splice(folder):
    cells = _cells(folder / "splice.data")
    bases = np.array([list(sequence) for sequence in cells[:, 2]])
    clear = np.isin(bases, list("ACGT")).all(axis=1)
    return _one_hot(bases[clear]), cells[clear, 0] == "N"


def _shuttle(folder):
    table = np.vstack([np.loadtxt(folder / name) for name in ("shuttle.trn.gz", "shuttle.tst")])
    return table[:, :-1], table[:, -1] == 1


def _skin(folder):
    table = np.loadtxt(folder / "Skin_NonSkin.txt.gz")
    return table[:, :-1], table[:, -1] == 1


def _sms_spam(folder):
    lines = (folder / "SMSSpamCollection").read_text(encoding="utf-8").rstrip("\n").split("\n")
    labels, messages = zip(*(line.split("\t", 1) for line in lines), strict=True)
    return TfidfVectorizer().fit_transform(messages), np.array(labels) == "spam"


_READERS = {
    "adult": _adult,
    "breast_cancer_wisconsin": _breast_cancer,
    "image_segmentation": _segmentation,
    "mushroom": _mushroom,
    "splice": _splice,
    "shuttle": _shuttle,
    "skin": _skin,
    "sms_spam": _sms_spam,
}
SMALL_UCI = ("breast_cancer_wisconsin", "image_segmentation", "mushroom", "splice")


def load(name, folder):
    """Unscaled float64 features and 0/1 classes, in the files' order.

    Categories are one-hot and dense. ``sms_spam`` is a sparse TF-IDF matrix.
    """
    X, y = _READERS[name](Path(folder) / name)
    if isinstance(X, np.ndarray):
        X = np.ascontiguousarray(X, dtype=np.float64)
    return X, y.astype(np.int64)
