"""The parts that the test's level rests on. Every top set here sits exactly at the bound."""

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.model_selection import ShuffleSplit

from pufast._backend import select_backend
from pufast._data.pu_labels import PULabels
from pufast._fit.context import read_context
from pufast._fit.options import FitOptions
from pufast.diagnostics._labeling_bound import TopSets
from pufast.diagnostics._labeling_scores import nonlinear_scores, own_scores, stages

PRIOR = 0.3


def top_sets(s, score, weight=None, groups=None, censoring=True):
    labels = PULabels(s.astype(float), weight, censoring)
    return TopSets.count(labels, [score], np.zeros(len(s), int), groups)


def draw(rng, design):
    y = rng.random(1500) < PRIOR
    s = y & (rng.random(len(y)) < (0.8 if design == "most labeled" else 0.3))
    score = y + rng.random(len(y))
    if design == "case-control":
        s = np.arange(len(y)) < 400
        return top_sets(s, (y | s) + rng.random(len(y)), censoring=False)
    if design in ("groups", "groups ignored"):
        rows = np.repeat(np.arange(600), rng.integers(1, 10, 600))
        return top_sets(s[rows], score[rows], groups=rows if design == "groups" else None)
    if design == "weights":
        kept = s | (rng.random(len(y)) < 0.2)
        return top_sets(s[kept], score[kept], weight=5.0 - 4 * s[kept])
    return top_sets(s, score)


def rejection_rate(design, level):
    rng = np.random.default_rng(0)
    p_values = [draw(rng, design).p_value(PRIOR, exact_frequency=False) for _ in range(400)]
    return np.mean(np.array(p_values) < level)


@pytest.mark.parametrize("design", ["plain", "most labeled", "case-control", "groups", "weights"])
def test_the_level_holds(design):
    assert 0 < rejection_rate(design, 0.05) <= 0.05


def test_copies_need_their_groups():
    assert rejection_rate("groups ignored", 0.05) > 0.2


def test_with_a_known_frequency_each_set_has_a_binomial_tail():
    rng = np.random.default_rng(0)
    score = rng.random(1000)
    s = rng.random(1000) < 0.6 * score**3
    sets = top_sets(s, score)
    sizes = sets.rows[:, :2].sum(axis=1).astype(int)
    labeled = np.cumsum(s[np.argsort(-score)])[sizes - 1]
    expected = np.where(labeled > 0.3 * sizes, binom.sf(labeled - 1, sizes, 0.3), 1)
    assert sets.p_values(s.mean() / 0.3, exact_frequency=True) == pytest.approx(expected, rel=1e-9)
    assert expected.min() < 1e-3


@pytest.mark.parametrize("cv", [4, ShuffleSplit(4, test_size=0.3, random_state=0)])
def test_no_score_depends_on_its_own_fold_or_a_later_one(cv):
    rng = np.random.default_rng(0)
    X, s = rng.normal(size=(600, 40)), (rng.random(600) < 0.3).astype(int)

    def context(labels):
        options = FitOptions.check(model="linear", cv=cv, random_state=0)
        return read_context(select_backend("cpu", 1), options, X, labels, None, None)

    plan = stages(context(s), context(s).labels)
    assert list(plan.training)[-3:] == [1, 2, 3]
    contexts = context(s), context(np.where(plan.fold >= 2, 1 - s, s))
    scores = [[own_scores(t, plan), *nonlinear_scores(t, t.labels, plan)] for t in contexts]
    for before, after in zip(*scores, strict=True):
        assert before[plan.fold <= 2] == pytest.approx(after[plan.fold <= 2], abs=1e-9)
        assert np.abs(before - after)[plan.fold == 3].max() > 0.1
