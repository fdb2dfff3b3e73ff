import html
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pufast
from problems import SIX, logistic_problem, posterior
from pufast import UPUClassifier, plot
from pufast.plot._report import columns, findings, pictures, render

DATA = logistic_problem(1500)
BIASED = logistic_problem(3000, propensity=lambda X: 0.9 * posterior(X) ** 3)


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    """Drawing takes most of a small report's time, and test_browser.py looks at the pictures."""
    monkeypatch.setattr(pictures, "_svg", lambda draw: b"")


def part(page, name):
    return re.search(f'<section id="{name}">(.*?)</section>', page, re.DOTALL)[1]


def words(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def cells(page, name):
    lines = re.findall("<tr>(.*?)</tr>", part(page, name))
    head, *body = ([words(c) for c in re.findall("<t[hd][ >].*?</t[hd]>", line)] for line in lines)
    return pd.DataFrame(body, columns=head)


def listed_rows(page):
    return cells(page, "top")["Row"].str.replace(",", "").astype(int).to_numpy() - 1


@pytest.mark.parametrize("classifier", SIX)
def test_every_method_lists_hidden_positives(classifier):
    X, y = pd.DataFrame(DATA.X, columns=list("abcd")), np.where(DATA.s, "fraud", "unknown")
    model = classifier(prior=0.38, pos_label="fraud", cv=3, random_state=0).fit(X, y)
    page = render(model, X, y, rows=X.assign(id=[f"00{n}" for n in X.index]), id_column="id")
    rows, top = listed_rows(page), cells(page, "top")
    assert not DATA.s[rows].any()
    assert DATA.y[rows].mean() > 0.85
    assert top.iloc[:, 1].tolist() == [f"00{n}" for n in rows]
    assert ("Chance" in top) == model.calibrated_ != ("Score" in top)
    assert f"About {round(0.38 * 1500) - DATA.s.sum()} of the" in words(part(page, "count"))
    assert "exactly as right as that" in page
    assert cells(page, "columns")["Column"].tolist() == list("abcd")
    assert not re.search(r"\b(nan|inf|None|False)\b", words(page.split("<body>")[1]))


def test_an_estimated_count_is_a_ceiling_and_no_verdict_on_the_labeling():
    model = UPUClassifier(random_state=0).fit(DATA.X, DATA.s)
    high = model._prior_estimate.interval[1] * 1500 - DATA.s.sum()
    page = render(model, DATA.X, DATA.s)
    assert f"At most {high:.0f} of the" in words(part(page, "count"))
    assert cells(page, "ranking")["Expect to find"].str.startswith("up to").all()
    assert "over 99%" not in part(page, "top")
    assert "Cannot be told" in part(page, "labeling")
    assert "No sign of bias" not in page


def test_biased_labels_are_called_out_and_no_yield_is_promised():
    page = render(UPUClassifier(prior=0.38, random_state=0), BIASED.X, BIASED.s)
    assert "Probably not" in part(page, "labeling")
    assert "probably too good" in part(page, "ranking")
    assert "expect about" not in page


@pytest.mark.parametrize(("slope", "prior"), [(3, "bbe"), (1.5, "auto"), (3, "auto")])
def test_an_estimate_under_biased_labels_is_not_to_be_relied_on(slope, prior):
    data = logistic_problem(3000, propensity=lambda X: expit(slope * X[:, 3]))
    page = render(UPUClassifier(prior=prior, random_state=0), data.X, data.s)
    assert "Do not rely on this count" in part(page, "count")
    assert "expect about" not in page


def test_the_automatic_methods_account_is_given_with_its_column():
    data = logistic_problem(3000, propensity=lambda X: expit(3 * X[:, 3]))
    model = pufast.AutoPUClassifier(prior=0.38, cv=3, random_state=0).fit(data.X, data.s)
    said = part(render(model, data.X, data.s), "labeling")
    assert model.explanation_ in words(said)
    assert "labeled, by column “3”" in said


def test_without_a_prior_the_automatic_method_is_not_quoted_for_random_labeling():
    model = pufast.AutoPUClassifier(cv=2, random_state=0)
    with pytest.warns(UserWarning, match="estimated prior"):
        assert model.fit(DATA.X, DATA.s).mechanism_ == "random"
    said = words(part(render(model, DATA.X, DATA.s), "labeling"))
    assert "no evidence that there is none" in said
    assert "at random" not in said


def test_an_estimate_from_a_handful_of_labels_is_not_to_be_relied_on():
    page = render(UPUClassifier(random_state=0), DATA.X[:150], DATA.s[:150])
    assert "very few known positives" in part(page, "count")


def test_columns_that_tell_nothing():
    page = render(UPUClassifier(random_state=0), np.ones((1500, 2)), DATA.s, notes=["A note."] * 2)
    assert "no better than luck" in part(page, "ranking")
    assert "Do not rely on this count" in part(page, "count")
    assert part(page, "warnings").count("A note.") == 1
    assert part(page, "warnings").count("look much like the unlabeled ones") == 1


@pytest.mark.parametrize("kind", ["sparse", "polars", "outside", "case-control", "per-row"])
def test_other_tables_and_models(kind):
    data = logistic_problem(1000, scenario=kind if kind == "case-control" else "censoring")
    X, model, given = data.X, UPUClassifier(prior=0.38, cv=3, random_state=0), {}
    if kind == "sparse":
        X = scipy.sparse.coo_array(X)
    elif kind == "polars":
        X = pl.DataFrame(X).with_columns(side=pl.Series(np.where(X[:, 3] > 0, "left", "right")))
    elif kind == "outside":
        model = pufast.WPUClassifier(prior=0.38, cv=2, estimator=LogisticRegression())
    elif kind == "case-control":
        model.set_params(scenario=kind, model="rbf", n_components=30)
    else:
        model, e = pufast.SARPUClassifier(cv=3, random_state=0), np.where(data.s, 0.4, np.nan)
        given = {"groups": np.arange(1000) // 2, "sample_weight": np.arange(1000) % 3}
        given["propensity"] = e
    page = render(model, X, data.s, **given)
    assert data.y[listed_rows(page)].mean() > 0.75
    assert cells(page, "columns")["Column"][0].endswith("0")
    assert "could not be done" not in page
    if given:
        assert given["sample_weight"][listed_rows(page)].all()


def test_a_large_wide_table_gives_a_small_page(monkeypatch):
    monkeypatch.setattr(findings, "_MOST_ROWS", 500)
    monkeypatch.setattr(findings, "_ENOUGH_LABELED", 50)
    rows = pd.DataFrame({f"{n}" + "x" * 500: ["y" * 5000] * 1500 for n in range(40)}, dtype=object)
    page = render(UPUClassifier(prior=0.38), DATA.X, DATA.s, rows=rows, notes=map(str, range(999)))
    assert len(page) < 50_000
    assert "on a sample of 500 rows" in page
    assert "Of 40 columns, 15 are shown" in page


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([5, 6, 7, 1, 2, 3], "typically 6 against 2"),
        ([0, 0, 7, 0, 0, -1], "above 0 in 33% against 0%"),
        (["a", "a", "b", "b", "b", "a"], "“a” in 67% against 33%"),
        ([None, None, None, 1, 2, 3], "missing in 100% against 0%"),
        (pd.date_range("2020-01-01", periods=6), "typically 2020-01-02 against 2020-01-05"),
    ],
)
def test_how_a_column_differs(values, expected):
    known = np.array([1.0, 1, 1, 0, 0, 0])
    assert columns._contrast(pd.Series(values), (known, 1 - known)) == expected


