"""Contributions add up to the score, and credit the columns that made it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import pufast
from pufast import UPUClassifier, WPUClassifier
from pufast._backend import CpuBackend
from pufast._classifiers import contributions
from pufast._models.contributions import Credit
from pufast._models.outside import OutsideFunction
from released import stored
from released.recipes import RECIPES
from saving.kinds import FIXTURES, KINDS, as_form, fitted, table

MODELS = ["linear", "rbf", "trees", "forest", "ensemble"]
CLASSIFIERS = [kind for kind, (_, make) in KINDS.items() if hasattr(make.args[0], "contributions")]


@pytest.fixture(autouse=True)
def _few_trees(monkeypatch):
    monkeypatch.setattr("pufast._models.ensemble.model.TREES", 40)


def assert_adds_up(model, X, tolerance=1e-9):
    found = model.contributions(X)
    assert found.shape == (X.shape[0], X.shape[1] + 1)
    assert_allclose(np.ravel(found.sum(axis=1)), model.decision_function(X), atol=tolerance)
    return found


def claims(size=1500):
    """Only the amount and the channel matter."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "noise": rng.normal(size=size),
            "channel": rng.choice(["web", "post", "phone"], size, p=[0.15, 0.7, 0.15]),
            "amount": rng.normal(500, 100, size),
            "region": rng.choice(list("abcdefghijklmnopqrst"), size),
        }
    )
    z = (X.amount - 500) / 40 + 4 * (X.channel == "web") - 2
    X.loc[::50, "noise"] = np.nan
    return X, (rng.random(size) < 0.7 * expit(z)).to_numpy(int)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_every_kind_adds_up_when_new_and_as_any_release_saved_it(kind, tmp_path):
    X = as_form(table(40, 2), KINDS[kind][0])
    found = assert_adds_up(fitted(kind), X)
    assert np.ptp(found[:, -1]) == 0
    pufast.save(fitted(kind), tmp_path / "model")
    assert_array_equal(pufast.load(tmp_path / "model").contributions(X), found)
    for path in FIXTURES.glob(f"v*/{kind}.pufast"):
        assert_adds_up(pufast.load(path), X)


@pytest.mark.parametrize(
    ("release", "name"),
    [
        (release, name)
        for release, name in stored.cases("pickles")
        if name.startswith(("auto-", "nnpu-", "pusb-", "sarpu-", "upu-", "bagging-", "wpu-"))
    ],
)
def test_released_pickles_add_up(release, name):
    model, X = stored.load(release, name), RECIPES[name].rows(stored.read(release, "tables")).new
    if isinstance(model._decision, OutsideFunction):
        with pytest.raises(ValueError, match="cannot split"):
            model.contributions(X)
    else:
        assert_adds_up(model, X)


@pytest.mark.parametrize("name", MODELS)
def test_the_columns_that_matter_get_the_credit(name):
    X, y = claims()
    found = assert_adds_up(WPUClassifier(model=name, prior=0.35, random_state=0).fit(X, y), X)
    noise, channel, amount, region = found[:, :-1].T
    assert np.corrcoef(amount, X.amount)[0, 1] > 0.8
    assert np.corrcoef(channel, X.channel == "web")[0, 1] > 0.8
    assert max(noise.std(), region.std()) < min(amount.std(), channel.std())
    if name != "forest":  # its bags, and so its baseline, are richer in labeled rows than the table
        assert abs(channel.mean()) < 0.35 * channel.std()


def test_linear_terms_are_measured_from_the_mean():
    X, y = claims()
    model = UPUClassifier(prior=0.35).fit(X, y)
    found, coef = model.contributions(X), model.named_coef_
    assert_allclose(found[:, 2], coef["amount"] * (X.amount - X.amount.mean()), atol=1e-10)
    own = coef["channel=" + X.channel].to_numpy()
    assert_allclose(found[:, 1], own - own.mean(), atol=1e-10)
    assert not found[X.noise.isna(), 0].any()
    assert_allclose(model.contributions(pl.from_pandas(X)), found)


def test_boosted_trees_are_measured_from_their_mean_score():
    X, y = claims()
    model = WPUClassifier(model="trees", prior=0.35, random_state=0).fit(X, y)
    assert_allclose(model.contributions(X)[0, -1], model.decision_function(X).mean(), atol=0.01)


