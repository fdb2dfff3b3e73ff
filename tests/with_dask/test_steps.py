"""The steps that a cluster does in its own way, against those of one machine."""

from unittest.mock import patch

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pufast._backend import HOST
from pufast._data.arrays import check_propensity
from pufast._data.ranking import cut_at_share, mean_of_lowest
from pufast._models.centres import draw_positions
from pufast.dask._backend import ClusterBackend
from pufast.dask._cluster import Cluster
from pufast.dask._reading import Input

BACKEND = ClusterBackend(1)
quickly = settings(max_examples=max(1, settings().max_examples // 3))


def spread(cuts, *vectors):
    chunks = tuple(np.diff([0, *sorted(cuts), len(vectors[0])]).tolist())
    table = Input(Cluster(None, None), da.zeros((len(vectors[0]), 1), chunks=(chunks, 1)), "X")
    return [table.spread(vector) for vector in vectors]


@st.composite
def cases(draw):
    """Values with ties, zeros of both signs and every size; weights; and where to cut them."""
    rng, size = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(1, 90))
    pool = rng.normal(size=size) * 10.0 ** rng.integers(-200, 200, size) ** draw(st.booleans())
    values = rng.choice(np.append(pool[: draw(st.integers(0, size))], [0.0, -0.0]), size)
    weight = rng.random(size) * (rng.random(size) < 0.7)
    weight[rng.integers(size)] = 0.5
    return values, weight, draw(st.lists(st.integers(0, size), max_size=2))


@quickly
@given(cases(), st.floats(0.001, 0.999), st.booleans())
def test_the_cut_and_the_lowest_are_exact(case, share, weighted):
    values, weight, cuts = case
    there, theirs = spread(cuts, values, weight)
    with patch("pufast.dask._ranks._BUCKETS", 4):
        cut = cut_at_share(BACKEND, there, theirs if weighted else None, share)
    assert cut == cut_at_share(HOST, values, weight if weighted else None, share)
    expected = mean_of_lowest(HOST, values, weight / 20, 1)
    assert mean_of_lowest(BACKEND, there, theirs / 20, 1) == pytest.approx(
        expected, rel=1e-9, abs=0
    )


@quickly
@given(cases(), st.integers(1, 60))
def test_draws_are_those_of_one_machine_and_leave_the_generator_as_there(case, count):
    _, weight, cuts = case

    def draws(weight):
        rng = np.random.default_rng(count)
        rng.integers(5, dtype=np.uint32)  # leaves half a word in the generator's buffer
        found = draw_positions(BACKEND, len(weight), count, rng, weight)
        return *found, BACKEND.collect(BACKEND.uniform(weight, rng)), rng.integers(99, size=3)

    with patch("pufast.dask._recipes._MOST_ROWS", 16):
        for found, expected in zip(draws(*spread(cuts, weight)), draws(weight), strict=True):
            np.testing.assert_array_equal(found, expected)


def test_a_generator_that_cannot_jump_gives_each_partition_other_numbers():
    (rows,) = spread([50], np.zeros(100))
    numbers = BACKEND.collect(BACKEND.uniform(rows, np.random.Generator(np.random.MT19937(0))))
    assert len(set(numbers)) == 100


@quickly
@given(cases(), st.floats(0.05, 1.9))
def test_the_projection_is_the_kernels(case, mean):
    _, weight, cuts = case
    rng, bounds = np.random.default_rng(0), (2.0, mean * weight.sum(), 1.05 * mean * weight.sum())
    vectors = rng.normal(1, 2, len(weight)), rng.uniform(0.5, 2, len(weight)), weight
    expected = BACKEND.kernels.project(*vectors, *bounds)[0]
    found = BACKEND.kernels.project(*spread(cuts, *vectors), *bounds)[0]
    np.testing.assert_allclose(BACKEND.collect(found)[weight > 0], expected[weight > 0], atol=1e-9)


@quickly
@given(cases())
def test_the_first_least_and_the_first_greatest_are_found(case):
    values, _, cuts = case
    (there,) = spread(cuts, values)
    assert (there.argmin(), there.argmax()) == (values.argmin(), values.argmax())


@pytest.mark.parametrize("bad", [0.0, 1.5, np.nan])
def test_the_first_bad_propensity_that_is_needed_is_named(bad):
    values = np.array([bad, 0.5, 1.0, 0.5, bad, 0.5, bad])
    propensity, row = spread([3, 6], values, np.arange(7))
    check_propensity(propensity, needed=row % 2 == 1)
    with pytest.raises(ValueError, match=f"propensity is {bad} at row 4, outside"):
        check_propensity(propensity, needed=row > 0)


def test_a_pass_takes_a_vector_that_is_not_aligned():
    """As one may be, once Dask has moved it from one worker to another."""
    X, weight = np.arange(12.0).reshape(6, 2), np.frombuffer(b"?" + np.ones(6).tobytes(), offset=1)
    assert not weight.flags.aligned
    table = Input(Cluster(None, None), da.from_array(X, (4, 2)), "X")
    found = BACKEND.matrix(table.numbers()).gram(table.spread(weight))
    np.testing.assert_array_equal(found, HOST.matrix(X).gram(np.ones(6)))


def test_rows_refuse_to_become_an_array():
    (rows,) = spread([1], np.arange(3.0))
    for convert in (np.asarray, np.sort, list, bool):
        with pytest.raises(TypeError):
            convert(rows)
