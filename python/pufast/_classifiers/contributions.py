"""A decision function's contributions for a whole table, laid out as LightGBM's."""

import numpy as np
import scipy.sparse

from pufast._backend import Backend
from pufast._models.contributions import Credit, Terms
from pufast._models.functions import DecisionFunction, overflow_in_row
from pufast._utils.typing import Table

MOST_DENSE_COLUMNS = 100  # of a sparse X whose contributions are dense
# A block must be long enough to be worth checking the trees for, and small beside the result.
_BLOCK_ENTRIES, _FEWEST_ROWS, _MOST_ROWS = 2**21, 512, 16_384


def laid_out(
    host: Backend, decision: DecisionFunction, table: Table, credit: Credit, sign: float
) -> Terms:
    """``sign`` times each row's terms, and then the constant. The table holds no infinity."""
    (rows, width), blocks = table.shape, []
    dense = np.empty((0 if credit.sparse else rows, credit.width + 1))
    step = min(max(_BLOCK_ENTRIES // width, _FEWEST_ROWS), _MOST_ROWS)
    for start in range(0, rows, step):
        at = slice(start, start + step)
        with np.errstate(over="ignore", invalid="ignore"):
            found = decision.contributions(host, table[at], credit).times(sign)
            finite = np.isfinite(found.terms.sum(axis=1))
        if not finite.all():
            raise overflow_in_row(start + int(finite.argmin()))
        if credit.sparse:
            last = scipy.sparse.csr_array(np.full((len(finite), 1), found.constant))
            blocks.append(scipy.sparse.hstack([found.terms, last], "csr"))
        else:
            dense[at, :-1], dense[at, -1] = found.terms, found.constant
    if not credit.sparse:
        return dense
    whole = scipy.sparse.vstack(blocks, "csr")
    whole.sort_indices()
    return whole
