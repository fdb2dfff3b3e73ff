"""Each argument and form of input gives one machine's model, on Dask's local scheduler."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import expit

import pufast.dask
from problems import logistic_problem
from pufast import (
    AutoPUClassifier,
    NNPUClassifier,
    PGPUClassifier,
    PUSBClassifier,
    SARPUClassifier,
    UPUClassifier,
    WPUClassifier,
)
from pufast.density_ratio import KMM, ULSIF

RBF = {"model": "rbf", "n_components": 12}
FEW_CENTRES = KMM(n_components=8)


@pytest.fixture(autouse=True)
def _several_blocks_to_a_partition(monkeypatch):
    monkeypatch.setattr("pufast.dask._recipes._MOST_ROWS", 400)


def spread(here, rows=500):
    return {
        name: da.from_array(values, (rows, *values.shape[1:]), asarray=False)
        for name, values in here.items()
    }


def weighted_problem(scenario="censoring", n=700):
    problem = logistic_problem(n, scenario=scenario, propensity=lambda X: expit(X[:, 0] - 1))
    weight = np.random.default_rng(1).integers(0, 4, len(problem.s)).astype(float)
    return {"X": problem.X, "y": problem.s, "sample_weight": weight}, problem


@pytest.mark.parametrize(
    "model",
    [
        WPUClassifier(prior="auto"),
        WPUClassifier(prior="likelihood", weighted=False, **RBF),
        UPUClassifier(prior="tice", loss="squared", standardize=False),
        UPUClassifier(prior=0.4, loss="sigmoid", scenario="case-control"),
        NNPUClassifier(prior=0.7, alpha=0.01),
        PUSBClassifier(prior=0.4, method="density-ratio", scenario="case-control", **RBF),
        SARPUClassifier(propensity_features=[0], tol=1e-4, **RBF),
        PGPUClassifier(boundary="smallest", n_smallest=40, kmm=FEW_CENTRES),
        PGPUClassifier(prior=0.4, scenario="case-control", kmm=KMM(n_components=8, B=1.2, eps=0)),
        AutoPUClassifier(prior=0.4),
    ],
    ids=lambda model: type(model).__name__,
)
def test_with_weights_and_other_arguments(model, assert_same_fit):
    here, _ = weighted_problem(model.scenario)
    assert_same_fit(model.set_params(random_state=0), here, spread(here))


def test_with_known_propensities_and_vectors_in_other_partitions(assert_same_fit):
    here, problem = weighted_problem()
    here["propensity"] = np.where(problem.s > 0, problem.propensity, np.nan)
    there = here | spread({"X": here["X"]}, 300) | spread({"propensity": here["propensity"]}, 260)
    assert_same_fit(SARPUClassifier(), here, there)
    numbers = {"propensity": 0.4, "sample_weight": 2}
    assert_same_fit(SARPUClassifier(), here | numbers, there | numbers)


@pytest.mark.parametrize("form", ["float32", "sparse", "wide", "none held", "half held"])
def test_with_gaps_and_a_column_far_from_zero(form, assert_same_fit, monkeypatch):
    problem = logistic_problem(700)
    X = np.column_stack([problem.X * (problem.X > -0.5), 1.7e9 + 1e4 * problem.X[:, 0] ** 2])
    X[::7, 1] = np.nan
    if form in ("sparse", "wide"):  # the second is solved by conjugate gradients
        more = scipy.sparse.random(700, 2500 if form == "wide" else 3, 0.01, random_state=0)
        X = scipy.sparse.hstack([X, more > 0], format="csr")
    elif form == "float32":
        X = X.astype(np.float32)
    else:
        room = 0 if form == "none held" else 4 * (X.nbytes - 1)
        monkeypatch.setattr("pufast.dask._cluster.spare_bytes", lambda: room)
    here = {"X": X, "y": 2 * problem.s - 1}
    assert_same_fit(UPUClassifier(prior=0.4), here, spread(here), tol=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_with_text_categories_and_dates(weighted, assert_same_fit):
    here, problem = weighted_problem()
    X, rng = problem.X, np.random.default_rng(2)
    frame = pd.DataFrame(
        {
            "amount": np.where(X[:, 3] > 1, np.nan, X[:, 0]),
            "town": [f"town {at}" for at in rng.geometric(0.1, 700)],
            "late": np.where(np.arange(700) < 400, None, np.where(X[:, 1] > 0, "yes", "no")),
            "grade": pd.Categorical(np.digitize(X[:, 2], [-1, 0, 1])),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta((9 * X[:, 3]).round(), "D"),
            "count": pd.array(np.where(X[:, 0] > 1, None, rng.integers(3, size=700)), "Int64"),
            "empty": None,
        }
    )
    y = pd.Series(np.where(problem.s, "fraud", "unknown"))
    weight = {"sample_weight": pd.Series(here["sample_weight"])} if weighted else {}
    here = {"X": frame, "y": y, **weight}
    there = {name: dd.from_pandas(values, 2) for name, values in here.items()}
    model = assert_same_fit(UPUClassifier(prior=0.4), here, there)
    assert model.pos_label_ == "fraud"
    assert {"town=(other)", "late=yes", "late=(missing)", "grade=3"} < set(model.named_coef_.index)


@pytest.mark.parametrize("others", [{}, {"pu_checked": "yes", "town": "Oslo"}], ids=len)
def test_the_columns_that_we_add_are_not_learned_from(others, assert_same_fit):
    here, problem = weighted_problem()
    frame = pd.DataFrame(problem.X, columns=[*"abcd"]).assign(pu_score=here["y"] * 1.0, **others)
    here = {"X": frame, "y": pd.Series(here["y"])}
    there = {name: dd.from_pandas(values, 2) for name, values in here.items()}
    assert assert_same_fit(UPUClassifier(prior=0.4), here, there).named_coef_["pu_score"] == 0


@pytest.mark.parametrize("lazy", ["X", "y"])
@pytest.mark.parametrize("ratio", [KMM(B=2, eps=0.01), ULSIF(gamma=0.3, relative=0.2)], ids=str)
def test_a_ratio_with_one_sample_in_memory(ratio, lazy, assert_same_fit):
    rng = np.random.default_rng(0)
    here = {"X": rng.normal(0, 2, (700, 2)), "y": rng.normal(0.5, 1, (600, 2))}
    ratio = ratio.set_params(n_components=16, random_state=0)
    assert_same_fit(ratio, here, here | spread({lazy: here[lazy]}))


LONG_TABLE_BOUNDS = {
    "pufast._solvers.coarse._MOST_ROWS": 1000,
    "pufast._data.folds.DEALT_ROWS": 1000,
    "pufast._classifiers.auto.coefficients.FEW_ROWS": 1000,
    "pufast._classifiers.auto.coefficients._MOST_ROWS": 2000,
    "pufast._classifiers.pgpu._MATCHED_ROWS": 2000,
    "pufast.dask._context._WHOLE_ROWS": 1000,
    "pufast.dask._context._LABELED_ROWS": 1500,
    "pufast.dask._context._UNLABELED_ROWS": 4000,
    "pufast.dask._context._ENOUGH_LABELED": 100,
    "pufast.dask._recipes._MOST_ROWS": 2**17,
}


@pytest.fixture
def _low_bounds(_several_blocks_to_a_partition, monkeypatch):
    """Makes some ten thousand rows a long table."""
    for name, value in LONG_TABLE_BOUNDS.items():
        monkeypatch.setattr(name, value)


@pytest.mark.usefixtures("_low_bounds")
@pytest.mark.parametrize("model", [AutoPUClassifier(), PGPUClassifier(kmm=FEW_CENTRES)], ids=str)
def test_a_long_table_gives_the_same_samples(model, assert_same_fit):
    here, problem = weighted_problem(n=30_000)
    model = model.set_params(prior=problem.prior, random_state=0)
    assert_same_fit(model, here, spread(here, 16_000))


@pytest.mark.usefixtures("_low_bounds")
@pytest.mark.filterwarnings("ignore:.*(assumes that positives|predicts one class)")
def test_a_curved_class_is_recognised_on_a_long_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 2))
    s = rng.random(20_000) < 0.5 * np.exp(-2 * ((X - 0.7) ** 2).sum(axis=1))
    model = pufast.dask.fit(AutoPUClassifier(random_state=0), da.from_array(X, (12_000, -1)), s)
    assert "curved boundary" in model.explanation_


@pytest.mark.usefixtures("_low_bounds")
@pytest.mark.parametrize("weighted", [False, True])
def test_a_long_tables_prior_is_estimated_on_a_sample(weighted):
    problem = logistic_problem(30_000)
    # Twice the weight on one side of a column changes the prior, but not the label frequency.
    weight = 1.0 + (problem.X[:, 0] > 0) if weighted else None
    X = da.from_array(problem.X, (16_000, -1))
    model = pufast.dask.fit(UPUClassifier(random_state=0), X, problem.s, weight)
    low, high = model._prior_estimate.interval
    assert low < np.average(problem.y, weights=weight) < high
    whole = pufast.estimate_prior(problem.X, problem.s, sample_weight=weight, random_state=0)
    assert model.prior_ == pytest.approx(whole.prior, abs=0.04)


@pytest.mark.usefixtures("_low_bounds")
@pytest.mark.parametrize(
    "model",
    [
        WPUClassifier(),
        NNPUClassifier(prior=0.4),
        SARPUClassifier(prior=0.4, tol=1e-3),
        PGPUClassifier(prior=0.4, kmm=FEW_CENTRES),
        AutoPUClassifier(prior=0.4),
        KMM(n_components=8),
        ULSIF(n_components=8, gamma=0.1, alpha=0.1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_no_answer_to_the_client_grows_with_the_rows(model, monkeypatch):
    """With no room to keep anything, all that the scheduler returns is what a client would get."""
    monkeypatch.setattr("pufast.dask._cluster.spare_bytes", lambda: 0)
    largest = []

    def counting(graph, keys, **options):
        results = dask.get(graph, keys, **options)
        largest[-1] = max(largest[-1], len(pickle.dumps(results)))
        return results

    for size in (40_000, 160_000):
        problem = logistic_problem(size)
        X, y = spread({"X": problem.X, "y": problem.s}, size // 2).values()
        largest.append(0)
        with dask.config.set(scheduler=counting):
            pufast.dask.fit(
                model.set_params(random_state=0), X, y if hasattr(model, "prior") else X
            )
    assert 0 < largest[1] < 1.25 * largest[0]


@pytest.mark.parametrize("form", ["dense", "sparse", "frame"])
@pytest.mark.parametrize("missing", ["auto", [-9999]])
def test_stray_values_are_read_as_on_one_machine(form, missing):
    problem = logistic_problem(1200)
    X = problem.X.copy()
    X[1000::20, 0], X[:, 1] = -9999, np.exp(2.5 * X[:, 1])
    if form == "frame":
        X = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "town": np.where(X[:, 2] > 0, "A", "B")})
        rows = dd.from_pandas(X, 3)
    else:
        X = scipy.sparse.csr_matrix(X) if form == "sparse" else X
        rows = spread({"X": X})["X"]
    ours, plain = (UPUClassifier(prior=0.4, missing=missing) for _ in range(2))
    said = []
    for fit in lambda: pufast.dask.fit(ours, rows, problem.s), lambda: plain.fit(X, problem.s):
        with pytest.warns(UserWarning, match="X has -9999|extreme values") as caught:
            fit()
        said.append([str(each.message) for each in caught])
    assert said[0] == said[1]
    assert len(said[0]) == 1 + (missing == "auto")
    np.testing.assert_allclose(ours.coef_, plain.coef_, atol=1e-5)


def test_text_is_refused():
    rows = dd.from_pandas(pd.DataFrame({"note": ["a b", "b c"] * 5}), 2)
    with pytest.raises(ValueError, match="Free text cannot be used on a cluster"):
        pufast.dask.fit(UPUClassifier(text=["note"]), rows, [0, 1] * 5)
