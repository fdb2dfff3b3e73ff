"""Drawing rows to centre kernels on, and the bandwidth that their distances suggest.

What is drawn is small, and is kept on the host.
"""

import numpy as np
import scipy.sparse

from pufast._backend import Backend
from pufast._utils.typing import Array, Floats, Positions, Table
from pufast._utils.warn import warn

MEDIAN_ROWS = 256
"""The rows whose distances give the median."""
_FEWEST_JUDGED, _NEARLY_ONE, _NEARLY_ZERO = 10, 0.999, 1e-4


def working_type(rows: int, columns: int) -> type[np.floating]:
    """The precision of a stored kernel matrix: float64 until its size begins to cost."""
    return np.float64 if rows * columns <= 2**20 else np.float32


def draw_positions(
    backend: Backend, size: int, count: int, rng: np.random.Generator, weight: Array | None = None
) -> tuple[Positions, Floats]:
    """At most ``count`` distinct positions in random order, and the weight that each stands for.

    Heavy rows are the likeliest, and rows of weight 0 are never drawn. Weighted sums over the
    draw estimate those over all rows without bias, and equal them if every row is drawn.
    """
    if weight is None:
        positions = rng.choice(size, min(count, size), replace=False)
        return positions, np.full(len(positions), size / len(positions))
    present = backend.xp.flatnonzero(weight > 0)
    mass, sampled = weight[present], len(present) > count
    # Priority sampling (Duffield, Lund and Thorup 2007): the first row left out sets the weights.
    priority = mass / (1 - backend.uniform(mass, rng)) if sampled else mass
    key, positions, mass = map(backend.to_host, backend.least(count + 1, -priority, present, mass))
    if sampled:
        last = key.argmax()
        positions, mass = np.delete(positions, last), np.delete(mass, last).clip(-key[last])
    order = rng.permutation(len(positions))
    return positions[order], mass[order]


def values_at(backend: Backend, values: Array, positions: Positions) -> Array:
    """Some entries of a per-row vector, on the host."""
    return backend.to_host(values[backend.to_device(positions)])


def take_rows(backend: Backend, table: Table, positions: Positions) -> Table:
    """A copy of some rows, on the device."""
    rows = table[backend.to_device(positions)]
    return rows if backend.sparse.issparse(rows) else backend.xp.ascontiguousarray(rows)


def draw_rows(
    backend: Backend, table: Table, count: int, rng: np.random.Generator, weight: Array | None
) -> tuple[Table, Floats]:
    """`draw_positions`, as rows on the host."""
    positions, mass = draw_positions(backend, table.shape[0], count, rng, weight)
    return backend.to_host(take_rows(backend, table, positions)), mass


def stack_rows(first: Table, second: Table) -> Table:
    """Two host tables as one, sparse if either is."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.vstack([first, second])
    parts = [scipy.sparse.csr_matrix(first), scipy.sparse.csr_matrix(second)]
    return scipy.sparse.vstack(parts, format="csr")


def distances_among(backend: Backend, rows: Table, scale: Floats | None) -> Floats:
    """The squared distances among host rows, on the host."""
    on_device = backend.to_device(rows)
    return backend.to_host(backend.kernels.distances(on_device, on_device, scale))


def median_gamma(distances: Floats, mass: Floats) -> float:
    """One over the weighted median of the squared distances that are not 0; 1 if all are."""
    count = min(len(mass), 2 * MEDIAN_ROWS)
    distances, mass = distances[:count, :count], mass[:count] / mass[:count].max()
    apart = np.triu(distances > 0)
    if not apart.any():
        return 1.0
    values = distances[apart]
    if (mass == 1).all():
        median = np.partition(values, (len(values) - 1) // 2)[(len(values) - 1) // 2]
    else:
        order = np.argsort(values)
        below = np.cumsum(np.outer(mass, mass)[apart][order])
        median = values[order[np.searchsorted(below, below[-1] * (0.5 - 1e-12))]]
    if not 1e-290 < median < 1e290:
        raise ValueError(
            f"The median squared distance between rows is {median:g}, which leaves no room to "
            "compute a kernel. Rescale the columns."
        )
    return float(1 / median)


def warn_of_flat_kernel(distances: Floats, mass: Floats, gamma: float) -> None:
    """Of a gamma at which rows, with these squared distances, are all alike or all unrelated."""
    count = len(distances)
    if count < _FEWEST_JUDGED or not distances.any():
        return
    others = distances[~np.eye(count, dtype=bool)].reshape(count, -1)
    with np.errstate(over="ignore", under="ignore"):
        kernel = np.exp(-gamma * others)
    # A row's only copy is most likely the row itself, drawn from each of two samples.
    apart = (others > 0) | ((others == 0).sum(axis=1, keepdims=True) > 1)
    if kernel.mean() > _NEARLY_ONE:
        found, cure = "1 between all rows, so it cannot tell them apart", "Raise"
    elif np.mean((kernel * apart).max(axis=1) < _NEARLY_ZERO) > 0.95:
        found, cure = "0 between all rows, so no row tells anything of another", "Lower"
    else:
        return
    warn(
        f"At gamma={gamma:g} the kernel is nearly {found}. {cure} gamma, to about "
        f"{median_gamma(distances, mass):.2g}, or leave it at 'auto'."
    )
