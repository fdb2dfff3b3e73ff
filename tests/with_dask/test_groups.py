"""`groups` governs the splits, in whichever partitions a group's rows are."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pufast.dask
from problems import logistic_problem
from pufast._data import folds

RATIO = {"method": "density-ratio", "model": "rbf", "n_components": 8}


def visits(patients, each=4):
    """Each patient's rows are alike, share a label, and are spread over the table."""
    problem, groups = logistic_problem(patients), np.tile(np.arange(patients), each)
    noise = np.random.default_rng(1).normal(0, 0.01, (len(groups), 4))
    return problem.X[groups] + noise, problem.s[groups], groups


@pytest.fixture
def _long(monkeypatch):
    monkeypatch.setattr("pufast._data.folds.DEALT_ROWS", 1000)
    monkeypatch.setattr("pufast.dask._context._WHOLE_ROWS", 1000)
    monkeypatch.setattr("pufast.dask._fit.FEW_ROWS", 1000)
    monkeypatch.setattr("pufast._classifiers.auto.coefficients.FEW_ROWS", 1000)


@pytest.mark.parametrize(
    "model",
    [
        pufast.UPUClassifier(),
        pufast.PUSBClassifier(prior=0.4, **RATIO),
        pufast.NNPUClassifier(model="forest", model_params={"n_estimators": 16}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_short_table_gives_the_fit_of_one_machine(model, assert_same_fit):
    X, y, groups = visits(200)
    here = {"X": X, "y": y, "groups": pd.Series([f"no. {each}" for each in groups])}
    there = here | {"X": da.from_array(X, 500), "groups": dd.from_pandas(here["groups"], 3)}
    grouped = assert_same_fit(model.set_params(random_state=0), here, there)
    assert not np.allclose(grouped.decision_function(X), model.fit(X, y).decision_function(X))


@pytest.mark.usefixtures("_long")
def test_no_group_of_a_long_table_straddles_folds(monkeypatch):
    X, y, groups = visits(600)
    deal, dealt = folds.deal, []

    def watched(labeled, unlabeled, units, *others):
        fold = deal(labeled, unlabeled, units, *others)
        dealt.append(units is not None and pd.Series(fold).groupby(units).nunique().max() == 1)
        assert set(units) <= set(groups)
        assert len(set(units)) < len(units) / 2
        return fold

    monkeypatch.setattr(folds, "deal", watched)
    monkeypatch.setattr("pufast._models.ensemble.holdout.deal", watched)
    model = pufast.AutoPUClassifier(random_state=0)
    with pytest.warns(UserWarning, match="assumes that positives"):
        pufast.dask.fit(model, da.from_array(X, 1500), y, groups=da.from_array(groups, 700))
    assert len(dealt) >= 3  # for the prior, the search and its referee
    assert all(dealt)


@pytest.mark.usefixtures("_long")
def test_a_long_tables_groups_widen_the_interval_as_on_one_machine():
    X, y, groups = visits(600)
    model = pufast.PUSBClassifier(random_state=0, **RATIO)
    with pytest.warns(UserWarning, match="assumes that positives"):
        pufast.dask.fit(model, da.from_array(X, 1500), y, groups=groups)
    assert model.score(X, y) > 0.7
    arguments = {"model": "rbf", "n_components": 8, "random_state": 0}
    apart, together = (
        pufast.estimate_prior(X, y, groups=each, **arguments) for each in (None, groups)
    )
    ours = model._prior_estimate
    excess = [each.interval[1] - each.prior for each in (ours, together, apart)]
    assert excess[0] == pytest.approx(excess[1], rel=0.35)
    assert excess[0] > 1.3 * excess[2]
