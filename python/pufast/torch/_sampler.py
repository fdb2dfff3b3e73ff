"""Batches that always hold labeled and unlabeled rows."""

import itertools
from collections.abc import Iterator

import numpy as np
from torch.utils.data import Sampler

from pufast._data.params import check_count, check_number, check_rng
from pufast._fit.typing import Seed
from pufast._utils.typing import Array, Floats, Given
from pufast.torch._inputs import on_host, read_labels


def _draws(weight: Floats, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Endless batches. In each pass a row comes up as often as its weight says, to within one."""
    rows = np.flatnonzero(weight)
    edges = np.concatenate([[0], np.cumsum(weight[rows] / weight[rows].mean())])
    left = rows[:0]
    while True:
        repeats = np.diff(np.floor(edges + rng.random())).astype(int)
        left = np.concatenate([left, rng.permutation(np.repeat(rows, repeats))])
        whole = len(left) - len(left) % size
        yield from left[:whole].reshape(-1, size)
        left = left[whole:]


class Strata:
    """Endless batches with a fixed number of rows from each stratum.

    A stratum is a vector of weights, zero outside it. All but the last have at least ``least`` of
    each batch, if they have that many rows.
    """

    def __init__(
        self, weights: list[Floats], size: int, least: list[float], rng: np.random.Generator
    ) -> None:
        totals = np.array([weight.sum() for weight in weights])
        shares, rows = totals / totals.sum(), [int(np.count_nonzero(w)) for w in weights]
        self.counts: list[int] = []
        for place, share in enumerate(np.maximum(shares, [*least, 1])):
            room = size - sum(self.counts) - (len(weights) - 1 - place)
            self.counts.append(max(1, min(round(share * size), room, rows[place])))
        self.steps = -(-rows[-1] // self.counts[-1])
        """The batches in one pass over the last stratum."""
        self.weight = np.repeat(shares / self.counts, self.counts)
        """For each place in a batch, what restores the strata's proportions."""
        self._draws = [_draws(w, n, rng) for w, n in zip(weights, self.counts, strict=True)]

    def __iter__(self) -> Iterator[Array]:
        return map(np.concatenate, zip(*self._draws, strict=True))


class PUBatchSampler(Sampler[list[int]]):
    """A ``batch_sampler`` for a DataLoader that puts known positives in every batch.

    An epoch is one pass over the unlabeled rows; the positives are reused as often as it takes.
    That oversamples them, so give the loss ``labeled_share=sampler.labeled_share``.

    Parameters
    ----------
    y : array or tensor of shape (n_rows,)
        1 for a known positive, 0 for an unlabeled row; or any two values, with ``pos_label``.
    batch_size : int, default=256
    min_labeled : float, default=0.25
        The least share of a batch that is labeled, if there are that many labeled rows.
    sample_weight : array of shape (n_rows,), optional
        Rows are drawn in proportion to it, so do not give it to the loss as well.
    pos_label, random_state
        As for the classifiers. The same seed gives the same sequence of epochs.

    Attributes
    ----------
    labeled_share : float
        The labeled rows' share of the table, by weight.
    """

    def __init__(
        self,
        y: Given,
        batch_size: int = 256,
        *,
        min_labeled: float = 0.25,
        sample_weight: Given = None,
        pos_label: object = None,
        random_state: Seed = None,
    ) -> None:
        self.batch_size = check_count("batch_size", batch_size, least=2)
        self._least = check_number("min_labeled", min_labeled, 0, 1, "[)")
        y = on_host(y)
        size = len(np.atleast_1d(np.asarray(y)))
        _, labels = read_labels(y, sample_weight, size, pos_label, censoring=True)
        self.labeled_share = labels.labeled / labels.total
        self._sides = [labels.weighted(labels.label), labels.weighted(1 - labels.label)]
        self._rng = check_rng(random_state)

    def _strata(self) -> Strata:
        return Strata(self._sides, self.batch_size, [self._least], self._rng)

    def __len__(self) -> int:
        return self._strata().steps

    def __iter__(self) -> Iterator[list[int]]:
        strata = self._strata()
        for rows in itertools.islice(strata, strata.steps):
            yield rows.tolist()
