import csv
import gzip
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pufast._cli.tables import writing
from pufast._cli.tables.messages import Notice, UsageError
from pufast._cli.tables.origin import Origin
from pufast._cli.tables.reading import open_table
from pufast._cli.tables.writing import added_names, write_table

ROWS = [
    ["size", "day", "flag", "known"],
    [1.234, datetime(2024, 1, 2), True, 1],
    ["NA", datetime(2024, 3, 4, 5), False, None],
    ["2,5", None, True, None],
]
CLEAN = {
    "size": [1.234, None, 2.5],
    "day": [row[1] for row in ROWS[1:]],
    "flag": [1, 0, 1],
    "label": [1, 0, 0],
}


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_a_table_is_found_in_its_sheet(read, workbook):
    rows = [["Cases"], [], *([None, *row] for row in ROWS), [], [None, "Total", None, None, 1]]
    assert read(workbook(notes=[["Read me"], ["a", "b"], ["c", "d"]], data=rows)).cells == CLEAN


def test_sheets_that_are_alike_need_the_flag(read, workbook):
    path = workbook(old=[ROWS[0], *ROWS[:0:-1]], new=ROWS)
    with pytest.raises(UsageError, match=r"'old', 'new'\. Choose with --sheet"):
        read(path)
    assert read(path, "--sheet", "NEW").cells == CLEAN
    with pytest.raises(UsageError, match="no sheet 'other'"):
        read(path, "--sheet", "other")


def test_a_formula_gives_its_saved_result_or_is_refused(read, workbook, tmp_path):
    path = workbook(data=[["x", "known"], [5, 1], ["=1+1", 0]])
    with pytest.raises(UsageError, match="cell A3 has no saved result"):
        read(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</f>", b"</f><v>2</v>"))
    assert read(tmp_path / "saved.xlsx")["x"] == [5, 2]


def test_zeros_that_a_format_shows_are_kept(read, workbook):
    path = workbook(data=[["zip", "known"], [150, 1], [150, 0]])
    book = openpyxl.load_workbook(path)
    book["data"]["A2"].number_format = book["data"]["A3"].number_format = "00000"
    book.save(path)
    assert read(path)["zip"] == ["00150", "00150"]


def test_parquet_types_are_read(read, tmp_path):
    columns = {
        "size": [Decimal("1.234"), None, Decimal("2.5")],
        "day": pa.array(CLEAN["day"], pa.timestamp("ns", "UTC")),
        "flag": [True, False, True],
        "tags": [[1], [], None],
        "known": [True, None, None],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", row_group_size=2)
    result = read(tmp_path / "t.parquet")
    assert result.cells == CLEAN
    assert "'tags' is left out" in result.notices


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array([0, 2**62], pa.timestamp("ms")), "column 'x' holds a time outside the years"),
        (pa.array([0, 2**31 - 1], pa.date32()), "column 'x' holds a time outside the years"),
        (pa.array([0, 1], pa.timestamp("ms", "Nowhere/Town")), "time zone 'Nowhere/Town'"),
        (pa.array([b"a", b"\xff"]).view(pa.string()), "damaged Parquet"),
    ],
)
def test_parquet_cells_that_mean_nothing_are_refused(read, tmp_path, column, message):
    pq.write_table(pa.table({"x": column, "known": [1, 0]}), tmp_path / "t.parquet")
    with pytest.raises(UsageError, match=message):
        read(tmp_path / "t.parquet")


def test_a_row_number_beyond_any_sheet_is_refused(read, workbook, tmp_path, monkeypatch):
    monkeypatch.setattr("pufast._cli.tables.workbook.SHEET_ROWS", 100)
    with zipfile.ZipFile(workbook(data=ROWS)) as old, zipfile.ZipFile(tmp_path / "far", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'row r="4"', b'row r="99999999999"'))
    with pytest.raises(UsageError, match="beyond the last of a sheet"):
        read(tmp_path / "far")


def convert(path, name, decimal="."):
    out = path.with_name(name)
    with open_table(str(path), ["id"]) as source:
        write_table(str(out), Origin(source, decimal, ["id"], ["rate"]), source.chunks())
    return out


