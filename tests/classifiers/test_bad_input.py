"""Errors and warnings name their cause."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression

import pufast
from problems import CLASSIFIERS, logistic_problem

DATA = logistic_problem(200)
X, S = DATA.X, DATA.s


def changed(array, where, value):
    array = np.array(array, dtype=object if value is None else None)
    array[where] = value
    return array


def corrupt(layout, part, value):
    table = scipy.sparse.csr_matrix(X).asformat(layout)
    getattr(table, part)[2] = value
    return table


INFINITE = changed(X, (7, 2), np.inf)
BAD_DATA = [
    ({"X": INFINITE}, "infinity in column 2, first at row 7"),
    ({"X": scipy.sparse.csc_matrix(-INFINITE)}, "infinity in column 2, first at row 7"),
    ({"X": pd.DataFrame(INFINITE, columns=list("abcd"))}, "infinity in column 'c'"),
    ({"X": INFINITE, "sample_weight": np.arange(200) != 7}, "infinity in column 2"),
    ({"X": changed(X, (7, 2), 1e200)}, "Column 2 of X has values too large"),
    ({"X": pd.DataFrame({"a": INFINITE[:, 2], "town": "Oslo"})}, "infinity in column 'a'"),
    (
        {"X": pd.DataFrame({"a": np.arange(200) % 7, "tags": [["x"]] * 200})},
        "Column 'tags' .* no number, text",
    ),
    ({"X": pd.DataFrame({"a": S + 1j, "town": "Oslo"})}, "Column 'a' .*complex"),
    ({"X": pd.DataFrame({"day": [pd.Timestamp(0), 3] * 100})}, "Column 'day' of X mixes dates"),
    ({"X": pd.DataFrame(X, columns=list("abca"))}, "more than one column named 'a'"),
    ({"X": X[:, 0]}, "Reshape your data"),
    ({"X": X[:, :0]}, "0 feature"),
    ({"X": corrupt("csr", "indices", 4)}, "corrupt"),
    ({"X": corrupt("csr", "indptr", 10**6)}, "corrupt"),
    ({"X": corrupt("csc", "indices", -1)}, "corrupt"),
    ({"X": corrupt("coo", "row", 10**8)}, "corrupt"),
    ({"y": 0 * S}, "no labeled row"),
    ({"y": 0 * S + 1}, "no unlabeled row"),
    ({"y": changed(S, 3, 2)}, r"3 label values \(0, 1, 2\)"),
    ({"y": np.where(S, np.nan, 0)}, "missing values"),
    ({"y": changed(np.where(S, "yes", "no"), 3, None)}, "missing values"),
    ({"y": ["yes" if s else np.nan for s in S[1:]] + ["no"]}, "missing values"),
    ({"y": pd.array([None if s else 0 for s in S], dtype="Int64")}, "missing values"),
    ({"y": S[1:]}, "200 rows and 199 labels"),
    ({"sample_weight": S[1:]}, "sample_weight has shape"),
    ({"sample_weight": changed(np.ones(200), 4, np.nan)}, "nan at row 4"),
    ({"sample_weight": 1 - S}, "no labeled row"),
    ({"sample_weight": S}, "no unlabeled row"),
    ({"groups": S[1:]}, "groups has shape"),
]
BAD_ARGUMENTS = [
    *(({"prior": prior}, r"prior=.* \(0, 1\)") for prior in (0, 1, -0.2, np.nan, "guess", None)),
    ({"prior": 0.05}, "below the labeled share"),
    ({"label_frequency": 0.5}, "only one"),
    ({"prior": "auto", "label_frequency": 0.01}, "means a prior of"),
    ({"pos_label": 5}, "pos_label=5 is not among"),
    *(
        ({name: value}, f"{name}=")
        for name, value in {
            "scenario": "case_control",
            "model": "jungle",
            "alpha": -1,
            "gamma": 0,
            "n_components": 2.5,
            "standardize": "no",
            "cv": 1,
            "tol": 0,
            "max_iter": 0,
            "device": "tpu",
            "n_jobs": 0,
            "random_state": "seed",
        }.items()
    ),
]


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize(("data", "message"), BAD_DATA)
def test_bad_data(classifier, data, message):
    with pytest.raises(ValueError, match=message):
        classifier(prior=0.4).fit(**{"X": X, "y": S} | data)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize(("arguments", "message"), BAD_ARGUMENTS)
def test_bad_arguments(classifier, arguments, message):
    with pytest.raises(ValueError, match=message):
        classifier(**{"prior": 0.4} | arguments).fit(X, S)


@pytest.mark.parametrize(
    ("classifier", "arguments"),
    [
        (pufast.UPUClassifier, {"loss": "hinge"}),
        (pufast.NNPUClassifier, {"batch_size": 1}),
        (pufast.NNPUClassifier, {"beta": -1}),
        (pufast.NNPUClassifier, {"discount": 2}),
        (pufast.PUSBClassifier, {"method": "kernel"}),
        (pufast.WPUClassifier, {"estimator": LinearRegression()}),
        (pufast.SARPUClassifier, {"propensity_features": [4]}),
        (pufast.SARPUClassifier, {"propensity_features": ["age"]}),
        (pufast.SARPUClassifier, {"propensity_features": [True, False]}),
        (pufast.SARPUClassifier, {"propensity_features": slice("a", "c")}),
        (pufast.PGPUClassifier, {"kmm": pufast.density_ratio.KMM(device="cuda")}),
        (pufast.PGPUClassifier, {"boundary": 0.5}),
        (pufast.PGPUClassifier, {"kmm": "exact"}),
    ],
)
def test_a_methods_own_bad_arguments(classifier, arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        classifier(prior=0.4, **arguments).fit(X, S)


@pytest.mark.parametrize("value", [0, -0.1, 1.5, np.nan, np.inf])
def test_a_propensity_outside_its_range(value):
    propensity = changed(DATA.propensity, S.argmax(), value)
    with pytest.raises(ValueError, match=rf"at row {S.argmax()}, outside \(0, 1\]"):
        pufast.SARPUClassifier().fit(X, S, propensity=propensity)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("options", [{}, {"model": "rbf", "n_components": 16}])
def test_bad_rows_at_prediction(classifier, options):
    model = classifier(prior=0.4, random_state=0, **options).fit(X, S)
    with pytest.raises(ValueError, match=r"X has 3 features, but \w+ is expecting 4"):
        model.predict(X[:, :3])
    with pytest.raises(ValueError, match="infinity in column 2"):
        model.predict_proba(INFINITE)


def test_a_failed_fit_leaves_the_last_one_whole():
    model = pufast.UPUClassifier(prior=0.4).fit(X, S)
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match="below the labeled share"):
        model.fit(X[:, :2], 1 - S)
    assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_fit_that_does_not_converge_warns(classifier):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        classifier(prior=0.4, max_iter=1, tol=1e-12, random_state=0).fit(X, S)


def test_a_risk_without_a_minimum_warns_and_stays_finite():
    with pytest.warns(ConvergenceWarning, match="alpha"):
        model = pufast.UPUClassifier(prior=0.9, alpha=0).fit(X, S)
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_predicting_one_class_warns(classifier):
    model = classifier(prior=0.4, **{"boundary": 0} if classifier is pufast.PGPUClassifier else {})
    with pytest.warns(UserWarning, match="predicts one class only"):
        model.fit(0 * X, S)


@pytest.mark.parametrize(
    "model",
    [
        pufast.UPUClassifier(prior=0.4, gamma=1),
        pufast.NNPUClassifier(prior=0.4, beta=0.1),
        pufast.PGPUClassifier(prior=0.4, n_smallest=5, random_state=0),
        pufast.SARPUClassifier(prior=0.4, min_propensity=0.1),
    ],
)
def test_an_argument_without_effect_warns(model):
    with pytest.warns(UserWarning, match="has no effect") as caught:
        model.fit(X, S)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("y", [S + 1, np.where(S, "yes", "no")])
def test_score_refuses_labels_that_the_model_was_not_fitted_on(y):
    with pytest.raises(ValueError, match=r"fitted on the labels \[0, 1\]"):
        pufast.UPUClassifier(prior=0.4).fit(X, S).score(X, y)
