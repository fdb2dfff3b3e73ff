import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from problems import SIX, logistic_problem
from pufast import PGPUClassifier, SARPUClassifier, UPUClassifier, WPUClassifier
from pufast.diagnostics import sweep_prior


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_matches_separate_fits(scenario):
    data, priors = logistic_problem(600, scenario=scenario), [0.25, 0.35, 0.5]
    X, s = data.X, data.s
    sweep = sweep_prior(UPUClassifier(prior=0.35, scenario=scenario), X, s, [0.5, 0.25], top=20)
    fits = [UPUClassifier(prior=prior, scenario=scenario).fit(X, s) for prior in priors]
    p = np.array([fit.predict_proba(X)[:, 1] for fit in fits])
    called, population = p > 0.5, (s == 0) | (scenario == "censoring")
    tops = [set(np.argsort(-row[s == 0])[:20]) for row in p]
    assert (sweep.priors.tolist(), sweep.reference) == (priors, 0.35)
    assert_allclose(sweep.n_hidden, np.multiply(priors, population.sum()) - s[population].sum())
    assert_allclose(sweep.share_positive, called[:, population].mean(axis=1))
    assert_allclose(sweep.agreement, (called == called[1])[:, s == 0].mean(axis=1))
    assert_allclose(sweep.top_agreement, [len(top & tops[1]) / 20 for top in tops])
    assert_allclose([sweep.lowest_probability, sweep.highest_probability], [p.min(0), p.max(0)])
    assert_array_equal(sweep.stable, called.all(axis=0) | ~called.any(axis=0))
    assert 0.5 < sweep.share_stable == sweep.stable[s == 0].mean() < 1
    assert repr(sweep).splitlines()[2].endswith("100.0%  (reference)")


@pytest.mark.parametrize("classifier", SIX)
def test_the_default_range_surrounds_the_reference_above_the_labeled_share(classifier):
    data = logistic_problem(400)
    sweep = sweep_prior(classifier(label_frequency=0.4), data.X, data.s)
    assert len(sweep.priors) == 7
    assert sweep.priors[3] == sweep.reference == pytest.approx(data.s.mean() / 0.4)
    assert data.s.mean() < sweep.priors[0] < sweep.priors[-1] < 1
    assert sweep.share_positive[0] < sweep.share_positive[3] < sweep.share_positive[-1]


def test_a_fitted_estimator_gives_the_reference_and_is_left_alone():
    data = logistic_problem(600)
    model = WPUClassifier().fit(data.X, data.s)
    coef = model.coef_.copy()
    assert sweep_prior(model, data.X, data.s).reference == model.prior_
    assert (model.prior, model.random_state) == ("auto", None)
    assert_array_equal(model.coef_, coef)


def test_pipelines_weights_and_a_positive_label_that_sorts_first():
    data, weight = logistic_problem(300), np.arange(300) % 3
    plain = sweep_prior(UPUClassifier(prior=0.4), data.X.repeat(weight, 0), data.s.repeat(weight))
    model = make_pipeline(StandardScaler(), UPUClassifier(prior=0.4, pos_label="fraud"))
    named = sweep_prior(model, data.X, np.where(data.s, "fraud", "unknown"), sample_weight=weight)
    for field in ("priors", "n_hidden", "share_positive", "agreement", "share_stable"):
        assert_allclose(getattr(named, field), getattr(plain, field))
    assert_allclose(named.lowest_probability.repeat(weight), plain.lowest_probability, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "priors", "message"),
    [
        (LogisticRegression(), None, "has no prior to sweep"),
        (PGPUClassifier(boundary=-0.8), None, "uses no prior"),
        (UPUClassifier(prior=0.4), 0.3, "Give a list"),
        (UPUClassifier(prior=0.4), [0.3, 1.2], "priors=1.2 cannot be used"),
        (UPUClassifier(prior=0.4), [0.01], "below the labeled share"),
    ],
)
def test_what_cannot_be_swept_is_refused(model, priors, message):
    data = logistic_problem(300)
    with pytest.raises(ValueError, match=message):
        sweep_prior(model, data.X, data.s, priors)


def test_under_a_learned_propensity_the_top_is_that_of_the_hidden_chance():
    data = logistic_problem(1500, propensity=lambda X: np.where(X[:, 3] > 0, 0.9, 0.1))
    X, s, priors = data.X, data.s, [0.35, 0.5]

    def pipeline(prior):
        return make_pipeline(
            StandardScaler(), SARPUClassifier(prior=prior, propensity_features=[3])
        )

    tops = []
    for fit in (pipeline(prior).fit(X, s) for prior in priors):
        tops.append(np.argsort(-fit[-1].hidden_positive_proba(fit[0].transform(X[s == 0])))[:100])
    sweep = sweep_prior(pipeline(priors[0]), X, s, priors, top=100)
    assert sweep.top_agreement[1] == np.isin(*tops).mean() < 1


def test_an_interval_that_reaches_zero_and_one_can_be_swept():
    data = logistic_problem(300, scenario="case-control")
    model = UPUClassifier(prior=0.4, scenario="case-control")
    sweep = sweep_prior(model, data.X, data.s, (0.0, 1.0))
    assert_allclose(sweep.n_hidden[[0, -1]], [0.5, 0.99 * (data.s == 0).sum()])
