"""PU-SMI against its true value, and the level and power of its test."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.special import expit

from problems import logistic_problem, posterior
from pufast.smi import estimate_smi, independence_test, rank_features

SCENARIOS = ["censoring", "case-control"]
SMALL = {"n_components": 16, "random_state": 0}


def true_smi(p):
    """From each row's P(y=1 | x)."""
    return p.var() / (2 * p.mean() * (1 - p.mean()))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_estimate_is_near_the_truth(scenario):
    data = logistic_problem(6000, 0, scenario)
    options = {"prior": data.prior, "scenario": scenario, "n_components": 64, "random_state": 0}
    expected = true_smi(posterior(logistic_problem(50_000).X))
    assert estimate_smi(data.X, data.s, **options) == pytest.approx(expected, abs=0.025)
    assert estimate_smi(data.X[:, 3:], data.s, **options) < 0.003


def test_copies_in_a_group_carry_no_information():
    X, s = np.random.default_rng(0).normal(size=(100, 30)).repeat(8, 0), np.arange(800) < 160
    X += 1e-5 * np.random.default_rng(1).normal(size=X.shape)  # exact copies need no groups
    options = {"prior": 0.3, "model": "linear", "random_state": 0}
    grouped = estimate_smi(X, s, groups=np.arange(800) // 8, **options)
    assert grouped < estimate_smi(X, s, **options) / 4


@pytest.mark.parametrize("copies", ["none", "groups", "weights"])
def test_the_level_is_kept(copies):
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(150):
        X, s, given = rng.normal(size=(40, 3)), np.arange(40) < 10, {}
        if copies == "groups":
            X, s, given = X.repeat(4, 0), s.repeat(4), {"groups": np.arange(160) // 4}
        elif copies == "weights":
            cells, counts = np.unique(
                np.column_stack([X[:, :2] > 0, s]), axis=0, return_counts=True
            )
            X, s, given = cells[:, :2], cells[:, 2], {"sample_weight": counts}
        result = independence_test(X, s, n_permutations=9, **given, **SMALL | {"random_state": rng})
        rejected += result.p_value <= 0.2
    assert 15 <= rejected <= 44  # 30 are expected, and fewer where there are ties


def test_the_kernel_sees_what_the_means_do_not():
    X = np.random.default_rng(0).normal(size=(200, 2))
    X = np.vstack([X, -X])
    s = ((X**2).sum(axis=1) < 1) & (np.arange(400) % 2 == 0)
    assert independence_test(X, s, n_permutations=99, **SMALL).p_value == 0.01
    assert independence_test(X, s, n_permutations=99, model="linear").p_value == 1


def test_wide_and_constant_tables():
    data = logistic_problem(300)
    wide = scipy.sparse.hstack([data.X, scipy.sparse.csr_matrix((300, 20_000))], "csr")
    assert independence_test(wide, data.s, n_permutations=19, model="linear").p_value == 0.05
    options = {"prior": 0.4, "model": "linear", "random_state": 0}
    expected = estimate_smi(data.X, data.s, **options)
    assert estimate_smi(wide, data.s, **options) == pytest.approx(expected, abs=1e-5)
    flat = np.zeros((300, 2))
    assert independence_test(flat, data.s, n_permutations=19).p_value == 1
    assert_allclose(rank_features(flat, data.s, prior=0.4).scores, 0, atol=1e-12)
    assert estimate_smi(flat, data.s, prior=0.4) == pytest.approx(0)


def test_columns_of_any_shape_are_ranked_by_their_smi():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.4
    ward, bent = rng.random(20_000) < np.where(y, 0.7, 0.3), rng.normal(0, np.where(y, 0.25, 1))
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=20_000),
            "ward": np.where(ward, "east", "west"),
            "bent": bent,
            "gaps": np.where(
                rng.random(20_000) < np.where(y, 0.4, 0.2), np.nan, rng.random(20_000)
            ),
            "town": rng.integers(200, size=20_000).astype(str),
        }
    )
    ranking = rank_features(frame, y & (rng.random(20_000) < 0.4), prior=0.4, random_state=0)
    assert ranking.columns[:3] == ("bent", "ward", "gaps")
    expected = [
        0,
        true_smi(np.where(ward, 0.28 / 0.46, 0.12 / 0.54)),
        true_smi(expit(np.log(0.4 * 4 / 0.6) - 7.5 * bent**2)),
    ]
    assert_allclose(ranking.scores[:3], expected, atol=0.012)
    assert ranking.scores[4] < 0.002


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_ranking_takes_sparse_blocks_and_repeats_alike(scenario, monkeypatch):
    data = logistic_problem(300)
    X, weight = data.X * (data.X > -0.5), np.arange(300) % 3

    def scores(X, rows, sample_weight=None):
        cv = [(np.flatnonzero(rows % 2 == k), np.flatnonzero(rows % 2 != k)) for k in (0, 1)]
        options = {"prior": 0.4, "scenario": scenario, "cv": cv, "sample_weight": sample_weight}
        return rank_features(X[rows], data.s[rows], **options).scores

    expected = scores(X, np.arange(300).repeat(weight))
    monkeypatch.setattr("pufast.smi._ranking._BLOCK_ENTRIES", 300)
    assert_allclose(scores(scipy.sparse.csr_matrix(X), np.arange(300), weight), expected)


def test_bad_input():
    data = logistic_problem(100)
    with pytest.raises(TypeError, match="independence_test takes no 'prior'"):
        independence_test(data.X, data.s, prior=0.4)
    with pytest.raises(ValueError, match="can only count their repeats"):
        independence_test(data.X, data.s, sample_weight=1.5)
    with pytest.raises(ValueError, match="Give more groups"):
        independence_test(data.X, data.s, groups=np.zeros(100))
    with pytest.raises(ValueError, match="has no model='trees'"):
        estimate_smi(data.X, data.s, model="trees")
    with pytest.raises(ValueError, match="infinity"):
        rank_features(data.X * np.inf, data.s, prior=0.4)
