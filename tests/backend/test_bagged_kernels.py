"""The compiled growing and scoring of bagged forests against the NumPy reference."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pufast import _core
from pufast._backend.reference import bagged as reference
from pufast._backend.reference.bagged import HELD_OUT, MOST_DRAWN, TRAINS
from strategies import rngs, threads

both_kinds = pytest.mark.parametrize("random", [False, True], ids=["best", "random"])
# On both sides of each width of a block of columns.
widths = st.integers(1, 5) | st.sampled_from([16, 17, 32, 33, 64, 65, 131])


def padded(bins):
    width = bins.shape[1]
    stride = 16 if width <= 16 else 32 if width <= 32 else -(-width // 64) * 64
    return np.pad(bins.astype(np.uint8), [(0, 0), (0, stride - width)])


@dataclass(frozen=True)
class Growth:
    bins: np.ndarray
    categorical: np.ndarray
    weights: np.ndarray
    """Each row's weight as a positive, and as a negative."""
    part: np.ndarray
    plan: np.ndarray
    random: bool
    columns: int
    unit: float = 1.0
    ratio: float = 1.0
    leaf: int = 1
    seed: int = 0

    @classmethod
    def of(cls, bins, positive, random, trees=1, categorical=False):
        """Every bag holds each row once, and every node tries each column."""
        n, width = bins.shape
        weights, plan = np.array([positive, ~positive], float), np.ones((trees, 1), np.uint8)
        flags, ratio = np.broadcast_to(categorical, width), (~positive).sum() / positive.sum()
        return cls(bins, flags, weights, np.zeros(n, np.int32), plan, random, width, ratio=ratio)

    def side(self, weight):
        rows = np.argsort(self.part, kind="stable")
        rows = rows[weight[rows] > 0]
        starts = np.searchsorted(self.part[rows], np.arange(self.plan.shape[1] + 1))
        return rows, np.append(0.0, np.cumsum(weight[rows])), starts

    def grow(self, **changes):
        """The roots, splits, values, sets and sizes. ``changes`` go to the kernel as they are."""
        arguments = {
            "bins": padded(self.bins),
            "categorical": self.categorical.astype(np.uint8),
            "plan": self.plan,
            "positives": self.side(self.weights[0]),
            "negatives": self.side(self.weights[1]),
        }
        for name in ("unit", "ratio", "random", "columns", "leaf", "seed"):
            arguments[name] = getattr(self, name)
        return _core.grow_trees(*(arguments | {"threads": 1} | changes).values())

    def bag(self, tree):
        uses = self.plan[tree]
        return reference.draw_bag(
            self.weights, self.part, uses, self.unit, self.ratio, self.seed, tree
        )

    def merit(self, fall, bins, positive, column):
        charged = self.categorical[column] and fall > -np.inf
        return max(fall - reference.charge(bins[:, column], positive), 0) if charged else fall

    def best_fall(self, bins, positive, column):
        splits = reference.possible_splits(bins[:, column], positive, self.categorical[column])
        return reference.gini_falls(splits, positive, self.leaf).max(initial=-np.inf)


def random_bins(rng, n, width):
    """Columns of one bin, of a few, or of all. The missing and the extreme ones are common."""
    columns = []
    for size in rng.choice([1, 2, 3, 7, 256], width):
        pool = rng.permutation([0, 1, 2, 31, 32, 254, 255] if size < 256 else 256)
        columns.append(rng.choice(pool[:size], n))
    return np.column_stack(columns).astype(np.uint8)


@st.composite
def growths(draw, random, rows=(2, 9, 30, 60), width=widths, trees=2):
    rng, n, width = draw(rngs), draw(st.sampled_from(rows)), draw(width)
    label = rng.choice([0, 0, 1, 0.5] if rng.random() < 0.3 else [0, 1], n)
    weight = rng.choice([0, 0.125, 1, 1, 3.5], n) if rng.random() < 0.5 else 1.0
    parts = rng.integers(1, 9)
    return Growth(
        random_bins(rng, n, width),
        rng.random(width) < rng.choice([0, 0.4, 1]),
        np.array([label, 1 - label]) * weight,
        rng.integers(parts, size=n, dtype=np.int32),
        rng.choice([0, HELD_OUT, *[TRAINS] * 4], (trees, parts)).astype(np.uint8),
        random,
        width if rng.random() < 0.6 else rng.integers(1, width + 1),
        unit=rng.choice([0.7, 1, 2]),
        ratio=rng.choice([0.5, 1, 2.3]),
        leaf=rng.choice([1, 1, 2, 5]),
        seed=int(rng.integers(2**64, dtype=np.uint64)),
    )


