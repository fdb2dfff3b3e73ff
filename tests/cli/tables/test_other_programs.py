"""Files as R, pandas, Spark, Maxent and spreadsheets write them."""

import gzip
import io
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io

from pufast._cli.arguments import parse
from pufast._cli.console import Console
from pufast._cli.problem import read_problem
from pufast._cli.tables.messages import Notice, UsageError
from pufast._cli.tables.origin import Origin
from pufast._cli.tables.reading import open_table
from pufast._cli.tables.writing import write_table

pytestmark = pytest.mark.filterwarnings("ignore::pufast._cli.tables.messages.Notice")


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": rng.normal(size=40).round(4),
            "city": ["Oslo, Norway", "Bonn"] * 20,
            "known": (rng.random(40) < 0.3) * 1,
        }
    )


def cells(frame):
    return frame.rename(columns={"known": "label"}).to_dict("list")


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_row_names_from_r_are_not_learned_from(read, frame, separator):
    frame.index = [str(7 * row) for row in range(40)]
    result = read(frame.to_csv(sep=separator, index_label=False, quoting=2))
    assert result.cells == cells(frame)
    assert "one cell short" in result.notices


def test_row_names_are_found_among_a_title_empty_rows_and_last_separators(read):
    content = "# made in R\nx,y,known,\nA,5,2,1,\n,,,,\nB,7,3,0,\n,,,,\nC,9,8,0,\n"
    assert read(content).cells == {"x": [5, 7, 9], "y": [2, 3, 8], "label": [1, 0, 0]}


def test_an_extra_cell_in_each_row_is_no_row_name_if_it_repeats(read):
    with pytest.raises(UsageError, match="line 2 has 4 cells"):
        read("city,x,known\nOslo,Norway,1,1\nOslo,Norway,2,0\n")


@pytest.mark.parametrize(
    "names",
    [[0, 1], [0, 1, 2], range(1, 13), [2019, 2020, 2021], [400.5, 402, 407.25, 410, 433]],
    ids=str,
)
@pytest.mark.parametrize("first", [["gene"], []])
def test_a_header_of_numbers_is_found(tmp_path, first, names):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, len(names))), columns=names)
    table.rename_axis("gene").rename(index="G{}".format).to_csv(tmp_path / "t", index=bool(first))
    with pytest.warns(Notice, match="--header no"), open_table(str(tmp_path / "t")) as source:
        found = source.load()
    assert (found.column_names, len(found)) == ([*first, *map(str, table.columns)], 30)


def test_small_numbers_in_order_stay_data(read):
    rows = np.random.default_rng(0).integers(1, 4, (30, 3))
    content = "1,2,3\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows)
    assert len(read(content, "--positive", "3", label="column3")["column1"]) == 31


def test_the_header_flag_overrules_the_guess(read):
    rest = "".join(f"{row}.5,{row * row}.5,{row % 2}\n" for row in range(30))
    assert len(read("70,5,9\n" + rest, "--header", "yes", label="9")["70"]) == 30
    assert len(read("2,1,0\n" + rest, "--header", "no", label="column3")["column1"]) == 31


def test_merged_cells_hold_their_value_in_each_row(read, tmp_path):
    book = openpyxl.Workbook()
    rows = [["city", "Figures", None, "known"], [None, "x", "y"], ["Oslo", 1, 5, 1], [None, 2, 6]]
    for row in [*rows, [None, 3, None], ["Bonn", 4, 8], [], ["Bonn", 5, 9]]:
        book.active.append(row)
    for merged in ("A1:A2", "B1:C1", "D1:D2", "A3:A5", "D3:D4", "A6:A7"):
        book.active.merge_cells(merged)
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx").cells == {
        "city": ["Oslo"] * 3 + ["Bonn"] * 2,
        "x": [1, 2, 3, 4, 5],
        "y": [5, 6, None, 8, 9],
        "label": [1, 1, 0, 0, 0],
    }


def test_text_that_looks_like_an_escape_survives_a_sheet(tmp_path):
    texts = ["_x0041_", "_x000D_x000d_", "_x0041\x01", "_x005F_", "a_x_b"]
    pq.write_table(pa.table({"a": texts, "b": range(5)}), tmp_path / "in")
    with open_table(str(tmp_path / "in")) as source:
        write_table(str(tmp_path / "t.xlsx"), Origin(source, ".", [], []), source.chunks())
    with zipfile.ZipFile(tmp_path / "t.xlsx") as book:
        assert any(b">_x005F_x0041_<" in book.read(name) for name in book.namelist())
    with open_table(str(tmp_path / "t.xlsx"), ["a"]) as source:
        assert source.load()["a"].to_pylist() == texts


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode("utf-8-sig"))])
def test_json_lines_are_read(read, frame, pack):
    assert read(pack(frame.to_json(orient="records", lines=True))).cells == cells(frame)


