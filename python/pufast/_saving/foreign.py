"""The entries for other libraries' classes: a sparse matrix, and what arguments may be."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn import model_selection as splitters

from pufast._data.stored import Array, Choice, Number, OrNone, Plain, Rule, Tuple, WholeNumber
from pufast._saving.checks import require
from pufast._saving.entries import Entry


def _csr(
    shape: tuple[int, int],
    data: NDArray[np.floating],
    indices: NDArray[np.integer],
    indptr: NDArray[np.integer],
) -> scipy.sparse.csr_matrix:
    ends = len(indptr) == shape[0] + 1 and indptr[0] == 0 and indptr[-1] == len(data)
    require(ends and (np.diff(indptr) >= 0).all(), "its rows do not divide its entries")
    require((indices < shape[1]).all(), "a column is out of range")
    matrix = scipy.sparse.csr_matrix((data, indices, indptr), shape=shape)
    require(matrix.has_canonical_format, "a row's columns are repeated or out of order")
    return matrix


def _flat(state: Mapping[str, Any]) -> dict[str, object]:
    """NumPy nests a part of a generator's state."""
    return state["state"] | {name: value for name, value in state.items() if name != "state"}


def _random_state(key: NDArray[np.uint32], pos: int, **rest: object) -> np.random.RandomState:
    source = np.random.RandomState(0)
    source.set_state({"state": {"key": key, "pos": pos}, **rest})
    return source


def _generator(state: int, inc: int, **rest: object) -> np.random.Generator:
    source = np.random.Generator(np.random.PCG64(0))
    source.bit_generator.state = {"state": {"state": state, "inc": inc}, **rest}
    return source


def _steps(cls: type) -> Entry:
    rule: Rule = OrNone(WholeNumber(-(2**62))) if cls is slice else WholeNumber(-(2**62))
    fields = dict.fromkeys(("start", "stop", "step"), rule)
    return Entry(cls, fields, make=lambda start, stop, step: cls(start, stop, step))


def _splitter(cls: type, *names: str) -> Entry:
    return Entry(cls, dict.fromkeys(("n_splits", *names), Plain(("random-state",))))


_INDICES = "int32 int64"
CSR = Entry(
    scipy.sparse.csr_matrix,
    {
        "shape": Tuple(WholeNumber(1, 2**40), "2"),
        "data": Array("entries", "float32 float64"),
        "indices": Array("entries", _INDICES, 0),
        "indptr": Array("rows+1", _INDICES, 0),
    },
    make=_csr,
)

_FOLDS, _SHARES = ("shuffle", "random_state"), ("test_size", "train_size", "random_state")
ARGUMENTS = {
    "slice": _steps(slice),
    "range": _steps(range),
    "random-state": Entry(
        np.random.RandomState,
        {
            "bit_generator": Choice(("MT19937",)),
            "key": Array("624", "uint32"),
            "pos": WholeNumber(0, 624),
            "has_gauss": WholeNumber(0, 1),
            "gauss": Number(),
        },
        parts=lambda source: _flat(source.get_state(legacy=False)),
        make=_random_state,
    ),
    "generator": Entry(
        np.random.Generator,
        {
            "bit_generator": Choice(("PCG64",)),
            "state": WholeNumber(0, 2**128 - 1),
            "inc": WholeNumber(1, 2**128 - 1),
            "has_uint32": WholeNumber(0, 1),
            "uinteger": WholeNumber(0, 2**32 - 1),
        },
        parts=lambda source: _flat(source.bit_generator.state),
        make=_generator,
    ),
    "k-fold": _splitter(splitters.KFold, *_FOLDS),
    "stratified-k-fold": _splitter(splitters.StratifiedKFold, *_FOLDS),
    "group-k-fold": _splitter(splitters.GroupKFold, *_FOLDS),
    "stratified-group-k-fold": _splitter(splitters.StratifiedGroupKFold, *_FOLDS),
    "shuffle-split": _splitter(splitters.ShuffleSplit, *_SHARES),
    "stratified-shuffle-split": _splitter(splitters.StratifiedShuffleSplit, *_SHARES),
    "group-shuffle-split": _splitter(splitters.GroupShuffleSplit, *_SHARES),
    "time-series-split": _splitter(splitters.TimeSeriesSplit, "max_train_size", "test_size", "gap"),
}