def checked_nodes(growth):
    """Takes each tree's bag down it, and checks what holds for either kind of split.

    Gives each impure node's bins and classes, and its column and right side, or None at a leaf.
    """
    roots, splits, values, sets, sizes = growth.grow()
    assert len(roots) == len(growth.plan)
    reached = []
    for tree, root in enumerate(roots):
        positives, negatives = growth.bag(tree)
        rows = np.append(positives, negatives)
        waiting = [(root, growth.bins[rows], np.arange(len(rows)) < len(positives))]
        while waiting:
            node, bins, positive = waiting.pop()
            column, child, rule = splits[node]
            reached.append(node)
            assert sizes[node] == len(bins)
            assert values[node] == np.float32(positive.sum() / max(len(bins), 1))
            pure = positive.all() or not positive.any()
            if child == node:
                if not pure:
                    yield bins, positive, None, None
                continue
            assert not pure
            sides = reference.goes_right(rule, sets)
            right = sides[bins[:, column]]
            assert min(right.sum(), (~right).sum()) >= growth.leaf
            assert (rule >= 512) == growth.categorical[column]
            unknown = np.setdiff1d(reference.BINS if rule >= 512 else [0], bins[:, column])
            assert (sides[unknown] == (right.mean() > 0.5)).all()
            yield bins, positive, column, right
            waiting += [(child + k, bins[right == k], positive[right == k]) for k in (0, 1)]
    assert sorted(reached) == list(range(len(values)))


def check_best_splits(growth):
    every = range(growth.bins.shape[1])
    for bins, positive, column, right in checked_nodes(growth):
        falls = [growth.best_fall(bins, positive, j) for j in every]
        if column is None:
            assert max(falls) == -np.inf
            continue
        fall = reference.gini_falls(right, positive, growth.leaf)
        assert fall == pytest.approx(falls[column], rel=1e-6, abs=1e-9)
        merits = np.array([growth.merit(falls[j], bins, positive, j) for j in every])
        beaten = merits <= merits[column] + 1e-6 * max(falls) + 1e-9
        assert beaten.sum() >= growth.columns


@given(growths(False, width=st.integers(1, 6) | st.just(17)))
def test_each_split_is_the_best_of_the_columns_tried(growth):
    check_best_splits(growth)


@given(growths(True))
def test_random_splits_go_on_until_the_rows_are_alike(growth):
    for bins, _, column, _ in checked_nodes(growth):
        # With larger leaves, every cut that was drawn may leave too few rows on a side.
        assert column is not None or growth.leaf > 1 or (bins == bins[0]).all()


@given(widths, st.sampled_from([20, 60]), st.sampled_from([1, 4]), rngs)
def test_the_best_of_the_random_splits_wins(width, n, leaf, rng):
    """A column of two values has only one split, so no luck is left."""
    high = rng.random((n, width)) < rng.random(width)
    bins = np.where(high, rng.integers(128, 256, width), rng.choice([0, 1, 127], width))
    growth = Growth.of(bins, np.arange(n) % 3 == 0, True, categorical=rng.random(width) < 0.3)
    for bins, positive, column, right in checked_nodes(replace(growth, leaf=leaf)):
        best = reference.gini_falls((bins == bins[0]).T, positive, leaf).max()
        fall = -np.inf if column is None else reference.gini_falls(right, positive, leaf)
        assert fall == pytest.approx(best, rel=1e-4, abs=1e-9)


@given(st.integers(2, 8), rngs)
def test_no_set_of_levels_beats_the_one_chosen(levels, rng):
    level, positive = rng.permutation(50) % levels, rng.permutation(50) < 20
    bins = rng.permutation(256)[level][:, None]
    _, in_bag, _, right = next(checked_nodes(Growth.of(bins, positive, False, categorical=True)))
    subsets = np.array(list(product([False, True], repeat=levels)))[:, level]
    fall = reference.gini_falls(right, in_bag, 1)
    assert fall == pytest.approx(reference.gini_falls(subsets, positive, 1).max(), rel=1e-6)


