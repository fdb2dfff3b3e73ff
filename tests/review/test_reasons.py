"""Reasons name what raised a row, in the user's words, and nothing that is no evidence."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import pufast
from pufast import WPUClassifier
from pufast._review.reasons import Reason, affordable_rows, reasons

SIZE = 1200
RNG = np.random.default_rng(0)
NOISE, HIGH = RNG.normal(size=SIZE), np.arange(SIZE) >= 0.75 * SIZE
LABELS = HIGH & (RNG.random(SIZE) < 0.7)
STEPS = np.arange(SIZE) // 2


def fit(X, y=LABELS, **arguments):
    return WPUClassifier(**{"prior": 0.25, "random_state": 0} | arguments).fit(X, y)


def words(model, X, row=SIZE - 1, n=3):
    return [str(reason) for reason in reasons(model, X, [row], n)[0]]


def after(start, unit):
    return pd.Timestamp(start) + pd.to_timedelta(STEPS, unit)


@pytest.mark.parametrize("frame", [lambda X: X, pl.from_pandas], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (STEPS * 10.0 + 574.25, "x 6,564: high"),
        (-STEPS / 7, "x -85.57: low"),
        (np.where(HIGH, "web", "post"), "x web"),
        (pd.Categorical(np.where(HIGH, 7, 3)), "x 7"),
        (np.where(HIGH, None, "post"), "x missing"),
        (HIGH, "x yes"),
        (~HIGH, "x no"),
        (1 * HIGH, "x 1"),
        (after("2020-01-01", "D"), "x 2021-08-22: late"),
        (after("2020-01-01", "min"), "x 2020-01-01 09:59: late"),
        (after("2020-01-01", "min").tz_localize("Etc/GMT-2"), "x 2020-01-01 07:59 UTC: late"),
        (after("2020-01-01", "min").time, "x 09:59: late"),
        (pd.to_timedelta(600 - STEPS, "h"), "x 1 hour: short"),
        (pd.to_timedelta(STEPS, "D"), "x 599 days: long"),
    ],
)
def test_each_kind_of_value_is_quoted_as_the_user_knows_it(column, expected, frame):
    X = pd.DataFrame({"noise": NOISE, "x": column})
    if isinstance(column, pd.Categorical) and frame is pl.from_pandas:
        X = X.astype({"x": str})
    X = frame(X)
    assert words(fit(X), X)[0] == expected


def test_a_gap_and_a_middling_value_are_reasons_for_a_forest(monkeypatch):
    monkeypatch.setattr("pufast._models.ensemble.model.TREES", 40)
    X = pd.DataFrame({"age": np.where(HIGH, np.nan, NOISE)})
    assert words(fit(X, model="forest"), X) == ["age missing"]
    X = pd.DataFrame({"age": np.where(HIGH, 40, np.where(NOISE > 0, 20, 60))})
    assert words(fit(X, model="forest"), X) == ["age 40"]


@pytest.mark.parametrize("labels", [(0, 1), ("unknown", "case")])
def test_they_are_the_largest_terms_towards_the_positive_class(labels):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(SIZE, 6))
    y = np.array(labels)[1 * (rng.random(SIZE) < 0.6 * expit(X @ np.arange(-2, 4) - 3))]
    model, rows = fit(X, y, pos_label=labels[1]), rng.integers(SIZE, size=200)
    terms = (1 if labels[1] == 1 else -1) * model.contributions(X[rows])[:, :-1]

    found = reasons(model, X, rows, n=2)

    for row, own, given in zip(rows, terms, found, strict=True):
        best = [at for at in np.argsort(-own)[:2] if own[at] > 0]
        assert [(each.column, each.value) for each in given] == [(f"x{k}", X[row, k]) for k in best]
        assert [each.contribution for each in given] == pytest.approx(own[best])
    assert {len(each) for each in found} == {0, 1, 2}


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("merchant", [f"shop {at}" if high else "usual" for at, high in enumerate(HIGH)]),
        ("serial", 100_000 + 3 * np.arange(SIZE)),
        ("customer_id", STEPS),
        ("orderID", STEPS),
    ],
)
def test_a_one_off_value_gives_way_to_the_next_reason(name, column):
    X = pd.DataFrame({name: column, "paid": np.round(100 * (NOISE + HIGH))})
    model = fit(X, alpha=0.1)
    terms = model.contributions(X)
    rows = np.flatnonzero((terms[:, 0] > terms[:, 1]) & (terms[:, 1] > 0) & HIGH)
    assert len(rows)
    assert {tuple(r.column for r in each) for each in reasons(model, X, rows, 1)} == {("paid",)}


@pytest.mark.parametrize(
    "form",
    [np.asarray, np.ndarray.tolist, scipy.sparse.coo_matrix, lambda X: X.astype(object)],
)
@pytest.mark.parametrize("width", [2, 150])
def test_any_form_of_numbers_will_do(form, width):
    X = np.zeros((SIZE, width))
    X[:, 1] = 2.5 * HIGH
    assert words(fit(X), form(X)) == ["x1 2.5: high"]


def test_wording():
    assert str(Reason("build year", 1987.0, 1.0, "low")) == "build year 1987: low"
    assert str(Reason("note", "two\nlines", 1.0)) == "note two lines"
    assert str(Reason("note", "", 1.0)) == "note blank"
    assert str(Reason("wait", dt.timedelta(seconds=90), 1.0)) == "wait 1.5 minutes"


def test_bad_arguments_are_named():
    X = NOISE[:, None] + HIGH[:, None]
    model = fit(X)
    assert reasons(model, X, []) == []
    for rows in ([SIZE], [-1]):
        with pytest.raises(ValueError, match="X has 1200 rows"):
            reasons(model, X, rows)
    for rows in (HIGH, [[3]], [0.5]):
        with pytest.raises(ValueError, match="Give positions in X"):
            reasons(model, X, rows)
    with pytest.raises(ValueError, match="n=0 is not"):
        reasons(model, X, [0], 0)


def test_fewer_rows_are_affordable_in_a_wide_table_and_none_with_an_estimator():
    X = NOISE[:, None] + HIGH[:, None]
    model = fit(X)
    assert affordable_rows(model, X) == SIZE
    narrow, wide, huge = (
        affordable_rows(model, np.broadcast_to(0.0, (10**6, width))) for width in (1, 2000, 10**6)
    )
    assert 10**4 > narrow > wide > 1000
    assert huge == 100
    assert affordable_rows(model, scipy.sparse.eye(10**5)) > wide
    assert affordable_rows(fit(X, estimator=LogisticRegression()), X) == 0


def test_the_reasons_of_a_ranking_do_not_repeat_its_warnings():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = (X[:, 0] > 0.5) & (rng.random(400) < 0.5)
    X[::20, 1] = -9999
    with pytest.warns(UserWarning, match="9,?999"):
        found = pufast.rank(X, y, prior=0.3, model="linear", random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(found.reasons([0, 20])) == 2
