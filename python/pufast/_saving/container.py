"""The file's frame: a preamble, a JSON document, the arrays' bytes and a checksum of them all."""

import hashlib
import json
import os
import stat
import struct
import zlib
from collections.abc import Sequence
from typing import BinaryIO, NoReturn

import numpy as np

MAGIC = b"\x89PUFAST\n"
MOST_TEXT, MOST_DATA, MOST_DEPTH = 2**27, 2**36, 64
_SIZES = struct.Struct("<8sIQQ")
_PREAMBLE, _DIGEST, _CHUNK = _SIZES.size + 4, 32, 2**20
_PICKLE = "a pickle. If you trust it, open it with pickle or joblib, and then use pufast.save"
_FOREIGN = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): _PICKLE,
    (b"PK\x03\x04", b"PK\x05\x06"): "a zip archive. If the model is inside, unpack it first",
    (b"\x1f\x8b",): "compressed with gzip. If it is a model, unpack it first",
}


class BadFile(ValueError):
    """Its message completes a sentence that begins with the file's name."""


def _damaged(reason: str) -> BadFile:
    return BadFile(f"is damaged: {reason}. Copy it again, as binary, or save the model again.")


def _depth(text: bytes) -> int:
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside = np.frombuffer(b"".join(unescaped.split(b'"')[::2]), np.uint8)
    brackets = outside[np.isin(outside, list(b"[]{}"))]
    return int(np.where(brackets & 2, 1, -1).cumsum().max(initial=0))  # bit 1 is set in [ and {


def frame(version: int, document: object, arrays: Sequence[memoryview]) -> list[bytes | memoryview]:
    """The file's pieces, in order. ``arrays`` are views of single bytes."""
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    size = sum(map(len, arrays))
    if len(text) > MOST_TEXT or size > MOST_DATA or _depth(text) > MOST_DEPTH:
        raise ValueError("This model is too large, or nested too deep, for a model file.")
    sizes = _SIZES.pack(MAGIC, version, len(text), size)
    pieces: list[bytes | memoryview] = [sizes, struct.pack("<I", zlib.crc32(sizes)), text, *arrays]
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return [*pieces, digest.digest()]


def _refuse_foreign(start: bytes) -> NoReturn:
    if not start:
        raise BadFile("is empty. Save the model again.")
    if MAGIC[1:7] in start[:16] or sum(a == b for a, b in zip(start, MAGIC, strict=False)) > 5:
        raise _damaged("its first bytes were altered")
    what = next((what for marks, what in _FOREIGN.items() if start.startswith(marks)), None)
    if what is None and all(byte >= 32 or byte in b"\t\r\n" for byte in start):
        what = "text, such as a table. Give the file that pufast.save or `pufast fit` wrote"
    raise BadFile("is not a pufast model" + (f": it is {what}." if what else "."))


def _read_preamble(preamble: bytes, newest: int) -> tuple[int, int, int]:
    if not preamble or not MAGIC.startswith(preamble[: len(MAGIC)]):
        _refuse_foreign(preamble)
    if len(preamble) < _PREAMBLE:
        raise _damaged(f"it is truncated after {len(preamble)} bytes")
    if struct.pack("<I", zlib.crc32(preamble[:-4])) != preamble[-4:]:
        raise _damaged("its preamble was altered, and fails its checksum")
    _, version, text, data = _SIZES.unpack(preamble[:-4])
    if version > newest:
        raise BadFile(
            f"was saved by a newer pufast, in format version {version}; this one reads up to "
            f"version {newest}. Upgrade pufast."
        )
    if version < 1:
        raise _damaged("there is no format version 0")
    if text > MOST_TEXT or data > MOST_DATA:
        raise _damaged(f"it claims an absurd size, {text:,} bytes of JSON and {data:,} of arrays")
    return version, text, data


def _check_size(found: int, claimed: int) -> None:
    if found < claimed:
        raise _damaged(f"it is truncated, with {found:,} of its {claimed:,} bytes")
    if found > claimed:
        raise _damaged(f"something was appended to its {claimed:,} bytes")


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a name is repeated")
    return found


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no number")


def unframe(file: BinaryIO, newest: int) -> tuple[int, object, memoryview]:
    """The format version, the document and the arrays' bytes."""
    content = bytearray(file.read(_PREAMBLE))
    version, text_size, data_size = _read_preamble(bytes(content), newest)
    size = _PREAMBLE + text_size + data_size + _DIGEST
    if stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
        _check_size(status.st_size, size)
    while len(content) <= size and (chunk := file.read(min(_CHUNK, size + 1 - len(content)))):
        content += chunk  # so a pipe takes only the memory of what it really holds
    _check_size(len(content), size)
    body = memoryview(content)[:-_DIGEST]
    if hashlib.sha256(body).digest() != content[-_DIGEST:]:
        raise _damaged("its content was altered, and fails its checksum")
    text = bytes(body[_PREAMBLE : _PREAMBLE + text_size])
    if _depth(text) > MOST_DEPTH:
        raise _damaged(f"its JSON is nested more than {MOST_DEPTH} deep")
    try:
        document = json.loads(text.decode(), object_pairs_hook=_object, parse_constant=_no_constant)
    except ValueError as error:
        raise _damaged(f"its JSON cannot be read ({error})") from None
    return version, document, body[_PREAMBLE + text_size :]
