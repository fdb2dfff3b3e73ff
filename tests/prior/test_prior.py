import numpy as np
import pytest
import scipy.sparse
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import pufast
from problems import SIX, logistic_problem
from pufast import UPUClassifier, estimate_prior
from pufast._prior import METHODS, km2
from pufast._solvers.design import Design
from pufast.datasets import label_positives
from real_data import load

NAMED = METHODS[1:]
ON_SCORES = ("plateau", "bbe", "dedpul", "elkan-noto")


@pytest.fixture(autouse=True)
def _quick_km2(monkeypatch):
    monkeypatch.setattr(km2, "_MOST_ROWS", (100, 200))


def separated(n=4000, scenario="censoring", seed=0):
    """A prior of 0.5 with 80% of the positives labeled, or with as many drawn apart."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) < n // 2
    s = np.arange(n) < 0.4 * n
    if scenario == "case-control":
        y, s = np.append(y[s], y), np.append(s[s], np.zeros(n, bool))
    return rng.normal(size=(len(y), 2)) + 3.5 * y[:, None], s


@pytest.mark.parametrize("method", ["auto", "bbe", "dedpul", "elkan-noto", "likelihood"])
@pytest.mark.parametrize(("scenario", "hidden"), [("censoring", 1 / 6), ("case-control", 1 / 2)])
def test_finds_the_prior_of_separated_classes(method, scenario, hidden):
    X, s = separated(scenario=scenario)
    X = np.sign(X.sum(axis=1, keepdims=True) - 3.5) if method == "elkan-noto" else X
    result = estimate_prior(X, s, method=method, scenario=scenario, random_state=0)
    assert float(result) == result.prior == pytest.approx(0.5, abs=0.02)
    assert result.n_hidden / (~s).sum() == pytest.approx(hidden, abs=0.02)
    assert result.label_frequency == pytest.approx(s.sum() / (s.sum() + result.n_hidden))
    assert 0.5 < result.interval[1] < result.prior + 0.05
    assert result.interval[0] == pytest.approx(np.mean(s) * (scenario == "censoring"))
    assert "at random" in result.assumption


def test_the_interval_mostly_covers_the_truth():
    def covers(seed):
        rng = np.random.default_rng(seed)
        y = rng.random(1500) < 0.3
        X, s = rng.normal(size=(1500, 2)) + 3 * y[:, None], y & (rng.random(1500) < 0.4)
        low, high = estimate_prior(X, s, random_state=0).interval
        return low < 0.3 < high

    assert np.mean([covers(seed) for seed in range(50)]) >= 0.9


@pytest.mark.parametrize("classifier", SIX)
def test_classifiers_use_the_estimate_and_those_for_biased_labels_say_so(classifier, recwarn):
    X, s = separated(1000)
    result = estimate_prior(X, s, random_state=0)
    assert classifier(random_state=0).fit(X, s).prior_ == result.prior
    warned = any("assumes that positives were labeled at random" in str(w.message) for w in recwarn)
    assert warned == (classifier in SIX[3:])
    assert classifier(prior=result).fit(X, s).prior_ == result.prior


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
def test_groups_keep_a_memorising_model_from_seeing_held_out_rows(cv):
    X, s = (np.repeat(array, 5, axis=0) for array in separated(400))
    X += 1e-5 * np.random.default_rng(0).normal(size=X.shape)  # exact copies need no groups
    options = {"estimator": RandomForestClassifier(10), "method": "elkan-noto", "random_state": 0}
    assert estimate_prior(X, s, **options).label_frequency > 0.95
    grouped = estimate_prior(X, s, cv=cv, groups=np.arange(2000) // 5, **options)
    assert grouped.label_frequency == pytest.approx(0.8, abs=0.05)


def test_a_splitter_need_not_hold_out_every_row():
    cv = ShuffleSplit(2, test_size=0.3, random_state=0)
    assert estimate_prior(*separated(), cv=cv).prior == pytest.approx(0.5, abs=0.03)


def test_folds_that_cannot_work_are_refused():
    X, s = separated(100)
    with pytest.raises(ValueError, match="Split 0 of cv has no labeled row"):
        estimate_prior(X, s, cv=KFold(2))
    with pytest.raises(ValueError, match=r"1 labeled row to train on, but .* at least 2"):
        pufast.UPUClassifier().fit(X, np.arange(100) == 0)
    with pytest.raises(ValueError, match="1 group with labeled rows"):
        estimate_prior(X, s, groups=s)


def test_labels_that_look_like_noise_warn():
    with pytest.warns(UserWarning, match="hardly bounds the prior"):
        estimate_prior(np.random.default_rng(0).normal(size=(3000, 2)), np.arange(3000) % 3 == 0)


@pytest.mark.parametrize("method", NAMED)
@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_every_method_is_near_on_separated_classes_and_serves_a_classifier(method, scenario):
    X, s = separated(scenario=scenario)
    result = estimate_prior(X, s, method=method, scenario=scenario, random_state=0)
    assert result.method == method
    if method == "tice":  # it bounds the label frequency from below
        assert result.interval[0] < 0.5 < result.prior < 0.65
    else:
        assert result.prior == pytest.approx(0.5, abs=0.1)
    assert result.interval[0] < result.prior < result.interval[1]
    model = pufast.UPUClassifier(prior=method, scenario=scenario, random_state=0)
    assert model.fit(X, s).prior_ == result.prior


@pytest.mark.parametrize("method", NAMED)
def test_sparse_rows_and_gaps_read_as_dense_and_filled_ones(method):
    X, s = separated(300)
    X[::7, 0] = np.nan
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    found, expected = (
        estimate_prior(table, s, method=method, random_state=0)
        for table in (scipy.sparse.csr_matrix(X), filled)
    )
    assert [found.prior, *found.interval] == pytest.approx(
        [expected.prior, *expected.interval], abs=1e-4
    )


@pytest.mark.parametrize("method", NAMED)
def test_weights_move_the_estimate_and_their_scale_does_not(method):
    X, s = separated()
    weight = np.where(np.arange(4000) < 2000, 1.0, 3.0)  # the negatives count thrice
    small, large = (
        estimate_prior(X, s, method=method, sample_weight=weight * factor, random_state=0)
        for factor in (2.0**-12, 2.0**12)
    )
    assert small.prior == pytest.approx(0.25, abs=0.05)
    assert [small.prior, *small.interval] == pytest.approx([large.prior, *large.interval])


@pytest.mark.parametrize("method", ["plateau", "bbe", "likelihood"])
def test_copies_within_a_group_do_not_narrow_the_interval(method):
    X, s = separated(600)
    alone = estimate_prior(X, s, method=method, random_state=0)
    X, s, groups = X.repeat(9, axis=0), s.repeat(9), np.arange(600).repeat(9)
    copied = estimate_prior(X, s, method=method, groups=groups, random_state=0)
    margins = [found.interval[1] - found.prior for found in (copied, alone)]
    assert margins[0] == pytest.approx(margins[1], rel=0.3)


@pytest.mark.parametrize("method", ON_SCORES)
def test_scores_may_come_from_any_learner(method):
    X, s = separated(1500)
    X = np.abs(X - 3.5) * np.random.default_rng(1).choice([-1, 1], X.shape)  # no line will do
    for options in ({"model": "rbf"}, {"estimator": RandomForestClassifier(10, max_depth=4)}):
        result = estimate_prior(X, s, method=method, random_state=0, **options)
        assert result.prior == pytest.approx(0.5, abs=0.08)


def test_the_default_needs_neither_a_pure_bin_nor_a_linear_boundary():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40_000, 2)), rng.random(40_000) < 0.3
    overlapping = X + y[:, None], y & (rng.random(40_000) < 0.3)
    inside = (X**2).sum(axis=1) < -2 * np.log(0.7)
    for table, s in (overlapping, (X, inside & (rng.random(40_000) < 0.3))):
        result = estimate_prior(table, s, random_state=0)
        assert result.prior == pytest.approx(0.3, abs=0.04)
        assert 0.3 < result.interval[1] < result.prior + 0.08
        assert estimate_prior(table, s, method="bbe", random_state=0).prior > 0.33


def test_rare_positives_in_a_long_table():
    rng = np.random.default_rng(0)
    y = np.arange(150_000) < 300
    X, s = rng.normal(size=(len(y), 2)) + 5 * y[:, None], np.arange(len(y)) < 100
    assert estimate_prior(X, s, random_state=0).n_hidden == pytest.approx(200, rel=0.15)


@pytest.mark.parametrize("name", ["adult", "skin", "sms_spam"])
def test_the_default_on_real_data(name, data_folder):
    X, y = load(name, data_folder)
    result = estimate_prior(X, label_positives(y, 0.3, random_state=0), random_state=0)
    assert result.prior == pytest.approx(y.mean(), abs=0.03)


def test_the_likelihood_is_at_its_greatest():
    data = logistic_problem(6000)

    def loss(theta):
        g = expit(theta[-1]) * expit(data.X @ theta[:4] + theta[4])
        return -np.log(np.where(data.s, g, 1 - g)).mean()

    c = expit(minimize(loss, np.zeros(6), tol=1e-7).x[-1])
    result = estimate_prior(data.X, data.s, method="likelihood")
    assert result.label_frequency == pytest.approx(c, abs=0.002)
    assert data.prior < result.interval[1] < result.prior + 0.06


def test_km2_finds_the_nearest_distribution():
    x = np.random.default_rng(0).normal(size=(30, 1))
    kernel = np.exp(-((x - x.T) ** 2))
    targets = np.where(x.T > 0.5, -np.arange(1.0, 4)[:, None], 3.0)
    targets /= targets.sum(axis=1, keepdims=True)
    for target, distance in zip(targets, km2.hull_distances(kernel, targets), strict=True):
        best = minimize(
            lambda v, target=target: (v - target) @ kernel @ (v - target),
            np.full(30, 1 / 30),
            bounds=[(0, 1)] * 30,
            constraints={"type": "eq", "fun": lambda v: v.sum() - 1},
            tol=1e-12,
        )
        assert distance == pytest.approx(np.sqrt(best.fun), rel=0.01)


def test_tice_by_hand():
    """Each half has 1,000 rows at x = 1, of which 400 are labeled, and 1,000 at x = 0."""
    rows = np.arange(4000)
    X, s, c = (rows[:, None] < 2000) * 1.0, rows < 800, 0.5
    halves = [(rows[::2], rows[1::2]), (rows[1::2], rows[::2])]
    for _ in range(2):
        c = 0.4 - np.sqrt(c * (1 - c) * 8 / 1000)  # delta is 1 / (1 + 0.004 * 2000)
    result = estimate_prior(X, s, method="tice", cv=halves)
    assert result.label_frequency == pytest.approx(c)
    assert result.interval[0] < 0.5 < result.prior


@pytest.mark.filterwarnings("ignore:The labeled rows look much like")
@pytest.mark.parametrize("method", NAMED)
@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
@pytest.mark.parametrize("X", [np.ones((4, 2)), np.arange(4.0)[:, None], np.eye(4)])
def test_four_rows_give_a_sound_answer(method, scenario, X):
    result = estimate_prior(X, [0, 0, 1, 1], method=method, scenario=scenario, random_state=0)
    assert 0 <= result.interval[0] <= result.prior <= result.interval[1] <= 1
    assert 0 < result.prior < 1
    assert np.ptp(result.interval) > 0.1


@pytest.mark.parametrize(
    ("method", "options", "name"),
    [
        ("km2", {"cv": 3}, "cv"),
        ("km2", {"model": "rbf"}, "model"),
        ("tice", {"standardize": False}, "standardize"),
        ("tice", {"estimator": RandomForestClassifier()}, "estimator"),
        ("likelihood", {"cv": 3}, "cv"),
        ("auto", {"estimator": RandomForestClassifier(3), "model": "rbf"}, "model"),
    ],
)
def test_an_unused_argument_warns(method, options, name):
    with pytest.warns(UserWarning, match=f"^{name} has no effect"):
        estimate_prior(*separated(1000), method=method, random_state=0, **options)


def test_an_estimate_from_the_other_scenario_draws_a_warning():
    data = logistic_problem(400, scenario="case-control")
    model = UPUClassifier(prior=estimate_prior(data.X, data.s), scenario="case-control")
    with pytest.warns(UserWarning, match="estimated with scenario='censoring'"):
        model.fit(data.X, data.s)


def test_tice_splits_nodes_with_few_labeled_rows():
    """The positives are where two columns are both high, and there are only 11 labeled rows."""
    X = np.random.default_rng(0).integers(2, size=(400, 2)).astype(float)
    y = X.all(axis=1)
    s = y & (np.cumsum(y) <= 11)
    result = estimate_prior(X, s, method="tice", random_state=0)
    assert result.interval[0] < y.mean() < result.prior < y.mean() + 0.15


def test_a_very_wide_table_is_judged_on_its_commonest_columns(monkeypatch):
    rng, widths = np.random.default_rng(0), []
    truth = rng.random(4000) < 0.3
    common = rng.random((4000, 40)) < np.where(truth[:, None] == (np.arange(40) < 20), 0.4, 0.1)
    rare = scipy.sparse.csr_matrix((np.ones(4000), (np.arange(4000), np.arange(4000) * 20)))
    X = scipy.sparse.hstack([rare, scipy.sparse.csr_matrix(1.0 * common)], "csr")
    take = Design.take_columns
    monkeypatch.setattr(Design, "take_columns", lambda *a: widths.append(len(a[1])) or take(*a))
    found = estimate_prior(X, truth & (rng.random(4000) < 0.3), random_state=0)
    assert widths == [2**15]
    assert found.prior == pytest.approx(0.3, abs=0.03)
