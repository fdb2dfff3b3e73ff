from datetime import datetime

import pytest

from pufast._cli.tables import delimited
from pufast._cli.tables.features import FeatureReader
from pufast._cli.tables.messages import Notice, UsageError
from pufast._cli.tables.reading import open_table


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,234", "-.5", "+2e3"], [1234.5, 1234, -0.5, 2000]),
        (["1.234,5", "1.234", "0,125"], [1234.5, 1234, 0.125]),
        (["1\xa0234,5", "1'000", "12,34,567"], [1234.5, 1000, 1234567]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["12.3%", "-7 %", "1e1%"], [0.123, -0.07, 0.1]),
        (["$1,200.50", "-$3", "($4)", "5 €", "CHF 6"], [1200.5, -3, -4, 5, 6]),
        (["(2)", "3-", "−4", "１２"], [-2, -3, -4, 12]),
        (["2", "#DIV/0!", "n/a", "-", "None", "NULL"], [2, None, None, None, None, None]),
        (["TRUE", "false", "Yes", "no", ""], [1, 0, 1, 0, None]),
        (["1,00", "0,00"], [1, 0]),
        (["yes", "", "YES"], [1, 0, 1]),
        (["0150", "2100", "0150"], ["0150", "2100", "0150"]),
        (["None", "mild", "NA"], ["None", "mild", None]),
        (["Aa", "aa", "Aa"], ["Aa", "aa", "Aa"]),
    ],
)
def test_cells_mean_what_they_say(column, cells, values):
    result = column(cells)
    assert (result["x"], result.notices) == (values, "")


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-12-25T15:30:00"],
        ["2024/2/1", "2024-12-25 21:00:00.000+05:30"],
        ["2024-02-01T00:00Z", "2024-12-25T10:30:00-0500"],
        ["01/02/2024", "25/12/2024 15:30"],
        ["2/1/24", "12/25/24 3:30 PM"],
        ["01.02.2024", "25.12.2024 15:30:00"],
        ["1-Feb-24", "December 25th, 2024, 3:30 pm"],
        ["1 February 2024 12:00 AM", "25 Dec. 2024 15:30"],
    ],
)
def test_dates_mean_what_they_say(column, cells):
    assert column(cells)["x"] == [datetime(2024, 2, 1), datetime(2024, 12, 25, 15, 30)]


def test_a_far_year_that_is_written_out_is_not_doubted(column):
    assert column(["2065-02-01", "1-Feb-2065", "31/12/9999", "31/12/39"]).notices == ""


def test_an_ambiguous_date_needs_its_flag(column, read):
    with pytest.raises(UsageError, match=r"'01/02/2024' is ambiguous.*--date-order"):
        column(["01/02/2024", "03/04/2024"])
    for order, month in (("dmy", 2), ("mdy", 1)):
        assert column(["01/02/2024", "03/04/2024"], "--date-order", order)["x"][0].month == month
    assert read("x,y,known\n1/2/2024,1/13/2024,1\n3/4/2024,,0")["x"][0].month == 1
    with pytest.raises(UsageError, match="'13/01/2024' is no date in the order mdy"):
        column(["01/02/2024", "13/01/2024"], "--date-order", "mdy")
    with pytest.raises(UsageError, match="--date-order"):
        column(["01/13/2024", "13/01/2024"])


def test_an_ambiguous_number_needs_its_flag(column, read):
    for cell, separator in (("1,234", "\t"), ("1.234", ";"), ("1,234", ";")):
        with pytest.raises(UsageError, match=r"is ambiguous.*--decimal"):
            column([cell, "5"], separator=separator)
    assert column(["1,234", "5"], "--decimal", "comma")["x"] == [1.234, 5]
    assert column(["1,234", "5"], "--decimal", ".")["x"] == [1234, 5]
    assert read("x;y;known\n1.234;0,5;1\n5;2;0")["x"] == [1234, 5]
    quoted = column(['"1,234"', "5"], separator=",")
    assert quoted["x"] == [1234, 5]
    assert "--decimal comma" in quoted.notices


def test_stray_words_leave_a_quantity_a_quantity(column):
    numbers = [f"{i}.5" for i in range(30)]
    for words in (["about 3"], ["unknown"] * 40):
        result = column(numbers + words)
        assert result["x"] == [*map(float, numbers)] + [None] * len(words)
        assert f"({words[0]!r}), first in data row 31" in result.notices
    dates = column([f"2023-02-{day}" for day in range(10, 30)])
    assert dates["x"][-1] is None
    assert "not a date ('2023-02-29')" in dates.notices


@pytest.mark.parametrize(
    ("cells", "notice"),
    [
        (["1", "2", "3+", "3+", "1"], "mixes numbers with text such as '3+'"),
        (["5%", "7", "9%"], "mixes plain numbers with percentages"),
        (["31/12/72", "1-Feb-65"], "read as 2040 to 2069"),
        (["Oslo", "Oslo", "OSLO.", "Bern"], "'OSLO.' is read as 'Oslo'"),
    ],
)
def test_a_doubtful_column_is_reported(column, cells, notice):
    assert notice in column(cells).notices


def test_categorical_keeps_cells_as_they_are(column):
    assert column(["3", "12.0", "Oslo", "OSLO"], "--categorical", "x")["x"] == [
        "3", "12", "Oslo", "OSLO",
    ]  # fmt: skip


