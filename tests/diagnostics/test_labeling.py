import dataclasses

import numpy as np
import pytest
import scipy.sparse
from scipy.special import expit
from sklearn.model_selection import KFold, RepeatedStratifiedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

from problems import logistic_problem, posterior
from pufast import estimate_prior
from pufast.diagnostics import check_random_labeling


def check(problem, **options):
    options = {"prior": problem.prior, "model": "linear", "random_state": 0, **options}
    return check_random_labeling(options.pop("X", problem.X), problem.s, **options)


@pytest.fixture(scope="module")
def typical():
    return logistic_problem(12_000, propensity=lambda X: 0.7 * posterior(X))


@pytest.fixture(scope="module")
def by_column():
    return logistic_problem(8000, propensity=lambda X: expit(-1.5 * X[:, 3]))


@pytest.fixture(scope="module")
def unbiased():
    return logistic_problem(4000)


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_posterior_labeling_is_rejected_and_put_down_to_typicality(scenario):
    problem = logistic_problem(20_000, 1, scenario, lambda X: 0.7 * posterior(X) ** 2)
    result = check(problem, scenario=scenario)
    assert result.p_value < 1e-4
    assert (result.pattern, result.columns) == ("typicality", ())
    assert result.top_share > result.label_frequency
    assert result.max_prior < problem.prior
    assert "how typical" in result.summary
    assert "wrong prior also rejects" in result.summary


@pytest.mark.parametrize("scenario", ["censoring", "case-control"])
def test_random_labeling_gives_no_evidence(scenario):
    result = check(logistic_problem(4000, 2, scenario), scenario=scenario, model="auto")
    assert result.p_value > 0.05
    assert (result.pattern, result.columns, result.directions) == ("unclear", (), ())
    assert "no evidence against" in str(result)
    assert "wrong prior also rejects" in result.summary
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.p_value = 0


def test_max_prior_is_where_the_test_starts_to_reject(unbiased):
    limit = check(unbiased).max_prior
    assert unbiased.prior < limit < 1
    assert check(unbiased, prior=0.999 * limit).p_value > 0.05
    assert check(unbiased, prior=1.001 * limit).p_value < 0.05


def test_the_default_finds_a_shape_that_no_line_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 40))
    f = expit(3 * np.hypot(X[:, 37], X[:, 38]) - 5.5)
    y = rng.random(len(f)) < f
    s = y & (rng.random(len(f)) < 0.8 * f**2)
    result = check_random_labeling(X, s, prior=y.mean(), random_state=0)
    assert result.p_value < 1e-4
    assert result.pattern == "typicality"
    assert (
        check_random_labeling(X, s, prior=y.mean(), model="linear", random_state=0).p_value > 0.05
    )


def test_the_driving_column_is_named_with_its_direction(by_column):
    result = check(by_column)
    assert result.p_value < 0.01
    assert (result.pattern, result.columns, result.directions) == ("columns", (3,), (-1,))
    assert "less often where column 3 is higher" in result.summary


def test_a_category_is_named_by_its_column(by_column):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(by_column.X[:, :3], columns=["a", "b", "c"])
    frame.insert(0, "site", np.array(["north", "south"])[(by_column.X[:, 3] > 0) * 1])
    frame.loc[::50, "b"] = np.nan
    result = check(by_column, X=frame, model="auto")
    assert (result.columns, result.directions) == (("site",), (0,))
    either = ["more often where 'site=north'", "less often where 'site=south'"]
    assert any(words in result.summary for words in either)


def test_one_telling_column_cannot_be_told_from_typicality():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 2))
    f = expit(2 * X[:, 0] - 1.5)
    y = rng.random(len(f)) < f
    s = y & (rng.random(len(f)) < 0.6 * f)
    result = check_random_labeling(X, s, prior=y.mean(), model="linear", random_state=0)
    assert result.p_value < 0.01
    for words in ("column 0", "how typical", "would look much the same"):
        assert words in result.summary


def test_hard_cases_first_is_not_rejected_but_is_mentioned():
    result = check(logistic_problem(12_000, propensity=lambda X: 1 - posterior(X)))
    assert result.p_value > 0.5
    assert "Either hard cases were favoured" in result.summary


