"""Hypothesis strategies for the kernels' inputs."""

import numpy as np
import scipy.sparse
from hypothesis import strategies as st

LAYOUTS = ["C", "F", "row view", "column view", "strided", "reversed", "csr", "csr 64-bit"]

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)
dtypes = st.sampled_from([np.float32, np.float64])
layouts = st.sampled_from(LAYOUTS)
threads = st.sampled_from([1, 2, 5])
# Around every vector width and block size, and large enough for several threads to take part.
row_counts = st.integers(1, 40) | st.sampled_from([127, 129, 513, 1031, 4099])
column_counts = st.integers(1, 20) | st.sampled_from([31, 33, 64, 65, 108, 131])


def lay_out(values, layout):
    """The same values in another memory layout; padding is NaN, so that reading it shows."""
    n, d = values.shape
    if layout.startswith("csr"):
        table = scipy.sparse.csr_matrix(values)
        if layout == "csr 64-bit":
            table.indices = table.indices.astype(np.int64)
            table.indptr = table.indptr.astype(np.int64)
        return table
    if layout in ("C", "F"):
        return np.array(values, order=layout)
    if layout == "reversed":
        return values[::-1].copy()[::-1]
    order = "F" if layout == "column view" else "C"
    padded = np.full((2 * n + 2, 2 * d + 2), np.nan, values.dtype, order)
    view = padded[1:-1:2, 1:-1:2] if layout == "strided" else padded[1 : n + 1, 1 : d + 1]
    view[:] = values
    return view


@st.composite
def tables(draw, rows=row_counts, columns=column_counts, dtype=dtypes, layout=layouts):
    rng, shape = draw(rngs), (draw(rows), draw(columns))
    density = draw(st.sampled_from([1.0, 0.5, 0.1]))
    values = rng.normal(size=shape) * (rng.random(shape) < density)
    return lay_out(values.astype(draw(dtype)), draw(layout))