def test_a_failure_leaves_the_old_file_and_the_model_as_they_were(tmp_path):
    path, model = tmp_path / "report.html", UPUClassifier(prior=0.38)
    path.write_text("old")
    for message, change in {
        "pufast classifier": {"model": make_pipeline(LogisticRegression())},
        "not a column of rows": {"id_column": "id"},
        "same rows": {"rows": DATA.X[:5]},
        "at most 1000": {"top": 5000},
        "takes no propensity": {"propensity": 0.5},
        "at least 3 labeled rows": {"y": np.arange(1500) < 2},
    }.items():
        with pytest.raises(ValueError, match=message):
            plot.report(**{"model": model, "X": DATA.X, "y": DATA.s, "path": path, **change})
    assert path.read_text() == "old"
    plot.report(model, DATA.X, DATA.s, path, top=3)
    assert len(listed_rows(path.read_text("utf-8"))) == 3
    assert not hasattr(model, "classes_")


def test_a_two_valued_column_is_described_in_the_tables_own_words():
    X = pd.DataFrame({"flag": 1.0 * (DATA.X[:, 0] > 0), "b": DATA.X[:, 1]})
    rows = X.assign(flag=np.where(X["flag"], "yes", "no"))
    page = render(UPUClassifier(prior=0.38, cv=3), X, DATA.s, rows=rows)
    assert "“yes” in" in words(part(page, "columns"))