def test_infinity_is_refused(column):
    with pytest.raises(UsageError, match="data row 2 is infinite"):
        column(["1.5", "-inf"])


def test_identifiers_are_left_out_and_quantities_are_not(read):
    rows = [f"{i},{i:05},c{i},{i * i + 5},{i * i + 5},{i // 2},{i % 2}" for i in range(60)]
    result = read("\n".join(["n,code,name,user_id,income,ward_id,known", *rows]))
    assert list(result.problem.X) == ["income", "ward_id"]
    assert "'n', 'code', 'name', 'user_id' is left out" in result.notices
    assert "'ward_id' is named like an identifier" in result.notices


@pytest.mark.parametrize(
    ("known", "other"), [("1", "0"), ("closed", "open"), ("2024-01-02", ""), ("", "7"), ("-3", "4")]
)
def test_a_column_that_gives_the_label_away_is_reported(read, known, other):
    rows = [f"{other},{i % 7}," if i % 10 else f"{known},{i % 7},1" for i in range(100)]
    notices = read("\n".join(["x,fair,known", *rows])).notices
    assert "'x' gives the label away" in notices
    assert "fair" not in notices


def labels(read, cells, *flags):
    return read("\n".join(["x,known", *(f"2.5,{cell}" for cell in cells)]), *flags)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "", "1.0"],
        ["YES", "No", "yes "],
        ["TRUE", "FALSE", "true"],
        ["+1", "-1", "1"],
        ["x", "", "X"],
        ["positive", "unlabeled", "Positive"],
        ["y", "?", "Y"],
    ],
)
def test_usual_labels_need_no_flag(read, cells):
    assert labels(read, cells).cells["label"] == [1, 0, 1]


def test_positive_names_the_value(read):
    for cells, flags in (
        (["Fraud", "ok", "fraud"], ["--positive", "FRAUD"]),
        (["4.0", "2", "4"], ["--positive", "4"]),
        (["0", "1", "0"], ["--positive", "0"]),
        (["-1", "0", "-1"], ["--positive", "-1"]),
        (["a", "c", "b"], ["--positive", "a", "--positive", "b"]),
    ):
        assert labels(read, cells, *flags).cells["label"] == [1, 0, 1]
    assert "'ok' is taken to mark" in labels(read, ["ok", ""]).notices
    assert "also holds '0', ''" in labels(read, ["1", "0", ""]).notices


@pytest.mark.parametrize(
    ("cells", "flags", "message"),
    [
        (["a", "b"], [], "holds 'a', 'b'. Say which .* --positive"),
        (["1", "2", "0"], [], "--positive"),
        (["0", ""], [], "marks no known positive"),
        (["1", "yes"], [], "marks every row"),
        ([">50K.", "<=50K."], ["--positive", ">50K"], r"Did you mean '>50K\.'"),
    ],
)
def test_unclear_labels_are_refused(read, cells, flags, message):
    with pytest.raises(UsageError, match=message):
        labels(read, cells, *flags)


def test_a_row_with_no_group_is_its_own(read):
    result = read("g,x,known\na,2,1\n,3,0\na,4,0\n,5,1\nb,6,0", "--group", "g")
    groups = result.problem.groups
    assert (groups[0], len(set(groups)), list(result.problem.X)) == (groups[2], 4, ["x"])


@pytest.fixture
def later(read, tmp_path, monkeypatch):
    """Reads a second file, a row at a time, as the first was read."""

    def later(first, second):
        schema, path = read(first).problem.schema, tmp_path / "later.csv"
        monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
        monkeypatch.setattr("pufast._cli.tables.layout.HEAD_ROWS", 1)
        path.write_text(second)
        with open_table(str(path), schema.kinds) as source:
            reader = FeatureReader(source, schema.from_json(schema.as_json()), {})
            rows = [row for c in source.chunks() for row in reader.read(c).to_numpy().tolist()]
            reader.finish()
        return rows

    return later


def test_a_late_row_settles_how_an_early_chunk_is_read(later):
    first = "n,day,known\n1.5,2024-01-01,1\n2,2024-01-02,0"
    rows = later(first, "DAY;extra;n\n1/2/2024;a;1.234\n3/4/2024;b;2\n1/13/2024;c;0,5")
    assert rows[0] == [1234, datetime(2024, 1, 2)]


def test_the_fit_settles_what_a_later_file_leaves_open(later):
    first = "n;day;code;known\n1,5;13/1/2024;07;1\n2;1/1/2024;12;0\n2;1/1/2024;12;0"
    assert later(first, "n;day;code\n1.234;1/2/2024;12") == [[1234, datetime(2024, 2, 1), "12"]]


def test_what_changed_since_the_fit_is_reported(later):
    first = "x,city,known\n1.5,Oslo,1\n2,Oslo,0"
    with pytest.warns(Notice, match=r"not a category that the model has seen \('Bern'\)"):
        assert later(first, "x,city\n1,OSLO\n2,Bern") == [[1, "Oslo"], [2, "Bern"]]
    with pytest.raises(UsageError, match="3 of its cells are not a number"):
        later(first, "x,city\na,Oslo\nb,Oslo\nc,Oslo")
    with pytest.raises(UsageError, match=r"lacks 1 column .* Did you mean 'citty'"):
        later(first, "x,citty\n1,Oslo")
