import pickle

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from problems import logistic_problem
from pufast import UPUClassifier, metrics

DATA = logistic_problem(3000)
WORDS = np.where(DATA.s, "fraud", "unknown")
FOLDS = KFold(2)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "f1", "lee_liu"])
@pytest.mark.parametrize("kind", ["ours", "pipeline", "scores", "probabilities"])
def test_a_label_that_sorts_first_scores_as_one_and_zero_do(metric, kind):
    def scores(y, label):
        ours = UPUClassifier(prior=DATA.prior, pos_label=label)
        model, named = {
            "ours": (ours, None),
            "pipeline": (make_pipeline(StandardScaler(), ours), None),
            "scores": (LogisticRegression(), label),
            "probabilities": (GaussianNB(), label),
        }[kind]
        prior = None if metric == "lee_liu" else DATA.prior
        scorer = metrics.make_scorer(metric, prior=prior, pos_label=named)
        return cross_val_score(
            model, DATA.X, y, scoring=pickle.loads(pickle.dumps(scorer)), cv=FOLDS
        )

    expected = scores(DATA.s, None)
    assert scores(WORDS, "fraud") == pytest.approx(expected, rel=1e-3)
    assert expected.min() > (0.85 if metric == "roc_auc" else 0)


def test_a_search_over_the_prior_does_not_grade_itself():
    scorer = metrics.make_scorer("accuracy", prior=DATA.prior)
    grid = {"prior": [0.22, DATA.prior, 0.7]}
    search = GridSearchCV(UPUClassifier(), grid, scoring=scorer, cv=3).fit(DATA.X, DATA.s)
    assert search.best_params_ == {"prior": DATA.prior}
    with pytest.raises(ValueError, match="needs a prior"):
        metrics.make_scorer("accuracy")
    with pytest.warns(UserWarning, match="prior has no effect"):
        metrics.make_scorer("recall", prior=0.3)


def test_weights_and_propensities_are_routed_to_each_fold():
    weight, e = np.random.default_rng(0).uniform(0.1, 1, (2, len(DATA.s)))
    train, test = next(FOLDS.split(DATA.X))
    model = UPUClassifier(prior=DATA.prior)
    called = sklearn.clone(model).fit(DATA.X[train], DATA.s[train]).predict(DATA.X[test])
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_val_score(
            model.set_fit_request(sample_weight=False),
            DATA.X,
            DATA.s,
            scoring=metrics.make_scorer("recall"),
            cv=FOLDS,
            params={"sample_weight": weight, "propensity": e},
        )
    assert found[0] == metrics.recall_score(
        DATA.s[test], called, sample_weight=weight[test], propensity=e[test]
    )


def test_a_weighted_search_with_several_scorers():
    scoring = {name: metrics.make_scorer(name, prior=DATA.prior) for name in ("f1", "roc_auc")}
    search = GridSearchCV(
        UPUClassifier(prior=DATA.prior), {"alpha": [0.01, 0.1]}, scoring=scoring, refit="f1", cv=2
    )
    assert search.fit(DATA.X, DATA.s, sample_weight=np.full(len(DATA.s), 2)).best_score_ > 0.7


def test_the_scenario_is_the_classifiers_own_unless_it_is_given():
    data = logistic_problem(600, scenario="case-control")
    ours = UPUClassifier(prior=data.prior, scenario="case-control")
    model = make_pipeline(StandardScaler(), ours).fit(data.X, data.s)
    for given, meant in ((None, "case-control"), ("censoring", "censoring")):
        expected = metrics.lee_liu_score(data.s, model.predict(data.X), scenario=meant)
        assert metrics.make_scorer("lee_liu", scenario=given)(model, data.X, data.s) == expected
