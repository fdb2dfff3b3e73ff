import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, RepeatedKFold, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier

from problems import SIX, logistic_problem
from pufast import PUSBClassifier, UPUClassifier, WPUClassifier
from pufast._review import out_of_fold as _out_of_fold
from pufast._review.out_of_fold import out_of_fold
from pufast._utils.progress import reported_to

DATA = logistic_problem(1500)


@pytest.mark.parametrize("classifier", SIX)
def test_hidden_positives_come_first(classifier):
    y = np.where(DATA.s, "fraud", "unknown")
    model = classifier(prior=DATA.prior, pos_label="fraud", cv=3, random_state=0)
    steps = []
    with reported_to(steps.append):
        held = out_of_fold(model, pd.DataFrame(DATA.X), y)
    assert steps == [f"{done} of 3 folds done" for done in (1, 2, 3)]
    assert sorted(held.order()) == np.flatnonzero(DATA.s == 0).tolist()
    assert DATA.y[held.order()[:100]].mean() > 0.8
    assert (held.predicted == DATA.y).mean() > 0.8
    assert (held.hidden is not None) == model.fit(DATA.X, y).calibrated_
    if held.hidden is not None:
        count = held.hidden[~held.labeled].sum()
        assert count == pytest.approx((DATA.y - DATA.s).sum(), rel=0.15)


def test_a_model_that_memorises_gains_nothing_from_a_groups_other_rows():
    rng = np.random.default_rng(0)
    X, s, groups = rng.normal(size=(200, 3)), rng.random(200) < 0.3, np.arange(200).repeat(4)
    X = X[groups] + 1e-5 * rng.normal(size=(800, 3))  # exact copies need no groups
    model = WPUClassifier(prior=0.5, weighted=False, estimator=KNeighborsClassifier(3))
    areas = [
        roc_auc_score(s[groups], out_of_fold(model, X, s[groups], groups=given).score)
        for given in (groups, None)
    ]
    assert areas[0] < 0.65 < 0.9 < areas[1]


def test_the_prior_is_settled_once(monkeypatch):
    priors, fit_fold = [], _out_of_fold._fit_fold

    def recording(*arguments):
        fit = fit_fold(*arguments)
        priors.append(fit.prior_)
        return fit

    monkeypatch.setattr(_out_of_fold, "_fit_fold", recording)
    model = UPUClassifier(random_state=0)
    held = out_of_fold(model, DATA.X, DATA.s)
    assert set(priors) == {held.prior} == {model.fit(DATA.X, DATA.s).prior_}
    assert held.estimate.interval[0] < held.prior < held.estimate.interval[1]
    assert out_of_fold(UPUClassifier(label_frequency=0.4), DATA.X, DATA.s).estimate is None


def test_uncalibrated_folds_are_put_on_one_scale():
    class Erratic(PUSBClassifier):
        def fit(self, X, y):
            self.stretch = 100 if len(y) < 1000 else 1
            return super().fit(X, y)

        def decision_function(self, X):
            return self.stretch * super().decision_function(X)

    first = np.arange(1500) < 700
    held = out_of_fold(Erratic(prior=DATA.prior, cv=PredefinedSplit(first)), DATA.X, DATA.s)
    assert 0.3 < first[held.order()[:100]].mean() < 0.65


@pytest.mark.filterwarnings("ignore:.*one class only")
def test_three_positives_are_enough_even_at_the_lowest_prior():
    s = np.isin(np.arange(1500), np.flatnonzero(DATA.s)[:3])
    X, model = scipy.sparse.coo_matrix(DATA.X), UPUClassifier(prior=3 / 1500)
    assert np.isfinite(out_of_fold(model, X, s).hidden).all()
    with pytest.raises(ValueError, match=r"at least 3 groups with labeled rows.*has 1"):
        out_of_fold(model, X, s, groups=np.where(s, -1, np.arange(1500)))


def test_splitters_that_repeat_or_skip_rows():
    def hidden(cv):
        model = UPUClassifier(prior=DATA.prior, cv=cv, random_state=0)
        return out_of_fold(model, DATA.X, DATA.s).hidden

    plain = hidden(5)
    assert np.abs(hidden(RepeatedKFold(n_repeats=2, random_state=0)) - plain).mean() < 0.03
    with pytest.warns(UserWarning, match="never holds some rows out"):
        assert (hidden(ShuffleSplit(2, random_state=0)) == plain).all()


def test_a_warning_of_every_fold_is_raised_once():
    with pytest.warns(UserWarning, match="did not converge") as caught:
        out_of_fold(UPUClassifier(prior=0.4, max_iter=1), DATA.X, DATA.s)
    assert len(caught) == len({str(warning.message) for warning in caught})
