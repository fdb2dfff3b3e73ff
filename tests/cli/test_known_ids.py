import io

import numpy as np
import pandas as pd
import pytest

from pufast._cli.tables.known import read_known
from pufast._cli.tables.messages import Notice, UsageError
from pufast._cli.tables.reading import open_table

FAST = "--model linear --method upu --prior 0.15"


def marked(ids, content=None, path="list"):
    """The ids that the list marks in a table, and what is said of that."""
    pd.DataFrame({"gene": ids, "x": 1.5}).to_csv("table.csv", index=False)
    if content is not None:
        with open(path, "w", encoding="utf-8", newline="") as file:
            file.write(content)
    with open_table("table.csv", ["gene"]) as source, pytest.warns(Notice) as caught:
        y = read_known(path, source, "gene", None)
    return [ids[row] for row in np.flatnonzero(y)], str(caught[-1].message)


@pytest.mark.parametrize(
    "content",
    [
        "{}\n{}\n",
        "\ufeff{0} \r\n\r\n{1}\r\n{1}",
        "Gene\n{}\n{}\n",
        "symbol\n{}\n{}\n",
        "My list\n\ngene\n{}\n{}\n",
        ",gene\n0,{}\n1,{}\n",
        ",0\n3,{}\n1,{}\n",
        "0,{}\n1,{}\n",
        '"x"\n"1" "{}"\n"2" "{}"\n',
        '"","x"\n"1","{}"\n"2","{}"\n',
        "score;gene\n3;{}\n1;{}\n",
        "{}, {}",
    ],
)
@pytest.mark.parametrize(
    "ids", [list("ABCDEFGH"), [*range(8)], [f"Acme {c} Ltd" for c in "ABCDEFGH"]]
)
def test_a_list_marks_its_rows(ids, content):
    found, told = marked(ids, content.format(ids[5], ids[7]))
    assert found == [ids[5], ids[7]]
    assert "2 of 2 ids" in told


@pytest.mark.parametrize("writer", ["to_excel", "to_parquet", "to_feather"])
def test_a_list_may_be_in_a_binary_format(writer):
    getattr(pd.DataFrame({"symbol": [5.0, 7.0]}), writer)("list.xlsx")
    assert marked([*range(8)], path="list.xlsx")[0] == [5, 7]


def test_the_list_is_the_one_sheet_that_holds_ids():
    def save(**sheets):
        with pd.ExcelWriter("list.xlsx") as book:
            for title, cells in sheets.items():
                pd.Series(cells).to_excel(book, sheet_name=title, index=False, header=False)

    save(notes=["Read me"], found=["B"])
    assert marked(list("ABC"), path="list.xlsx")[0] == ["B"]
    save(ruled_out=["A"], found=["B"])
    with open_table("table.csv") as source, pytest.raises(UsageError, match="several sheets"):
        read_known("list.xlsx", source, "gene", None)


def test_ids_that_do_not_match_are_named():
    found, told = marked(["A", "B", "B", "C"], "B\nY\nZ\n")
    assert found == ["B", "B"]
    assert "1 of 3 ids in list matched column 'gene' of table.csv, in 2 rows" in told
    assert "Not found: 'Y', 'Z'" in told
    assert "'Y', is not there and is taken as a header" in marked(["A", "B"], "Y\nB\n")[1]


def test_case_and_zeros_count_only_where_the_table_needs_them():
    found, told = marked(["TP53", "007", "ab", "AB", "cd", "CD"], "tp53\n7\nAb\ncd\n")
    assert found == ["TP53", "007", "cd"]
    assert "'tp53' is read as 'TP53'" in told


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "is empty"),
        ("gene\n", "The list has none"),
        ("gene\nX\n", "The list has 'X', and the column has 'A', 'B', 'C'"),
        ("A\nB\nC\n", "lists every row"),
        ("A,B\nB,C\n", "several columns"),
        ("A\nX\nY\nZ\nB, C\n", "one id on each line"),
        ('"A\nB\n', "not closed"),
    ],
)
def test_a_bad_list_is_refused(content, message):
    with open("table.csv", "w") as table, open("list", "w") as file:
        table.write("gene,x\nA,1\nB,2\nC,5\n")
        file.write(content)
    with open_table("table.csv") as source, pytest.raises(UsageError, match=message):
        read_known("list", source, "gene", None)


@pytest.fixture
def ids(claims):
    claims.drop(columns="fraud").to_csv("table.csv", index=False)
    ids = claims["claim"][claims["fraud"] == "yes"]
    ids.to_csv("ids.txt", index=False, header=False)
    return ids


@pytest.mark.usefixtures("ids")
@pytest.mark.parametrize(
    "line",
    [f"rank {FAST}", f"fit {FAST} --out m.pufast --json", "prior --json", f"compare {FAST} --json"],
)
def test_a_list_gives_what_a_label_column_gives(pufast, line):
    by_list = pufast(f"{line} table.csv --known ids.txt --id claim")
    by_label = pufast(f"{line} claims.csv --label fraud --id claim")
    if "--json" in line:
        assert by_list.json | {"warnings": []} == by_label.json | {"warnings": []}
    else:
        listed, labeled = (pd.read_csv(io.StringIO(run.out)) for run in (by_list, by_label))
        pd.testing.assert_frame_equal(listed, labeled.drop(columns="fraud"))


@pytest.mark.parametrize("flag", ["", "--id claim"])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("header", [False, True])
def test_a_list_as_the_first_of_two_files_is_pointed_to_the_flag(pufast, ids, header, index, flag):
    ids.to_csv("ids.txt", index=index, header=header)
    run = pufast(f"rank ids.txt --unlabeled table.csv {FAST} {flag}")
    assert run.status == 2
    assert "table.csv --known ids.txt --id 'claim'" in run.err


@pytest.mark.usefixtures("ids")
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--known needs --id"),
        ("--id claim --label fraud", "Give either"),
        ("--id claim --out ids.txt", "ids.txt"),
    ],
)
def test_flags_that_do_not_go_with_a_list_are_refused(pufast, flags, message):
    run = pufast(f"rank claims.csv --known ids.txt {FAST} {flags}")
    assert run.status == 2
    assert message in run.err
