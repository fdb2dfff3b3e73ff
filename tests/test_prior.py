import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import pufast
from problems import SIX
from pufast import estimate_prior


def separated(n=4000, scenario="censoring", seed=0):
    """A prior of 0.5 with 80% of the positives labeled, or with as many drawn apart."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) < n // 2
    s = np.arange(n) < 0.4 * n
    if scenario == "case-control":
        y, s = np.append(y[s], y), np.append(s[s], np.zeros(n, bool))
    return rng.normal(size=(len(y), 2)) + 3.5 * y[:, None], s


@pytest.mark.parametrize("method", ["auto", "elkan-noto"])
@pytest.mark.parametrize(("scenario", "hidden"), [("censoring", 1 / 6), ("case-control", 1 / 2)])
def test_finds_the_prior_of_separated_classes(method, scenario, hidden):
    X, s = separated(scenario=scenario)
    X = np.sign(X.sum(axis=1, keepdims=True) - 3.5) if method == "elkan-noto" else X
    result = estimate_prior(X, s, method=method, scenario=scenario, random_state=0)
    assert float(result) == result.prior == pytest.approx(0.5, abs=0.02)
    assert result.n_hidden / (~s).sum() == pytest.approx(hidden, abs=0.02)
    assert result.label_frequency == pytest.approx(s.sum() / (s.sum() + result.n_hidden))
    assert result.interval[0] < 0.5 < result.interval[1] < result.interval[0] + 0.1
    assert "at random" in result.assumption


def test_the_interval_mostly_covers_the_truth():
    def covers(seed):
        rng = np.random.default_rng(seed)
        y = rng.random(1500) < 0.3
        X, s = rng.normal(size=(1500, 2)) + 3 * y[:, None], y & (rng.random(1500) < 0.4)
        low, high = estimate_prior(X, s, random_state=0).interval
        return low < 0.3 < high

    assert np.mean([covers(seed) for seed in range(100)]) >= 0.9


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
