"""The ask-and-tell loop."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

import pufast
from problems import CLASSIFIERS, INTERCEPT, SLOPES, logistic_problem, posterior, pu_risks
from pufast import NNPUClassifier, UPUClassifier, classic, pnu
from pufast._data.pu_labels import PULabels
from pufast.active import ActiveLearner
from pufast.active._strategies import STRATEGIES, density
from pufast.active._table import Pool

P, TEST = logistic_problem(600), logistic_problem(4000, seed=9)
SCENARIOS = ["censoring", "case-control"]


def warmed(p=P, estimator=None, X=None, **options):
    estimator = NNPUClassifier(prior=p.prior) if estimator is None else estimator
    learner = ActiveLearner(estimator=estimator, random_state=0, **options)
    return learner.fit(p.X if X is None else X, p.s)


def answer(learner, p, size, rounds=1):
    for _ in range(rounds):
        rows = learner.ask(size)
        learner.tell(rows, p.y[rows])
    return learner


def agreement(learner):
    return np.mean(learner.estimator_.predict(TEST.X) == (posterior(TEST.X) > 0.5))


def few_labels(seed, scenario="censoring"):
    return logistic_problem(1500, seed, scenario, propensity=lambda X: 0.04)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_answers_add_their_supervised_loss_to_the_pu_risk(scenario):
    p, rng = logistic_problem(300, scenario=scenario), np.random.default_rng(0)
    z, weight = rng.normal(size=len(p.s)), rng.integers(1, 4, len(p.s)).astype(float)
    labels = PULabels(p.s.astype(float), weight, scenario == "censoring")
    rows = np.flatnonzero(p.s == 0)[:40]
    pool = Pool(p.X, labels, None, p.prior, np.ones(len(z)))
    at, larger, prior = pool.with_answers(rows, p.y[rows].astype(float))

    c = labels.label_frequency(p.prior)
    added = weight[rows] * (1 - c + c * p.y[rows] * labels.censoring) / c
    supervised = added @ np.logaddexp(0, (1 - 2 * p.y[rows]) * z[rows])
    before = labels.population * sum(pu_risks("logistic", z, p.s, p.prior, scenario, weight))
    after = sum(pu_risks("logistic", z[at], larger.label, prior, scenario, larger.weight))
    assert after == pytest.approx((before + supervised) / (labels.population + added.sum()))
    assert larger.label_frequency(prior) == pytest.approx(c)


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("strategy", ["least-confidence", "largest-loss"])
def test_choosing_the_rows_brings_no_bias(strategy, scenario):
    p = logistic_problem(40_000, scenario=scenario)
    learner = warmed(p, UPUClassifier(prior=p.prior, scenario=scenario), strategy=strategy)
    model = answer(learner, p, 8000).estimator_
    assert_allclose(np.append(model.coef_, model.intercept_), [*SLOPES, INTERCEPT], atol=0.15)
    hidden = model.hidden_positive_proba(p.X[p.s == 0]).sum()
    assert hidden == pytest.approx((p.y - p.s).sum(), rel=0.03)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_nor_where_the_model_learned_a_propensity(scenario):
    p = logistic_problem(20_000, scenario=scenario, propensity=lambda X: expit(2 * X[:, 3]))
    model = pufast.SARPUClassifier(prior=p.prior, scenario=scenario, propensity_features=[3])
    model = answer(warmed(p, model), p, 5000).estimator_
    assert np.abs(model.predict_proba(TEST.X)[:, 1] - posterior(TEST.X)).mean() < 0.02


def test_doubtful_rows_teach_more_than_random_ones_and_those_more_than_none():
    found = []
    for p in map(few_labels, range(8)):
        chosen = (answer(warmed(p, strategy=s), p, 25, 4) for s in ("random", "least-confidence"))
        found.append([agreement(learner) for learner in (warmed(p), *chosen)])
    none, at_random, doubtful = np.mean(found, axis=0)
    assert none + 0.02 < at_random < doubtful - 0.005


@pytest.mark.parametrize(
    "kind", [*CLASSIFIERS, pnu.PNUClassifier, pnu.AUCClassifier, classic.TwoStepClassifier]
)
def test_each_classifier_learns_from_negatives_alone(kind):
    """The last column marks 60 rows that look like positives and are not."""
    X = np.c_[P.X[:, :3], np.zeros(600)]
    marked = np.flatnonzero((P.s == 0) & (posterior(P.X) > 0.5))[:60]
    X[marked, 3] = 1
    learner = warmed(estimator=kind(prior=P.prior), X=X)
    before = learner.estimator_.decision_function(X[marked[40:]]).mean()
    learner.tell(marked[:40], np.zeros(40, bool))
    assert learner.estimator_.decision_function(X[marked[40:]]).mean() < before - 0.02


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_strategy_asks_for_what_it_says(strategy):
    learner, scores = warmed(strategy=strategy, window=2), []
    for _ in range(3):
        scores.append(answer(learner, P, 10).estimator_.decision_function(P.X))
    rows, loss = learner.ask(20), expit(scores)
    still_open = np.setdiff1d(np.flatnonzero(P.s == 0), learner.rows_)
    assert len(set(learner.rows_)) == 30
    assert_array_equal(np.sort(learner.ask(1000)), still_open)
    assert_array_equal(learner.ask(20), rows)
    if strategy == "random":
        assert abs(np.corrcoef(learner.ask(1000), np.arange(len(still_open)))[0, 1]) < 0.15
        return
    if strategy == "variance":  # the warm-up's two fits count too
        loss = np.vstack([warmed(strategy=strategy, window=2)._history.recent, loss])
    scaled = P.X / P.X.std(axis=0)
    squares = ((scaled[:, None] - scaled[P.s == 0]) ** 2).sum(axis=2)
    among = squares[P.s == 0]
    near = np.exp(-squares / np.median(among[among > 0])).mean(axis=1)
    merit = {
        "least-confidence": -abs(loss[-1] - 0.5),
        "uncertainty-density": (0.5 - abs(loss[-1] - 0.5)) * near,
        "variance": loss.var(axis=0),
        "window-variance": loss[-2:].var(axis=0),
        "largest-loss": loss[-1],
    }[strategy]
    assert_allclose(merit[rows], np.sort(merit[still_open])[::-1][:20], rtol=1e-4)


def test_density_is_the_same_for_every_form_of_a_table():
    def of(X, **options):
        return density(X, P.s.astype(float), np.ones(600), NNPUClassifier(**options), 0)

    assert_allclose(of(scipy.sparse.csr_matrix(P.X * [1, 9, 99, 999])), of(P.X), rtol=1e-4)
    assert_allclose(of(P.X.reshape(600, 2, 2)), of(P.X, standardize=False))


def test_ties_are_not_broken_by_position():
    rows = warmed(X=(P.X[:, :1] > 0).astype(float)).ask(50)
    assert rows.max() > 400
    assert (np.diff(rows) < 0).any()


@pytest.mark.parametrize("form", [pd.DataFrame, scipy.sparse.coo_array, np.ndarray.tolist])
def test_every_form_of_a_table_gives_the_same_questions(form):
    expected = answer(warmed(), P, 10, 2).rows_
    assert_array_equal(answer(warmed(X=form(P.X)), P, 10, 2).rows_, expected)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_with_text_and_a_positive_label_that_sorts_first(library):
    frame = pd.DataFrame({"sign": np.where(P.X[:, 0] > 0, "up", "down"), "b": P.X[:, 1]})
    frame.index = frame.index[::-1]
    frame = frame if library == "pandas" else pytest.importorskip("polars").from_pandas(frame)
    options = {"strategy": "uncertainty-density"}
    expected = answer(warmed(X=frame, **options), P, 10, 2)
    model = NNPUClassifier(prior=P.prior, pos_label="fraud")
    learner = ActiveLearner(estimator=model, random_state=0, **options)
    learner.fit(frame, np.where(P.s, "fraud", "unknown"))
    for words in (("fraud", "unknown"), (True, False)):
        rows = learner.ask(10)
        learner.tell(rows, np.where(P.y[rows], *words))
    assert_array_equal(learner.rows_, expected.rows_)
    assert_allclose(learner.estimator_.coef_, -expected.estimator_.coef_)


def test_an_answer_can_be_corrected_or_withheld():
    learner = warmed()
    start, rows = learner.estimator_, learner.ask(3)
    coef = start.coef_.copy()
    learner.tell(rows, [None, np.nan, pd.NA])
    assert_allclose(learner.estimator_.coef_, coef, atol=1e-5)
    assert not set(rows) & set(learner.ask(600))
    learner.tell(rows, [1, 1, 0]).tell(rows[1], False)
    assert_array_equal(learner.answers_, [1, 0, 0])
    assert_array_equal(learner.estimator_.coef_, warmed().tell(rows, [1, 0, 0]).estimator_.coef_)
    assert_array_equal(start.coef_, coef)


def test_the_rows_run_out():
    learner = answer(warmed(), P, 1000)
    assert learner.ask(5).shape == (0,)
    assert agreement(answer(learner, P, 5)) > 0.95


def test_an_estimated_prior_is_kept_and_a_pickle_goes_on():
    learner = ActiveLearner(strategy="variance", random_state=0).fit(P.X, P.s)
    prior, resumed = learner.prior_, pickle.loads(pickle.dumps(learner))
    assert_array_equal(answer(resumed, P, 9, 2).rows_, answer(learner, P, 9, 2).rows_)
    assert learner.prior_ == prior


class Folds(StratifiedKFold):
    """Notes the groups that it is given."""

    seen = None

    def split(self, X, y, groups=None):
        Folds.seen = groups
        return super().split(X, y)


def test_weights_and_groups_follow_their_rows():
    weight, groups = (np.arange(600) % 3).astype(float), np.arange(600) // 6
    model = pufast.WPUClassifier(prior=P.prior, cv=Folds(), estimator=LogisticRegression())
    learner = ActiveLearner(estimator=model, strategy="window-variance", window=2)
    answer(learner.fit(P.X, P.s, weight, groups=groups), P, 50)
    assert weight[learner.rows_].all()
    assert_array_equal(weight, np.arange(600) % 3)
    assert_array_equal(Folds.seen, np.append(groups, groups[learner.rows_]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "entropy"}, "strategy='entropy' is unknown"),
        ({"window": 1}, "at least 2"),
        ({"strategy": "variance", "warm_up": 1}, "warm_up=1 cannot be used"),
        ({"estimator": LogisticRegression()}, "WPUClassifier"),
        ({"estimator": NNPUClassifier}, "an instance"),
        ({"estimator": classic.TwoStepClassifier()}, "estimates none"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        warmed(**options)


def test_bad_calls_lose_nothing():
    with pytest.raises(NotFittedError):
        ActiveLearner().ask()
    learner = warmed()
    with pytest.raises(ValueError, match="needs the losses of two fits"):
        learner.set_params(strategy="variance").ask()
    model, (a, b) = answer(learner.set_params(strategy="random"), P, 5).estimator_, learner.ask(2)
    for rows, answers, message in [
        (P.s == 0, P.y, "flatnonzero"),
        ([1.5], [1], "positions in X"),
        ([-1], [1], "counted from 0"),
        ([600], [1], "X has 600 rows"),
        ([P.s.argmax()], [0], "known positive in y already"),
        ([a, a], [0, 1], "twice"),
        ([a, b], [1], "one for each"),
        ([a, b], [1, 0.5], "holds 0.5"),
        ([a, b], ["yes", "no"], "holds 'yes'"),
    ]:
        with pytest.raises(ValueError, match=message):
            learner.tell(rows, answers)
    model.alpha = -1
    with pytest.raises(ValueError, match="alpha"):
        learner.tell([a], [1])
    assert learner.estimator_ is model
    assert_array_equal(learner.ask(2), [a, b])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("model", ["linear", "forest"])
def test_answers_refute_an_estimated_prior_but_not_a_given_one(model):
    """Even the likeliest rows are mostly negative, which the labels cannot show."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    truth = rng.random(6000) < 0.25 * (X[:, 0] > 0.3)
    y = truth & (rng.random(6000) < 0.4)
    found = []
    for prior in ("auto", 0.4):
        estimator = pufast.NNPUClassifier(prior=prior, model=model)
        learner = ActiveLearner(estimator=estimator, strategy="largest-loss", random_state=0)
        assert learner.fit(X, y).prior_ > 0.3
        rows = learner.ask(200)
        found.append(learner.tell(rows, truth[rows]).prior_)
    assert found == [pytest.approx(truth.mean(), rel=0.3), 0.4]
