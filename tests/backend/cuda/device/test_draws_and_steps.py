"""Random draws and minibatch steps on the GPU, against NumPy's and the CPU's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pufast._backend import HOST
from pufast._backend.cpu import CpuBackend
from pufast._backend.objectives import LOSSES
from pufast._data.folds import split
from pufast._data.pu_labels import PULabels
from pufast._models.centres import draw_positions
from pufast._solvers.design import Design
from pufast._solvers.minibatch import Adam, Schedule
from strategies import rngs, tables

seeds = st.integers(0, 2**64)


@given(seed=seeds, size=st.integers(0, 300) | st.sampled_from([4097, 13_000]))
def test_uniform_numbers_are_numpys_and_leave_the_generator_as_numpy_does(gpu, seed, size):
    ours, plain = np.random.default_rng(seed), np.random.default_rng(seed)
    for rng in (ours, plain):
        rng.integers(9, dtype=np.int32)  # which leaves half a word behind
    assert_array_equal(gpu.uniform(range(size), ours).get(), plain.random(size), strict=True)
    assert ours.bit_generator.state == plain.bit_generator.state


def test_any_other_generator_draws_on_the_host(gpu):
    ours, plain = (np.random.Generator(np.random.Philox(0)) for _ in range(2))
    assert_array_equal(gpu.uniform(range(9), ours).get(), plain.random(9))


@given(seed=seeds, size=st.integers(1, 600), count=st.integers(1, 50))
def test_a_draw_by_weight_is_the_cpus(gpu, seed, size, count):
    weight = (1 + np.arange(size)) % 3 * 1.0
    ours, plain = (
        draw_positions(on, size, count, np.random.default_rng(seed), on.to_device(weight))
        for on in (gpu, HOST)
    )
    assert_array_equal(ours, plain)


@pytest.mark.parametrize("labeled", [7, 150_000])
def test_the_folds_of_a_long_table_are_the_cpus(gpu, labeled):
    def held_out(on):
        sample = PULabels(on.to_device(1.0 * (np.arange(300_000) < labeled)), None, censoring=True)
        folds = split(on, sample, 5, None, None, np.random.default_rng(0))
        return [on.to_host(test) for _, test in folds]

    assert_array_equal(held_out(gpu), held_out(HOST))


@given(
    data=st.data(),
    rng=rngs,
    loss=st.sampled_from(LOSSES),
    batch=st.integers(2, 20) | st.just(130),
    count=st.integers(1, 4),
    censoring=st.booleans(),
    beta=st.sampled_from([0.0, -0.3, -5.0]),  # below 0, so that these few steps are corrected too
)
def test_minibatch_steps(gpu, place, data, rng, loss, batch, count, censoring, beta):
    table = data.draw(tables(st.just(batch * count), st.integers(1, 20) | st.just(140)))
    width, label = table.shape[1], 1.0 * (np.arange(batch) < rng.integers(1, batch))
    centre = rng.integers(3, size=width) / 2 if isinstance(table, np.ndarray) else None
    columns = centre, rng.normal(size=width), rng.random(width), np.ones(width)
    weight, penalty = rng.random((count, batch)) + 0.1, rng.random((1, width + 1))
    for side in (label > 0, label == 0):  # every batch stands for the same table
        weight[:, side] /= weight[:, side].sum(axis=1, keepdims=True)
    start, moments = rng.normal(size=penalty.shape) / width, []
    for on, rows in ((gpu, place(table)), (CpuBackend(1), table)):
        labels, weights = on.to_device(label), on.to_device(weight)
        sample, schedule = PULabels(labels, weights[0], censoring), Schedule(batch, beta, 0.3, 0.1)
        adam = Adam(on.xp, sample, loss, 0.6, penalty, schedule)
        adam.moments[0] = on.to_device(start)
        for rate in (0.1, 0.05):
            adam.take_steps(Design(on, rows, *columns), labels, weights, rate)
        moments.append(on.to_host(adam.moments))
    assert_allclose(*moments, rtol=1e-7, atol=1e-9)
