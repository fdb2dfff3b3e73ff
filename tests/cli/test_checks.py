"""Handing ranked lists and audits back."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pufast import rank

TABLE = "claims.csv --label fraud --id claim"
QUICK = f"{TABLE} --method upu --model linear"


def read(path):
    reader = pd.read_excel if path.endswith("xlsx") else pd.read_csv
    return reader(path, dtype=str, keep_default_na=False)


@pytest.fixture
def answer(claims, truth):
    def answer(path, count=None):
        rows = read(path)
        said = dict(zip(claims.claim, np.where(truth, "yes", "no"), strict=True))
        rows.loc[rows.index[:count], "pu_checked"] = rows.claim.map(said)
        (rows.to_excel if path.endswith("xlsx") else rows.to_csv)(path, index=False)
        return rows

    return answer


def test_a_whole_review_gives_pythons_answers(pufast, claims, truth, answer):
    X = claims.drop(columns=["claim", "fraud"]).assign(witness=claims.witness == "yes")
    y, options = claims.fraud == "yes", {"model": "linear", "random_state": 0}
    line = f"{TABLE} --model linear --json"
    pufast(f"rank {line} --out first.xlsx")
    typed = answer("first.xlsx", 30)
    assert list(typed.columns[-2:]) == ["pu_reasons", "pu_checked"]
    checked = {row: truth[row] for row in rank(X, y, **options).order[:30]}

    assert (
        pufast(f"audit {line} --checked first.xlsx --size 80 --out a.csv").json["audit_size"] == 80
    )
    audit = rank(X, y, checked=checked, **options).draw_audit(80, random_state=0)
    assert list(answer("a.csv").claim) == list(claims.claim[audit.rows])
    checked |= {row: truth[row] for row in audit.rows}

    flags = "--checked first.xlsx --checked a.csv --target-recall 20% --batch 20 --out last.csv"
    told = pufast(f"rank {line} {flags}").json
    found = rank(X, y, checked=checked, audit=audit, **options)
    assert [told["n_hidden"], *told["n_hidden_interval"], told["recall_at_least"]] == pytest.approx(
        [found.n_hidden, *found.interval, found.recall()]
    )
    assert told["expected_hits"] == pytest.approx(found.expected_hits(20).estimate, rel=1e-4)
    assert (told["basis"], told["next_step"]) == ("audit", found.next_step)
    assert (told["n_checked"], told["n_found"]) == (len(checked), found.n_found)
    assert (told["target_reached"], told["warnings"]) == (True, [])
    last = read("last.csv")
    assert list(last.claim[:50]) == list(claims.claim[found.order[:50]])
    assert last.pu_reasons[0] == "; ".join(map(str, found.reasons(found.order[:1])[0]))


def test_each_caveat_is_said_once_everywhere(pufast):
    run = pufast(f"rank {TABLE} --model linear --out a.csv --report a.html")
    told = pufast(f"rank {TABLE} --model linear --out a.csv --json").json
    assert (told["basis"], told["n_hidden_interval"][0], told["warnings"]) == ("bound", 0, [])
    assert "up to" in run.out
    assert told["caveats"]
    for text in (*told["caveats"], told["next_step"]):
        assert (run.out + run.err).count(text) == Path("a.html").read_text("utf-8").count(text) == 1


def test_answers_as_people_type_them_and_ids_as_spreadsheets_keep_them(pufast):
    pufast(f"rank {QUICK} --out a.csv")
    rows = read("a.csv")
    rows.loc[:7, "pu_checked"] = ["Yes", " y", "TRUE", "1", "no", "N", "0", "?"]
    rows.assign(claim=rows.claim.astype(int))[::-1].to_csv("a.csv", sep=";", index=False)
    told = pufast(f"rank {QUICK} --checked a.csv --out b.csv --json").json
    assert (told["n_checked"], told["n_found"], told["warnings"]) == (7, 4, [])
    assert set(read("b.csv").claim) == set(rows.claim[7:])


def test_what_is_unclear_is_named_and_left_unchecked(pufast, claims):
    open_, known = (list(claims.claim[claims.fraud == mark]) for mark in ("", "yes"))
    lines = [(open_[0], "yes"), ("X9", "yes"), (open_[1], "maybe"), (known[0], "no")]
    lines += [(open_[2], "yes"), (open_[2], "no"), (open_[0], "yes")]
    pd.DataFrame(lines, columns=["claim", "pu_checked"]).to_csv("a.csv", index=False)
    told = pufast(f"rank {QUICK} --checked a.csv --out b.csv --json").json
    assert (told["n_checked"], told["n_found"]) == (1, 1)
    named = ["'X9'", "'maybe'", f"a yes and a no: '{open_[2]}'", f"with a no: '{known[0]}'"]
    assert [text in warning for text, warning in zip(named, told["warnings"], strict=True)] == [
        True
    ] * 4


@pytest.mark.parametrize("harm", ["blank", "deleted", "stratum"])
def test_an_unfinished_audit_is_said_to_be_so(pufast, answer, harm):
    pufast(f"audit {QUICK} --size 100 --out a.csv")
    rows, line = answer("a.csv"), f"rank {QUICK} --checked a.csv --out b.csv --json"
    whole = pufast(line).json
    gone = rows.pu_stratum == "10" if harm == "stratum" else rows.index < 10
    kept = (
        rows.assign(pu_checked=rows.pu_checked.mask(gone, "")) if harm == "blank" else rows[~gone]
    )
    kept.to_csv("a.csv", index=False)
    told = pufast(line).json
    assert (whole["caveats"], len(told["caveats"])) == ([], 1)
    assert "10 of the audit's 100 rows" in told["caveats"][0]
    assert told["n_hidden_interval"][1] > whole["n_hidden_interval"][1]


def test_a_margin_sets_the_size(pufast):
    told = pufast(f"audit {QUICK} --margin 25 --out a.csv --json").json
    assert told["expected_margin"] == pytest.approx(24.5, abs=0.5)
    assert told["audit_size"] == len(read("a.csv"))


def test_a_ranked_list_as_the_table_teaches_nothing_of_ours(pufast, claims):
    ours = {"pu_rank": claims.index, "pu_score": claims.fraud == "yes", "pu_checked": "no"}
    claims.assign(**ours).to_csv("claims.csv", index=False)
    told = pufast(f"rank {QUICK} --out b.csv --json").json
    assert not [name for name in told["columns"] if name.startswith("pu_")]
    assert "give this file to --checked" in told["warnings"][0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rank claims.csv --label fraud --checked a.csv", "matched to rows by --id"),
        (f"rank {QUICK} --checked claims.csv", "has no column pu_checked"),
        (f"rank {QUICK} --checked a.csv --out a.csv", "a.csv"),
        (f"rank {QUICK} --checked strange.csv", "none of the answered ids"),
        (f"rank {QUICK} --checked damaged.csv", "not as pufast wrote them"),
        (f"audit {QUICK}", "Give either --size"),
        (f"audit {QUICK} --size 0", "no number of rows"),
        (f"audit {QUICK} --size 5000", "at most that many"),
        ("audit claims.csv --label fraud --id region --size 5", "blank or repeated"),
    ],
)
def test_mistakes(pufast, answer, line, message):
    pufast(f"audit {QUICK} --prior 0.15 --size 20 --out a.csv")
    rows = answer("a.csv")
    rows.assign(claim="X" + rows.claim).to_csv("strange.csv", index=False)
    rows.assign(pu_stratum_size="many").to_csv("damaged.csv", index=False)
    before, run = Path("a.csv").read_bytes(), pufast(line)
    assert (run.status, run.out, Path("a.csv").read_bytes()) == (2, "", before)
    assert message in run.err


@pytest.mark.parametrize("command", ["rank", "audit --size 20"])
@pytest.mark.parametrize("path", ["a.csv", "a.xlsx"])
def test_typed_answers_are_never_written_over(pufast, answer, command, path):
    line = f"{command} {QUICK} --prior 0.15 --out {path}"
    assert (pufast(line).status, pufast(line).status) == (0, 0)
    answer(path, 3)
    before, run = Path(path).read_bytes(), pufast(line)
    assert (run.status, Path(path).read_bytes()) == (2, before)
    assert "would be lost" in run.err


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda rows: rows.replace({"pu_checked": {"no": "nein"}}), "alone would mislead"),
        (lambda rows: rows.drop(columns="pu_stratum"), "not as pufast wrote them"),
    ],
)
def test_a_file_that_would_give_a_wrong_count_is_refused(pufast, answer, harm, message):
    pufast(f"audit {QUICK} --size 40 --out a.csv")
    harm(answer("a.csv")).to_csv("a.csv", index=False)
    assert message in pufast(f"rank {QUICK} --checked a.csv").err


def test_the_fullest_audit_gives_the_count_and_the_report_has_its_recall(pufast, answer):
    pufast(f"audit {QUICK} --size 150 --out a.csv")
    answer("a.csv")
    pufast(f"audit {QUICK} --checked a.csv --size 20 --out later.csv")
    line = f"rank {QUICK} --checked a.csv --confidence 80% --target-recall 10% --out b.csv --json"
    alone, both = pufast(line).json, pufast(f"{line} --checked later.csv --report a.html").json
    assert both["n_hidden_interval"] == alone["n_hidden_interval"]
    assert "the one in 'a.csv' has the most answers" in both["warnings"][-1]
    page, recall = Path("a.html").read_text("utf-8"), int(1000 * both["recall_at_least"]) / 10
    assert f"With 80% confidence, at least {recall:g}%" in page
    assert "The target of 10% is reached" in page
