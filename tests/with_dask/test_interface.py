"""Lazy answers, model files, and what is refused."""

import itertools
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import pufast.dask
from problems import logistic_problem
from pufast import metrics, ops
from pufast.active import ActiveLearner
from pufast.datasets import label_positives
from pufast.density_ratio import KLIEP, KMM, ULSIF

PROBLEM = logistic_problem(300)
X, Y = da.from_array(PROBLEM.X, ((100, 0, 200), 2)), da.from_array(PROBLEM.s, 150)
HERE = PROBLEM.X, PROBLEM.s
FRAME = pd.DataFrame(PROBLEM.X, 3 * np.arange(300), list("abcd"))
UPU, MANY = pufast.UPUClassifier(prior=0.4), pufast.MultiLabelPUClassifier


def never_computed():
    def fail(*arguments, **keywords):
        pytest.fail("A collection was computed.")

    return dask.config.set(scheduler=fail)


@pytest.mark.parametrize("method", pufast.dask._predict._METHODS)
def test_answers_are_lazy_and_those_of_the_model(method):
    y = np.where(PROBLEM.s, "fraud", "unknown")
    model = pufast.SARPUClassifier(prior=0.4, pos_label="fraud").fit(FRAME, y)
    plain, frame = clone(model).fit(PROBLEM.X, y), dd.from_pandas(FRAME, 3)
    frame = frame.map_partitions(lambda part: part[part.index >= 300])  # empties the first
    with never_computed():
        of_frame = pufast.dask.predict(model, frame, method=method)
        of_array = pufast.dask.predict(plain, X, method=method)
        of_sparse = pufast.dask.predict(plain, X.map_blocks(scipy.sparse.csr_matrix), method=method)
    expected = getattr(model, method)(FRAME)
    assert (of_array.shape, of_array.dtype) == (expected.shape, expected.dtype)
    answers = of_frame.compute()
    assert answers.index.equals(FRAME.index[100:])
    assert answers.ndim == 1 or list(answers.columns) == ["fraud", "unknown"]
    same = np.testing.assert_array_equal if method == "predict" else np.testing.assert_allclose
    same(answers.to_numpy(), expected[100:])
    same(of_array.compute(), expected)
    same(of_sparse.compute(), expected)


def test_predict_refuses_at_once_what_cannot_work():
    model, frame = clone(UPU).fit(FRAME, PROBLEM.s), dd.from_pandas(FRAME, 2)
    told = pufast.SARPUClassifier().fit(FRAME, PROBLEM.s, propensity=0.5)
    for error, message, arguments, keywords in [
        (NotFittedError, "not fitted", (UPU, frame), {}),
        (ValueError, "feature names should match", (model, frame[["b", "a", "c", "d"]]), {}),
        (ValueError, "Choose one of", (model, frame), {"method": "predict_propensity"}),
        (TypeError, "not a Dask array", (model, FRAME), {}),
        (TypeError, "model first", (frame, model), {}),
        (TypeError, "estimator_", (ActiveLearner(), frame), {}),
        (ValueError, "takes none", (told, frame), {"method": "hidden_positive_proba"}),
    ]:
        with never_computed(), pytest.raises(error, match=message):
            pufast.dask.predict(*arguments, **keywords)


def test_a_bad_row_is_found_when_its_answer_is_computed():
    lazy = pufast.dask.predict(clone(UPU).fit(*HERE), changed(PROBLEM.X, (250, 1), np.inf))
    with pytest.raises(ValueError, match=r"first at row 50.* from the start of their partition"):
        lazy.compute()


def test_an_array_need_not_know_its_chunks():
    unsized = X[X[:, 0] < np.inf]
    model = pufast.dask.fit(clone(UPU), unsized, Y)
    answers = pufast.dask.predict(model, unsized, method="predict_proba").compute()
    np.testing.assert_allclose(answers, clone(UPU).fit(*HERE).predict_proba(PROBLEM.X))


def test_a_classifier_is_saved_as_any_other(tmp_path):
    model = pufast.dask.fit(pufast.PUSBClassifier(prior=0.4, model="rbf", n_components=8), X, Y)
    pufast.save(model, tmp_path / "model")
    loaded = pufast.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(PROBLEM.X), model.predict_proba(PROBLEM.X))
    np.testing.assert_array_equal(loaded.feature_importances_, model.feature_importances_)


