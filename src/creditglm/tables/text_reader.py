"""Tell whether a column of text holds numbers, dates or labels, and convert it."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from creditglm.errors import listing
from creditglm.study.options import ColumnType, Reading
from creditglm.tables.dates import WrittenDates, dates_from_numbers
from creditglm.tables.numbers import Decimal, WrittenNumbers, plain_numbers
from creditglm.tables.text import TextColumn, as_text
from creditglm.tables.typed import Doubt, TypedColumn, number_column

_FEW_VALUES = 20


class TextReader:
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
            return number_column(self._plain[0], known, "", decimal)
        written, text = self.numbers, self._filled
        values = written.values(decimal or ".")
        units = [unit for unit in written.units[written.readable].unique() if unit]
        typed = number_column(text.by_row(values, np.nan), known, units[0] if units else "", decimal)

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


def _is_coded_text(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) and kind.value_type in (pa.string(), pa.large_string())
