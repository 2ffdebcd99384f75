"""Decide what each column holds, or take that from training, and convert it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from creditglm.arrays import Floats
from creditglm.study.options import ColumnType, Reading
from creditglm.tables.dates import DATE_TYPE, dates_from_numbers
from creditglm.tables.text import TextColumn, as_text
from creditglm.tables.text_reader import TextReader
from creditglm.tables.typed import TypedColumn, number_column
from creditglm.threads import for_each_column


def typed_columns(
    cells: pa.Table, known: Mapping[str, ColumnType], reading: Reading, points_are_decimal: bool, id_column: str | None
) -> dict[str, TypedColumn]:
    """`known` has the types that the study declares or that training stored."""
    written = [name for name in cells.column_names if name != id_column and not _is_typed(cells[name], known.get(name))]
    found = for_each_column(lambda name: TextReader(cells[name], known.get(name), reading), written, len(cells))
    readers = dict(zip(written, found, strict=True))
    marks = {reader.evident_decimal() for reader in found if reader.kind == "number"} - {None}
    file_decimal = marks.pop() if len(marks) == 1 else None

    def convert(name: str) -> TypedColumn:
        if name == id_column:
            return TypedColumn(ColumnType(kind="text"), _ids(cells[name], reading))
        if name in readers:
            return readers[name].convert(file_decimal, points_are_decimal)
        return _from_typed(cells[name], known.get(name))

    return dict(zip(cells.column_names, for_each_column(convert, cells.column_names, len(cells)), strict=True))


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _is_typed(column: pa.ChunkedArray, known: ColumnType | None) -> bool:
    kind = known.kind if known else None
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return kind in (None, "date")
    return _is_numeric(column.type) and kind != "text"


def _ids(column: pa.ChunkedArray, reading: Reading) -> pd.api.extensions.ExtensionArray:
    text = as_text(column)
    return text.to_pandas().array if _is_numeric(column.type) else TextColumn.of(text, reading).as_written()


def _from_typed(column: pa.ChunkedArray, known: ColumnType | None) -> TypedColumn:
    if not _is_numeric(column.type):
        moments = column.to_pandas(date_as_object=False).dt.tz_localize(None)
        return TypedColumn(ColumnType(kind="date"), moments.dt.normalize().to_numpy(DATE_TYPE))
    exact = column.cast(pa.string()) if pa.types.is_decimal(column.type) else column
    numbers = exact.cast(pa.float64(), safe=False).to_numpy()
    if known and known.kind == "date":
        return _dates_from_numbers(numbers)
    return number_column(numbers, known, unit="", decimal=None)


def _dates_from_numbers(numbers: Floats) -> TypedColumn:
    codes, distinct = pd.factorize(numbers, use_na_sentinel=False)
    dates = dates_from_numbers(distinct).take(codes)
    strays = np.flatnonzero(np.isnat(dates) & ~np.isnan(numbers))
    return TypedColumn(ColumnType(kind="date"), dates, pd.Series(numbers[strays], strays).astype("str"))