@pytest.mark.usefixtures("isa")
@both_kinds
def test_the_largest_bag_overflows_no_count(random):
    positive = np.arange(40) < 20
    bins = np.column_stack([np.arange(40) % 2, positive ^ (np.arange(40) == 39), np.arange(40) % 3])
    growth = Growth.of(bins, positive, random, categorical=[False, False, True])
    _, splits, values, _, sizes = growth.grow(unit=1e-300, ratio=1e300)
    assert (splits[0, 0], sizes[0], values[0]) == (1, 2 * MOST_DRAWN, 0.5)
    assert_allclose(np.sort(sizes[1:3]), MOST_DRAWN * np.array([19, 21]) / 20, atol=1)


def test_a_cut_lies_midway_between_the_bins_beside_it():
    growth = Growth.of(np.array([[10], [20]]), np.array([True, False]), False)
    scores = _core.mean_of_leaves(*growth.grow()[:4], padded(np.c_[10:21]), 1, None, 1)
    assert_array_equal(scores, [1] * 5 + [0] * 6)


def test_random_cuts_are_uniform_with_the_missing_values_on_either_side():
    growth = Growth.of(np.array([[10], [20]]), np.array([True, False]), True, trees=2000)
    scores = _core.mean_of_leaves(*growth.grow()[:4], padded(np.c_[10:21]), 1, None, 1)
    assert_allclose(scores, np.linspace(1, 0, 11), atol=0.04)

    roots, splits, *_ = replace(growth, bins=np.array([[0], [20]])).grow()
    assert (splits[roots, 2] >= 256).mean() == pytest.approx(0.5, abs=0.04)


def test_random_splits_ignore_the_order_of_levels():
    growth = Growth.of(np.c_[1:5], np.arange(4) < 2, True, trees=200, categorical=True)
    roots, splits, _, sets, _ = growth.grow()
    sides = [reference.goes_right(rule, sets)[1:5] for rule in splits[roots, 2]]
    assert len({tuple(side == side[0]) for side in sides}) == 7


@both_kinds
@pytest.mark.parametrize(("width", "columns", "telling"), [(8, 2, 7), (40, 10, 0), (192, 24, 150)])
def test_a_node_tries_its_share_of_the_columns(random, width, columns, telling):
    bins = np.tile([[1], [2], [1], [2]], width)
    bins[:, telling] = 1, 1, 2, 2
    growth = Growth.of(bins, np.arange(4) < 2, random, trees=2000)
    roots, splits, *_ = growth.grow(columns=columns)
    share = columns / width
    if random:  # each column competes by chance, and all do if none would
        share += (1 - share) ** width
    assert (splits[roots, 0] == telling).mean() == pytest.approx(share, abs=0.03)


@both_kinds
def test_rows_are_drawn_in_proportion_to_their_weights(random):
    """Each row is both a positive and a negative, and has a leaf to itself."""
    weights = np.array([[1, 3, 0, 12, 4], [8, 1, 5, 0, 6]], float)
    growth = replace(Growth.of(np.c_[1:6], np.arange(5) < 2, random), weights=weights, ratio=1.0)
    *nodes, _ = growth.grow(unit=0.25)
    scores = _core.mean_of_leaves(*nodes, padded(growth.bins), 1, None, 1)
    assert_allclose(scores, weights[0] / weights.sum(axis=0), rtol=1e-6)


