import gzip
import io
import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from pufast._cli.tables.encoding import find_encoding
from pufast._cli.tables.messages import UsageError

UNICODE = ["utf-8", "utf-8-sig", *(f"utf-{n}{end}" for n in (16, 32) for end in ("", "-le", "-be"))]
WESTERN = {
    "French": ["Besançon", "cœur"],
    "German": ["„Fuß“", "Köln"],
    "Icelandic": ["Þórshöfn", "Ísafjörður"],
    "one accent": ["é", "e"],
    "signs": ["½ °C", "§ “™” ±µ³ …"],
}
OTHERS = {
    "cp1250": ["Łódź", "Kraków"],
    "cp1251": ["Москва", "Тверь"],
    "shift-jis": ["東京、大阪", "表"],
    "mac-roman": ["Besançon", "Málaga"],
}
CELLS = WESTERN | OTHERS | {"plain": ["{a}?", "#b!"]}


def table(cells):
    return "x,known\n" + "".join(f"{cell},{row % 2}\n" for row, cell in enumerate(cells * 2))


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("name", CELLS)
def test_unicode_needs_no_flag(read, name, encoding):
    result = read(table(CELLS[name]).encode(encoding))
    assert (result["x"], result.notices) == (CELLS[name] * 2, "")


@pytest.mark.parametrize("name", WESTERN)
def test_windows_1252_is_assumed_with_a_notice(read, name):
    result = read(table(WESTERN[name]).encode("cp1252"))
    assert result["x"] == WESTERN[name] * 2
    assert "Windows-1252 was assumed" in result.notices


@pytest.mark.parametrize("encoding", OTHERS)
def test_another_encoding_is_garbled_until_it_is_named(read, encoding):
    content = table(OTHERS[encoding]).encode(encoding)
    assert "give --encoding" in read(content).notices
    for packed in content, gzip.compress(content):
        result = read(packed, "--encoding", encoding.upper())
        assert (result["x"], result.notices) == (OTHERS[encoding] * 2, "")


@pytest.mark.parametrize("encoding", UNICODE)
def test_a_character_may_straddle_the_end_of_the_sample(read, encoding):
    for lead in "", "a", "aa", "aaa":
        cells = ["b", *[lead + "😊" * 9] * 150]
        assert read(table(cells).encode(encoding))["x"] == cells * 2


@pytest.mark.skipif(sys.version_info < (3, 11), reason="the csv module refuses any NUL")
def test_a_stray_nul_does_not_make_a_file_utf_16(read):
    assert read(table(["ab", "c"]) + "\0d,1\n")["x"] == ["ab", "c", "ab", "c", "d"]


def test_a_marked_file_stays_utf_8_around_a_stray_byte(read):
    assert read(table(["Zoë"]).encode("utf-8-sig") + b"K\xf6ln,0")["x"] == ["Zoë", "Zoë", "Köln"]


def test_binary_data_is_not_taken_for_utf_16(read):
    np.save(file := io.BytesIO(), np.arange(100))
    # Without its first byte, neither is a format that is refused by name.
    for content in file.getvalue()[1:], pickle.dumps(np.arange(100))[1:], bytes(100):
        with pytest.raises(UsageError, match="is not a table"):
            read(content)


def test_finding_the_encoding_takes_constant_memory(tmp_path):
    (path := tmp_path / "long.csv").write_bytes("Köln,1\n".encode() * 1_000_000)
    tracemalloc.start()
    try:
        assert find_encoding("long.csv", str(path)) == "utf-8"
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("saved", "flag", "overruled"),
    [
        ("utf-8-sig", "utf8", False),
        ("utf-16", "utf-16-le", False),
        ("utf-16-be", "utf-16-be", False),
        ("utf-8-sig", "cp1250", True),
        ("utf-16", "utf-8", True),
    ],
)
def test_a_byte_order_mark_overrules_the_flag(read, saved, flag, overruled):
    result = read(table(["Łódź"]).encode(saved), "--encoding", flag)
    assert result["x"] == ["Łódź"] * 2
    assert ("--encoding has no effect" in result.notices) == overruled


@pytest.mark.parametrize(
    ("content", "flag", "message"),
    [
        (b"x,known\r\n" + b"a,1\r\n" * 50_000 + b"K\xf6ln,0", "utf-8", "line 50,002 is not utf-8"),
        (b"x,known\ra,1\r\x81,0\r", "cp1252", "line 3 is not cp1252. Name the encoding"),
        (b"x,known\na,1\n\x93", "shift-jis", "line 3 is not shift_jis"),
        (table(["a"]).encode("utf-16-le"), "utf-8", "not a table when read as utf-8"),
        (table(["a"]).encode(), "utf-16-le", "not a table when read as utf-16-le"),
        (table(["a"]).encode("utf-16-le"), "utf-16", "has none. Give utf-16-le or utf-16-be"),
        (b"", "utf-8", "is empty"),
        *((b"", name, "no known encoding. Give a name") for name in ("ansi", "hex", "idna", "")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_flag_is_refused_with_its_cause(read, content, flag, message):
    with pytest.raises(UsageError, match=message):
        read(content, "--encoding", flag)


def test_the_flag_has_no_effect_on_parquet(read):
    content = pd.DataFrame({"x": ["Łódź"] * 2, "known": [0, 1]}).to_parquet()
    result = read(content, "--encoding", "cp1251")
    assert result["x"] == ["Łódź"] * 2
    assert "--encoding has no effect" in result.notices
