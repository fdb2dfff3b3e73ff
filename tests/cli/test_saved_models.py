import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pufast import UPUClassifier
from pufast._cli.tables import delimited, layout
from pufast._saving import read, write
from pufast.density_ratio import ULSIF

FIT = "fit claims.csv --label fraud --id claim --prior 0.15 --out model.pufast"


def scored(pufast, name, *flags):
    run = pufast(f"predict model.pufast {name}", *flags)
    assert run.status == 0, run.err
    rows = pd.read_csv(io.StringIO(run.out), dtype=str)
    return rows.assign(**{name: rows[name].map(float) for name in rows if name.startswith("pu_")})


@pytest.fixture
def _fitted(pufast):
    assert pufast(f"{FIT} --method upu").status == 0


@pytest.mark.parametrize(
    "flags", ["", "--method pusb --model rbf", "--method wpu --model trees"], ids=str
)
def test_predict_gives_the_saved_models_own_scores(pufast, claims, truth, flags):
    assert pufast(f"{FIT} {flags} --json").json["out"] == "model.pufast"
    model, rows = read("model.pufast")[0], scored(pufast, "claims.csv")
    X = claims.assign(witness=1.0 * (claims["witness"] == "yes"))[list(model.feature_names_in_)]
    assert list(rows["claim"]) == list(claims["claim"])
    assert np.array_equal(rows["pu_score"], model.decision_function(X))
    assert np.array_equal(rows["pu_predicted"], model.predict(X))
    assert ("pu_probability" in rows) == model.calibrated_
    assert (rows["pu_predicted"] == truth).mean() > 0.87


@pytest.mark.usefixtures("_fitted")
def test_a_file_of_another_make_in_small_chunks_scores_the_same(pufast, claims, monkeypatch):
    expected = scored(pufast, "claims.csv")["pu_score"][:60]
    other = (
        claims[:60].drop(columns="fraud").iloc[:, ::-1].rename(columns=str.upper).assign(pu_score=1)
    )
    other.to_csv("other.csv", index=False, sep=";", decimal=",", date_format="%m/%d/%Y")
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(layout, "HEAD_ROWS", 1)
    assert np.allclose(scored(pufast, "other.csv")["pu_score_2"], expected, rtol=1e-12, atol=0)


@pytest.mark.usefixtures("_fitted")
def test_a_fault_in_a_late_row_leaves_the_old_output(pufast, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 12_000)
    Path("bad.csv").write_text(Path("claims.csv").read_text() + "1,,,,,,,,,,1")
    Path("out.csv").write_text("old")
    run = pufast("predict model.pufast bad.csv --out out.csv")
    assert (run.status, Path("out.csv").read_text()) == (2, "old")
    assert "line 602" in run.err


@pytest.mark.usefixtures("_fitted")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit claims.csv --label fraud", "Give --out"),
        ("fit claims.csv --label fraud --out a.csv", "named like a table"),
        ("predict claims.csv model.pufast", "claims.csv"),
        ("predict absent.pufast claims.csv", "absent.pufast"),
        ("predict model.pufast claims.csv --out model.pufast", "would overwrite the input"),
    ],
)
def test_a_mistake_is_one_line(pufast, line, message):
    run = pufast(line)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err


def test_without_a_header_the_columns_must_not_move(pufast, claims):
    claims.to_csv("bare.csv", index=False, header=False)
    pufast("fit bare.csv --label 9 --id 1 --method upu --out model.pufast")
    claims.iloc[:, :-1].to_csv("unlabeled.csv", index=False, header=False)
    assert scored(pufast, "unlabeled.csv")["pu_score"].equals(
        scored(pufast, "bare.csv")["pu_score"]
    )
    claims.assign(more=1).iloc[:, ::-1].to_csv("moved.csv", index=False, header=False)
    assert "by position" in pufast("predict model.pufast moved.csv").err


@pytest.mark.usefixtures("_fitted")
@pytest.mark.parametrize(
    "change", [{"kinds": [["age", "colour"]]}, {"categories": 3}, {"conventions": {"date": "x"}}]
)
def test_an_unknown_account_of_the_columns_is_refused(pufast, change):
    model, extra = read("model.pufast")
    write(model, "model.pufast", {"columns": extra["columns"] | change})
    assert "Fit it again" in pufast("predict model.pufast claims.csv").err


def test_a_model_from_python_predicts_too(pufast, claims):
    X = claims.drop(columns=["claim", "fraud"]).assign(web=claims["channel"] == "web")
    X["filed"], X["witness"] = X["filed"].dt.tz_localize("Europe/Oslo"), X["witness"].str.title()
    y = np.where(claims["fraud"] == "yes", "fraud", "unknown")
    for table, header in ((X, True), (X[["amount", "months_insured"]].to_numpy(), False)):
        model = UPUClassifier(prior=0.15, pos_label="fraud").fit(table, y)
        write(model, "model.pufast")
        pd.DataFrame(table).to_csv("new.csv", index=False, header=header)
        rows = scored(pufast, "new.csv")
        assert np.allclose(rows["pu_score"], -model.decision_function(table))
        assert np.allclose(rows["pu_probability"], model.predict_proba(table)[:, 0])
    write(ULSIF().fit(table[:50], table[50:100]), "model.pufast")
    assert "not a classifier" in pufast("predict model.pufast new.csv").err


def test_fit_writes_a_report_in_which_text_stays_text(pufast, claims):
    claims.assign(**{"<script>": "<script>"}).to_csv("claims.csv", index=False)
    assert pufast(f"{FIT} --method upu --report report.html").status == 0
    page = Path("report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert sorted(os.listdir()) == ["claims.csv", "model.pufast", "report.html"]
