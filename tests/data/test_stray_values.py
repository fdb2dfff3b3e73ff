"""No-data codes, extreme cells and heavy tails."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import pufast

N, RNG = 1500, np.random.default_rng(0)
X = RNG.normal(size=(N, 4))
Y = RNG.random(N) < expit(X @ [3, -2, 1, 0] - 1)
S = (Y & (RNG.random(N) < 0.5)).astype(int)
GAPS = RNG.choice(N, 30, replace=False)
MODELS = {
    "linear": {},
    "rbf": {"n_components": 32},
    "trees": {},
    "forest": {"model_params": {"n_estimators": 32}},
    "ensemble": {"model_params": {"n_estimators": 32}},
}
LAYOUTS = {
    "dense": np.array,
    "float32": lambda X: np.asfortranarray(X, np.float32),
    "sparse": scipy.sparse.csr_matrix,
    "frame": lambda X: pd.DataFrame(X, columns=[*"abcd"]).assign(
        town=np.where(np.arange(N) % 3, "Bern", "Oslo")
    ),
}


def with_cells(value, rows=GAPS, table=X):
    table = table.copy()
    table[rows, 0] = value
    return table


def fit(table, model="linear", **options):
    options = {"prior": Y.mean(), "model": model, "random_state": 0} | MODELS[model] | options
    return pufast.UPUClassifier(**options).fit(table, S)


def taken_as_missing(what=r"\S+ in column (0|'a')"):
    return pytest.warns(UserWarning, match=f"X has {what}, far from the other values")


def assert_read_as_gaps(dirty, gapped, model="linear"):
    with taken_as_missing() as caught:
        fitted = fit(dirty, model)
    with taken_as_missing():
        scores = fitted.decision_function(dirty)
    assert len(caught) == 1
    assert_array_equal(scores, fit(gapped, model).decision_function(gapped))


@pytest.mark.parametrize(
    "code", [-9999, -99, -999.9, -32768, 99999999, -3.4e38, -3.4028235e38, 9.96921e36, -1.797e308]
)
def test_a_usual_code_is_a_gap(code):
    assert_read_as_gaps(with_cells(code), with_cells(np.nan))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_in_any_layout_and_model(model, layout):
    dirty, gapped = (LAYOUTS[layout](with_cells(value)) for value in (-999.9, np.nan))
    before = pickle.dumps(dirty.data if layout == "sparse" else dirty)
    assert_read_as_gaps(dirty, gapped, model)
    assert pickle.dumps(dirty.data if layout == "sparse" else dirty) == before


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_matrix])
def test_one_code_is_found_between_the_rows_of_the_glimpse(layout):
    wide = np.hstack([X, RNG.normal(size=(N, 100))])
    assert_read_as_gaps(*(layout(with_cells(value, 1, wide)) for value in (-9999, np.nan)))


def test_a_code_is_found_in_a_column_that_is_rarely_set():
    rare = with_cells(0.0, slice(8, None))
    assert_read_as_gaps(*(LAYOUTS["sparse"](with_cells(x, 1, rare)) for x in (-9999, np.nan)))


@pytest.mark.parametrize(
    ("values", "code", "missing"),
    [
        (np.abs(X[:, 0]) * 50_000, -999, True),
        (X[:, 0] * 400 + 1200, -9999, True),
        (X[:, 0] * 3000, -9999, False),
        (np.abs(X[:, 0]) * 300, 999, False),
        (np.zeros(N), 999, False),
    ],
    ids=["income", "elevation", "balance", "price", "two values"],
)
def test_a_code_counts_only_far_from_the_other_values(values, code, missing):
    table = with_cells(values, slice(None))
    if missing:
        assert_read_as_gaps(with_cells(code, table=table), with_cells(np.nan, table=table))
    else:
        table = with_cells(code, table=table)
        expected = fit(table, missing=None).decision_function(table)
        assert_array_equal(fit(table).decision_function(table), expected)


def test_a_date_is_no_code():
    days = pd.to_timedelta(np.where(np.arange(N) % 50, np.arange(N) % 7, 9999), "s")
    fit(pd.DataFrame(X, columns=[*"abcd"]).assign(wait=days), "forest")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_code_that_the_fit_never_saw_is_a_gap_in_new_rows(layout, tmp_path):
    pufast.save(fit(LAYOUTS[layout](X)), tmp_path / "model")
    model, row = pufast.load(tmp_path / "model"), slice(GAPS[0], GAPS[0] + 1)
    dirty, gapped = (LAYOUTS[layout](with_cells(value)) for value in (-9999, np.nan))
    with taken_as_missing("-9999 in column (0|'a')"):
        assert_array_equal(model.predict_proba(dirty[row]), model.predict_proba(gapped[row]))


def test_the_warning_names_every_code_and_column():
    frame = pd.DataFrame(with_cells(-9999), columns=[*"abcd"])
    frame.loc[GAPS, "c"] = 3.4e38
    with taken_as_missing(r"-9999 and 3.4e\+38 in columns 'a' and 'c'"):
        pufast.estimate_prior(frame, S)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_named_values_are_gaps_wherever_they_lie(layout, tmp_path):
    dirty, gapped = (LAYOUTS[layout](with_cells(value)) for value in (-1.1, np.nan))
    pufast.save(fit(dirty, missing=-1.1), tmp_path / "model")
    scores = pufast.load(tmp_path / "model").decision_function(dirty)
    assert_array_equal(scores, fit(gapped).decision_function(gapped))


def test_named_text_is_a_gap_among_numbers_and_categories():
    def frame(gap):
        town = np.array(["Bern", "Oslo", gap], object)[np.arange(N) % 3]
        return pd.DataFrame({"a": with_cells(gap, table=X.astype(object))[:, 0], "town": town})

    model = fit(frame("?"), missing=["?"])
    pd.testing.assert_series_equal(model.named_coef_, fit(frame(None)).named_coef_)
    assert_array_equal(model.predict_proba(frame("?")), model.predict_proba(frame(None)))


@pytest.mark.parametrize("missing", [None, [], [-1]])
def test_missing_overrides_the_guess(missing):
    model = fit(X, missing=missing)
    dirty = with_cells(-9999)
    assert_allclose(model.decision_function(dirty), dirty @ model.coef_[0] + model.intercept_)


def test_a_sparse_table_cannot_have_zero_for_missing():
    with pytest.raises(ValueError, match="missing has 0, which a sparse X does not store"):
        fit(scipy.sparse.csr_matrix(X), missing=0)


def test_an_outside_estimator_gets_gaps_too():
    model = pufast.WPUClassifier(prior=Y.mean(), estimator=LogisticRegression(), random_state=0)
    expected = model.fit(with_cells(np.nan), S).predict_proba(X)
    with taken_as_missing():
        assert_array_equal(model.fit(with_cells(-9999), S).predict_proba(X), expected)


WILD = {
    "typo": with_cells(123456.0, np.flatnonzero(~Y)[:2]),
    "amount": with_cells(np.exp(2.5 * X[:, 0]), slice(None)),
}


@pytest.mark.parametrize("code", [-1000.0, 99.0, -1e37])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_unusual_code_in_many_rows_is_named(code, layout):
    with pytest.warns(UserWarning, match="variance of column (0|'a') of X"):
        fit(LAYOUTS[layout](with_cells(code, slice(None, None, 5))))


def test_a_typo_among_numbers_that_were_read_as_strings_is_named():
    cells = [*map(str, X[1:, 0]), "1..5"]
    with pytest.warns(UserWarning, match="'a' of X mixes numbers with values such as '1..5'"):
        fit(pd.DataFrame({"a": cells, "b": X[:, 1]}))


@pytest.mark.parametrize("name", WILD)
@pytest.mark.parametrize("model", MODELS)
def test_a_wild_column_changes_nothing_or_is_named(name, model):
    table = pd.DataFrame(WILD[name], columns=[*"abcd"])
    if model in ("linear", "rbf"):
        with pytest.warns(UserWarning, match="variance of column 'a' of X"):
            fit(table, model)
    else:
        clean, wild = (roc_auc_score(Y, fit(t, model).decision_function(t)) for t in (X, table))
        assert wild > clean - 0.01


@pytest.mark.parametrize("sigma", [-2.5, 1.2, 2.5])
@pytest.mark.parametrize("layout", ["dense", "sparse", "frame"])
def test_the_prior_is_the_same_on_amounts_and_on_their_logarithms(sigma, layout):
    tables = X, with_cells(np.exp(5 + sigma * X[:, 0]), slice(None))
    logs, amounts = (pufast.estimate_prior(LAYOUTS[layout](t), S, random_state=0) for t in tables)
    assert amounts.prior == pytest.approx(logs.prior, abs=0.002)


def test_a_typo_leaves_the_default_prior_alone_and_other_methods_name_it():
    clean, typo = (pufast.estimate_prior(t, S, random_state=0).prior for t in (X, WILD["typo"]))
    assert typo == pytest.approx(clean, abs=0.02)
    with pytest.warns(UserWarning, match="variance of column 0 of X"):
        pufast.estimate_prior(WILD["typo"], S, method="bbe")


def test_a_wide_table_is_checked_to_its_last_column():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4200)), np.arange(200) < 60
    X[::10, 4199], X[::50, 4198], X[:, 4197] = -9999, 1e6, y
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        pufast.UPUClassifier(prior=0.5).fit(X, y)
    for column, words in [(4199, "missing"), (4198, "extreme"), (4197, "gives the label away")]:
        assert any(str(column) in (text := str(each.message)) and words in text for each in caught)