def test_the_ensembles_linear_terms_are_measured_from_the_mean():
    X, y = claims()
    model = WPUClassifier(model="ensemble", prior=0.35, random_state=0).fit(X, y)
    smooth, coded = model._decision.parts[-1], model._encoder.coded(model._encoder.read(X))
    features = smooth.features.of(CpuBackend(1), coded)
    assert_allclose(smooth.mean, features.mean(axis=0), atol=1e-10)


def test_the_sign_follows_the_order_of_the_classes():
    X, y = claims()
    plain = UPUClassifier(prior=0.35).fit(X, y)
    named = UPUClassifier(prior=0.35, pos_label="case").fit(X, np.where(y, "case", "unknown"))
    assert_allclose(assert_adds_up(named, X), -plain.contributions(X), atol=1e-9)


def test_a_ceiling_rescales_the_terms():
    model, X = fitted("auto-ensemble"), as_form(table(40, 2), "frame")
    function, host = model._propensity, CpuBackend(1)
    coded = model._encoder.coded(model._encoder.read(X))
    assert function.ceiling is not None
    found = function.contributions(host, coded, Credit(np.arange(5), 5, False, np.ones(5, bool)))
    assert_allclose(found.terms.sum(axis=1) + found.constant, function.scores(host, coded))


@pytest.mark.parametrize("name", MODELS)
def test_a_wide_sparse_table_gives_a_sparse_result(name, monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.poisson(0.02, (700, 600)).astype(np.float32)
    values[:, 7] = 3 * (rng.random(700) < 0.3)
    values[5, 9], values[6] = np.nan, 0
    X, y = scipy.sparse.csr_array(values), (values[:, 7] > 0) & (rng.random(700) < 0.6)
    model = WPUClassifier(model=name, prior=0.3, random_state=0).fit(X, y)

    found = assert_adds_up(model, X, 1e-5)

    assert isinstance(found, scipy.sparse.csr_array)
    assert found[y][:, :-1].sum(axis=0).argmax() == 7
    if name in ("linear", "rbf"):
        assert found.nnz <= X.nnz + len(y)
    assert isinstance(assert_adds_up(model, values[:20], 1e-5), np.ndarray)
    monkeypatch.setattr(contributions, "_MOST_ROWS", 300)
    in_blocks = model.contributions(scipy.sparse.coo_matrix(X))
    assert isinstance(in_blocks, scipy.sparse.csr_matrix)
    assert_allclose(in_blocks.toarray(), found.toarray(), atol=1e-12)


@pytest.mark.parametrize("kind", ["pusb-linear", "upu-rbf-sparse", "sarpu-trees", "wpu-ensemble"])
def test_a_narrow_sparse_table_gives_what_its_dense_form_does(kind, monkeypatch):
    X = as_form(table(40, 2), "sparse")
    dense = fitted(kind).contributions(X.toarray())
    monkeypatch.setattr(contributions, "_MOST_ROWS", 7)
    assert_allclose(fitted(kind).contributions(X), dense, atol=1e-12)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_constant_columns_get_nothing(name, form):
    X = form(np.zeros((60, 101)))
    model = WPUClassifier(model=name, prior=0.4, random_state=0).fit(X, np.arange(60) % 4 == 0)
    assert abs(assert_adds_up(model, X)[:, :-1]).max() == 0


def test_bad_input_is_named():
    X, y = claims(300)
    numbers = X[["amount", "noise"]] / 1e6
    model = UPUClassifier(prior=0.35).fit(numbers, y)
    with pytest.raises(NotFittedError):
        UPUClassifier().contributions(X)
    with pytest.raises(ValueError, match="feature names should match"):
        model.contributions(numbers[["amount"]])
    with pytest.raises(ValueError, match="infinity in column 'amount', first at row 0"):
        model.contributions(numbers.assign(amount=np.inf))
    with pytest.raises(ValueError, match="Row 0 of X has values so large"):
        model.contributions(numbers.assign(amount=1e308))
    outside = WPUClassifier(prior=0.35, estimator=LogisticRegression()).fit(X[["amount"]], y)
    with pytest.raises(ValueError, match=r"from a LogisticRegression.*leave estimator out"):
        outside.contributions(X[["amount"]])
