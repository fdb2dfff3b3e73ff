import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from pufast import estimate_prior, load, rank
from pufast._cli.arguments import METHODS

TABLE = "claims.csv --label fraud --id claim"
QUICK = "--method upu --prior 0.15"


def cells(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_rank_lists_the_hidden_positives_first_with_their_own_cells(pufast, truth):
    run = pufast(f"rank {TABLE} --out ranked.csv --json")
    given, ranked = cells("claims.csv"), cells("ranked.csv")
    rows = ranked["claim"].astype(int).to_numpy() - 1
    assert sorted(rows) == list(np.flatnonzero(given["fraud"] == ""))
    assert ranked[given.columns].equals(given.iloc[rows].reset_index(drop=True))
    assert list(ranked["pu_rank"].astype(int)) == list(range(1, len(rows) + 1))
    assert ranked["pu_hidden_probability"].astype(float).is_monotonic_decreasing
    assert roc_auc_score(truth[rows], -np.arange(len(rows))) > 0.9
    assert (run.json["method"], run.json["n_unlabeled"]) == ("auto", len(rows))
    assert list(run.json["columns"]) == list(given.columns[1:-1])


@pytest.mark.parametrize("model", ["linear", "ensemble"])
def test_rank_does_not_score_a_row_by_a_model_that_saw_it(pufast, claims, model):
    # The rows of a group share a label and a category, which tells nothing about another group.
    groups = np.arange(1000) // 10
    table = pd.DataFrame({"group": groups, "code": groups, "known": groups % 4 == 0})
    table.loc[table.index % 10 == 0, "known"] = False
    table["noise"] = np.random.default_rng(0).normal(size=1000)  # or a group's rows are copies
    table.to_csv("groups.csv", index=False)
    line = "rank groups.csv --label known --categorical code --method upu --prior 0.25"
    line += f" --model {model}"
    aucs = []
    for flag in ("--drop", "--group"):
        ranked = pd.read_csv(io.StringIO(pufast(line, flag, "group").out))
        aucs.append(roc_auc_score(ranked["group"] % 4 == 0, ranked["pu_score"]))
    assert aucs[0] > 0.95
    assert aucs[1] < 0.7


def test_every_format_gives_the_same_list(pufast, claims):
    claims.to_parquet("claims.parquet")
    claims.to_excel("claims.xlsx", index=False)
    claims.to_csv("german.csv.gz", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    lists = []
    for name in ("claims.csv", "claims.parquet", "claims.xlsx", "german.csv.gz"):
        run = pufast(f"rank {name} --label fraud --id claim {QUICK}")
        assert "Hidden positives" in run.err
        lists.append(cells(io.StringIO(run.out))[["claim", "pu_score"]])
    assert all(lists[0].equals(other) for other in lists[1:])


def test_the_seed_alone_decides_the_result(pufast):
    first, again, other = (pufast(f"rank {TABLE} {QUICK} --seed {n}").out for n in (0, 0, 1))
    assert first == again != other


def test_a_method_that_only_ranks_gives_no_probability(pufast):
    header = pufast(f"rank {TABLE} --method pusb --prior 15%").out.splitlines()[0]
    assert header.endswith("fraud,pu_rank,pu_score,pu_reasons,pu_checked")


def test_prior_counts_the_hidden_positives(pufast, claims):
    found = pufast(f"prior {TABLE} --json").json
    y = claims["fraud"] == "yes"
    X, known = (
        claims.drop(columns=["claim", "fraud"]).assign(witness=claims["witness"] == "yes"),
        y.sum(),
    )
    assert found["prior"] == pytest.approx(estimate_prior(X, y, random_state=0).prior)
    assert found["n_hidden"] == pytest.approx(len(y) * found["prior"] - known)
    assert found["n_hidden_interval"][0] < found["n_hidden"] < found["n_hidden_interval"][1]
    assert (
        f"at most {found['n_hidden_interval'][1]:.0f}, if the known" in pufast(f"prior {TABLE}").out
    )


def test_compare_scores_every_method_under_one_prior(pufast, truth):
    found = pufast(f"compare {TABLE} --prior {truth.mean()} --json").json
    assert [row["method"] for row in found["methods"]] == list(METHODS)
    assert min(row["roc_auc"] for row in found["methods"]) > 0.85
    lines = pufast(f"compare {TABLE} --method upu --method wpu").out.splitlines()
    assert [line.split()[0] for line in lines[-5:-2]] == ["Method", "upu", "wpu"]


def test_two_files_are_case_control_unless_told(pufast, claims):
    known = claims.pop("fraud") == "yes"
    claims[known].iloc[:, ::-1].assign(note="x").to_csv("known.csv", index=False, sep=";")
    claims[~known].to_parquet("rest.parquet")
    line = f"rank known.csv --unlabeled rest.parquet --id claim {QUICK} --out out.csv --json"
    found = pufast(line).json
    assert (found["scenario"], found["n_labeled"]) == ("case-control", known.sum())
    assert found["n_hidden"] == pytest.approx(0.15 * (~known).sum())
    assert "'note'" in found["warnings"][0]
    assert "--scenario censoring" in found["warnings"][1]
    assert sorted(cells("out.csv")["claim"]) == list(claims["claim"][~known])
    told, one = (
        pufast(f"{line} --scenario censoring --model linear"),
        pufast(f"rank {TABLE} {QUICK} --model linear --out a.csv --json"),
    )
    assert told.json["importances"] == pytest.approx(one.json["importances"], abs=1e-4)
    overlap = pufast("prior known.csv --unlabeled claims.csv --id claim --drop fraud,note")
    assert f"{known.sum()} of the rows of claims.csv are also in known.csv" in overlap.err


@pytest.mark.parametrize(
    "flags",
    [
        "--drop age region claims.csv",
        "claims.csv --drop age,region",
        "claims.csv --drop age --drop REGION",
    ],
)
def test_drop_takes_a_list_in_any_usual_way(pufast, flags):
    columns = pufast(f"prior --json --label fraud {flags}").json["columns"]
    assert list(columns) == ["filed", "amount", "months_insured", "channel", "witness"]


def test_a_table_can_come_through_a_pipe(pufast, monkeypatch):
    expected = pufast(f"prior {TABLE}").out
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("claims.csv").read_bytes())))
    assert pufast("prior - --label fraud --id claim").out == expected


