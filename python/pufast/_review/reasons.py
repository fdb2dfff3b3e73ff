"""The columns that raised a row's score most, with their values."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from numbers import Integral

import numpy as np
import scipy.sparse

from pufast._classifiers.answers import FittedState
from pufast._classifiers.contributions import MOST_DENSE_COLUMNS
from pufast._classifiers.prediction import TablePredictor, terms_by_word
from pufast._data.frames import rows_of
from pufast._models.contributions import Terms
from pufast._models.outside import OutsideFunction
from pufast._review.answers import read_positions
from pufast._review.quoting import Reason, quoter_of
from pufast._review.rows import as_indexable
from pufast._utils.typing import Given, Positions

__all__ = ["Reason", "affordable_rows", "in_words", "reasons"]

_ROUNDING = 1e-9
# Work is counted in dense cells. A stored cell of a sparse row meets every kernel's centre by
# itself, and the walk down the trees costs each row about the same.
_BUDGET, _WORK_A_ROW, _WORK_A_STORED_CELL = 2**22, 800, 16
_FEWEST_ROWS, _MOST_LISTED, _WORDS_A_ROW = 100, 1000, 100


def _strongest_first(terms: Terms, row: int) -> Iterator[tuple[int, float]]:
    """The columns with a positive term, with that term. Few are wanted, so none are sorted."""
    if isinstance(terms, np.ndarray):
        columns, left = range(terms.shape[1]), terms[row].copy()
    else:
        stored = slice(*terms.indptr[row : row + 2])
        columns, left = terms.indices[stored], terms.data[stored].copy()
    while len(left) and left[best := int(left.argmax())] > _ROUNDING:
        yield int(columns[best]), float(left[best])
        left[best] = 0.0


def reasons(model: TablePredictor, X: Given, rows: Given, n: int = 3) -> list[list[Reason]]:
    """For each of these positions in X, the ``n`` columns or words that raised its score most.

    The strongest comes first, and there may be fewer than ``n``. X is the whole table, against
    which a value is judged high or low. An identifier or a rare category is never a reason.
    """
    if not isinstance(n, Integral) or isinstance(n, bool) or n < 1:
        raise ValueError(f"n={n!r} is not a number of reasons. Give a whole number from 1 up.")
    X = as_indexable(X)
    at = read_positions(rows, X.shape[0], "rows")
    if not len(at):
        return []
    terms, quoter = terms_by_word(model, rows_of(X, at)), cache(quoter_of(model, X))
    found = []
    for number, row in enumerate(at.tolist()):
        quoted = (quoter(column)(row, term) for column, term in _strongest_first(terms, number))
        found.append(list(islice(filter(None, quoted), int(n))))
    return found


def affordable_rows(model: TablePredictor, X: Given) -> int:
    """How many of X's rows `reasons` explains in about half a second, but at least 100 if it can.

    It follows from the sizes and not from a clock, so a run repeats. It is 0 for a model with an
    outside ``estimator``, which has no reasons.
    """
    state = FittedState.of(model)
    if isinstance(state.decision, OutsideFunction):
        return 0
    rows, width = as_indexable(X).shape
    if state.encoder is not None:
        width = int((~state.encoder.is_word(coded=False)).sum())
        if state.encoder.words:  # the work is then done on sparse rows
            width = _WORK_A_STORED_CELL * (width + _WORDS_A_ROW)
    if scipy.sparse.issparse(X) and width > MOST_DENSE_COLUMNS:
        width = _WORK_A_STORED_CELL * scipy.sparse.csr_array(X).nnz // rows
    return min(rows, max(_BUDGET // (_WORK_A_ROW + width), _FEWEST_ROWS))


def in_words(model: TablePredictor, X: Given, order: Positions) -> list[str]:
    """One line for each of the first rows of a list: as many as are cheap, up to a thousand."""
    rows = order[: min(affordable_rows(model, X), _MOST_LISTED)]
    return ["; ".join(map(str, each)) for each in reasons(model, X, rows)]
