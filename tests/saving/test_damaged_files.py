"""Files whose bytes are not those that were saved."""

import gzip
import hashlib
import io
import os
import pickle
import struct
import threading
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest

import pufast
from saving.kinds import CURRENT, same

SOUND = CURRENT / "wpu-linear.pufast"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "model.pufast"
        path.unlink(missing_ok=True)  # overwriting would wait for the disk
        path.write_bytes(content)
        return pufast.load(path)

    return load


def framed(text, data=b"", version=1, sizes=None):
    """A file made from the manual's description alone."""
    start = b"\x89PUFAST\n" + struct.pack("<IQQ", version, *sizes or (len(text), len(data)))
    body = start + struct.pack("<I", zlib.crc32(start)) + text + data
    return body + hashlib.sha256(body).digest()


def test_the_layout_is_as_documented():
    content = SOUND.read_bytes()
    version, size = struct.unpack_from("<IQ", content, 8)
    assert framed(content[32 : 32 + size], content[32 + size : -32], version) == content


def test_a_change_of_any_byte_is_refused(load):
    content, rng = SOUND.read_bytes(), np.random.default_rng(0)
    for at in range(len(content)):
        altered = bytearray(content)
        altered[at] ^= int(rng.integers(1, 256))
        with pytest.raises(ValueError, match=r"model\.pufast is damaged: .* altered"):
            load(altered)


def test_every_truncation_is_refused(load):
    content = SOUND.read_bytes()
    for size in range(1, len(content)):
        with pytest.raises(ValueError, match="truncated"):
            load(content[:size])


def test_random_splices_are_refused(load):
    content, rng = SOUND.read_bytes(), np.random.default_rng(0)
    for _ in range(300):
        start, stop = np.sort(rng.integers(len(content), size=2))
        with pytest.raises(ValueError, match=r"is damaged|is not a pufast model"):
            load(content[:start] + rng.bytes(int(rng.integers(4, 40))) + content[stop:])


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("model.pufast", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content + b"\n", "appended"),
        (lambda content: content.replace(b"\n", b"\r\n"), "altered.*as binary"),
        (lambda content: content.decode("latin-1").encode(), "altered.*as binary"),
        (lambda content: pickle.dumps({}), "is a pickle"),
        (lambda content: "âge;cas\n1;oui\n".encode(), "is text"),
        (lambda content: bytes(100), r"not a pufast model\.$"),
        (zipped, "zip archive"),
        (gzip.compress, "gzip"),
        (lambda content: framed(b"{}", version=2**31), "newer pufast.*Upgrade"),
        (lambda content: framed(b"{}", version=0), "no format version 0"),
        (lambda content: framed(b"{}", sizes=(2, 2**63)), "absurd size"),
        (lambda content: framed(b"{}", sizes=(2**40, 0)), "absurd size"),
        (lambda content: framed(b"{}", sizes=(2, 2**35)), "truncated"),
        (lambda content: framed(b"[" * 10_000 + b"]" * 10_000), "nested more than"),
        (lambda content: framed(b'["]\\"]\\\\",' * 100), "nested more than"),
        (lambda content: framed(b"{"), "JSON cannot be read"),
        (lambda content: framed(b'"\xff"'), "JSON cannot be read"),
        (lambda content: framed(b"[NaN]"), "NaN is no number"),
        (lambda content: framed(b'{"a":1,"a":2}'), "repeated"),
        (lambda content: framed(b"[]"), "does not describe a model"),
    ],
)
def test_each_refusal_gives_its_reason_and_takes_no_memory(change, message, load):
    content = change(SOUND.read_bytes())
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            load(content)
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_and_checked_like_a_file(tmp_path):
    def through_pipe(content):
        writer = threading.Thread(target=pipe.write_bytes, args=(content,))
        writer.start()
        try:
            return pufast.load(pipe)
        finally:
            writer.join()

    os.mkfifo(pipe := tmp_path / "pipe")
    assert same(through_pipe(SOUND.read_bytes()), pufast.load(SOUND))
    with pytest.raises(ValueError, match="truncated"):
        through_pipe(framed(b"{}", sizes=(2, 2**35)))
    with pytest.raises(ValueError, match="appended"):
        through_pipe(SOUND.read_bytes() + b"\n")
