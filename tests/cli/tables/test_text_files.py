import csv
import gzip
import io
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pufast._cli.tables import delimited
from pufast._cli.tables.messages import UsageError
from pufast._cli.tables.reading import open_table

ROWS = [
    ["city", "age", "rate", "joined", "known"],
    ["Zoë", "31", "1.25", "2024-01-02", "1"],
    ["Oslo, Norway", "42", "-0.5", "2024-03-25", ""],
    ["Zoë", "", "3", "2023-12-01", ""],
    ["Köln", "7", "0.125", "2023-12-02", "1"],
]
CLEAN = {
    "city": ["Zoë", "Oslo, Norway", "Zoë", "Köln"],
    "age": [31, 42, None, 7],
    "rate": [1.25, -0.5, 3, 0.125],
    "joined": [datetime.fromisoformat(row[3]) for row in ROWS[1:]],
    "label": [1, 0, 0, 1],
}


def text(rows=ROWS, separator=",", end="\n", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return file.getvalue()


def inserted(at, *rows):
    return text([*ROWS[:at], *rows, *ROWS[at:]])


QUIET = {
    "clean": text(),
    "semicolons and decimal commas": text(separator=";").replace(".", ","),
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "Windows line ends": text(end="\r\n"),
    "old Mac line ends": text(end="\r"),
    "no last line end": text().rstrip(),
    "byte-order mark": text().encode("utf-8-sig"),
    "UTF-16": text(separator="\t").encode("utf-16"),
    "UTF-16 with no mark": text().encode("utf-16-be"),
    "separate accents": text().replace("ë", "e\u0308"),
    "gzip": gzip.compress(text().encode("utf-16")),
    "sep line": "sep=;\r\n" + text(separator=";"),
    "spaces after commas": text(separator="|")
    .replace("|", ", ")
    .replace("Oslo, Norway", '"Oslo, Norway"'),
    "space after a quote": text().replace('y",', 'y" ,'),
    "trailing separators": text([[*row, "", ""] for row in ROWS]),
    "trailing separators below the header": text([ROWS[0]] + [[*row, ""] for row in ROWS[1:]]),
    "empty rows": "\n,,\n" + inserted(2, [], ["  "], [""] * 5) + ",,,,\n\n",
    "question mark": text().replace("Zoë,,", "Zoë,?,"),
    "NA": text().replace("Zoë,,", "Zoë,NA,"),
    "label in another case": text().replace("known", " Known "),
}
NOTED = {
    "Windows-1252": (text().encode("cp1252"), "Windows-1252"),
    "title": (inserted(0, ["Cases; 2024, final"], []), "'Cases; 2024, final'"),
    "padded title": (inserted(0, ["Exported", "2024-05-01", "", "", ""]), "1 row above"),
    "group names": (inserted(0, ["Who", "Who", "What", "What", "What"]), "'Who'"),
    "units": (inserted(1, ["", "years", "%", "", ""]), "'years'"),
    "dashes for units": (inserted(1, ["", "-", "-", "", "-"]), "1 row above"),
    "totals": (inserted(5, ["Total", "80", "3.875", "", "2"]), "'Total'"),
    "footnote": (inserted(5, [], ["Source: the registry"]), "1 row below"),
    "header again": (inserted(3, ROWS[0]), "repeat the header"),
    "short rows": (text().replace(",\n", "\n"), "2 rows with fewer than 5 cells, first on line 3"),
}


@pytest.fixture(params=[1 << 20, 1], ids=["one block", "many blocks"])
def _blocks(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", request.param)


@pytest.mark.usefixtures("_blocks")
@pytest.mark.parametrize("name", QUIET)
def test_a_variant_reads_as_the_clean_file(read, name):
    result = read(QUIET[name])
    assert (result.cells, result.notices) == (CLEAN, "")


@pytest.mark.usefixtures("_blocks")
@pytest.mark.parametrize("name", NOTED)
def test_a_variant_reads_as_the_clean_file_with_a_notice(read, name):
    content, notice = NOTED[name]
    result = read(content)
    assert result.cells == CLEAN
    assert notice in result.notices


@pytest.mark.usefixtures("_blocks")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (text(ROWS[:1]), "no rows"),
        (
            inserted(3, ["a\nb", *ROWS[1][1:]]) + "Oslo, Norway,1,2,2024-01-01,1",
            "line 8 has 6 cells",
        ),
        (text().replace("Köln", '"Köln') + text(ROWS[3:]), "line 5: a quotation mark"),
        (gzip.compress(text().encode())[:-9], "cut short"),
        (text().encode("utf-16")[:-1], "cut short"),
        (bytes(range(256)) * 9, "is not a table"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "old xls"),
        (b"PK\x03\x04" + bytes(99), "not an xlsx workbook"),
        (b"PAR1" + bytes(99), "damaged Parquet"),
        ('[{"age": 3, "known": 1}]', "JSON"),
        (text([[*row, row[-1]] for row in ROWS]), "several columns named 'known'"),
        (text().replace("known", "knwon"), "Did you mean 'knwon'"),
        (text(ROWS[1:]), "no header, so its columns go by position: column1 to column5"),
        (text([["known", *(f"x{i}" for i in range(10_000))]]), "the limit is 10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(UsageError, match=message):
        read(content)


def test_a_file_in_two_encodings_draws_a_notice(read):
    result = read(text().encode().replace("ö".encode(), b"\xf6"))
    assert result.cells | {"city": CLEAN["city"]} == CLEAN
    assert "not all UTF-8" in result.notices


def test_a_late_windows_byte_decides_the_encoding(read):
    content = "city,known\n" + ("x" * 5000 + ",1\n") * 250 + "Köln €,0\n"
    assert read(content.encode("cp1252"))["city"][-1] == "Köln €"


def test_a_file_with_no_header_loses_no_row(read):
    result = read("|1x3 Cross validator\n" + text(ROWS[1:]), label="5")
    assert list(result.cells.values()) == list(CLEAN.values())
    letters = read("p,x,s\ne,x,y\ne,b,s\np,x,y\n", "--positive", "p", label="column1")
    assert letters.cells["label"] == [1, 0, 0, 1]
    assert read("7,5,1\n8,3,0\n9,4,0\n", label="3")["column1"] == [7, 8, 9]
    assert read("1 2.5 1\n3  4 0\n", label="column3")["column2"] == [2.5, 4]


def test_a_header_of_figures_is_found_by_the_label(read):
    assert read("2019,2020,known\n5,6,1\n7,8,0\n9,3,0\n")["2019"] == [5, 7, 9]


def test_a_first_row_with_gaps_or_a_stray_word_is_data(read):
    rest = "".join(f"{i}.5,{i}.5,a,{i % 2}\n" for i in range(30))
    for first in ("?,?,a,", "tbd,,a,", "-,-,a,"):
        assert len(read(f"x,y,z,known\n{first}\n{rest}")["x"]) == 31


def test_repeated_and_empty_names_are_told_apart(read):
    result = read(",a,a,a_2,known\n5,2,3,4,1\n6,3,4,5,0\n")
    assert list(result.problem.X) == ["column1", "a", "a_3", "a_2"]
    assert "several columns named 'a'" in result.notices


def test_a_cell_too_long_to_read_is_refused_with_its_line(read, monkeypatch):
    monkeypatch.setattr(delimited, "_LONGEST_CELL", 0)
    before = csv.field_size_limit(100)
    try:
        with pytest.raises(UsageError, match="line 302 cannot be read"):
            read("x,known\n" + "2,1\n" * 300 + f'"{"a" * 101}",0')
    finally:
        csv.field_size_limit(before)


def test_a_file_with_tabs_may_leave_its_quotes_open(read):
    content = 'x\tknown\n"so\t1\nsay "hi"\t0\n"so\t0\n'
    assert read(content)["x"] == ['"so', 'say "hi"', '"so']


@given(st.lists(st.lists(st.text('a,;"\n\ré\t', max_size=4), min_size=2, max_size=2), max_size=8))
def test_any_cells_come_back_wherever_a_block_ends(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 12)
    rows = [[str(number), *pair] for number, pair in enumerate([["b", "c"], *cells])]
    path = tmp_path / "any.csv"
    path.write_bytes(text([["n", "x", "y"], *rows], end="\r\n").encode())
    with open_table(str(path), ["n", "x"]) as source:
        assert [list(row.values()) for row in source.load().to_pylist()] == rows