def test_json_ids_that_would_be_rounded_are_refused(read):
    lines = "".join(f'{{"id": {2**63 + at}, "x": {at}, "known": {at % 2}}}\n' for at in range(9))
    with pytest.raises(UsageError, match=r"Key 'id' .* Write them in quotes"):
        read(lines)


def test_json_records_become_columns_and_absent_keys_are_missing(read):
    result = read('{"user": {"age": 3}, "known": true}\n\n{"user": {"age": 4}, "late": 2.5}\n')
    assert result.cells == {"user.age": [3, 4], "late": [None, 2.5], "label": [1, 0]}


@pytest.mark.parametrize(
    ("writer", "name"),
    [("to_parquet", None), ("to_parquet", "row"), ("to_feather", None), ("to_csv", None)],
)
def test_a_stored_index_is_not_learned_from(read, frame, tmp_path, writer, name):
    getattr(frame.set_axis(pd.Index(np.arange(40) % 25, name=name)), writer)(tmp_path / "t")
    result = read(tmp_path / "t")
    assert result.cells == cells(frame)
    assert "it is the index" in result.notices


@pytest.mark.parametrize(
    "times",
    [
        pa.array([datetime(9999, 12, 31), datetime(1, 1, 1), None], pa.timestamp("us")),
        pa.array([1_700_000_000_123_456_789], pa.timestamp("ns")),
    ],
)
def test_timestamps_from_spark_are_exact(tmp_path, times):
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"ends": times}), tmp_path / "t", **options)
    with open_table(str(tmp_path / "t")) as source:
        assert source.load()["ends"].combine_chunks() == times


@pytest.mark.parametrize(
    ("species", "kept"),
    [(["Bradypus"], False), (["Bradypus", "Microryzomys"], False), (["a", "background"], True)],
)
def test_a_column_that_only_names_the_file_is_left_out(frame, tmp_path, species, kept):
    frame[:10].assign(species=np.resize(species, 10)).to_csv(tmp_path / "a", index=False)
    frame[10:].assign(species="background").to_csv(tmp_path / "b", index=False)
    options = parse(["prior", str(tmp_path / "a"), "--unlabeled", str(tmp_path / "b")])
    with pytest.warns(Notice) as caught, read_problem(options, Console()) as problem:
        assert list(problem.X) == [*frame, "species"][: 3 + kept]
    assert kept != any("only tells the two files apart" in str(w.message) for w in caught)


def database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("create table t (x)")


def archive(path):
    with tarfile.open(path, "w:gz") as file:
        file.addfile(tarfile.TarInfo("t.csv"))


def saved(save, *arguments):
    file = io.BytesIO()
    save(file, *arguments)
    return file.getvalue()


def open_document(file):
    with zipfile.ZipFile(file, "w") as document:
        document.writestr("content.xml", "<office/>")


SMALL = pd.DataFrame({"x": [1.5, 2.5], "known": [1, 0]})
FOREIGN = {
    "SQLite": database,
    "tar archive": archive,
    "Stata": SMALL.to_stata,
    "ORC": SMALL.to_orc,
    "pickle": pickle.dumps(SMALL),
    "NumPy array": saved(np.save, np.eye(2)),
    "npz": saved(np.savez, np.eye(2)),
    "MATLAB": saved(scipy.io.savemat, {"x": np.eye(2)}),
    "Matrix Market": saved(scipy.io.mmwrite, np.eye(2)),
    "OpenDocument": saved(open_document),
    "R data": gzip.compress(b"X\n\0\0\0\3\0\4\3\1"),
    "LIBSVM": "+1 1:0.5 7:1\n-1 2:1e-3\n",
    "ARFF": "% about\n\n@RELATION t\n@attribute known {0,1}\n@data\n1\n",
    "not one object for each row": SMALL.to_json(indent=2),
    "JSON array": SMALL.to_json(orient="values"),
    "one type for each key": '{"x": 1, "known": 1}\n{"x": "NA"}\n',
    "cannot be read as JSON lines": '{"x": 1, "known": 1}\n{"x": ',
    "and nothing else": '// exported\n{"x": 1, "known": 1}\n',
    "damaged Feather": b"ARROW1\0\0" + bytes(50),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_format_that_is_not_read_is_named(read, tmp_path, name):
    content = FOREIGN[name]
    if callable(content):
        content(tmp_path / "t")
        content = tmp_path / "t"
    with pytest.raises(UsageError, match=f" {name}"):
        read(content)


@pytest.mark.parametrize("name", ["ORCID", "ORC", "CDF", "X", "RDX2", "BZh", "FEA1"])
def test_a_header_that_starts_like_a_format_is_read(read, name):
    assert read(f"{name},known\n5,1\n7,0\n")[name] == [5, 7]
