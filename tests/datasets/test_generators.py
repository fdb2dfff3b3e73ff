import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm, zscore

from pufast.datasets import label_positives, make_two_gaussians


def test_two_gaussians_have_the_stated_distribution():
    X, y, posterior = make_two_gaussians(
        40000, n_features=3, prior=0.3, separation=3, return_posterior=True, random_state=0
    )
    assert y.sum() == 12000
    for label, mean in [(1, 1.5), (0, -1.5)]:
        np.testing.assert_allclose(X[y == label].mean(axis=0), [mean, 0, 0], atol=0.04)
        np.testing.assert_allclose(np.cov(X[y == label].T), np.eye(3), atol=0.05)
    positive, negative = 0.3 * norm.pdf(X[:, 0], 1.5), 0.7 * norm.pdf(X[:, 0], -1.5)
    np.testing.assert_allclose(posterior, positive / (positive + negative))


@given(
    posterior=st.lists(st.sampled_from([0, 1e-200, 0.5, 1]) | st.floats(0, 1), min_size=8),
    fraction=st.floats(0.2, 1),
    power=st.sampled_from([0, 0.5, 1, 10, 1e4]),
    mechanism=st.sampled_from(["posterior", "hardest", "columns"]),
    seed=st.integers(0, 99),
)
def test_the_share_is_exact_whatever_the_weights(posterior, fraction, power, mechanism, seed):
    y = np.arange(len(posterior)) % 4 > 0
    argument = {"columns" if mechanism == "columns" else "posterior": posterior}
    labels, propensity = label_positives(
        y,
        fraction,
        mechanism=mechanism,
        power=power,
        return_propensity=True,
        random_state=seed,
        **argument,
    )
    assert labels.sum() == labels[y].sum() == round(fraction * y.sum())
    assert ((propensity > 0) & (propensity <= 1)).all()
    assert propensity[y].sum() == pytest.approx(labels.sum())


P = np.linspace(0.05, 0.95, 12)
COLUMNS = np.c_[1000 * P, np.arange(12) % 3]


@pytest.mark.parametrize(
    ("options", "weight"),
    [
        ({}, np.ones(12)),
        ({"mechanism": "posterior", "posterior": P}, P),
        ({"mechanism": "posterior", "posterior": P, "power": 10}, P**10),
        ({"mechanism": "hardest", "posterior": P}, 1 - P),
        ({"mechanism": "columns", "columns": COLUMNS}, expit(zscore(COLUMNS).sum(axis=1))),
    ],
)
def test_rows_are_labeled_as_often_as_their_propensity_says(options, weight):
    y = np.r_[1, 1, 0, 0, [1] * 8]
    rng = np.random.default_rng(0)
    _, propensity = label_positives(y, 0.4, return_propensity=True, **options)
    scale = (propensity / weight).max()
    np.testing.assert_allclose(propensity, np.minimum(1, scale * weight))
    draws = [label_positives(y, 0.4, random_state=rng, **options) for _ in range(1000)]
    np.testing.assert_allclose(np.mean(draws, axis=0), y * propensity, atol=0.055)


def test_a_large_power_labels_in_order():
    labels = label_positives(np.ones(12), 0.25, mechanism="hardest", posterior=P, power=1000)
    assert labels.tolist() == [1] * 3 + [0] * 9


def test_the_seed_decides_and_the_coding_of_classes_does_not():
    _, y = make_two_gaussians(random_state=1)
    labels = label_positives(y, 0.3, random_state=2)
    for coded in (2 * y - 1, y == 1, y.tolist(), y.astype(float)):
        np.testing.assert_array_equal(label_positives(coded, 0.3, random_state=2), labels)
    assert (label_positives(y, 0.3, random_state=3) != labels).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["a", "b"]}, "positive class is not known"),
        ({"y": [-1, 0, 1]}, "positive class is not known"),
        ({"y": [1, np.nan]}, "positive class is not known"),
        ({"y": np.ones((2, 2))}, "y has shape"),
        ({"y": [0, 0]}, "0 positives"),
        ({"fraction": 0.01}, "less than one row"),
        ({"fraction": 30}, r"fraction=30 .* \(0, 1\]"),
        ({"mechanism": "scar"}, "Choose one of 'random'"),
        ({"mechanism": "hardest"}, "needs posterior"),
        ({"posterior": P}, "posterior has no effect"),
        ({"power": 2}, "power has no effect"),
        ({"mechanism": "posterior", "posterior": P[1:]}, "11 rows, but y has 12"),
        ({"mechanism": "posterior", "posterior": 2 * P}, "one probability for each row"),
        ({"mechanism": "posterior", "posterior": np.c_[P, P]}, "one probability for each row"),
        ({"mechanism": "columns", "columns": P * np.nan}, "columns contains NaN"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        label_positives(**{"y": np.ones(12), "fraction": 0.5, **arguments})
