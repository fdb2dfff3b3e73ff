"""What every classifier promises, whatever its method."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from problems import CLASSIFIERS, logistic_problem, posterior
from pufast import PGPUClassifier
from strategies import LAYOUTS, lay_out

DATA = logistic_problem(600)
X, S = DATA.X, DATA.s


@pytest.fixture(params=CLASSIFIERS)
def make(request):
    return lambda **options: request.param(**{"prior": 0.4, "random_state": 0} | options)


@pytest.fixture
def exact(make):
    """Without KMM, whose centres are drawn from the rows as they are given."""
    return lambda **options: make(
        **options | ({"kmm": False} if isinstance(make(), PGPUClassifier) else {})
    )


@pytest.mark.parametrize("model", ["linear", "rbf"])
@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_comes_near_the_best_possible_accuracy(make, model, scenario):
    data, new = logistic_problem(4000, 1, scenario), logistic_problem(4000, 2)
    size = {"n_components": 48} if model == "rbf" else {}
    fitted = make(prior=data.prior, model=model, scenario=scenario, **size).fit(data.X, data.s)
    best = np.mean((posterior(new.X) > 0.5) == new.y)
    assert np.mean(fitted.predict(new.X) == new.y) > best - 0.02
    if fitted.calibrated_:
        assert np.abs(fitted.predict_proba(new.X)[:, 1] - posterior(new.X)).mean() < 0.09


def test_the_kernel_model_learns_a_ring(make):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(2000, 2))
    y = (points**2).sum(axis=1) < 1
    model = make(prior=y.mean(), model="rbf", gamma=1, n_components=64)
    assert np.mean(model.fit(points, y & (rng.random(2000) < 0.5)).predict(points) == y) > 0.93
    assert model.gamma_ == 1
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    ("unlabeled", "positive"), [(-1, 1), (False, True), ("unknown", "fraud"), (1, 2), (7.5, 0.5)]
)
def test_any_pair_of_labels_gives_the_same_fit(make, unlabeled, positive):
    plain = make().fit(X, S)
    y = np.where(S, positive, unlabeled)
    model = make(pos_label=None if positive == 1 else positive).fit(X, y)
    far = np.vstack([X, 1e4 * X])
    column = list(model.classes_).index(positive)
    assert model.classes_.tolist() == sorted([unlabeled, positive])
    assert_array_equal(model.predict(far), np.where(plain.predict(far), positive, unlabeled))
    assert_allclose(model.predict_proba(far)[:, column], plain.predict_proba(far)[:, 1])
    assert_array_equal(model.predict(far) == model.classes_[1], model.decision_function(far) > 0)
    assert_array_equal(model.predict_proba(far)[:, 1] > 0.5, model.decision_function(far) > 0)
    assert_allclose(model.decision_function(X), X @ model.coef_[0] + model.intercept_, atol=1e-12)
    assert model.score(X, y) == plain.score(X, S)


def test_the_rarer_label_is_taken_with_a_warning(make):
    with pytest.warns(UserWarning, match="'fraud' is taken to mark the known positives"):
        assert make().fit(X, np.where(S, "fraud", "unknown")).pos_label_ == "fraud"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_layout_gives_the_same_fit(exact, layout, dtype):
    table = lay_out((X * (X > -0.5)).astype(np.float32).astype(dtype), layout)
    expected = exact().fit(X * (X > -0.5), S).decision_function(X * (X > -0.5))
    assert_allclose(exact().fit(table, S).decision_function(table), expected, atol=2e-3)


def test_packing_one_hot_columns_changes_nothing(exact, monkeypatch):
    table = np.column_stack(
        [X[:, :2] + 50, np.eye(30)[np.digitize(X[:, 2], np.arange(-3, 3, 0.25))]]
    )
    packed = exact(tol=1e-9).fit(table, S)
    monkeypatch.setattr(
        "pufast._backend.cpu.CpuBackend.pack_if_sparse", lambda backend, table: table
    )
    assert_allclose(packed.coef_, exact(tol=1e-9).fit(table, S).coef_, atol=1e-5)


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_weights_count_as_repeated_rows(exact, scenario):
    weight, fold = np.random.default_rng(0).integers(4, size=len(S)), np.arange(len(S)) % 5
    weighted, repeated = (
        exact(scenario=scenario, tol=1e-9, cv=PredefinedSplit(folds))
        for folds in (fold, fold.repeat(weight))
    )
    weighted.fit(X, S, weight)
    repeated.fit(X.repeat(weight, 0), S.repeat(weight))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("weight", [1 / len(S), 190_000])
def test_equal_weights_that_cannot_be_repeats_change_nothing(exact, weight):
    weighted = exact().fit(X, S, np.full(len(S), weight))
    assert_allclose(weighted.coef_, exact().fit(X, S).coef_, atol=1e-4)


@pytest.mark.parametrize("layout", ["C", "F", "csr"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_units_do_not_matter(exact, layout, dtype):
    """A timestamp, tiny and huge units, and columns that are constant or missing throughout."""
    steps = np.round(X * 8)
    table = np.column_stack(
        [steps * [128, 1e-20, 1e20, 1] + [1.7e9, 0, 0, 0], 0.1 + 0 * S, np.nan * S]
    )
    table = lay_out(table.astype(dtype), layout)
    expected = exact().fit(steps, S).decision_function(steps)
    assert_allclose(exact().fit(table, S).decision_function(table), expected, atol=2e-3)


@pytest.mark.parametrize("layout", ["C", "csr"])
@pytest.mark.parametrize("model", ["linear", "rbf"])
def test_nan_is_missing_and_the_input_is_left_alone(make, layout, model):
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    table, filled = lay_out(gaps, layout), np.where(np.isnan(gaps), np.nanmean(gaps, axis=0), gaps)
    options = {"model": model, "n_components": 24} if model == "rbf" else {}
    expected = make(**options).fit(lay_out(filled, layout), S).decision_function(filled)
    assert_allclose(make(**options).fit(table, S).decision_function(table), expected, atol=2e-3)
    assert_array_equal(table.toarray() if layout == "csr" else table, gaps)


def test_repeated_and_unsorted_sparse_entries_add_up(exact):
    halves = np.hstack([X[:, ::-1] / 2] * 2).ravel(), np.tile([3, 2, 1, 0], 2 * len(X))
    table = scipy.sparse.csr_matrix((*halves, 8 * np.arange(len(X) + 1)))
    assert_allclose(exact().fit(table, S).coef_, exact().fit(X, S).coef_, atol=1e-4)
    assert table.nnz == 8 * len(X)


def test_data_frames_with_nullable_columns(exact):
    table = np.column_stack([np.round(X[:, :3] * 9), X[:, 3] > 0])
    table[5, [0, 3]] = np.nan
    frame = pd.DataFrame(table, columns=list("abcd")).astype({"a": "Int64", "d": "boolean"})
    model = exact().fit(frame, pd.Series(S))
    assert list(model.feature_names_in_) == list("abcd")
    assert_allclose(
        model.predict_proba(frame), exact().fit(table, S).predict_proba(table), atol=1e-5
    )
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("dcba")])


@pytest.mark.parametrize("options", [{}, {"model": "rbf", "n_components": 24}])
def test_a_fit_repeats_pickles_and_treats_each_row_alone(make, options):
    first, second = (make(**options).fit(X, S) for _ in range(2))
    scores = first.decision_function(X)
    assert_array_equal(pickle.loads(pickle.dumps(second)).decision_function(X), scores)
    alone = [first.decision_function(row[None])[0] for row in X[:20]]
    assert_allclose(alone, scores[:20], rtol=0, atol=1e-10)


def test_label_frequency_stands_for_the_prior(make):
    model = make(prior="auto", label_frequency=S.mean() / 0.4).fit(X, S)
    assert model.prior_ == pytest.approx(0.4)
    assert_allclose(model.coef_, make().fit(X, S).coef_, atol=1e-6)


def test_the_automatic_alpha_can_be_given_back(make):
    model = make().fit(X, S)
    assert_allclose(make(alpha=model.alpha_).fit(X, S).coef_, model.coef_, atol=1e-4)


def test_score_is_the_auc_of_labeled_against_unlabeled(make):
    model, tied, weight = make().fit(X, S), np.round(X), np.arange(len(S)) % 3
    expected = roc_auc_score(S, model.decision_function(tied), sample_weight=weight)
    assert model.score(tied, S, weight) == pytest.approx(expected)


def test_works_in_a_grid_search_over_a_pipeline(make):
    pipeline = make_pipeline(StandardScaler(), make())
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__alpha": [1e-3, 1e-2]}, cv=3)
    assert search.fit(X, S).best_score_ > 0.7