def test_adult_is_ranked_as_distributed(pufast, data_folder):
    lines = (data_folder / "adult" / "adult.test").read_text().splitlines(keepends=True)
    Path("adult.test").write_text("".join(lines[:601]))
    line = "rank adult.test --label 15 --out ranked.csv --json --positive"
    assert "Did you mean '>50K.'?" in pufast(line, ">50K").err
    assert not os.path.exists("ranked.csv")
    found = pufast(line, ">50K.").json
    assert (found["n_rows"], len(found["columns"])) == (600, 14)
    assert len(cells("ranked.csv")) == found["n_unlabeled"]


def test_rank_warns_of_a_list_that_is_no_better_than_luck(pufast, claims):
    def warned():
        found = pufast(f"rank {TABLE} --method upu --prior 0.5 --out ranked.csv --json").json
        return any("no better than luck" in warning for warning in found["warnings"])

    assert not warned()
    shuffled = np.random.default_rng(0).permutation(claims["fraud"])
    claims.assign(fraud=shuffled).to_csv("claims.csv", index=False)
    assert warned()


def test_every_command_takes_an_encoding(pufast, claims):
    table = claims[["amount", "fraud"]].rename(columns={"amount": "wartość"})
    table.to_csv("all.csv", index=False, encoding="cp1250")
    table[table["fraud"] == "yes"].to_csv("known.csv", index=False, encoding="cp1250")
    fast = "--method upu --prior 0.15"
    for line in (
        f"fit all.csv --label fraud {fast} --out model.pufast",
        f"rank known.csv --unlabeled all.csv --drop fraud {fast} --out ranked.csv",
        f"compare all.csv --label fraud {fast}",
        "prior all.csv --label fraud",
    ):
        assert list(pufast(f"{line} --encoding cp1250 --json").json["columns"]) == ["wartość"]
    assert pufast("predict model.pufast all.csv --encoding cp1250").out.startswith("wartość,")
    assert pufast("predict model.pufast all.csv").status == 2


def test_rank_is_the_ranking_of_python_and_saves_its_model(pufast, claims):
    run = pufast(f"rank {TABLE} --prior 0.15 --seed 0 --save model.pufast --out ranked.csv --json")
    assert run.json["model"] == "ensemble"
    X = claims.drop(columns=["claim", "fraud"]).assign(witness=claims["witness"] == "yes")
    found = rank(X, claims["fraud"] == "yes", prior=0.15, random_state=0)
    ranked = cells("ranked.csv")
    assert list(ranked["claim"]) == list(claims["claim"].iloc[found.order])
    scored = pd.read_csv(io.StringIO(pufast("predict model.pufast claims.csv").out))
    assert list(scored["pu_score"]) == pytest.approx(found.model.decision_function(X), abs=1e-4)


def test_fit_stays_linear_and_points_to_the_ensemble(pufast):
    run = pufast(f"fit {TABLE} {QUICK} --out model.pufast")
    assert "--model ensemble" in run.out
    assert load("model.pufast").coef_.ndim == 2
    run = pufast(f"fit {TABLE} {QUICK} --model forest --out forest.pufast")
    assert "--model ensemble" not in run.out
