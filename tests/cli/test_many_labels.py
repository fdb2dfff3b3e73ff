import io
import re
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pufast import MultiLabelPUClassifier, UPUClassifier, load, save

QUICK = "--method upu --model linear --prior 0.3"
WIDE = f"wide.csv --labels oak pine rare --id site {QUICK}"
LONG = f"records.csv --by species --unlabeled sites.csv {QUICK}"
FEATURES, LABELS = ["heat", "rain"], ["oak", "pine", "rare"]


@pytest.fixture(autouse=True)
def wide(claims):
    """One table, and the same as records of its first 200 rows beside its other 100."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 2)).round(4), columns=FEATURES)
    seen = rng.random((2, 300)) < 0.6
    seen[:, 200:] = False
    table = table.assign(
        site=[f"s{at}" for at in range(300)],
        oak=1 * ((table.heat > 0.3) & seen[0]),
        pine=1 * ((table.rain > 0.3) & seen[1]),
        rare=1 * (table.index < 2),
    )
    table.to_csv("wide.csv", index=False)
    records = table.melt(["site", *FEATURES], LABELS, "species", "occ").query("occ == 1")
    records.to_csv("records.csv", index=False)
    table[200:].drop(columns=LABELS).assign(occ=0, species="none").to_csv("sites.csv", index=False)
    return table


def listed(run):
    assert run.status == 0, run.err
    return pd.read_csv(io.StringIO(run.out))


def in_python(background="all"):
    estimator = UPUClassifier(prior=0.3, random_state=0)
    return MultiLabelPUClassifier(estimator=estimator, background=background)


@pytest.mark.parametrize("background", ["all", "unlabeled", "labeled"])
def test_rank_gives_the_lists_and_counts_of_python(pufast, wide, background):
    facts = pufast(f"rank {WIDE} --background {background} --out r.csv --json").json
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rankings = in_python(background).fit_rank(wide[FEATURES], wide[LABELS])
    ranked = pd.read_csv("r.csv")
    assert ranked.pu_label.tolist() == [k for k, own in rankings.items() for _ in own.order]
    for (label, own), told in zip(rankings.items(), facts["labels"], strict=True):
        rows = ranked[ranked.pu_label == label]
        assert rows.site.tolist() == wide.site[own.order].tolist()
        assert rows.pu_rank.tolist() == [*range(1, len(rows) + 1)]
        np.testing.assert_allclose(rows.pu_hidden_probability, own.probability[own.order])
        assert (told["label"], told["n_labeled"]) == (label, wide[label].sum())
        assert told["n_hidden"] == pytest.approx(own.n_hidden)
    assert facts["skipped"] == ["rare"]
    assert any("under 3 known positives for label 'rare'" in text for text in facts["warnings"])
    fit = pufast(f"fit {WIDE} --background {background} --out m.pufast --json").json
    for told, own in zip(fit["labels"], rankings.values(), strict=True):
        assert told["n_hidden"] == pytest.approx(own.n_hidden)


def test_top_is_for_each_label_and_the_summary_has_a_line_for_each(pufast, wide):
    whole, run = listed(pufast(f"rank {WIDE}")), pufast(f"rank {WIDE} --top 4")
    assert listed(run).equals(whole.groupby("pu_label").head(4).reset_index(drop=True))
    lines = [line.split()[:2] for line in run.err.splitlines()]
    assert ["oak", str(wide.oak.sum())] in lines
    assert ["Skipped:", "'rare'"] in lines


def test_top_shortens_the_list_of_one_label(pufast):
    line = f"rank wide.csv --label oak --id site {QUICK}"
    whole, top = (pufast(line + more).out.splitlines() for more in ("", " --top 4"))
    assert top == whole[:5]


def test_label_columns_are_read_however_each_was_saved(pufast, wide):
    expected = listed(pufast(f"rank {WIDE}")).drop(columns=LABELS)
    oak, pine = wide.oak.map({1: "yes"}), wide.pine.map({1: "TRUE", 0: "FALSE"})
    wide.assign(oak=oak, pine=pine, rare=None).to_csv("wide.csv", index=False)
    assert listed(pufast(f"rank {WIDE}")).drop(columns=LABELS).equals(expected)
    wide.replace({"oak": {1: "seen"}, "pine": {1: "seen"}}).to_csv("wide.csv", index=False)
    assert "Say which value" in pufast(f"rank {WIDE}").err
    line = f"rank --id site {QUICK} --positive seen --labels oak,PINE rare wide.csv"
    assert listed(pufast(line)).drop(columns=LABELS).equals(expected)
    assert "Did you mean 'seen'" in pufast(f"rank {WIDE} --positive sen").err


def test_the_records_of_a_place_are_one_row_and_only_the_second_file_is_listed(pufast, wide):
    facts = pufast(f"rank {LONG} --background labeled --out r.csv --json").json
    places = wide[LABELS].any(axis=1).sum()
    assert places < len(pd.read_csv("records.csv"))
    assert (facts["n_rows"], list(facts["columns"])) == (100 + places, FEATURES)
    assert [own["n_unlabeled"] for own in facts["labels"]] == [*places - wide[LABELS[:2]].sum()]
    for _, rows in pd.read_csv("r.csv").groupby("pu_label"):
        assert sorted(rows.site) == sorted(wide.site[200:])


def test_a_row_where_a_label_was_recorded_is_not_its_candidate(pufast, wide):
    wide.drop(columns=LABELS).to_csv("sites.csv", index=False)
    long = listed(pufast(f"rank {LONG} --id site --background all"))
    assert long.equals(listed(pufast(f"rank {WIDE}")).drop(columns=LABELS))


def test_a_record_with_a_rows_id_is_that_row_though_it_was_rounded(pufast, wide):
    wide.drop(columns=LABELS).to_csv("sites.csv", index=False)
    exact = listed(pufast(f"rank {LONG} --id site"))
    pd.read_csv("records.csv").round(2).to_csv("records.csv", index=False)
    assert listed(pufast(f"rank {LONG} --id site")).equals(exact)


def test_records_of_ids_alone_are_not_sent_to_a_flag_that_would_merge_their_labels(pufast):
    pd.read_csv("records.csv")[["site", "species"]].to_csv("records.csv", index=False)
    run = pufast(f"rank {LONG} --id site")
    assert run.status == 2
    assert "name them in --labels" in run.err


def test_features_that_name_no_place_merge_records_only_by_id(pufast, wide):
    for path in ("records.csv", "sites.csv"):
        table = pd.read_csv(path)
        table.assign(heat=table.heat.round(), rain=table.rain.round()).to_csv(path, index=False)
    line = f"fit {LONG} --out m.pufast --json"
    facts = pufast(line).json
    assert (facts["n_labeled"], facts["background"]) == (wide[LABELS].sum().sum(), "unlabeled")
    assert any("a place of its own" in text for text in facts["warnings"])
    assert pufast(f"{line} --id site").json["n_labeled"] == wide[LABELS].any(axis=1).sum()


def test_doubtful_records_are_named(pufast, wide):
    records = pd.read_csv("records.csv")
    records.loc[[0, 1, 2, len(records) - 1], "species"] = None, "Oak", " oak ", "rare|pine"
    records.loc[5, "site"] = "s250"
    records.to_csv("records.csv", index=False)
    facts = pufast(f"fit {LONG} --id site --out m.pufast --json").json
    assert facts["labels"][0]["n_labeled"] == wide.oak.sum() - 2
    for words in (
        "blank or NA in 1 record, first in data row 1",
        "'Oak', 'oak'",
        "join several labels: 'rare|pine'",
        "--drop: 'heat'",
    ):
        assert any(words in text for text in facts["warnings"])


def test_a_column_that_gives_a_label_away_is_named(pufast, wide):
    wide.assign(visited=wide.oak).to_csv("wide.csv", index=False)
    assert "'visited' gives the label away" in pufast(f"rank {WIDE}").err


@pytest.mark.parametrize("command", ["fit {} --out m.pufast", "rank {} --save m.pufast"])
def test_predict_stacks_the_scores_of_a_saved_model(pufast, wide, command):
    assert pufast(command.format(LONG)).status == 0
    run = pufast("predict m.pufast wide.csv")
    scored, expected = listed(run), load("m.pufast").predict_proba(wide[FEATURES])
    assert scored.pu_label.tolist() == ["oak"] * 300 + ["pine"] * 300
    assert scored.site.tolist() == 2 * wide.site.tolist()
    np.testing.assert_allclose(scored.pu_probability, expected[:, :2].T.ravel())
    assert "no list for 'rare'" in run.err
    facts = pufast("predict m.pufast wide.csv --out s.csv --json").json
    positive = [own["n_predicted_positive"] for own in facts["labels"]]
    assert positive == (expected[:, :2] > 0.5).sum(axis=0).tolist()


@pytest.mark.parametrize("named", [True, False])
def test_predict_takes_a_model_that_was_fitted_in_python(pufast, wide, named):
    X, Y = wide[FEATURES], wide[LABELS[:2]]
    X.to_csv("new.csv", index=False, header=named)
    X, Y = (X, Y) if named else (X.to_numpy(), Y.to_numpy())
    save(model := in_python().fit(X, Y), "m.pufast")
    scored = listed(pufast("predict m.pufast new.csv"))
    assert scored.pu_label.unique().tolist() == model.labels_.tolist()
    np.testing.assert_allclose(scored.pu_score, model.decision_function(X).T.ravel())


def test_a_labels_name_stays_text_and_is_never_learned_from(pufast, wide):
    records = pd.read_csv("records.csv").replace({"species": {"oak": "=1+1", "pine": "007"}})
    records.to_csv("records.csv", index=False)
    assert pufast(f"rank {LONG} --top 1 --out r.xlsx").status == 0
    header, *rows = openpyxl.load_workbook("r.xlsx").active.rows
    at = [cell.value for cell in header].index("pu_label")
    assert [(row[at].value, row[at].data_type) for row in rows] == [("007", "s"), ("=1+1", "s")]
    assert ",'=1+1," in pufast(f"rank {LONG} --top 1").out
    wide.assign(pu_label=["a", "b"] * 150).to_csv("wide.csv", index=False)
    assert list(pufast(f"fit {WIDE} --out m.pufast --json").json["columns"]) == FEATURES


def test_the_manuals_commands_run(pufast, wide):
    names = {"site": "gene", "oak": "repair", "pine": "transport", "rare": "growth"}
    wide.rename(columns=names).to_csv("genes.csv", index=False)
    page = (Path(__file__).parents[2] / "docs" / "many-labels.md").read_text("utf-8")
    lines = re.findall(r"^\$ pufast (.*)", page, re.M)
    assert [pufast(line).status for line in lines] == [0] * 4


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        (f"rank {WIDE} --report r.html", "--report works with one label.* one label at a time"),
        (f"rank {WIDE} --checked r.csv", "--checked works with one label"),
        (f"rank {WIDE} --batch=100", "give --top"),
        (f"rank {WIDE} --target-recall 0.9", "--target-recall works with one label"),
        (f"rank {LONG} --confidence 0.95", "--confidence works with one label"),
        (f"rank {LONG} --scenario censoring", "Give --background"),
        (f"rank {WIDE} --label oak", "leave out --label"),
        (f"rank {WIDE} --unlabeled sites.csv", "give --by and --unlabeled"),
        (f"rank {LONG} --positive oak", "leave out --positive"),
        (f"rank {LONG} --id species", "is the label"),
        (f"rank {WIDE} --group oak", "is the label"),
        (f"fit {WIDE}", "Give --out, the file"),
        (f"audit {WIDE} --size 10", "rank and pufast fit only. Run one label"),
        ("prior records.csv --by species", "rank and pufast fit only"),
        ("predict m.pufast wide.csv --labels oak", "knows its labels"),
        ("rank records.csv --by species", "needs --unlabeled"),
        ("rank records.csv --by site --unlabeled sites.csv", "names each record's label"),
        ("rank wide.csv --label oak --background all", "Give --labels or --by"),
        ("rank wide.csv --labels oak pien", "Did you mean 'pine'"),
        ("rank wide.csv --labels ,", "names no column"),
        ("rank wide.csv --labels rare", "No label can be fitted"),
        ("rank wide.csv --labels oak --background labeled", "choose another --background"),
    ],
)
def test_what_cannot_work_is_refused_with_the_cure(pufast, line, cure):
    run = pufast(line)
    assert (run.status, run.out) == (2, "")
    assert re.search(cure, run.err)