TRICKY = [
    ["id", "=name", "count", "rate", "zip"],
    ["007", "=1+1", "-5", "1.50", "0150"],
    ["12", '@a;"b"\r\nc\x01', "", "-2e3", "2100"],
    ["13", "-5", "12", "3", "+cmd|x"],
    ["14", "#N/A", "0", "4", "12345678901234567890"],
]


@pytest.fixture
def tricky(tmp_path):
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows(TRICKY)
    return tmp_path / "in.csv"


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "out.csv.gz"])
def test_text_keeps_every_cell_and_disarms_formulas(tricky, name):
    with (gzip.open if "gz" in name else open)(convert(tricky, name), "rt", newline="") as file:
        rows = list(csv.reader(file, delimiter="\t" if "TSV" in name else ","))
    assert rows == [
        ["'" * cell.startswith(("=", "@", "+")) + cell for cell in row] for row in TRICKY
    ]


def test_a_sheet_keeps_text_as_text_and_numbers_as_numbers(tricky):
    out = convert(tricky, "out.xlsx")
    sheet = openpyxl.load_workbook(out).active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
    rows = [list(row) for row in sheet.values]
    assert rows[:2] == [TRICKY[0], ["007", "=1+1", -5, 1.5, "0150"]]
    assert rows[3:] == [["13", -5, 12, 3, "+cmd|x"], ["14", "#N/A", 0, 4, TRICKY[4][4]]]
    with open_table(str(out)) as source:
        assert source.load()["=name"][1].as_py() == TRICKY[2][1]


def test_parquet_gets_numbers_where_nothing_is_lost(tricky):
    table = pq.read_table(convert(tricky, "out.parquet")).to_pydict()
    assert (table["count"], table["rate"]) == ([-5, None, 12, 0], [1.5, -2000, 3, 4])
    for at in (0, 1, 4):
        assert table[TRICKY[0][at]] == [row[at] for row in TRICKY[1:]]


def test_a_decimal_comma_and_a_byte_order_mark_carry_over(tmp_path):
    (path := tmp_path / "in.csv").write_text("id;rate\né;-1,5\n", "utf-16")
    assert convert(path, "out.csv").read_text("utf-8") == '\ufeffid,rate\né,"-1,5"\n'
    assert pq.read_table(convert(path, "out.parquet", ","))["rate"].to_pylist() == [-1.5]


def test_typed_columns_reach_every_format(tmp_path):
    columns = {"day": [date(2024, 1, 2)], "at": [datetime(2024, 1, 2, 3)], "code": ["12"]}
    table = pa.table(columns | {"big": [2**60], "tags": [[1]], "gap": [float("inf")]})
    pq.write_table(table, path := tmp_path / "in.parquet")
    assert pq.read_table(convert(path, "out.parquet")) == pq.read_table(path)
    line = convert(path, "out.csv").read_text().splitlines()[1]
    assert line == f"2024-01-02,2024-01-02 03:00:00,12,{2**60},[1],inf"
    row = list(openpyxl.load_workbook(convert(path, "out.xlsx")).active.values)[1]
    assert row == (datetime(2024, 1, 2), columns["at"][0], "12", str(2**60), "[1]", "inf")


def test_a_date_before_a_sheets_calendar_becomes_text(tmp_path):
    days = [date(1854, 8, 31), date(1954, 8, 31)]
    pq.write_table(pa.table({"day": days}), path := tmp_path / "in.parquet")
    rows = list(openpyxl.load_workbook(convert(path, "out.xlsx")).active.values)
    assert rows[1:] == [("1854-08-31",), (datetime(1954, 8, 31),)]


def test_too_many_rows_for_a_sheet_leave_no_file(tricky, monkeypatch):
    monkeypatch.setattr(writing, "_SHEET_ROWS", 3)
    with pytest.raises(UsageError, match="a sheet holds 3 rows"):
        convert(tricky, "out.xlsx")
    assert list(tricky.parent.iterdir()) == [tricky]


def test_an_added_column_avoids_the_files_names(tricky):
    with open_table(str(tricky)) as source, pytest.warns(Notice, match="zip_2"):
        assert added_names(source, ["zip", "new"]) == ["zip_2", "new"]
