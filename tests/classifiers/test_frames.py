"""Frames with text, categories and dates give what their encoding by hand would."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pufast
from problems import CLASSIFIERS
from pufast._backend import select_backend
from pufast._fit.context import read_context
from pufast._fit.options import FitOptions

N, RNG = 600, np.random.default_rng(0)
TOWNS = np.array(["Bern", "Oslo", "Rome", None])
TOWN, WARD, DAY = RNG.integers(4, size=N), RNG.integers(1, 25, size=N), RNG.integers(400, size=N)
AGE = np.where(RNG.random(N) < 0.05, np.nan, RNG.integers(20, 60, size=N))
Y = RNG.random(N) < expit(np.array([-3, 2, -1, 1])[TOWN] + np.nan_to_num(AGE - 40) / 10)
S = (Y & (RNG.random(N) < 0.6)).astype(int)
FRAME = pd.DataFrame(
    {
        "age": AGE,
        "town": TOWNS[TOWN],
        "ward": pd.Categorical(WARD),
        "insured": DAY % 3 == 0,
        "seen": pd.Timestamp("1970-01-01") + pd.to_timedelta(19000 + DAY, "D"),
        "stay": pd.to_timedelta(DAY % 7, "h"),
    }
)
WARDS = WARD[:, None] == np.array(sorted(range(1, 25), key=str))
BY_HAND = np.column_stack(
    [AGE, np.eye(4)[TOWN], WARDS, DAY % 3 == 0, 19000 + DAY, 3600 * (DAY % 7)]
)


def fit(X, weight=None, **options):
    return pufast.UPUClassifier(prior=Y.mean(), tol=1e-9, **options).fit(X, S, weight)


def task_of(X):
    options = FitOptions.check(model="linear", cv=5, random_state=0)
    return read_context(select_backend("cpu", 1), options, X, S, None, None)


def with_cells(frame, name, value, rows=slice(3)):
    cells = frame[name].to_numpy(object, copy=True)
    cells[rows] = value
    return frame.assign(**{name: pd.Series(cells, dtype=object)})


MODEL = fit(FRAME)
SCORES = MODEL.decision_function(FRAME)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("options", [{}, {"model": "rbf", "n_components": 32}])
def test_every_classifier_fits_the_one_hot_table(classifier, options):
    model = classifier(prior=Y.mean(), random_state=0, **options)
    table = scipy.sparse.csr_matrix(BY_HAND)
    expected = model.fit(table, S).decision_function(table)
    model = pickle.loads(pickle.dumps(model.fit(FRAME, S)))
    assert_allclose(model.decision_function(FRAME), expected, atol=1e-6)
    assert_allclose(model.decision_function(FRAME[7:8]), expected[7:8], atol=1e-6)
    assert model.n_features_in_ == 6
    assert set(model.named_importances_.nlargest(2).index) == {"town", "age"}
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_the_prior_is_estimated_from_a_frame():
    priors = [pufast.estimate_prior(X, S, random_state=0).prior for X in (FRAME, BY_HAND)]
    assert priors[0] == pytest.approx(priors[1], abs=1e-4)


def test_a_narrow_frame_is_dense():
    assert_array_equal(task_of(FRAME[["town"]]).table.values, np.eye(4)[TOWN])
    assert scipy.sparse.issparse(task_of(FRAME).table.values)


TEXT = FRAME.assign(ward=WARD.astype(str))
FORMS = {
    "text": lambda: TEXT,
    "objects": lambda: TEXT.astype(object),
    "nullable": lambda: TEXT.convert_dtypes(),
    "arrow": lambda: TEXT.convert_dtypes(dtype_backend="pyarrow"),
    "arrow dictionary": lambda: pa.table(FRAME).to_pandas(types_mapper=pd.ArrowDtype),
    "other codes": lambda: FRAME.assign(
        town=pd.Categorical(TOWNS[TOWN], ["Rome", "Unused", "Oslo", "Bern"]),
        ward=pd.Categorical(WARD.astype(float), np.arange(30.0)[::-1], ordered=True),
    ),
    "mixed objects": lambda: FRAME.assign(
        ward=[(str, int, float)[at % 3 * (ward < 9)](ward) for at, ward in enumerate(WARD)],
        age=[None if np.isnan(age) else Decimal(age) for age in AGE],
        seen=FRAME.seen.dt.date,
    ),
    "periods": lambda: FRAME.assign(seen=FRAME.seen.dt.to_period("D")),
    "units": lambda: FRAME.astype({"seen": "M8[s]", "stay": "m8[ms]"}),
    "polars": lambda: pl.from_pandas(TEXT),
    "polars types": lambda: pl.from_pandas(TEXT).cast(
        {
            "age": pl.Int16,
            "town": pl.Enum(["Rome", "Oslo", "Bern"]),
            "ward": pl.Categorical,
            "seen": pl.Date,
        }
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_frame_is_read_alike(form):
    frame = FORMS[form]()
    assert_allclose(MODEL.decision_function(frame), SCORES, atol=1e-9)
    pd.testing.assert_series_equal(fit(frame).named_coef_, MODEL.named_coef_)


@pytest.mark.parametrize(
    "convert", [np.array, lambda X: X.to_numpy().tolist(), lambda X: np.array(X).astype(str)]
)
def test_arrays_and_lists_with_text(convert):
    frame = FRAME[["age", "town"]].fillna({"town": "Ulm"})
    model = fit(convert(frame))
    assert_allclose(model.predict_proba(convert(frame)), fit(frame).predict_proba(frame))
    assert list(model.named_coef_.index[:2]) == ["x0", "x1=Bern"]


def test_coefficients_come_back_by_name():
    named = MODEL.named_coef_
    towns = ["town=Bern", "town=Oslo", "town=Rome", "town=(missing)"]
    assert list(named.index[:7]) == ["age", *towns, "ward=1", "ward=10"]
    assert (named[towns].idxmin(), named[towns].idxmax()) == ("town=Bern", "town=Oslo")
    filled = np.nan_to_num(BY_HAND, nan=np.nanmean(AGE))
    assert_allclose(filled @ named + MODEL.intercept_, SCORES, atol=1e-9)
    assert list(fit(FRAME[["age"]]).named_coef_.index) == ["age"]
    assert not hasattr(fit(FRAME, model="rbf", n_components=32), "named_coef_")
    assert not hasattr(pufast.UPUClassifier(), "feature_importances_")


def test_a_linear_importance_is_the_spread_of_the_columns_term():
    terms = np.nan_to_num(BY_HAND, nan=np.nanmean(AGE)) * MODEL.coef_
    spread = np.add.reduceat(terms, [0, 1, 5, 29, 30, 31], axis=1).std(axis=0)
    assert_allclose(MODEL.feature_importances_, spread / spread.sum())


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_matrix])
def test_kernel_importances_see_what_has_no_slope(layout):
    X = np.random.default_rng(0).normal(size=(2000, 4)) * [1, 1, 1, 0]
    y = np.abs(X[:, 1]) < 0.6
    model = pufast.UPUClassifier(prior=y.mean(), model="rbf", n_components=48, random_state=0)
    shares = model.fit(layout(X), y & (np.arange(2000) % 2 == 0)).feature_importances_
    assert shares[1] > 0.6
    assert shares[3] == 0


def test_a_new_category_adds_nothing_to_the_score():
    rows = FRAME[:3]
    own = MODEL.coef_[0, 1 + TOWN[:3]]
    assert_allclose(MODEL.decision_function(rows.assign(town="Ulm")), SCORES[:3] - own)
    unknown = MODEL.decision_function(rows.assign(ward=99))
    assert_array_equal(MODEL.decision_function(rows.assign(ward=None)), unknown)


def test_rare_levels_are_pooled_and_new_ones_join_them():
    frame = with_cells(FRAME, "town", ["Ulm", "Ulm", "Pisa"])
    model = fit(frame)
    assert list(model.named_coef_.index[4:6]) == ["town=(other)", "town=(missing)"]
    new = model.decision_function(with_cells(frame, "town", "Graz"))
    assert_array_equal(new, model.decision_function(frame))


@pytest.mark.parametrize("ward", [WARD, WARD.astype(float), WARD.astype(float).astype(str)])
def test_a_category_may_arrive_as_a_number(ward):
    assert_array_equal(MODEL.decision_function(FRAME.assign(ward=ward)), SCORES)


def test_a_postcode_has_no_slope_and_keeps_its_zeros():
    codes = np.array(["01234", "20000", "30000", "40000"])[TOWN]
    frame = pd.DataFrame({"zip": codes})
    model = fit(frame)
    assert model.named_coef_.idxmin() == "zip=01234"
    assert_array_equal(model.predict_proba(frame.astype(int)), model.predict_proba(frame))
    assert model.decision_function(pd.DataFrame({"zip": ["1234"]})) == model.intercept_


def test_an_identifier_draws_a_warning_and_is_not_used():
    with pytest.warns(UserWarning, match="Column 'id' of X looks like an identifier"):
        model = fit(FRAME.assign(id=[f"P{row}" for row in range(N)]))
    assert_allclose(model.coef_[0], [*MODEL.coef_[0], 0], atol=1e-7)


def test_a_quantity_with_stray_text_draws_a_warning():
    with pytest.warns(UserWarning, match=r"'age' of X mixes numbers with values such as '\?'"):
        fit(with_cells(FRAME, "age", "?"))


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("levels.MOST_LEVELS", "'ward' of X has 24 categories .* limit of 23"),
        ("encoder.MOST_INDICATORS", "28 categories in all.* 'ward' has the most, 24"),
    ],
)
def test_too_many_categories_are_refused(monkeypatch, limit, message):
    monkeypatch.setattr(f"pufast._data.{limit}", 23)
    with pytest.raises(ValueError, match=message):
        fit(FRAME)


@pytest.mark.parametrize("dtype", [object, float, "string", "category", "M8[ns]"])
def test_a_column_without_values_is_ignored(dtype):
    model = fit(FRAME.assign(note=pd.Series([None] * N, dtype=dtype)))
    assert_allclose(model.decision_function(FRAME.assign(note="late")), SCORES, atol=1e-6)


@pytest.mark.parametrize("name", FRAME.columns)
def test_any_column_may_be_all_missing_at_prediction(name):
    expected = MODEL.decision_function(with_cells(FRAME, name, None))[:3]
    for rows in FRAME[:3].assign(**{name: np.nan}), FRAME[:3].assign(**{name: None}):
        assert_allclose(MODEL.decision_function(rows), expected)
    rows = pl.from_pandas(TEXT[:3]).with_columns(pl.lit(None).alias(name))
    assert_allclose(MODEL.decision_function(rows), expected)


def test_a_moment_is_the_same_in_any_time_zone():
    zoned = FRAME.assign(seen=FRAME.seen.dt.tz_localize("UTC"))
    tokyo = zoned.assign(seen=zoned.seen.dt.tz_convert("Asia/Tokyo"))
    model = fit(zoned)
    for frame in tokyo, tokyo.astype({"seen": object}), pl.from_pandas(tokyo.astype({"ward": int})):
        assert_allclose(model.decision_function(frame), SCORES, atol=1e-9)
    with pytest.raises(ValueError, match="'seen' of X holds dates without a time zone, but held"):
        model.predict(FRAME)


def test_times_of_day_and_far_dates():
    frame = pd.DataFrame({"at": [dt.time(1, 0, 30)] * N, "until": dt.date(9999, 12, 31)})
    for X in frame, pl.from_pandas(frame):
        assert task_of(X).table.coded[0].tolist() == [3630, 2932896]


@pytest.mark.parametrize("columns", [["age"], ["age", "town"]])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_text_where_the_fit_had_numbers_is_refused(columns, library):
    with pytest.raises(ValueError, match="'age' of X holds text such as '39', but held numbers"):
        fit(library(FRAME[columns])).predict(library(FRAME[columns].assign(age="39")))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME[:0], "at least one row"),
        (FRAME.drop(columns="town"), "town"),
        (FRAME[FRAME.columns[::-1]], "same order"),
        (FRAME.assign(stay=np.inf), "'stay' of X holds numbers, but held durations"),
        (FRAME.assign(age=np.inf), "infinity in column 'age'"),
        (FRAME.assign(seen="2020-01-01"), "pandas.to_datetime"),
    ],
)
def test_bad_rows_at_prediction(rows, message):
    with pytest.raises(ValueError, match=message):
        MODEL.predict(rows)


def test_weights_count_as_repeats_in_the_encoding():
    weight = np.array([0, 0, 0, 5] + [1] * (N - 4))
    frame = with_cells(with_cells(FRAME, "town", ["Graz"] * 3 + ["Ulm"], slice(4)), "age", "?")
    rows = np.arange(N).repeat(weight)
    repeated = pufast.UPUClassifier(prior=Y.mean(), tol=1e-9).fit(frame.iloc[rows], S[rows])
    assert "town=Ulm" in repeated.named_coef_
    pd.testing.assert_series_equal(fit(frame, weight).named_coef_, repeated.named_coef_)


@pytest.mark.parametrize("chosen", [["town"], [1], slice(1, 2), FRAME.columns == "town"])
@pytest.mark.parametrize("options", [{}, {"model": "rbf", "n_components": 32}])
def test_propensity_features_are_the_users_columns(chosen, options):
    model = pufast.SARPUClassifier(
        prior=Y.mean(), propensity_features=chosen, random_state=0, **options
    )
    e = pd.Series(model.fit(FRAME, S).predict_propensity(FRAME)).round(9)
    assert e.nunique() == 4
    assert (e.groupby(TOWN).nunique() == 1).all()


def test_the_coded_form_keeps_the_columns_and_their_gaps():
    task = task_of(FRAME)
    assert task.table.categorical == (1, 2)
    assert_array_equal(task.table.coded[:, :2].T, [AGE, np.where(TOWN < 3, TOWN, np.nan)])
    assert task.table.expand([1, 3]).tolist() == [1, 2, 3, 4, 29]
    assert task.table.encoder.coded(task.table.encoder.read(FRAME.assign(town="Ulm")))[0, 1] == 3


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, np.array])
def test_an_outside_estimator_encodes_for_itself(convert):
    X = convert(FRAME[["town", "insured"]].fillna({"town": "Ulm"}))
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), [0])), LogisticRegression())
    model = pufast.PGPUClassifier(prior=Y.mean(), estimator=pipeline, random_state=0).fit(X, S)
    assert_array_equal(model.predict(X), TOWN % 2)
    assert not hasattr(model, "feature_importances_")