def assert_same_forest(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert_array_equal(got, wanted)


@given(st.booleans().flatmap(lambda random: growths(random, trees=1)), rngs)
def test_a_tree_never_sees_rows_that_it_holds_out_or_that_weigh_nothing(growth, rng):
    seen = (growth.plan[0, growth.part] == TRAINS) & growth.weights.any(axis=0)
    others = np.where(seen[:, None], growth.bins, random_bins(rng, *growth.bins.shape))
    assert_same_forest(replace(growth, bins=others).grow(), growth.grow())


@both_kinds
def test_the_size_of_a_bag_follows_the_positives_and_not_the_table(random):
    bins = random_bins(np.random.default_rng(0), 50_000, 3)
    roots, *_, sizes = Growth.of(bins, np.arange(50_000) < 20, random, trees=5).grow(ratio=2.0)
    assert_array_equal(sizes[roots], 60)


@both_kinds
@given(data=st.data())
def test_no_instruction_set_or_thread_count_changes_the_forest(random, data):
    growth = data.draw(growths(random, rows=(30, 200, 1500), trees=5))
    expected, before = growth.grow(), _core.active_isa()
    try:
        for name in _core.supported_isas():
            _core.select_isa(name)
            assert_same_forest(growth.grow(threads=data.draw(threads)), expected)
    finally:
        _core.select_isa(before)


@both_kinds
def test_the_padding_is_never_split(random):
    bins = np.random.default_rng(0).integers(256, size=(40, 16), dtype=np.uint8)
    growth = Growth.of(bins[:, :3], np.arange(40) < 20, random, trees=3)
    assert_same_forest(growth.grow(bins=bins), growth.grow())


def random_nodes(rng, width, trees, size=40):
    """Any later pair may be the children, so that trees share parts and have every depth."""
    at, sets = np.arange(size), rng.integers(3)
    leaf = (rng.random(size) < 0.2) | (at >= size - 2)
    child = np.where(leaf, at, np.minimum(at + rng.integers(1, 9, size), size - 2))
    rules = [0, 1, 31, 32, 254, 255, 256, 286, 287, 509, 510, 511, *rng.integers(512, size=8)]
    rule = np.where(leaf, 255, rng.choice(rules + 4 * list(range(512, 512 + sets)), size))
    return (
        rng.integers(size, size=trees, dtype=np.int32),
        np.column_stack([rng.integers(width, size=size), child, rule]).astype(np.int32),
        rng.random(size, np.float32),
        rng.integers(2**32, size=8 * sets, dtype=np.uint32),
    )


@given(st.sampled_from([0, 1, 7, 512, 513, 1700]), widths, st.booleans(), threads, rngs)
def test_mean_of_leaves(n, width, out_of_bag, n_threads, rng):
    trees, parts = rng.integers(1, 7, size=2)
    nodes, bins = random_nodes(rng, width, trees), random_bins(rng, n, width)
    plan = rng.integers(3, size=(trees, parts), dtype=np.uint8)
    held = (rng.integers(parts, size=n, dtype=np.int32), plan) if out_of_bag else None

    actual = _core.mean_of_leaves(*nodes, padded(bins), width, held, n_threads)

    assert_allclose(actual, reference.mean_of_leaves(nodes, bins, held), rtol=1e-14)


@given(st.sampled_from([0, 1, 7, 256, 257, 900]), widths, threads, rngs)
def test_mean_of_paths(n, width, n_threads, rng):
    nodes, bins = random_nodes(rng, width, rng.integers(1, 7)), random_bins(rng, n, width)

    actual = _core.mean_of_paths(*nodes, padded(bins), width, n_threads)

    assert_allclose(actual, reference.mean_of_paths(nodes, bins), atol=1e-14)
    total = actual.sum(axis=1) + nodes[2][nodes[0]].mean(dtype=float)
    assert_allclose(total, _core.mean_of_leaves(*nodes, padded(bins), width, None, 1), atol=1e-14)
    assert_array_equal(actual[-1:], _core.mean_of_paths(*nodes, padded(bins[-1:]), width, 1))


def test_paths_are_not_taken_through_corrupt_trees():
    nodes = int32(0), int32((2, 1, 0), (0, 1, 255), (0, 2, 255)), float32(0.5, 0, 1)
    with pytest.raises(ValueError, match="corrupt"):
        _core.mean_of_paths(*nodes, np.zeros(0, np.uint32), padded(np.eye(2)), 2, 1)


def test_every_rule_sends_every_bin_its_way():
    bins, none = padded(reference.BINS[:, None]), np.zeros(0, np.uint32)
    for rule in range(512):
        stump = int32(0), int32([0, 1, rule], [0, 1, 255], [0, 2, 255]), float32(0, 0, 1), none
        scores = _core.mean_of_leaves(*stump, bins, 1, None, 1)
        assert_array_equal(scores, reference.goes_right(rule, none))


def test_a_rows_score_has_the_same_bits_whatever_the_call():
    rng = np.random.default_rng(1)
    nodes, bins = random_nodes(rng, 5, 70), padded(random_bins(rng, 3000, 5))
    scores = _core.mean_of_leaves(*nodes, bins, 5, None, 3)
    assert_array_equal(scores, _core.mean_of_leaves(*nodes, bins, 5, None, 1))
    assert_array_equal(scores[777], _core.mean_of_leaves(*nodes, bins[777:778], 5, None, 1))


def int32(*values):
    return np.array(values, np.int32)


def float32(*values):
    return np.array(values, np.float32)


def side(rows=(0, 1), mass=(0, 1, 2), starts=(0, 2)):
    return np.array(rows), np.array(mass, float), np.array(starts)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bins": np.zeros(16, np.uint8)}, "two dimensions"),
        ({"bins": np.zeros((4, 2), np.uint8)}, "bins must be"),
        ({"bins": np.zeros((4, 16), np.uint8, "F")}, "bins must be"),
        ({"bins": np.zeros((3, 16), np.uint8)}, "in the table"),
        ({"categorical": np.zeros(0, np.uint8)}, "from 1 to"),
        ({"categorical": np.zeros(17, np.uint8)}, "bins must be"),
        ({"categorical": np.zeros(2, bool)}, "categorical must be"),
        ({"plan": np.ones(1, np.uint8)}, "a row for each tree"),
        ({"plan": np.ones((1, 2), np.uint8)}, "starts must be"),
        ({"plan": np.full((1, 1), 3, np.uint8)}, "only 0, 1 and 2"),
        ({"positives": side(rows=(-1, 0))}, "in the table"),
        ({"negatives": side(rows=(0, 4))}, "in the table"),
        ({"positives": side(mass=(0, 1))}, "mass must be"),
        *[
            ({"positives": side(mass=mass)}, "rise from 0")
            for mass in [(1, 2, 3), (0, 2, 1), (0, np.nan, 1), (0, 1, np.inf), (0, 1, 1e300)]
        ],
        *[({"negatives": side(starts=at)}, "rise from 0") for at in [(-1, 2), (0, 1), (0, 3)]],
        ({"plan": np.ones((1, 2), np.uint8), "positives": side(starts=(0, 3, 2))}, "rise from 0"),
        *[
            ({name: value}, "must be positive")
            for name, value in product(["unit", "ratio"], [0.0, -1.0, np.nan, np.inf])
        ],
        *[({"columns": value}, "columns must be") for value in (0, 3)],
        *[({"leaf": value}, "leaf must be") for value in (0, 2**62)],
        ({"threads": 0}, "threads must be"),
    ],
)
def test_growing_checks_its_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        Growth.of(np.eye(4, 2), np.arange(4) < 2, True).grow(**change)


