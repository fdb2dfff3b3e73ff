"""A Parquet or Feather file, some rows at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from pufast._cli.tables.kinds import is_date
from pufast._cli.tables.messages import UsageError, quoted
from pufast._cli.tables.source import TableSource, chunk_rows

_FIRST_DAY, _END_DAY = -719_162, 2_932_897  # of the years 1 to 9999, counted from 1970
_A_DAY = {unit: 86_400 * 1000**power for power, unit in enumerate(("s", "ms", "us", "ns"))}
_VIEWS = {"string_view": pa.string(), "binary_view": pa.binary()}  # Arrow has few kernels for them


def _check_times(where: str, column: pa.Array) -> None:
    kind = column.type
    ends = pc.min_max(column.view(pa.int32() if kind == pa.date32() else pa.int64())).as_py()
    day = 1 if kind == pa.date32() else _A_DAY[getattr(kind, "unit", "ms")]
    if ends["min"] is not None and (
        ends["min"] < _FIRST_DAY * day or ends["max"] >= _END_DAY * day
    ):
        raise UsageError(
            f"{where} holds a time outside the years 1 to 9999, or a duration of millennia. Check "
            "its unit, or empty those cells."
        )
    if getattr(kind, "tz", None):
        try:
            pc.hour(pa.array([0], kind))
        except pa.ArrowInvalid:
            raise UsageError(
                f"{where} has the time zone {quoted(kind.tz)}, which is unknown here. Convert it "
                "to UTC."
            ) from None


def _usable(where: str, column: pa.Array) -> pa.Array:
    column.validate(full=True)  # the reader trusts that text is UTF-8, and that a time is one
    if is_date(column.type) or pa.types.is_duration(column.type):
        _check_times(where, column)
    plain = _VIEWS.get(str(column.type))
    return column if plain is None else column.cast(plain)


def _index_columns(schema: pa.Schema) -> list[int]:
    """Where pandas stored its index."""
    stored = []
    with suppress(ValueError, KeyError, TypeError):  # a description that pandas did not write
        stored = list(schema.pandas_metadata["index_columns"])
    return [at for at, name in enumerate(schema.names) if name in stored]


@contextmanager
def _opened(path: str, location: str, form: str) -> Iterator[pa.OSFile]:
    try:
        with pa.OSFile(os.fsencode(location)) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise UsageError(f"{path} is a damaged {form} file ({error}). Copy it again.") from None


def _int96_unit(file: pa.OSFile) -> str:
    """Spark's timestamps hold nanoseconds, but in that unit Arrow wraps outside 1677 to 2262."""
    coarse = pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us")
    names = [column.path for column in coarse.schema if column.physical_type == "INT96"]
    for batch in coarse.iter_batches(columns=names, use_threads=False) if names else ():
        for column in batch.columns:
            if not pa.types.is_timestamp(column.type):  # they lie in lists or records
                return "us"
            if (pc.max(pc.abs(column.view(pa.int64()))).as_py() or 0) >= 2**63 // 1000:
                return "us"
    return "ns"


def open_parquet(path: str, location: str) -> TableSource:
    with _opened(path, location, "Parquet") as file:
        schema, unit = pyarrow.parquet.ParquetFile(file).schema_arrow, _int96_unit(file)
        header, index = schema.names, _index_columns(schema)
    places = [f"{path}, column {quoted(name)}" for name in header]

    def read() -> Iterator[pa.Table]:
        with _opened(path, location, "Parquet") as raw:
            file = pyarrow.parquet.ParquetFile(
                raw, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit=unit
            )
            for group in range(file.num_row_groups):  # asked for together, all stay in memory
                for batch in file.iter_batches(chunk_rows(len(header)), [group], use_threads=False):
                    yield pa.table(list(map(_usable, places, batch.columns)), header)

    return TableSource(path, header, read, index=index)


def open_feather(path: str, location: str) -> TableSource:
    with _opened(path, location, "Feather") as file:
        table = pa.ipc.open_file(file).read_all()
        table.validate(full=True)
        header, index = table.column_names, _index_columns(table.schema)
    places = [f"{path}, column {quoted(name)}" for name in header]

    def read() -> Iterator[pa.Table]:
        for batch in table.to_batches(chunk_rows(len(header))):
            yield pa.table(list(map(_usable, places, batch.columns)), header)

    return TableSource(path, header, read, index=index)
