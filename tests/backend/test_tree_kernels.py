"""The compiled row terms and forests against the NumPy reference."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pufast._backend.objectives import KINDS, RowObjective
from pufast._backend.reference.trees import forest_contributions, forest_scores, weighted_terms
from pufast._backend.row_terms import row_terms
from pufast._models.contributions import Credit
from pufast._models.tree_sums import Forest
from strategies import dtypes, lay_out, layouts, rngs, row_counts, threads


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("kind", KINDS)
@given(row_counts, rngs, st.sampled_from([0.0, 0.3]), st.sampled_from([0.3, 5, 50]), st.booleans())
def test_row_terms(kind, n, rng, smoothing, size, fisher):
    objective = RowObjective(kind, tuple(rng.normal(size=3)), smoothing, rng.normal())
    fisher = fisher and objective.n_scores == 2
    z = size * rng.normal(size=(objective.n_scores, n))
    label = rng.random(n) if rng.random() < 0.3 else rng.integers(2, size=n).astype(float)
    weight = rng.random(n) if rng.random() < 0.5 else None

    actual = row_terms(objective, z, label, weight, fisher=fisher)

    expected = weighted_terms(objective, z, label, 1.0 if weight is None else weight, fisher)
    for got, wanted in zip(actual, expected, strict=True):
        assert_allclose(got, wanted, rtol=1e-10, atol=1e-11, equal_nan=False)


def test_threads_change_no_bit_of_the_row_terms():
    rng, objective = np.random.default_rng(0), RowObjective("logistic", (1, -1, 1))
    z, label = rng.normal(size=50_001), rng.random(50_001)
    one, several = (row_terms(objective, z, label, threads=count) for count in (1, 3))
    assert_array_equal(np.vstack(one), np.vstack(several))
    assert_allclose(one[0], weighted_terms(objective, z[None], label, 1.0)[0], atol=1e-12)


def test_row_terms_check_their_arguments():
    loss, three = RowObjective("logistic", (1, 0, 1)), np.zeros(3)
    with pytest.raises(ValueError, match="scores must be"):
        row_terms(loss, np.zeros(4), three)
    with pytest.raises(ValueError, match="Only a likelihood"):
        row_terms(loss, three, three, fisher=True)


def random_forest(rng, width, nodes=40):
    """Any later node may be a child, so that trees share parts and have every depth."""
    position = np.arange(nodes)
    leaf = (rng.random(nodes) < 0.3) | (position == nodes - 1)
    words = np.where(leaf, 0, rng.integers(3, size=nodes) * (rng.random(nodes) < rng.random()))
    return Forest(
        rng.integers(nodes, size=rng.integers(6), dtype=np.int32),
        np.where(leaf, -1, rng.integers(width, size=nodes)).astype(np.int32),
        rng.integers(position[:, None] + 1, nodes + leaf[:, None], (nodes, 2)).astype(np.int32),
        np.where(leaf, rng.normal(size=nodes), rng.integers(-2, 40, nodes)),
        rng.integers(2, size=nodes, dtype=np.uint8),
        np.append(0, np.cumsum(words)).astype(np.int32),
        rng.integers(2**32, size=words.sum(), dtype=np.uint32),
    )


@given(st.sampled_from([1, 7, 9, 64, 131]), st.integers(1, 9), dtypes, layouts, threads, rngs)
def test_forest_scores(n, width, dtype, layout, n_threads, rng):
    values = [0, 0, 0, 1, 2, 31, 32, 63, 64, -1, 0.5, -0.5, 1e30, -1e30, np.nan]
    X, forest = rng.choice(values, (n, width)).astype(dtype), random_forest(rng, width)
    assert_allclose(
        forest.scores(lay_out(X, layout), n_threads), forest_scores(forest, X), atol=1e-13
    )


@given(st.sampled_from([1, 7, 64, 131]), st.integers(1, 9), dtypes, layouts, threads, rngs)
def test_forest_contributions(n, width, dtype, layout, n_threads, rng):
    values = [0, 0, 0, 1, 2, 31, 32, 63, 64, -1, 0.5, -0.5, 1e30, -1e30, np.nan]
    X, forest = rng.choice(values, (n, width)).astype(dtype), random_forest(rng, width)
    counts = rng.choice([0, 0, 1, 7, 2**32 - 1], len(forest.column)).astype(np.uint32)
    credit = Credit(np.arange(width), width, False, np.ones(width, bool))

    found = replace(forest, counts=counts).contributions(lay_out(X, layout), credit, n_threads)

    terms, constant = forest_contributions(forest, counts, X)
    assert_allclose(found.terms, terms, atol=1e-12)
    assert_allclose(found.constant, constant, atol=1e-12)
    assert_allclose(found.terms.sum(axis=1) + found.constant, forest.scores(X, 1), atol=1e-12)


def test_contributions_have_the_same_bits_at_any_thread_count_and_check_the_counts():
    rng, credit = np.random.default_rng(1), Credit(np.arange(5), 5, False, np.ones(5, bool))
    forest = replace(random_forest(rng, 5), roots=np.arange(30, dtype=np.int32))
    X = rng.integers(40, size=(3000, 5)).astype(float)
    one, several = (forest.contributions(X, credit, count).terms for count in (1, 3))
    assert_array_equal(one, several)
    with pytest.raises(ValueError, match="counts must be"):
        replace(forest, counts=np.zeros(3, np.uint32)).contributions(X, credit, 1)


def test_a_rows_score_has_the_same_bits_whatever_the_call():
    rng = np.random.default_rng(1)
    forest = replace(random_forest(rng, 5), roots=np.arange(30, dtype=np.int32))
    X = rng.integers(40, size=(3000, 5)).astype(float)
    assert_array_equal(forest.scores(X, 3), forest.scores(X, 1))
    assert_array_equal(forest.scores(X, 3)[77], forest.scores(X[77:78], 1))


def int32(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize(
    "change",
    [
        {"roots": int32(3)},
        {"roots": int32(-1)},
        {"column": int32(2, -1, -1)},
        {"children": int32([0, 2], [0, 0], [0, 0])},
        {"children": int32([1, 3], [0, 0], [0, 0])},
        {"children": int32([1, 2])},
        {"value": np.array([0.0, np.inf, 1.0])},
        {"value": np.array([np.nan, 1.0, 1.0])},
        {"value": np.zeros(3, np.float32)},
        {"set_starts": int32(0, 1, 1, 1)},
        {"set_starts": int32(-1, 0, 0, 0)},
    ],
)
def test_corrupt_trees_are_refused(change):
    stump = Forest(
        int32(0),
        int32(1, -1, -1),
        int32([1, 2], [0, 0], [0, 0]),
        np.array([0.5, -1.0, 1.0]),
        np.zeros(3, np.uint8),
        int32(0, 0, 0, 0),
        np.zeros(0, np.uint32),
    )
    assert_array_equal(stump.scores(np.eye(2), 1), [-1, 1])
    with pytest.raises(ValueError, match=r"corrupt|must be an aligned"):
        replace(stump, **change).scores(np.eye(2), 1)
