"""WPU and PGPU around scikit-learn classifiers."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from problems import logistic_problem
from pufast import PGPUClassifier, WPUClassifier

DATA, NEW = logistic_problem(1500), logistic_problem(2000, seed=1)
pytestmark = pytest.mark.parametrize("classifier", [WPUClassifier, PGPUClassifier])


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        RandomForestClassifier(20, min_samples_leaf=10),
        LinearSVC(),  # has no probabilities
        KNeighborsClassifier(30),  # takes no weights
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(StandardScaler(), LinearSVC()),
    ],
)
def test_any_classifier_finds_the_hidden_positives(classifier, estimator):
    model = classifier(prior=DATA.prior, estimator=estimator, pos_label="fraud", random_state=0)
    model.fit(DATA.X, np.where(DATA.s, "fraud", "unknown"))
    assert np.mean((model.predict(NEW.X) == "fraud") == NEW.y) > 0.75  # the best is 0.83
    assert model.estimator_.classes_.tolist() == [0, 1]
    assert not hasattr(estimator, "classes_")


def test_the_seed_reaches_an_unseeded_estimator(classifier):
    model = classifier(prior=0.4, estimator=RandomForestClassifier(5, max_depth=4), random_state=0)
    assert_array_equal(*(model.fit(DATA.X, DATA.s).predict_proba(NEW.X) for _ in range(2)))


def test_a_pipeline_can_pick_columns_by_name(classifier):
    picker = make_column_transformer((StandardScaler(), ["a", "b", "c"]))
    frame = pd.DataFrame(DATA.X, columns=list("abcd"))
    model = classifier(
        prior=0.4, estimator=make_pipeline(picker, LogisticRegression()), random_state=0
    )
    assert np.mean(model.fit(frame, DATA.s).predict(frame) == DATA.y) > 0.8


def test_missing_values_are_filled_only_for_an_estimator_that_refuses_them(classifier):
    """The only signal here is in which values are missing."""
    X = np.where(DATA.y, np.nan, DATA.X[:, 3])[:, None]
    trees = HistGradientBoostingClassifier(max_iter=30, max_depth=2)
    model = classifier(prior=DATA.y.mean(), estimator=trees, random_state=0).fit(X, DATA.s)
    assert np.mean(model.predict(X) == DATA.y) > 0.99
    gaps = scipy.sparse.csr_matrix(np.where(DATA.X > 2.5, np.nan, DATA.X))
    model.set_params(estimator=LogisticRegression()).fit(gaps, DATA.s)
    assert np.mean(model.predict(gaps) == DATA.y) > 0.8


def test_a_pipeline_sees_the_gaps_that_it_fills_itself(classifier):
    pipeline = make_pipeline(SimpleImputer(add_indicator=True), LogisticRegression())
    X = np.where(DATA.y, np.nan, DATA.X[:, 3])[:, None]
    with config_context(enable_metadata_routing=True):
        model = classifier(prior=DATA.y.mean(), estimator=pipeline, random_state=0).fit(X, DATA.s)
    assert np.mean(model.predict(X) == DATA.y) > 0.99


def test_text_columns_reach_the_estimator_untouched(classifier):
    frame = pd.DataFrame({"town": np.where(DATA.y, "Oslo", "Bern"), "noise": DATA.X[:, 3]})
    encoder = make_column_transformer((OneHotEncoder(), ["town"]))
    options = {"kmm": False} if classifier is PGPUClassifier else {}
    model = classifier(prior=DATA.y.mean(), estimator=make_pipeline(encoder, LogisticRegression()))
    assert_array_equal(
        model.set_params(random_state=0, **options).fit(frame, DATA.s).predict(frame), DATA.y
    )
