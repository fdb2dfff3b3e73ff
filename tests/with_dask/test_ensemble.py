"""Forests, ensembles and many labels."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.metrics import average_precision_score

import pufast.dask
from problems import CLASSIFIERS, logistic_problem
from pufast.dask._reading import Input

FEW = {"model_params": {"n_estimators": 32}, "random_state": 0}
MANY = pufast.MultiLabelPUClassifier
pytestmark = pytest.mark.filterwarnings("ignore:.*assumes that positives")


@pytest.fixture
def fetched(monkeypatch):
    """Makes some thousand rows a long table. It lists the positions of each sample."""
    bounds = {"LABELED_ROWS": 1000, "UNLABELED_ROWS": 5000}
    for name, value in (bounds | {"PILOT_LABELED": 300, "PILOT_UNLABELED": 1000}).items():
        monkeypatch.setattr(f"pufast.dask._sample._{name}", value)
    monkeypatch.setattr("pufast.dask._reading._BATCH_ROWS", 2000)
    at, samples = Input.at, []
    monkeypatch.setattr(Input, "at", lambda self, rows: samples.append(rows) or at(self, rows))
    return samples


def curved(size, labels=1):
    """Rows, and for each label the chance of being positive, the truth and a third of it."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(size, 4))
    discs = [([0.5, 0.5], 0.4), ([-0.5, -0.3], 0.07)][:labels]
    distance = [((X[:, :2] - centre) ** 2).sum(axis=1) / area for centre, area in discs]
    chance = expit(12 - 12 * np.column_stack(distance))
    truth = rng.random(chance.shape) < chance
    return X, chance, truth, truth & (rng.random(chance.shape) < 1 / 3)


def as_frame(X):
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "a": X[:, 0],
            "band": [f"band {at:.0f}" for at in 3 * X[:, 1].clip(-2, 2)],
            "grade": rng.integers(3, size=len(X)) + 3 * (np.arange(len(X)) > len(X) / 2),
            "shop": [f"shop {at}" for at in rng.integers(len(X) // 2, size=len(X))],
        }
    )


def test_a_short_raw_frame_gives_the_ensemble_of_one_machine(assert_same_fit):
    X, _, _, y = curved(900)
    frame = as_frame(X).assign(note=np.where(X[:, 2] > 0, "paid in full", "paid late twice"))
    rows = dd.from_pandas(frame, 2)  # each partition finds its own categories
    here = {"X": frame.astype({"grade": "category"}), "y": y[:, 0]}
    there = here | {"X": rows.astype({"grade": "category"})}
    assert_same_fit(pufast.AutoPUClassifier(model="ensemble", text=["note"], **FEW), here, there)


def test_a_sample_gives_the_prior_and_the_probabilities_of_the_whole_table(fetched):
    X, chance, truth, y = (each.squeeze() for each in curved(60_000))
    model = pufast.dask.fit(
        pufast.AutoPUClassifier(model="ensemble", **FEW), da.from_array(X, 25_000), y
    )
    assert y.sum() > 2 * y[fetched[-1]].sum()
    assert len(fetched[-1]) == 6000
    assert model.mechanism_ == "random"
    local = clone(model).fit(X, y)
    assert model.prior_ == pytest.approx(local.prior_, rel=0.07)
    assert model._label_frequency == pytest.approx(y.mean() / model.prior_)
    assert np.abs(model.predict_proba(X) - local.predict_proba(X)).mean() < 0.02
    hidden = model.hidden_positive_proba(X[~y])
    assert hidden.sum() == pytest.approx(local.hidden_positive_proba(X[~y]).sum(), rel=0.1)
    best = average_precision_score(truth[~y], local.decision_function(X[~y]))
    assert average_precision_score(truth[~y], hidden) > best - 0.02
    # The sample's hidden positives were learned as unlabeled, and rank as the others do.
    sure = np.flatnonzero(~y & (chance > 0.98))
    ranks, drawn = rankdata(model.decision_function(X)) / len(X), np.isin(sure, fetched[-1])
    assert abs(ranks[sure[drawn]].mean() - ranks[sure[~drawn]].mean()) < 0.01


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_each_method_fits_a_weighted_sample(classifier, fetched):
    X, _, truth, y = (each.squeeze() for each in curved(20_000))
    weight = 2.0 * (X[:, 1] > 0.5) + (X[:, 1] > -1)
    prior = np.average(truth, weights=weight)
    model = classifier(prior=prior, model="forest", **FEW)
    pufast.dask.fit(model, da.from_array(X, -1), y, weight)
    assert weight[fetched[-1]].all()
    assert np.average(model.predict(X) == truth, weights=weight) > 1 - prior / 3
    assert not len(getattr(model, "weights_", ()))


@pytest.mark.filterwarnings("ignore:Column 'shop'")
def test_rare_categories_do_not_give_away_which_rows_were_sampled(fetched):
    X, _, truth, y = (each.squeeze() for each in curved(60_000))
    frame = as_frame(X)
    model = pufast.UPUClassifier(prior=truth.mean(), model="forest", **FEW)
    pufast.dask.fit(model, dd.from_pandas(frame, 2), y)
    assert model.feature_importances_[-1] < 0.05
    assert average_precision_score(truth[~y], model.decision_function(frame[~y])) > 0.8