def test_long_names_that_start_alike_keep_their_own_values_and_durations_are_quantities():
    question = "How satisfied were you with the following aspect: "
    X = pd.DataFrame(
        {
            question + "price": np.where(DATA.X[:, 3] > 0, "low", "high"),
            question + "speed": np.where(DATA.y, "fast", "slow"),
            "wait": pd.to_timedelta((5 + DATA.X[:, 0]).round() + 3 * DATA.y, "D"),
        }
    )
    shown = cells(render(UPUClassifier(prior=0.38, cv=3), X, DATA.s), "columns")
    contrast = dict(zip(shown["Column"].str.split().str[-1], shown.iloc[:, 2], strict=True))
    assert contrast["speed"].startswith("“fast” in 100% against")
    assert contrast["wait"].startswith("typically")


@pytest.mark.parametrize("fitted", [True, False])
def test_a_pipeline(fitted, tmp_path):
    X = pd.DataFrame(DATA.X, columns=list("abcd"))
    scaler = StandardScaler().set_output(transform="pandas")
    pipeline = make_pipeline(scaler, UPUClassifier(prior=0.38, cv=3, random_state=0))
    plot.report(pipeline.fit(X, DATA.s) if fitted else pipeline, X, DATA.s, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert DATA.y[listed_rows(page)].mean() > 0.85
    assert cells(page, "top")["a"].astype(float).tolist() == pytest.approx(
        X.a[listed_rows(page)].tolist(), rel=1e-5
    )
    assert hasattr(scaler, "mean_") == fitted


@pytest.mark.parametrize("audited", [False, True])
def test_checks_are_reported_with_pythons_caveats(audited):
    options = {"model": "linear", "cv": 3, "random_state": 0}
    first = pufast.rank(DATA.X, DATA.s, **options)
    audit = first.draw_audit(200, random_state=0) if audited else None
    rows = np.append(first.order[:60], audit.rows[:190] if audited else []).astype(int)
    given = {"checked": {row: DATA.y[row] == 1 for row in rows}, "audit": audit}
    found = pufast.rank(DATA.X, DATA.s, **options, **given)
    page = render(found.model, DATA.X, DATA.s, **given)
    assert found.caveats
    assert [words(page).count(text) for text in (*found.caveats, found.next_step)] == [1] * (
        len(found.caveats) + 1
    )
    assert f"About {found.n_hidden:.0f} of the" in words(part(page, "count"))
    assert list(listed_rows(page)) == list(found.order[:25])
    assert cells(page, "top")["Reasons"][0].startswith(str(found.reasons(found.order[:1])[0][0]))