def stump_splits(root=(1, 1, 0), left=(0, 1, 255), right=(0, 2, 255)):
    return {"splits": int32(root, left, right)}


def held(part=(0, 0), plan=((HELD_OUT,),)):
    return {"held": (int32(*part), np.array(plan, np.uint8))}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *[({"roots": int32(*roots)}, "corrupt") for roots in [(), (-1,), (3,)]],
        *[(stump_splits((column, 1, 0)), "corrupt") for column in (-1, 2)],
        *[(stump_splits((1, child, 0)), "corrupt") for child in (-1, 0, 2, 2**31 - 1)],
        *[(stump_splits((1, 1, rule)), "corrupt") for rule in (-1, 513)],
        (stump_splits((1, 1, 512)) | {"sets": np.zeros(7, np.uint32)}, "corrupt"),
        (stump_splits(left=(0, 0, 0)), "corrupt"),
        (stump_splits(left=(99, 1, 255)), "corrupt"),
        (stump_splits(right=(0, 2, 0)), "corrupt"),
        *[({"values": float32(0, 0, value)}, "corrupt") for value in (-0.1, 1.1, np.nan)],
        ({"values": float32(0, 0)}, "splits must be"),
        ({"values": np.zeros(3)}, "values must be"),
        ({"roots": np.zeros(1, np.int64)}, "roots must be"),
        ({"sets": np.zeros(8, np.uint8)}, "sets must be"),
        ({"cols": 1}, "corrupt"),
        ({"cols": 17}, "bins must be"),
        *[({"cols": cols}, "from 1 to") for cols in (0, 2**63 - 1)],
        (held(part=(0,)), "part must be"),
        *[(held(part=(0, part)), "a column for each part") for part in (-1, 1)],
        (held(plan=[[HELD_OUT]] * 2), "a row for each tree"),
        (held(plan=[[3]]), "only 0, 1 and 2"),
    ],
)
def test_scoring_refuses_damaged_trees_and_wrong_arguments(change, message):
    sound = {
        "roots": int32(0),
        **stump_splits(),
        "values": float32(0.5, 0, 1),
        "sets": np.zeros(8, np.uint32),
        "bins": padded(np.eye(2)),
        "cols": 2,
        **held(),
    }
    assert_array_equal(_core.mean_of_leaves(*sound.values(), 1), [0, 1])
    with pytest.raises(ValueError, match=message):
        _core.mean_of_leaves(*(sound | change).values(), 1)