@pytest.mark.parametrize("model", [pufast.PGPUClassifier(prior=0.4), KMM(n_components=8)], ids=str)
def test_lazy_attributes_are_pickled_as_they_are_and_left_out_of_a_file(model, tmp_path):
    model = pufast.dask.fit(model, X, X[:150] if isinstance(model, KMM) else Y)
    with never_computed():
        with pytest.warns(UserWarning, match="saved empty: .*weights_"):
            pufast.save(model, tmp_path / "model")
        copied, lazy = pickle.loads(pickle.dumps(model)), pufast.dask.predict(model, X)
    loaded = pufast.load(tmp_path / "model")
    assert loaded.weights_.shape == (0,)
    np.testing.assert_allclose(loaded.predict(PROBLEM.X), lazy.compute())
    np.testing.assert_array_equal(copied.weights_.compute(), model.weights_.compute())


@pytest.mark.parametrize(
    ("model", "keywords", "message"),
    [
        (pufast.UPUClassifier(model="trees"), {}, "model='trees' cannot be used on a cluster"),
        (MANY(estimator=pufast.UPUClassifier(model="trees")), {}, "model='trees' cannot"),
        (MANY(estimator=LogisticRegression()), {}, "one of pufast's classifiers"),
        (MANY(device="cuda"), {}, "device='cuda' cannot"),
        (MANY(), {"propensity": 0.5}, "takes no propensity"),
        (ULSIF(), {"groups": Y}, "takes no groups"),
        (pufast.WPUClassifier(estimator=LogisticRegression()), {}, "outside estimator cannot"),
        (pufast.NNPUClassifier(batch_size=64), {}, "Leave batch_size at None"),
        (pufast.PGPUClassifier(boundary="cv"), {}, "boundary='cv' cannot"),
        (pufast.PGPUClassifier(kmm=KMM(solver="exact")), {}, "Exact KMM cannot"),
        (pufast.AutoPUClassifier(cv=KFold()), {}, "Give cv a number"),
        (pufast.UPUClassifier(device="cuda"), {}, "device='cuda' cannot"),
        (pufast.UPUClassifier(prior=2), {}, "prior=2 cannot"),
        (UPU, {"propensity": 0.5}, "takes no propensity"),
        (KMM(solver="exact"), {}, "Exact KMM cannot"),
        (ULSIF(), {"sample_weight": Y}, "takes no sample_weight"),
        (KLIEP(), {}, "KMM or ULSIF, and not KLIEP"),
        (pufast.UPUClassifier, {}, "takes an instance"),
    ],
)
def test_what_is_unsupported_is_refused_before_any_work(model, keywords, message):
    with never_computed(), pytest.raises((TypeError, ValueError), match=message):
        pufast.dask.fit(model, X, Y, **keywords)


def changed(values, place, value):
    values = values.astype(float)
    values[place] = value
    return da.from_array(values, 100)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"X": PROBLEM.X}, "X is a ndarray, not a Dask array"),
        ({"X": Y}, "X needs two dimensions"),
        ({"X": X.astype(str)}, "not real numbers"),
        ({"X": X[:0], "y": Y[:0]}, "X has no rows"),
        ({"X": changed(PROBLEM.X, ([250, 170], 1), np.inf)}, "column 1, first at row 170"),
        ({"y": Y[:299]}, "X has 300 rows, but y has 299"),
        ({"y": PROBLEM.s[:299]}, "300 rows and 299 labels"),
        ({"y": X}, "y has 2 dimensions"),
        ({"y": None}, "requires y"),
        ({"y": 0 * Y}, "no labeled row"),
        ({"y": changed(PROBLEM.s, 250, 2)}, "more than two label values"),
        ({"y": changed(PROBLEM.s, 250, np.nan)}, "y contains NaN"),
        ({"sample_weight": changed(np.ones(300), [170, 250], -1)}, "is -1.0 at row 170"),
        ({"sample_weight": 1 - Y}, "zero on every labeled row"),
        ({"propensity": changed(np.ones(300), 170, 1.5)}, "propensity is 1.5 at row 170"),
        ({"groups": Y[:299]}, "X has 300 rows, but groups has 299"),
        ({"groups": PROBLEM.s[:299]}, "groups has shape"),
        ({"groups": changed(np.ones(300), 170, np.nan)}, "groups has missing values"),
        ({"groups": da.from_array(np.array([1] * 150 + ["a"] * 150, object), 150)}, "mixes"),
    ],
)
def test_bad_input_is_named_and_the_last_fit_stays(given, message):
    model = pufast.SARPUClassifier(prior=0.4).fit(*HERE, propensity=0.4)
    before = model.coef_
    with pytest.raises((TypeError, ValueError), match=message):
        pufast.dask.fit(model, **{"X": X, "y": Y, "propensity": 0.4} | given)
    assert model.coef_ is before


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (X, changed(PROBLEM.X, (250, 3), np.nan), "X_target contains NaN in column 3, .* row 250"),
        (X, X[:, :3], "X_source has 4 columns, but X_target has 3"),
        (X, None, "needs two samples"),
        (dd.from_pandas(FRAME, 2), FRAME[list("dcba")], "feature names should match"),
        (dd.from_pandas(FRAME.assign(d="text"), 2), X, "Column 'd' of X_source holds"),
    ],
)
def test_a_ratios_bad_input_is_named(source, target, message):
    model = ULSIF()
    with pytest.raises(ValueError, match=message):
        pufast.dask.fit(model, source, target)
    assert not hasattr(model, "n_features_in_")


