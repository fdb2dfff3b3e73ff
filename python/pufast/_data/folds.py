"""Cross-validation folds, as row masks."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import BaseCrossValidator, check_cv

from pufast._backend import Backend
from pufast._data.frames import is_pandas
from pufast._data.lazy import refuse_lazy
from pufast._data.params import check_count
from pufast._data.pu_labels import PULabels
from pufast._utils.typing import Array, Given, Positions

FEWEST = 3
"""On each side, for every row to get a held-out score. A fold's fit may itself hold a row out."""
DEALT_ROWS = 200_000
"""Up to this many rows are dealt like cards, which takes a shuffle on the host."""


def check_splitter(cv: object) -> None:
    if isinstance(cv, Integral):
        check_count("cv", cv, least=2)
    elif isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise ValueError(f"cv={cv!r} cannot be used. Give a number of folds, or a splitter.")


def check_groups(backend: Backend, groups: Given, size: int) -> Array | None:
    """One group for each row, on the host."""
    if groups is None:
        return None
    refuse_lazy(groups, "groups")
    column = np.asarray(backend.to_host(groups))
    if column.shape != (size,):
        raise ValueError(
            f"groups has shape {column.shape}, but X has {size} rows. Give one group for each."
        )
    return column


def group_numbers(groups: Array) -> Positions:
    """Each row's group, as its position among the sorted groups."""
    try:
        names, numbers = np.unique(groups, return_inverse=True)
        if (names == names).all():
            return numbers
    except TypeError:
        pass
    raise ValueError(
        "groups has missing values, or mixes numbers with text. Give each row a group, and a row "
        "that belongs to none a group of its own."
    )


def group_effect(backend: Backend, groups: Array | None, scores: Array, side: Array) -> float:
    """How many rows hold one row's evidence, given how alike the ranks within a group are."""
    if groups is None:
        return 1.0
    scores, side = backend.to_host(scores), backend.to_host(side)
    present = side > 0
    ranks, weight = rankdata(scores[present]), side[present]
    apart = weight * (ranks - np.average(ranks, weights=weight))
    together = np.bincount(group_numbers(groups)[present], apart)
    return max(1.0, float(together @ together) / max(float(apart @ apart), 1e-9))


def check_held_out(
    has_both: bool, consequence: str, cure: str = "give cv a number of folds"
) -> None:
    """``has_both`` is whether the held-out rows include labeled ones and unlabeled ones."""
    if not has_both:
        raise ValueError(
            f"cv holds out no labeled row, or no unlabeled row, so {consequence}. Use a splitter "
            f"that shuffles or stratifies, or {cure}."
        )


def _check_enough(count: int, name: str, grouped: bool) -> None:
    if count < 2:
        unit = f"group with {name} rows" if grouped else f"{name} row"
        raise ValueError(
            f"There is 1 {unit} to train on, but held-out scores need at least 2. Add more, "
            "or avoid those scores: give the prior to a linear UPUClassifier."
        )


def deal(
    labeled: Array, unlabeled: Array, groups: Array | None, folds: int, rng: np.random.Generator
) -> Array:
    """Each row's fold. Groups with labeled rows are dealt first, so that every fold has some."""
    numbers = None if groups is None else group_numbers(groups)
    if numbers is not None:
        labeled, unlabeled = (np.bincount(numbers, side) > 0 for side in (labeled, unlabeled))
    for side, name in ((labeled, "labeled"), (unlabeled, "unlabeled")):
        _check_enough(int(np.count_nonzero(side)), name, grouped=groups is not None)
    kinds = (labeled & ~unlabeled, labeled & unlabeled, ~labeled & unlabeled)
    order = np.concatenate([rng.permutation(np.flatnonzero(kind)) for kind in kinds])
    fold = np.zeros(len(labeled), np.int32)
    fold[order] = np.arange(len(order), dtype=np.int32) % folds
    return fold if numbers is None else fold[numbers]


def _draw_folds(
    backend: Backend, labeled: Array, unlabeled: Array, folds: int, rng: np.random.Generator
) -> Array:
    """`deal` for a long table, on the device. On a side with many rows, each draws its own fold."""
    fold = (backend.uniform(labeled, rng) * folds).astype(np.int32)
    for side, name in ((labeled, "labeled"), (unlabeled, "unlabeled")):
        count = int(backend.xp.count_nonzero(side))
        _check_enough(count, name, grouped=False)
        if count <= DEALT_ROWS // 2:
            fold[side] = backend.to_device((rng.permutation(count) % folds).astype(np.int32))
    return fold


def masks_of(
    splitter: BaseCrossValidator, X: Given, labeled: Array, groups: Array | None
) -> Iterator[tuple[Array, Array]]:
    """A splitter's training rows and held-out rows, as masks on the host."""
    X = X if is_pandas(X) else np.empty((len(labeled), 0))
    for rows in splitter.split(X, labeled.astype(int), groups):
        train, test = np.zeros((2, len(labeled)), bool)
        train[rows[0]] = test[rows[1]] = True
        yield train, test


def split(
    backend: Backend,
    labels: PULabels,
    cv: object,
    X: Given,
    groups: Array | None,
    rng: np.random.Generator,
) -> Iterator[tuple[Array, Array]]:
    """Boolean masks of each fold's training rows and of its held-out rows."""
    sides = [backend.collect(present) for present in labels.present()]
    if isinstance(cv, Integral):
        if groups is None and len(labels.label) > DEALT_ROWS:
            fold = _draw_folds(backend, sides[0], sides[1], int(cv), rng)
        else:
            labeled, unlabeled = map(backend.to_host, sides)
            fold = backend.to_device(deal(labeled, unlabeled, groups, int(cv), rng))
        for number in range(int(fold.max()) + 1):
            yield fold != number, fold == number
        return
    labeled, unlabeled = map(backend.to_host, sides)
    for number, (train, test) in enumerate(masks_of(check_cv(cv), X, labeled, groups)):
        if not ((train & labeled).any() and (train & unlabeled).any()):
            raise ValueError(
                f"Split {number} of cv has no labeled row, or no unlabeled row, to train on. Use a "
                "splitter that shuffles or stratifies, or give cv a number of folds."
            )
        yield backend.to_device(train), backend.to_device(test)


def one_per_group(
    backend: Backend, labels: PULabels, groups: Array, rng: np.random.Generator
) -> Array:
    """Weights of 0 and 1 that keep, at random, one labeled and one unlabeled row of each group."""
    present = backend.to_host(labels.weighted(backend.xp.ones(len(groups))) > 0)
    rows = rng.permutation(np.flatnonzero(present))
    keys = 2 * group_numbers(groups) + backend.to_host(labels.label > 0)
    keep = np.zeros(len(groups))
    keep[rows[np.unique(keys[rows], return_index=True)[1]]] = 1
    return backend.to_device(keep)
