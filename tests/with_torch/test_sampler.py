import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from strategies import rngs

torch = pytest.importorskip("torch", reason="pufast.torch needs PyTorch")
pt = pytest.importorskip("pufast.torch")


@given(st.integers(1, 60), st.integers(1, 300), st.integers(2, 80), rngs)
def test_each_batch_has_both_sides_and_an_epoch_every_unlabeled_row(labeled, unlabeled, size, rng):
    y = rng.permutation(np.repeat([1, 0], [labeled, unlabeled]))
    sampler = pt.PUBatchSampler(y, size, random_state=rng)
    batches = list(sampler)
    assert len(batches) == len(sampler)
    assert sampler.labeled_share == pytest.approx(y.mean())
    for rows in batches:
        assert max(1, min(labeled, size // 4)) <= y[rows].sum() < len(rows) <= size
    assert set(np.flatnonzero(y == 0)) <= set(np.concatenate(batches))


def test_the_seed_fixes_the_epochs_and_they_differ():
    y = torch.arange(200) < 20
    first, second = (pt.PUBatchSampler(y, 16, random_state=3) for _ in range(2))
    len(second)
    epochs = [list(first), list(first)]
    assert epochs == [list(second), list(second)]
    assert epochs[0] != epochs[1]


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_the_batches_risks_average_to_the_weighted_tables(scenario):
    rng = np.random.default_rng(0)
    y, weight = np.arange(4000) < 30, rng.integers(4, size=4000) ** 2
    z = torch.tensor(rng.normal(size=4000) + 8 * y + weight / 3 - 4)
    sampler = pt.PUBatchSampler(y, 64, sample_weight=weight, random_state=0)
    rows = torch.utils.data.TensorDataset(z, torch.tensor(y))
    loader = torch.utils.data.DataLoader(rows, batch_sampler=sampler)
    criterion = pt.UPULoss(0.01, scenario=scenario, labeled_share=sampler.labeled_share)
    mean = np.mean([criterion(*batch).item() for _ in range(3) for batch in loader])
    whole = pt.UPULoss(0.01, scenario=scenario)(z, y, weight).item()
    assert mean == pytest.approx(whole, rel=0.02)
    assert weight[np.concatenate(list(sampler))].all()