@pytest.mark.parametrize("prior", [None, "auto", "bbe", "estimate"])
def test_without_a_known_prior_there_is_no_verdict(unbiased, prior):
    given = estimate_prior(unbiased.X, unbiased.s, random_state=0) if prior == "estimate" else prior
    result = check(unbiased, prior=given)
    assert (result.p_value, result.prior, result.label_frequency) == (None, None, None)
    assert "only what the model's shape suggests" in result.summary
    assert ("estimated from these labels" in result.summary) == (prior is not None)
    for claim in ("random", "no evidence", "p =", "p <"):
        assert claim not in result.summary


def test_label_frequency_stands_in_for_the_prior(typical):
    frequency = typical.s.mean() / typical.prior
    result = check(typical, prior=None, label_frequency=frequency)
    assert result.p_value < 1e-3
    assert (result.prior, result.label_frequency) == pytest.approx((typical.prior, frequency))
    assert check(typical, prior=None, label_frequency=1.0).p_value == 1


@pytest.mark.parametrize(
    "options",
    [
        {"model": "rbf", "n_components": 32},
        {"model": "auto", "estimator": GaussianNB()},
        {"cv": 2},
        {"cv": KFold(4)},
        {"cv": TimeSeriesSplit(3)},
        {"cv": ShuffleSplit(3, test_size=0.4, random_state=0)},
        {"cv": RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)},
        {"groups": np.arange(8000).astype(str)},
    ],
    ids=lambda options: str(list(options.values())[-1])[:12],
)
def test_the_classifiers_arguments(by_column, options):
    result = check(by_column, **options)
    assert result.p_value < 0.05
    assert result.columns[0] == 3


def test_storage_label_values_and_the_scale_of_weights_change_nothing(by_column):
    X, s, plain = by_column.X, by_column.s, check(by_column)
    assert check(by_column) == plain
    named = dataclasses.replace(by_column, s=np.where(s, "fraud", "unknown"))
    assert check(named, pos_label="fraud") == plain
    for same in (
        check(by_column, X=scipy.sparse.csr_matrix(X)),
        check(by_column, sample_weight=np.full(len(s), 1000.0)),
    ):
        assert same.p_value == pytest.approx(plain.p_value, rel=1e-3)
        assert same.columns == plain.columns


def test_rows_of_no_weight_are_left_out(unbiased):
    X = np.vstack([unbiased.X, np.full((300, 4), 3.0) * [1, -1, 1, 0]])
    spoiled = dataclasses.replace(unbiased, X=X, s=np.append(unbiased.s, np.ones(300, int)))
    assert check(spoiled).p_value < 1e-6
    weight = np.arange(len(X)) < len(unbiased.X)
    assert check(spoiled, sample_weight=weight * 1.0, model="auto").p_value > 0.05


def test_ties_are_not_broken_by_the_order_of_rows():
    s = np.arange(2000) < 300
    result = check_random_labeling(np.ones((2000, 2)), s, prior=0.5, random_state=0)
    assert (result.p_value, result.max_prior, result.columns) == (1, 1, ())


@pytest.mark.parametrize("rows", [7, 12, 30])
def test_a_tiny_table_gives_no_evidence(rows):
    X, s = np.arange(rows, dtype=float)[:, None], np.arange(rows) % 2
    assert check_random_labeling(X, s, prior=0.7, random_state=0).p_value > 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": 1.5}, "None if you do not know it"),
        ({"prior": "0.3"}, "None if you do not know it"),
        ({"prior": 0.01}, "below the labeled share"),
        ({"label_frequency": 0.4}, "Give only one"),
        ({"prior": None, "label_frequency": 0.01}, "above the labeled share"),
        ({"model": "deep"}, "model='deep' is unknown.*'auto'"),
        ({"groups": np.zeros(4000)}, "1 group with labeled rows"),
        ({"cv": [(np.arange(4000), np.arange(0))]}, "to test on"),
    ],
)
def test_bad_arguments(unbiased, options, message):
    with pytest.raises(ValueError, match=message):
        check(unbiased, **options)


def test_an_argument_without_effect_warns(unbiased):
    with pytest.warns(UserWarning, match="model has no effect"):
        check(unbiased, estimator=GaussianNB())
    with pytest.warns(UserWarning, match="gamma has no effect"):
        check(unbiased, gamma=1.0)


def test_the_default_finds_a_thin_ring():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 6))
    f = expit(4 - 14 * np.abs(np.hypot(X[:, 2], X[:, 4]) - 1.5))
    y = rng.random(len(f)) < f
    s = y & (rng.random(len(f)) < 0.8 * f)
    assert check_random_labeling(X, s, prior=y.mean(), random_state=0).p_value < 0.01
