"""Decide what each column holds, or take that from training, and convert it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from creditglm.arrays import Floats, Integers
from creditglm.errors import listing
from creditglm.study.options import ColumnType, Reading
from creditglm.tables.dates import DATE_TYPE, WrittenDates, dates_from_numbers
from creditglm.tables.numbers import Decimal, WrittenNumbers, plain_numbers
from creditglm.tables.text import TextColumn
from creditglm.threads import for_each_column

_FEW_VALUES = 20


@dataclass(frozen=True)
class Doubt:
    """Rows that could be read in more than one way. It matters only if the column is used."""

    rows: Integers
    cause: str  # follows "5 rows"
    cure: str


@dataclass(frozen=True)
class TypedColumn:
    type: ColumnType
    values: np.ndarray | pd.api.extensions.ExtensionArray
    strays: pd.Series = field(default_factory=lambda: pd.Series(dtype="str"))  # unreadable text, by row
    doubt: Doubt | None = None


def typed_columns(
    cells: pa.Table, known: Mapping[str, ColumnType], reading: Reading, points_are_decimal: bool, id_column: str | None
) -> dict[str, TypedColumn]:
    """`known` has the types that the study declares or that training stored."""
    written = [name for name in cells.column_names if name != id_column and not _is_typed(cells[name], known.get(name))]
    found = for_each_column(lambda name: _TextReader(cells[name], known.get(name), reading), written, len(cells))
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


def _is_coded_text(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) and kind.value_type in (pa.string(), pa.large_string())


def _is_typed(column: pa.ChunkedArray, known: ColumnType | None) -> bool:
    kind = known.kind if known else None
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return kind in (None, "date")
    return _is_numeric(column.type) and kind != "text"


def _ids(column: pa.ChunkedArray, reading: Reading) -> pd.api.extensions.ExtensionArray:
    text = as_text(column)
    return text.to_pandas().array if _is_numeric(column.type) else TextColumn.of(text, reading).as_written()


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):  # Arrow would write a long whole number with an exponent
        column = pc.if_else(pc.is_nan(column), None, column)
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**62))
        return pc.if_else(
            whole,
            pc.if_else(whole, column, None).cast(pa.int64(), safe=False).cast(pa.string()),
            column.cast(pa.string()),
        )
    if (
        pa.types.is_nested(column.type)
        or pa.types.is_binary(column.type)
        or isinstance(column.type, pa.BaseExtensionType)
    ):
        return pa.chunked_array([[None if value is None else str(value) for value in column.to_pylist()]], pa.string())
    return column if column.type == pa.string() else column.cast(pa.large_string())


def _from_typed(column: pa.ChunkedArray, known: ColumnType | None) -> TypedColumn:
    if not _is_numeric(column.type):
        moments = column.to_pandas(date_as_object=False).dt.tz_localize(None)
        return TypedColumn(ColumnType(kind="date"), moments.dt.normalize().to_numpy(DATE_TYPE))
    exact = column.cast(pa.string()) if pa.types.is_decimal(column.type) else column
    numbers = exact.cast(pa.float64(), safe=False).to_numpy()
    if known and known.kind == "date":
        return _dates_from_numbers(numbers)
    return _numbers(numbers, known, unit="", decimal=None)


def _dates_from_numbers(numbers: Floats) -> TypedColumn:
    codes, distinct = pd.factorize(numbers, use_na_sentinel=False)
    dates = dates_from_numbers(distinct).take(codes)
    strays = np.flatnonzero(np.isnat(dates) & ~np.isnan(numbers))
    return TypedColumn(ColumnType(kind="date"), dates, pd.Series(numbers[strays], strays).astype("str"))


def _numbers(numbers: Floats, known: ColumnType | None, unit: str, decimal: Decimal | None) -> TypedColumn:
    sizes = np.abs(numbers[:: len(numbers) // 1000 + 1])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    below_one = bool(np.median(sizes) < 1) if len(sizes) else None
    doubt = None
    if known and known.below_one is not None and len(sizes) and unit != known.unit:
        rows = np.flatnonzero(np.isfinite(numbers))
        if unit and known.unit:
            doubt = Doubt(rows, f'are in "{unit}", where training had "{known.unit}"', "Convert them.")
        elif "%" in (unit, known.unit) and below_one != known.below_one:
            cure = "Write them as training had them: 12.5% is read as 12.5, not as 0.125."
            doubt = Doubt(rows, "seem to be on another scale than in training", cure)
    return TypedColumn(ColumnType(kind="number", decimal=decimal, unit=unit, below_one=below_one), numbers, doubt=doubt)


class _TextReader:
    def __init__(self, column: pa.ChunkedArray, known: ColumnType | None, reading: Reading) -> None:
        self._known, self._reading = known, reading
        self._column = column if _is_coded_text(column.type) else as_text(column)
        self._plain = plain_numbers(self._column, reading) if not known or known.kind == "number" else None
        self.kind = known.kind if known else "number" if self._plain else self._evident_kind()

    def evident_decimal(self) -> Decimal | None:
        return self._plain[1] if self._plain else self.numbers.evident_decimal()

    @cached_property
    def _text(self) -> TextColumn:
        return TextColumn.of(self._column, self._reading)

    @cached_property
    def _filled(self) -> TextColumn:
        return self._text.among_numbers()

    @cached_property
    def numbers(self) -> WrittenNumbers:
        return WrittenNumbers.of(self._filled.values, self._known.unit if self._known else "")

    @cached_property
    def _dates(self) -> WrittenDates:
        return WrittenDates.of(self._filled.values.to_pandas())

    def _evident_kind(self) -> str:
        """A column of numbers with a stray word is still one: the word is an error, not a level."""
        counts, readable = self._filled.counts, self.numbers.readable
        if not len(counts):
            return "text" if len(self._text.values) else "number"
        share, distinct = counts[readable].sum() / counts.sum(), np.count_nonzero(readable)
        others = self._filled.values.filter(~readable)
        are_bands = len(others) and pc.all(pc.match_substring_regex(others, r"^[<>=≤≥ ]*\d+ ?(\+|- ?\d+)?$")).as_py()
        many = distinct > max(_FEW_VALUES, len(others))
        if share > 0.5 and (many or (not are_bands and (share >= 0.95 or counts[~readable].sum() == 1))):
            return "text" if self.numbers.look_like_codes else "number"
        return "date" if counts[self._dates.readable].sum() > 0.9 * counts.sum() else "text"

    def convert(self, file_decimal: Decimal | None, points_are_decimal: bool) -> TypedColumn:
        if self.kind == "text":
            return TypedColumn(ColumnType(kind="text"), self._text.as_labels())
        if self.kind == "date":
            return self._as_dates()
        return self._as_numbers(file_decimal, points_are_decimal)

    def _as_numbers(self, file_decimal: Decimal | None, points_are_decimal: bool) -> TypedColumn:
        known = self._known
        decimal = self._reading.decimal or self.evident_decimal() or file_decimal or (known.decimal if known else None)
        if self._plain:
            return _numbers(self._plain[0], known, "", decimal)
        written, text = self.numbers, self._filled
        values = written.values(decimal or ".")
        units = [unit for unit in written.units[written.readable].unique() if unit]
        typed = _numbers(text.by_row(values, np.nan), known, units[0] if units else "", decimal)

        doubt, unclear = typed.doubt, written.ambiguous
        if points_are_decimal:
            unclear = unclear & written.digits.str.contains(",").to_numpy()
        if decimal is None and unclear.any():
            cause = "have a number whose mark may be a decimal mark or a thousands separator, as in 1,234 or 1.234"
            doubt = Doubt(text.rows_with(unclear), cause, 'Set read.decimal to "." or ",".')
        if len(units) > 1:
            rows = text.rows_with(written.readable & ~written.units.isin(["", units[0]]).to_numpy())
            doubt = Doubt(rows, f"are in another unit than the rest ({listing(units)})", "Convert them to one.")
        return TypedColumn(typed.type, typed.values, self._strays(np.isinf(values)), doubt)

    def _as_dates(self) -> TypedColumn:
        written, text = self._dates, self._filled
        choices = (self._reading.day_first, written.evident_day_first(), self._known.day_first if self._known else None)
        day_first = next((choice for choice in choices if choice is not None), None)
        dates = written.day_first if day_first else written.month_first
        dates = np.where(np.isnat(dates), dates_from_numbers(self.numbers.values(".")), dates)
        doubt = None
        if day_first is None and written.ambiguous.any():
            cause = "have a date whose day and month cannot be told apart, as in 03/04/2024"
            doubt = Doubt(text.rows_with(written.ambiguous), cause, "Set read.day_first to true or false.")
        kind = ColumnType(kind="date", day_first=day_first)
        return TypedColumn(kind, text.by_row(dates, "NaT"), self._strays(np.isnat(dates)), doubt)

    def _strays(self, unreadable: np.ndarray) -> pd.Series:
        rows = self._filled.rows_with(unreadable)
        return self._filled.values.take(self._filled.codes[rows]).to_pandas().set_axis(rows)
