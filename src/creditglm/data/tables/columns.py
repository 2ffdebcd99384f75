"""Decide what each column holds, or take that from training, and convert it a file at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from creditglm.arrays import Floats
from creditglm.data.tables.dates import DATE_TYPE, dates_from_numbers
from creditglm.data.tables.notation import Notation
from creditglm.data.tables.numbers import Decimal
from creditglm.data.tables.raw import RawRows
from creditglm.data.tables.text import TextColumn, as_text
from creditglm.data.tables.text_reader import TextReader
from creditglm.data.tables.typed import TypedColumn, concatenated, number_column, shown_as_percentages
from creditglm.data.tables.unifying import joined
from creditglm.study.options import ColumnType, ReadOptions
from creditglm.threads import for_each


class Told(NamedTuple):
    """What is known of a table before it is read."""

    types: Mapping[str, ColumnType]  # those that the study declares or that training stored
    reading: ReadOptions
    id_column: str | None


def typed_columns(files: Sequence[tuple[RawRows, Notation]], names: list[str], told: Told) -> dict[str, TypedColumn]:
    """All files together say what kind a column is. Each says how it writes numbers."""
    rows, notation = files[0]
    if files[1:]:
        rows = replace(rows, cells=joined([one.cells for one, _ in files]), percentages=frozenset())
        notation = Notation(None)
    whole = _FileColumns(rows, notation, names, told)
    written = [name for name, reader in whole.readers.items() if files[1:] and reader.kind != "text"]
    kinds = {name: ColumnType(kind=whole.readers[name].kind) for name in written} | dict(told.types)
    each = [_FileColumns(*file, written, told._replace(types=kinds)) for file in files] if written else []

    def convert(name: str) -> TypedColumn:
        return concatenated([file.convert(name) for file in each]) if name in written else whole.convert(name)

    return dict(zip(names, for_each(convert, names, len(rows.cells)), strict=True))


class _FileColumns:
    def __init__(self, rows: RawRows, notation: Notation, names: Sequence[str], told: Told) -> None:
        self._rows, self._notation, (self._known, self._reading, self._id) = rows, notation, told
        self.readers = self._readers_of(names)
        notation.marks |= _marks_in(self.readers)

    def convert(self, name: str) -> TypedColumn:
        column, known = self._rows.cells[name], self._known.get(name)
        if name == self._id:
            return TypedColumn(ColumnType(kind="text"), _ids(column, self._reading))
        if name in self.readers:
            typed = self.readers[name].convert(name, self._notation, lambda: self._marks_elsewhere)
        else:
            typed = _from_typed(column, known)
        return shown_as_percentages(typed, known) if name in self._rows.percentages else typed

    @cached_property
    def _marks_elsewhere(self) -> set[Decimal]:
        """Those of the columns that were not asked for, which are read only if the others leave a doubt."""
        return _marks_in(self._readers_of([name for name in self._rows.cells.column_names if name not in self.readers]))

    def _readers_of(self, names: Sequence[str]) -> dict[str, TextReader]:
        cells, known = self._rows.cells, self._known
        written = [name for name in names if name != self._id and not _is_typed(cells[name], known.get(name))]
        found = for_each(lambda name: TextReader(cells[name], known.get(name), self._reading), written, len(cells))
        return dict(zip(written, found, strict=True))


def _marks_in(readers: dict[str, TextReader]) -> set[Decimal]:
    return {mark for reader in readers.values() if reader.kind == "number" and (mark := reader.evident_decimal())}


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _is_typed(column: pa.ChunkedArray, known: ColumnType | None) -> bool:
    kind = known.kind if known else None
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return kind in (None, "date")
    return _is_numeric(column.type) and kind != "text"


def _ids(column: pa.ChunkedArray, reading: ReadOptions) -> pd.api.extensions.ExtensionArray:
    text = as_text(column)
    return text.to_pandas().array if _is_numeric(column.type) else TextColumn.of(text, reading).as_written()


def _from_typed(column: pa.ChunkedArray, known: ColumnType | None) -> TypedColumn:
    if not _is_numeric(column.type):
        moments = column.to_pandas(date_as_object=False).dt.tz_localize(None)
        return TypedColumn(ColumnType(kind="date"), moments.dt.normalize().to_numpy(DATE_TYPE))
    is_read_as_written = pa.types.is_decimal(column.type) or column.type == pa.float32()  # or 0.3 is 0.30000001
    numbers = (column.cast(pa.string()) if is_read_as_written else column).cast(pa.float64(), safe=False).to_numpy()
    if known and known.kind == "date":
        return _dates_from_numbers(numbers)
    return number_column(numbers, ColumnType(kind="number"), known)


def _dates_from_numbers(numbers: Floats) -> TypedColumn:
    codes, distinct = pd.factorize(numbers, use_na_sentinel=False)
    dates = dates_from_numbers(distinct).take(codes)
    strays = np.flatnonzero(np.isnat(dates) & ~np.isnan(numbers))
    return TypedColumn(ColumnType(kind="date"), dates, pd.Series(numbers[strays], strays).astype("str"))