def test_rows_that_come_in_another_order_are_not_matched_with_the_wrong_labels():
    turns = itertools.count()
    restless = X.rechunk({1: -1}).map_blocks(lambda rows: np.roll(rows, next(turns), axis=0))
    with pytest.raises(ValueError, match="another order, when it was computed again"):
        pufast.dask.fit(clone(UPU), restless, Y)
    y = dd.from_pandas(pd.Series(PROBLEM.s, FRAME.index), 2).map_partitions(lambda y: y[::-1])
    with pytest.raises(ValueError, match="same index in different orders"):
        pufast.dask.fit(clone(UPU), dd.from_pandas(FRAME, 2), y)


def test_an_identifier_is_not_sent_to_the_client(monkeypatch):
    monkeypatch.setattr("pufast.dask._encoding._MOST_DISTINCT", 200)
    frame = dd.from_pandas(FRAME.assign(claim=[f"no. {at}" for at in range(300)]), 2)
    with pytest.raises(ValueError, match="Column 'claim' of X has over 200 distinct values"):
        pufast.dask.fit(clone(UPU), frame, Y)


def test_the_rest_of_the_package_never_loads_a_collection():
    fitted, frame = clone(UPU).fit(*HERE), dd.from_pandas(FRAME, 2)
    mixed, learner = frame.assign(d="text"), ActiveLearner(estimator=UPU).fit(*HERE)
    for call in [
        *(lambda table=table: clone(UPU).fit(table, PROBLEM.s) for table in (X, frame, mixed)),
        *(lambda table=table: fitted.predict(table) for table in (X, frame, mixed)),
        lambda: clone(UPU).fit(PROBLEM.X, Y),
        lambda: clone(UPU).fit(*HERE, sample_weight=frame["a"]),
        lambda: clone(UPU).fit(*HERE, groups=Y),
        lambda: pufast.SARPUClassifier().fit(*HERE, propensity=frame["a"]),
        lambda: pufast.estimate_prior(X, Y),
        lambda: label_positives(Y, 0.5),
        lambda: label_positives(PROBLEM.s, 0.5, mechanism="posterior", posterior=Y),
        lambda: learner.tell(Y[:1], [0]),
        lambda: learner.tell(learner.ask(1), Y[:1]),
        lambda: KMM().fit(PROBLEM.X, frame),
        lambda: ops.rbf_kernel(X, PROBLEM.X, gamma=1),
        lambda: metrics.recall_score(frame["a"] > 0, PROBLEM.s),
    ]:
        with never_computed(), pytest.raises(TypeError, match=r"Dask collection.*pufast\.dask"):
            call()


@pytest.mark.parametrize(("mark", "dtype"), [(1, float), (1, "Int64"), ("yes", "string")])
def test_blank_labels(mark, dtype):
    order = np.argsort(PROBLEM.s, kind="stable")  # so that one partition has only blanks
    rows, s = PROBLEM.X[order], PROBLEM.s[order]
    y = dd.from_pandas(pd.Series([mark if each else None for each in s], dtype=dtype), 3)
    model = pufast.dask.fit(clone(UPU), da.from_array(rows, (100, 4)), y)
    assert model.pos_label_ == mark
    np.testing.assert_allclose(model.coef_, clone(UPU).fit(rows, s).coef_, atol=1e-5)


def test_copies_share_a_fold_as_they_do_in_memory():
    rows, s = np.tile(PROBLEM.X, (2, 1)), np.tile(PROBLEM.s, 2)
    model = pufast.UPUClassifier(random_state=0)
    spread = pufast.dask.fit(clone(model), da.from_array(rows, (250, 4)), da.from_array(s, 250))
    assert spread.prior_ == pytest.approx(model.fit(rows, s).prior_, abs=1e-4)