def test_the_sample_does_not_depend_on_the_partitions(fetched):
    X, _, _, y = curved(10_000)
    model = pufast.UPUClassifier(prior=0.2, model="forest", **FEW)
    scores = [
        pufast.dask.fit(model, da.from_array(X, rows), y[:, 0]).decision_function(X)
        for rows in (10_000, 3000)
    ]
    np.testing.assert_allclose(*scores, atol=1e-6)


def test_a_bad_row_is_named_by_its_place_in_the_table(fetched):
    X, _, _, y = curved(10_000)
    model, e = pufast.SARPUClassifier(model="forest", **FEW), np.full(10_000, 0.3)
    e[9000] = 2
    with pytest.raises(ValueError, match="at row 9000"):
        pufast.dask.fit(model, da.from_array(X, 4000), y[:, 0], propensity=e)
    X[9000, 2] = np.inf
    with pytest.raises(ValueError, match="column 2, first at row 9000"):
        pufast.dask.fit(model, da.from_array(X, 4000), y[:, 0])


@pytest.mark.parametrize(
    ("estimator", "background", "form"),
    [
        (pufast.NNPUClassifier(), "all", "frame"),
        (pufast.UPUClassifier(prior=0.3), "unlabeled", "sparse"),
        (pufast.PGPUClassifier(prior=0.3, kmm=False), "labeled", "memory"),
        (pufast.UPUClassifier(prior=0.3, model="forest", **FEW), "labeled", "frame"),
    ],
)
def test_many_labels_are_those_of_one_machine(estimator, background, form):
    X, rng = logistic_problem(600).X, np.random.default_rng(0)
    Y = np.column_stack([(X[:, :2] > 0.5) & (rng.random((600, 2)) < 0.5), np.arange(600) < 2])
    rows = da.from_array(X, 400)
    if form == "frame":
        X, Y = pd.DataFrame(X, columns=list("abcd")), pd.DataFrame(Y, columns=["p", "q", "rare"])
        rows, labels = dd.from_pandas(X, 2), dd.from_pandas(Y, 3)
    else:
        labels = da.from_array(Y, 250).map_blocks(scipy.sparse.csr_matrix)
    given = {"sample_weight": rng.integers(3, size=600) + (np.arange(600) < 2)}
    given["groups"] = np.arange(600) % 150
    local = MANY(estimator=estimator, background=background, random_state=0)
    with pytest.warns(UserWarning, match="under 3 groups with known positives"):
        ours = pufast.dask.fit(clone(local), rows, Y if form == "memory" else labels, **given)
    with pytest.warns(UserWarning, match="under 3 groups with known positives"):
        local.fit(X, Y, **given)
    assert (list(ours.labels_), ours.skipped_) == (list(local.labels_), local.skipped_)
    np.testing.assert_allclose(ours.prior_, local.prior_, atol=1e-6)
    for method in "predict", "decision_function", "predict_proba":
        lazy, expected = pufast.dask.predict(ours, rows, method=method), getattr(local, method)(X)
        assert form != "frame" or list(lazy.columns) == ["p", "q", "rare"]
        assert (np.asarray(lazy._meta).dtype, lazy.shape[1]) == (expected.dtype, 3)
        np.testing.assert_allclose(lazy.compute(), expected, atol=1e-6)
    for name in {"gap_"} & vars(local.estimators_[0]).keys():
        found, expected = (getattr(each.estimators_[0], name) for each in (ours, local))
        assert found.shape == expected.shape
        np.testing.assert_allclose(dask.compute(found)[0], expected, atol=1e-6)


@pytest.mark.parametrize("background", ["all", "unlabeled"])
def test_one_sample_serves_a_common_and_a_rare_label(background, fetched):
    X, _, truth, Y = curved(60_000, labels=2)
    estimator = pufast.AutoPUClassifier(model="ensemble", **FEW)
    model = MANY(estimator=estimator, background=background)
    pufast.dask.fit(model, da.from_array(X, 40_000), da.from_array(Y, 25_000))
    assert [len(rows) for rows in fetched] == [1300, 7000]
    assert Y[fetched[-1], 1].sum() == Y[:, 1].sum() < Y[:, 0].sum() / 4
    local = clone(model).fit(X, Y)
    np.testing.assert_allclose(model.prior_, local.prior_, rtol=0.15)
    hidden = pufast.dask.predict(model, da.from_array(X, -1), method="hidden_positive_proba")
    for found, best, positive, labeled in zip(
        hidden.compute().T, local.decision_function(X).T, truth.T, Y.T, strict=True
    ):
        ours, ideal = (
            average_precision_score(positive[~labeled], z[~labeled]) for z in (found, best)
        )
        assert ours > ideal - 0.04


@pytest.mark.parametrize(
    ("Y", "message"),
    [
        (da.zeros(300), "Y needs two dimensions"),
        (da.zeros((299, 2)), "X has 300 rows, but Y has 299"),
        (da.full((300, 2), 2), "Y holds 2"),
        (da.zeros((300, 2)), "No label can be fitted"),
        (None, "requires Y"),
    ],
)
def test_bad_labels_are_named(Y, message):
    with pytest.raises(ValueError, match=message):
        pufast.dask.fit(MANY(), da.from_array(logistic_problem(300).X, 200), Y)
