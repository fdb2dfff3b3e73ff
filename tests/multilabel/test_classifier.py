"""Many labels over one table, against one classifier for each."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pufast
from pufast import MultiLabelPUClassifier, NNPUClassifier, UPUClassifier, _methods
from pufast._backend.cpu import CpuMatrix

pytestmark = pytest.mark.filterwarnings("ignore:.*assumes that positives were labeled at random")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 5))
TRUTH = RNG.random((900, 3)) < expit(5 * X[:, :3] - 4)
Y = (TRUTH & (RNG.random(TRUTH.shape) < 0.4)).astype(int)
PRIORS = TRUTH.mean(axis=0)
NAMES = ["oak", "ash", "elm"]
BACKGROUNDS = ["all", "unlabeled", "labeled"]


def linear(**options):
    return MultiLabelPUClassifier(**({"estimator": UPUClassifier(), "prior": PRIORS} | options))


def small_ensemble(**options):
    estimator = pufast.AutoPUClassifier(model="ensemble", model_params={"n_estimators": 32})
    return MultiLabelPUClassifier(estimator=estimator, random_state=0, **options)


def rows_of(background, at):
    kept = {"all": True, "labeled": Y.any(axis=1), "unlabeled": ~Y.any(axis=1)}[background]
    return kept | (Y[:, at] > 0)


@pytest.mark.parametrize("background", BACKGROUNDS)
@pytest.mark.parametrize("method", [UPUClassifier, NNPUClassifier, pufast.WPUClassifier])
@pytest.mark.parametrize("sparse", [False, True])
def test_each_label_gets_the_fit_that_it_would_alone(method, background, sparse):
    table = scipy.sparse.csr_matrix(X * (X > 0)) if sparse else X
    weight = np.arange(len(X)) % 3
    model = linear(estimator=method(tol=1e-9), background=background).fit(table, Y, weight)
    scenario = "censoring" if background == "all" else "case-control"
    for at, prior in enumerate(PRIORS):
        rows = rows_of(background, at)
        alone = method(prior=prior, scenario=scenario, tol=1e-9)
        alone.fit(table[rows], Y[rows, at], weight[rows])
        for name in ("decision_function", "hidden_positive_proba", "predict", "contributions"):
            expected = getattr(alone, name)(table)
            assert_allclose(getattr(model, name)(table)[:, at], expected, atol=1e-5)
        assert_allclose(
            model.predict_proba(table)[:, at], alone.predict_proba(table)[:, 1], atol=1e-5
        )
    assert_array_equal(model.prior_, PRIORS)


def test_linear_fits_share_their_passes(monkeypatch):
    reads, together = [], CpuMatrix.together
    monkeypatch.setattr(CpuMatrix, "together", lambda *a: reads.append(0) or together(*a))
    linear(prior=0.3).fit(X, Y[:, :1])
    alone = len(reads)
    linear(prior=0.3).fit(X, np.tile(Y, 8))
    assert len(reads) - alone <= alone + 3


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", _methods.METHODS, ids=lambda method: method.name)
def test_every_method_serves(method):
    model = linear(estimator=_methods.load(method.home)(), random_state=0)
    if method.name in ("pnu", "auc"):
        model.set_params(background="unlabeled")
    assert roc_auc_score(TRUTH, model.fit(X, Y).decision_function(X)) > 0.9


@pytest.mark.parametrize("background", BACKGROUNDS)
@pytest.mark.parametrize("kind", ["rbf", "trees", "forest", "ensemble", "outside"])
def test_every_model_serves(kind, background):
    estimator = pufast.WPUClassifier(estimator=LogisticRegression())
    if kind != "outside":
        estimator = NNPUClassifier(model=kind)
    model = linear(estimator=estimator, background=background, random_state=0).fit(X, Y)
    assert roc_auc_score(TRUTH, model.decision_function(X)) > 0.8


def test_the_default_is_the_ensemble_and_its_features_are_made_once():
    model = MultiLabelPUClassifier(random_state=0).fit(X, Y)
    assert {(type(each), each.model) for each in model.estimators_} == {
        (pufast.AutoPUClassifier, "ensemble")
    }
    forests, smooth = zip(*(each._decision.parts for each in model.estimators_), strict=True)
    assert len({id(each.bins) for each in forests}) == 1
    assert len({id(each.kernel.centres) for each in smooth if each.kernel}) == 1
    assert roc_auc_score(TRUTH, model.decision_function(X)) > 0.93
    assert_array_equal(model.predict(X), model.predict_proba(X) > 0.5)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_a_shared_bias_cancels_among_the_labeled_rows():
    rng = np.random.default_rng(1)
    sites = rng.normal(size=(6000, 5))
    truth = rng.random((6000, 4)) < expit(2 * sites[:, :4] - 1)
    seen = truth & (rng.random((6000, 1)) < 0.6 * expit(4 * sites[:, 4:] - 2))
    plain, cancelled = (
        linear(prior=0.35, background=background).fit(sites, seen).decision_function(sites)
        for background in ("unlabeled", "labeled")
    )
    assert roc_auc_score(truth, cancelled) > roc_auc_score(truth, plain) + 0.05


@pytest.mark.parametrize(
    "form",
    [
        lambda Y: Y > 0,
        lambda Y: Y.tolist(),
        lambda Y: 2 * Y - 1,
        lambda Y: np.where(Y, 1, np.nan),
        lambda Y: np.ma.masked_equal(Y, 0),
        scipy.sparse.coo_matrix,
        scipy.sparse.csr_array,
        pd.DataFrame,
        lambda Y: pa.table(dict(zip(NAMES, Y.T, strict=True))),
        lambda Y: pd.DataFrame(Y).astype("Int64").replace(0, pd.NA),
        lambda Y: pd.DataFrame(Y).astype(pd.SparseDtype(int, 0)),
        lambda Y: pl.DataFrame(Y, orient="row"),
    ],
)
def test_every_form_of_labels_gives_the_same(form):
    expected = linear().fit(X, Y)
    model = linear().fit(X, form(Y))
    assert_array_equal(model.decision_function(X), expected.decision_function(X))
    assert model.score(X, form(Y)) == pytest.approx(roc_auc_score(Y, model.decision_function(X)))


def test_names_go_with_their_priors_and_words_can_mark_the_positives():
    frame = pd.DataFrame(np.where(Y, "seen", "not"), columns=NAMES)
    priors = pd.Series(PRIORS, NAMES)[::-1]
    model = linear(estimator=UPUClassifier(pos_label="seen"), prior=priors).fit(X, frame)
    assert model.labels_.tolist() == NAMES
    assert_array_equal(model.predict(X), linear().fit(X, Y).predict(X))
    with pytest.raises(ValueError, match="but the model has labels 'oak', 'ash'"):
        model.score(X, frame[NAMES[::-1]])
    partly = linear(prior={"ash": 0.4}, random_state=0).fit(X, pd.DataFrame(Y, columns=NAMES))
    assert partly.prior_[1] == 0.4
    assert_allclose(partly.prior_[::2], PRIORS[::2], atol=0.1)


@pytest.mark.parametrize("count", [0, 1, 2, len(X)])
def test_a_label_that_cannot_be_fitted_does_not_stop_the_others(count):
    frame = pd.DataFrame(Y, columns=NAMES).assign(yew=np.arange(len(X)) < count)
    with pytest.warns(
        UserWarning, match="under 3 (known positives|unlabeled rows) for label 'yew'"
    ):
        model = linear(prior=[*PRIORS, 0.5]).fit(X, frame)
    assert model.skipped_ == ("yew",)
    assert model.estimators_[3] is None
    assert_allclose(model.decision_function(X)[:, :3], linear().fit(X, Y).decision_function(X))
    assert_allclose(model.predict_proba(X)[:, 3], (count + 0.5) / (len(X) + 1))
    assert_array_equal(model.predict(X)[:, 3], count == len(X))
    assert_allclose(model.contributions(X).sum(axis=2), model.decision_function(X))


def test_groups_count_as_one_towards_too_few():
    groups = np.where(Y[:, 0], -1, np.arange(len(X)))
    with pytest.warns(UserWarning, match="groups with known positives for label 0"):
        assert small_ensemble().fit(X, Y, groups=groups).skipped_ == (0,)


def test_a_warning_is_given_once_with_its_labels():
    frame = pd.DataFrame(Y, columns=NAMES)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        small_ensemble().fit(pd.DataFrame(X).rename(columns=str).assign(cut=Y[:, 1]), frame)
    messages = [str(each.message) for each in caught]
    assert sum(each.startswith("For label 'ash': Column 'cut' gives") for each in messages) == 1
    [assumed] = [each for each in messages if "estimated prior" in each]
    assert assumed.startswith("For labels 'oak'")
    assert {each.filename for each in caught} == {__file__}


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({}, Y[:, 0], "a column for each label"),
        ({}, Y[1:], "900 rows, but Y has 899"),
        ({}, [[0, 1], [2]] * 450, "MultiLabelBinarizer"),
        ({}, Y * [1, 2, 1], "Column 1 of Y holds 2"),
        ({}, Y - np.eye(900, 3, dtype=int) * (1 - Y), r"Y holds (0|-1)"),
        ({}, np.where(Y, "yes", "no"), "Y holds '(yes|no)'"),
        ({}, 0 * Y, "No label can be fitted"),
        ({}, pd.DataFrame(Y, columns=["a", "b", "a"]), "more than one column named 'a'"),
        ({"background": "labeled", "prior": 0.3}, Y[:, :1], "choose another background"),
        ({"background": "none"}, Y, "background='none'"),
        ({"prior": [0.3, 0.3]}, Y, "prior has 2 values, but Y has 3"),
        ({"prior": {"yew": 0.3}}, Y, "prior names label 'yew'"),
        ({"prior": [0.3, 0.01, 0.3]}, Y, "For label 1: prior=0.01 is below"),
        ({"estimator": LogisticRegression()}, Y, "one of pufast's classifiers"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(options, labels, message):
    model = linear().fit(X, Y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X, labels)
    assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize("background", BACKGROUNDS)
@pytest.mark.parametrize("make", [linear, small_ensemble])
def test_a_raw_frame_is_ranked_by_held_out_scores(make, background):
    frame = pd.DataFrame(X).rename(columns=str).assign(soil=np.where(X[:, 0] > 0, "clay", "sand"))
    frame.iloc[::50, 4] = -9999
    model = make(background=background, random_state=0) if make is linear else make()
    model.set_params(background=background, estimator__cv=KFold(4, shuffle=True, random_state=0))
    with pytest.warns(UserWarning, match="-9999|-9,999") as caught:
        found = model.fit_rank(frame, pd.DataFrame(Y, columns=NAMES))
    assert sum(str(each.message).count("999") > 0 for each in caught) == 1
    assert list(found) == NAMES
    for at, each in enumerate(found.values()):
        assert_array_equal(np.sort(each.order), np.flatnonzero(Y[:, at] == 0))
        assert (np.diff(each.probability[each.order]) <= 0).all()
        assert (each.probability[Y[:, at] > 0] == 1).all()
        # A sixth of the rows are hits. The labeled background is small, and unlike the others.
        assert TRUTH[each.order[:50], at].mean() > (0.5 if background == "labeled" else 0.8)
        assert each.interval[0] <= each.n_hidden <= each.interval[1]
    assert model.feature_names_in_.tolist() == list(frame)


def test_held_out_scores_do_not_know_their_own_labels():
    noise = np.random.default_rng(3).random((len(X), 2)) < 0.1
    model = small_ensemble()
    with pytest.warns(UserWarning, match="luck|hardly bounds|one class"):
        found = model.fit_rank(X, noise)
    assert roc_auc_score(noise, np.column_stack([each.score for each in found.values()])) < 0.6
    assert model.score(X, noise) > 0.7


def test_it_works_with_scikit_learn():
    with pytest.raises(NotFittedError):
        linear().predict(X)
    pipeline = make_pipeline(StandardScaler(), linear(prior=0.3))
    grid = {"multilabelpuclassifier__estimator__alpha": [1e-3, 1e-1]}
    search = GridSearchCV(clone(pipeline), grid, cv=3, error_score="raise").fit(X, Y)
    assert search.predict(X).shape == Y.shape
    assert search.best_score_ > 0.8


def test_scikit_learn_scores_one_label_the_right_way_up():
    model = linear(prior=0.3).fit(X, Y[:, :1])
    assert get_scorer("roc_auc")(model, X, Y[:, :1]) == pytest.approx(model.score(X, Y[:, :1]))


def test_numbered_labels_in_another_order_are_not_scored_by_position():
    frame = pd.DataFrame(Y, columns=[2, 0, 1])
    with pytest.raises(ValueError, match="but the model has labels 2, 0 and 1"):
        linear().fit(X, frame).score(X, frame.sort_index(axis=1))


@pytest.mark.parametrize("background", BACKGROUNDS)
def test_a_label_that_lies_in_one_split_does_not_stop_the_others(background):
    first = np.arange(len(X)) < 450
    clustered = np.column_stack([Y[:, :2], Y[:, 2] * first])
    model = linear(background=background, prior="auto", random_state=0)
    model.set_params(estimator__cv=[(first, ~first), (~first, first)])
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        model.fit(X, clustered)
    assert str(caught[0].message).startswith("A split of cv has no known positive")
    assert model.skipped_ == (2,)
    assert roc_auc_score(TRUTH[:, :2], model.decision_function(X)[:, :2]) > 0.8


def test_a_column_that_only_parts_the_labels_from_each_other_is_no_leak():
    truth = np.column_stack([X[:, 0] > 0.8, X[:, 0] < -0.8])
    seen = truth & (np.arange(len(X)) % 3 == 0)[:, None]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = linear(prior=0.05, background="labeled").fit_rank(X, seen)
        honest = len(caught)
        linear(prior=0.05, background="labeled").fit(np.column_stack([X, seen[:, 0]]), seen)
    leaks = ["gives the label away" in str(each.message) for each in caught]
    assert not any(leaks[:honest])
    assert any(leaks[honest:])
    assert "rows with another label only" in repr(found[0])
