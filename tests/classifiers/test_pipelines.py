"""Reaching a classifier through scikit-learn's wrappers."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pufast import SARPUClassifier, UPUClassifier, hidden_positive_proba
from pufast._classifiers.pipelines import split_pipeline
from pufast.datasets import label_positives, make_two_gaussians

X, TRUTH = make_two_gaussians(400, random_state=0)
Y = label_positives(TRUTH, 0.4, random_state=0)


def upu():
    return UPUClassifier(prior=0.5)


def search(model, name="alpha", **options):
    return GridSearchCV(model, {name: [0.01, 0.1]}, cv=2, **options)


@pytest.mark.parametrize(
    "model",
    [
        upu(),
        make_pipeline(upu()),
        make_pipeline(PCA(1), upu()),
        Pipeline([("off", "passthrough"), ("pca", PCA(1)), ("none", None), ("pu", upu())]),
        make_pipeline(FunctionTransformer(np.tanh), make_pipeline(PCA(1), upu())),
        search(make_pipeline(PCA(1), upu()), "upuclassifier__alpha"),
        make_pipeline(PCA(1), search(upu())),
    ],
)
def test_rows_reach_the_classifier_as_they_do_in_predict(model):
    classifier, rows = split_pipeline(model.fit(X, Y), X)
    assert_array_equal(classifier.predict_proba(rows), model.predict_proba(X))
    assert_array_equal(hidden_positive_proba(model, X), classifier.hidden_positive_proba(rows))


def test_the_propensity_is_passed_on():
    model = make_pipeline(PCA(1), SARPUClassifier()).fit(X, Y, sarpuclassifier__propensity=0.4)
    assert_array_equal(
        hidden_positive_proba(model, X, propensity=0.0), model.predict_proba(X)[:, 1]
    )


def test_a_model_that_cannot_answer_is_named():
    with pytest.raises(TypeError, match="ends in, a LogisticRegression"):
        hidden_positive_proba(make_pipeline(PCA(1), LogisticRegression()).fit(X, Y), X)
    with pytest.raises(ValueError, match="refit=True"):
        hidden_positive_proba(search(upu(), refit=False).fit(X, Y), X)
    with pytest.raises(NotFittedError):
        hidden_positive_proba(make_pipeline(PCA(1), upu()), X)
