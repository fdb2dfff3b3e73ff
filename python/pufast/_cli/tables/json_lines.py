"""JSON lines: one object for each row. It is read whole, since any row may add a column."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from pufast._cli.tables.encoding import open_text
from pufast._cli.tables.layout import matches
from pufast._cli.tables.messages import UsageError, quoted
from pufast._cli.tables.source import TableSource, in_chunks

_BLOCK_BYTES = 1 << 30  # Arrow counts the rows in its messages from the start of a block


def holds_json_lines(path: str, location: str, encoding: str) -> bool:
    with open_text(path, location, encoding) as text:
        start = text.read(4096)
    return bool(re.match(r'((```|//|#).*\n)*\s*\{\s*["}]', start))  # even below a comment


def open_json_lines(
    path: str, location: str, wanted: Collection[str], encoding: str
) -> TableSource:
    with open_text(path, location, encoding) as text:
        data = text.read().encode()
    options = pyarrow.json.ReadOptions(False, min(len(data) + 1, _BLOCK_BYTES))
    try:
        table = pyarrow.json.read_json(pa.BufferReader(data), options)
        table.validate(full=True)
    except pa.ArrowException as error:
        raise UsageError(
            f"{path} cannot be read as JSON lines ({error}; the first row is 0). Write one object "
            "on each line and nothing else, with one type for each key and null for no value."
        ) from None
    flat = [field.name for field in table.schema if not pa.types.is_nested(field.type)]
    if not table.num_columns or (
        len(table) == 1 and len(flat) < table.num_columns and not matches(flat, wanted)
    ):
        raise UsageError(f"{path} holds JSON, but not one object for each row. Save it as CSV.")
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    for name, column in zip(table.column_names, table.columns, strict=True):
        most = pc.max(column).as_py() if pa.types.is_floating(column.type) else None
        if most is not None and 2.0**63 <= most <= 2.0**64:
            raise UsageError(
                f"Key {quoted(name)} of {path} has whole numbers too long to be read exactly, as "
                "64-bit hashes are. Write them in quotes."
            )
    return TableSource(path, table.column_names, lambda: in_chunks(table))
