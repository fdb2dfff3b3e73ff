"""Damaged and odd files are read and written out again, or refused in our own words."""

import gzip
import io
import os
import random
import re
import warnings
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pufast._cli.arguments import parse
from pufast._cli.console import Console
from pufast._cli.outputs import origin_of
from pufast._cli.problem import read_problem
from pufast._cli.tables import delimited
from pufast._cli.tables.features import FeatureReader
from pufast._cli.tables.messages import Notice, UsageError
from pufast._cli.tables.reading import open_table
from pufast._cli.tables.writing import write_table

ROUNDS = 40 * (25 if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else 1)
ROWS = [["size", "day", "town", "flag", "known"]] + [
    [1.5 * at, date(2024, 1, 13 + at), ["Köln", "a, b"][at % 2], at % 3 == 0, int(at < 3)]
    for at in range(8)
]
CELLS = [
    *["", " ", "?", "-", "yes", "known", "Total", "007", "=1+1", "#N/A", "x" * 40_000],
    *["1,234", "1.234", "1.234,5", "(5)", "5-", "5%", "$", "1e999", "-inf", "9" * 400, "1e", "0x1"],
    *["1e308", "-1e308", "1e-999%", "+-1", "()", "٣", "１", "²", "nan(1)", "1_0", "sep=", "sep=;"],
    *["1/2/3", "01/02/2024", "13/13/13", "0000-00-00", "0000-01-01", "9999-12-31 24:59-99:99"],
    *["31 Feb 2024", "y24-1-1", "12:30", '"', '""', '"a\nb"', "\0", "\x1a", "\ufeff", "\u2028"],
    *[",", ";", "\t", "|", "\n", "\r", "\r\n", ",,,,,,,,", "\\", "İ", "\U0001f600"],
]
VALUES = [
    *CELLS[:20],
    *[None, True, 0, -1, 2**53, 10**30, 1e308, 5e-324, Decimal("1.5"), time(1, 2)],
    *[date(1900, 1, 1), datetime(9999, 12, 31, 23, 59), timedelta(days=-3), timedelta(10**6)],
]


def edited(rng, cells):
    rows = [list(row) for row in ROWS]
    for _ in range(rng.choice([1, 2, 4, 8])):
        row, luck, cell = rng.choice(rows), rng.random(), rng.choice(cells)
        at = rng.randrange(len(row) or 1)
        if luck < 0.6:
            row[at : at + 1] = [cell]
        elif luck < 0.8:
            for other in rows[1:]:
                other[at : at + 1] = [rng.choice([cell, cell, rng.choice(cells)])]
        elif luck < 0.85:
            del row[at:]
        elif luck < 0.95:
            rows.insert(rng.randrange(len(rows) + 1), rng.choices(cells, k=rng.randrange(7)))
        else:
            rows = rows[: rng.randrange(1, len(rows) + 1)]
    return rows


def damaged(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 3])):
        at, luck = rng.randrange(len(content) or 1), rng.random()
        if luck < 0.8:
            content[at : at + 1] = [rng.choice([0, 1, 127, 255, rng.randrange(256)])]
        else:
            content[at : at + rng.choice([0, 9, len(content)])] = rng.randbytes(rng.randrange(5))
    return bytes(content)


def text(rng):
    separator = rng.choice(",;\t|")

    def spelled(cell):
        return f'"{cell}"' if cell == "a, b" else str(cell)

    lines = (separator.join(map(spelled, row)) for row in edited(rng, CELLS))
    encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
    return rng.choice(["\n", "\r\n", "\r"]).join(lines).encode(encoding, "replace")


def damaged_text(rng):
    return damaged(rng, rng.choice([bytes, bytes, bytes, gzip.compress])(text(rng)))


