"""The arguments that these classifiers share with all the others."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from problems import logistic_problem, posterior
from pufast import classic, pnu

ALL = [getattr(module, name) for module in (classic, pnu) for name in module.__all__]
WITH_TREES = [classic.WeightedLogisticClassifier, classic.TwoStepClassifier, pnu.PNUClassifier]
QUICK = {
    classic.BaggingPUClassifier: {"n_estimators": 5},
    classic.BiasedSVMClassifier: {"cost": 1},
    classic.CentroidClassifier: {"loss": "squared"},
    classic.WeightedLogisticClassifier: {"cv": 2},
}


# The checks fit on noise, with labels such as 1 and 2, which rightly draws our warnings.
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([classifier(**QUICK.get(classifier, {})) for classifier in ALL])
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classifier", ALL)
@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_with_a_prior_it_comes_near_the_best_accuracy(classifier, scenario):
    data, new = logistic_problem(3000, 1, scenario), logistic_problem(4000, 2)
    model = classifier(prior=data.prior, scenario=scenario, random_state=0).fit(data.X, data.s)
    best = np.mean((posterior(new.X) > 0.5) == new.y)
    assert np.mean(model.predict(new.X) == new.y) > best - 0.02


def ring():
    """A frame in which the class is a ring in one ward, and never found in the other."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1200, 2)), columns=["a", "b"])
    frame["ward"] = rng.choice(["east", "west"], 1200, p=[0.8, 0.2])
    y = ((frame.a**2 + frame.b**2 < 1.5) & (frame.ward == "east")).to_numpy()
    frame.loc[0, "a"] = np.nan
    return frame, y & (rng.random(1200) < 0.5), y


@pytest.mark.parametrize("classifier", ALL)
def test_the_kernel_model_learns_a_ring_from_a_frame_with_groups(classifier):
    frame, s, y = ring()
    model = classifier(prior=y.mean(), model="rbf", gamma=0.5, n_components=40, random_state=0)
    assert np.mean(model.fit(frame, s, groups=np.arange(1200) // 4).predict(frame) == y) > 0.9


@pytest.mark.parametrize("classifier", ALL)
def test_trees_learn_it_or_are_refused(classifier):
    pytest.importorskip("lightgbm")
    frame, s, y = ring()
    model = classifier(prior=y.mean(), model="trees", cv=3, random_state=0)
    if classifier in WITH_TREES:
        assert np.mean(model.fit(frame, s).predict(frame) == y) > 0.9
    else:
        with pytest.raises(ValueError, match="has no model='trees'"):
            model.fit(frame, s)


def test_trees_choose_their_cost_and_their_eta():
    pytest.importorskip("lightgbm")
    frame, s, y = ring()
    options = {"model": "trees", "cv": 2, "random_state": 0}
    weighted = classic.WeightedLogisticClassifier(**options).fit(frame, s)
    mixed = pnu.PNUClassifier(prior=y.mean(), **options)
    mixed.fit(frame, s, known_negative=~y & (np.arange(1200) < 600))
    assert mixed.eta_ < 1
    assert min(np.mean(model.predict(frame) == y) for model in (weighted, mixed)) > 0.9
    with pytest.raises(ValueError, match="no eta below 0"):
        mixed.set_params(eta=-0.5).fit(frame, s)
