"""A Parquet file, some rows at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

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


def open_parquet(path: str, location: str) -> TableSource:
    @contextmanager
    def opened() -> Iterator[pyarrow.parquet.ParquetFile]:
        try:
            with pa.OSFile(os.fsencode(location)) as file:
                yield pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise UsageError(
                f"{path} is a damaged Parquet file ({error}). Copy it again."
            ) from None

    with opened() as file:
        header = file.schema_arrow.names
    places = [f"{path}, column {quoted(name)}" for name in header]

    def read() -> Iterator[pa.Table]:
        with opened() as file:
            for group in range(file.num_row_groups):  # asked for together, all stay in memory
                for batch in file.iter_batches(chunk_rows(len(header)), [group], use_threads=False):
                    yield pa.table(list(map(_usable, places, batch.columns)), header)

    return TableSource(path, header, read)