def as_xlsx(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def sheet(rng):
    return as_xlsx(edited(rng, VALUES))


def damaged_sheet(rng):
    """Inside a sound archive, since its checksums would stop any other damage."""
    words = [b"", b"-1", b"99999999999", b"1e999", b"XFD9", b"s", b"b", b"d", b"e", b"str", b"x"]
    with zipfile.ZipFile(io.BytesIO(as_xlsx(ROWS))) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    name = rng.choice(["xl/worksheets/sheet1.xml"] * 20 + list(parts))
    for _ in range(rng.choice([1, 3])):
        start, stop = rng.choice(
            list(re.finditer(rb'(?<==")[^"]*|(?<=v>)[^<]+', parts[name]))
        ).span()
        parts[name] = parts[name][:start] + rng.choice(words) + parts[name][stop:]
    with zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name, part in parts.items():
            new.writestr(name, part)
    return file.getvalue()


def odd_column(rng):
    extremes = [0, 1, -1, 7, 2**31 - 1, -(2**31), 2**55, 2**63 - 1, 1 - 2**63]
    whole = np.array(rng.choices(rng.sample(extremes, 3), k=8))
    words = pa.array(rng.choices([None, *rng.sample(CELLS, 3)], k=8), pa.string())
    raw = pa.array([rng.randbytes(2) for _ in range(8)])
    zone = rng.choice([None, "UTC", "Europe/Oslo", "+05:30", "Nowhere/Town"])
    floats = rng.choices([0, 1.5, np.nan, np.inf, 6e4], k=8)
    return rng.choice(
        [
            pa.array(whole).view(pa.timestamp(rng.choice(["ms", "us", "ns"]), zone)),
            pa.array(whole).view(pa.duration(rng.choice(["s", "ns"]))),
            pa.array(whole).view(rng.choice([pa.uint64(), pa.float64(), pa.time64("ns")])),
            pa.array(whole.astype(np.int32)).view(rng.choice([pa.date32(), pa.time32("ms")])),
            pa.array(np.array(floats, rng.choice([np.float16, np.float32]))),
            pa.array([Decimal(int(each)) ** 3 for each in whole], pa.decimal256(70, 5)),
            rng.choice([words, words.cast(pa.large_string()), words.dictionary_encode()]),
            rng.choice([raw, raw.view(pa.string()), raw.dictionary_encode()]),
            pa.ListArray.from_arrays(range(9), pa.array(whole).view(pa.timestamp("us"))),
            pa.StructArray.from_arrays([words], ["inner"]),
            pa.nulls(8),
        ]
    )


def as_parquet(rng, columns, names):
    file, table = io.BytesIO(), pa.table(columns, names)
    pq.write_table(table, file, rng.choice([3, 100]), compression=rng.choice(["none", "snappy"]))
    return file.getvalue()


def parquet(rng):
    columns, names = list(map(pa.array, zip(*ROWS[1:], strict=True))), list(ROWS[0])
    for at in rng.sample(range(5), rng.choice([1, 2])):
        columns[at] = odd_column(rng)
    if rng.random() < 0.2:
        names[rng.randrange(4)] = rng.choice([*names, *CELLS])
    return as_parquet(rng, columns, names)


def damaged_parquet(rng):
    return damaged(rng, as_parquet(rng, list(map(pa.array, zip(*ROWS[1:], strict=True))), ROWS[0]))


def fit_on(path, out=None):
    """All that a command does with the file, but for the fit itself."""
    with read_problem(parse(["prior", str(path), "--label", "known"]), Console()) as problem:
        assert 0 < problem.y.sum() < len(problem.y) == len(problem.X)
        assert not np.isinf(problem.X.select_dtypes("number")).any(axis=None)
        if out:
            write_table(out, origin_of(problem.reader), problem.reader.source.chunks())
        return problem.schema


def predict_on(path, out, schema):
    with open_table(str(path), schema.kinds) as source:
        reader = FeatureReader(source, schema, {})
        for chunk in source.chunks():
            assert reader.read(chunk).shape == (len(chunk), len(schema.kinds))
        reader.finish()
        write_table(out, origin_of(reader), source.chunks())


@pytest.mark.parametrize(
    "make", [text, damaged_text, sheet, damaged_sheet, parquet, damaged_parquet]
)
def test_any_file_is_read_or_refused(make, tmp_path, monkeypatch):
    warnings.simplefilter("ignore", Notice)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    (clean := tmp_path / "clean").write_bytes(as_xlsx(ROWS))
    schema, refused = fit_on(clean), 0
    for seed in range(ROUNDS):
        rng, path = random.Random(f"{make.__name__} {seed}"), tmp_path / f"seed {seed}"
        monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", rng.choice([40, 1 << 20]))
        path.write_bytes(make(rng))
        out = f"{path}.{rng.choice(['csv', 'parquet', 'xlsx'])}"
        try:
            fit_on(path, out) if seed % 2 else predict_on(path, out, schema)
        except UsageError:
            refused += 1
    assert 0 < refused < ROUNDS
