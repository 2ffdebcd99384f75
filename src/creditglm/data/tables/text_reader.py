"""Tell whether a column of text holds numbers, dates or labels, and convert it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from creditglm.data.tables.dates import WrittenDates, dates_from_numbers
from creditglm.data.tables.notation import Notation
from creditglm.data.tables.numbers import Decimal, WrittenNumbers, plain_numbers
from creditglm.data.tables.text import MOST_LABELS, TextColumn, as_text
from creditglm.data.tables.typed import Ambiguity, TypedColumn, number_column
from creditglm.errors import listing
from creditglm.study.options import ColumnType, Kind, ReadOptions

_FEW_VALUES = 20


class TextReader:
    def __init__(self, column: pa.ChunkedArray, known: ColumnType | None, reading: ReadOptions) -> None:
        self._known, self._reading = known, reading
        self._column = column if _is_coded_text(column.type) else as_text(column)
        self._plain = plain_numbers(self._column, reading) if not known or known.kind == "number" else None
        self.kind: Kind = known.kind if known else "number" if self._plain else self._evident_kind()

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

    def _evident_kind(self) -> Kind:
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

    def convert(self, name: str, notation: Notation, marks_elsewhere: Callable[[], set[Decimal]]) -> TypedColumn:
        """`marks_elsewhere` gives the decimal marks of the file's columns that `notation` has not seen."""
        if self.kind == "text":
            is_ordered = _is_coded_text(self._column.type) and self._column.type.ordered
            has_few = len(self._text.values) <= MOST_LABELS
            labels = self._text.as_categories(is_ordered) if has_few else self._text.as_written()
            return TypedColumn(ColumnType(kind="text"), labels)
        if self.kind == "date":
            return self._as_dates(notation)
        return self._as_numbers(name, notation, marks_elsewhere)

    def _as_numbers(self, name: str, notation: Notation, marks_elsewhere: Callable[[], set[Decimal]]) -> TypedColumn:
        decimal, ambiguity = self._decimal(notation, marks_elsewhere)
        written_as = ColumnType(kind="number", delimiter=notation.delimiter, decimal=decimal)
        if self._plain:
            typed, has_sign = number_column(self._plain[0], written_as, self._known), None
        else:
            written, text = self.numbers, self._filled
            values = written.values(decimal or ".")
            units = [unit for unit in written.units[written.readable].unique() if unit]
            written_as = written_as.model_copy(update={"unit": units[0] if units else ""})
            typed = number_column(text.by_row(values, np.nan), written_as, self._known)
            typed = replace(typed, strays=self._strays(np.isinf(values) & (written.infinities == 0)))
            has_sign = text.by_row((written.units == "%").to_numpy(), False) if "%" in units else None
            if len(units) > 1:
                rows = text.rows_with(written.readable & ~written.units.isin(["", units[0]]).to_numpy())
                ambiguity = Ambiguity(
                    rows, f"are in another unit than the rest ({listing(units)})", "Convert them to one."
                )
        if (mixed := notation.mixed_percentages(name, np.asarray(typed.values), has_sign)) is not None:
            cause = "leave it unclear whether a number without a % sign is a fraction, as with 0.4 beside 40%"
            ambiguity = ambiguity or Ambiguity(np.flatnonzero(mixed), cause, "Give every value its % sign, or none.")
        return replace(typed, ambiguity=ambiguity or typed.ambiguity)

    def _decimal(
        self, notation: Notation, marks_elsewhere: Callable[[], set[Decimal]]
    ) -> tuple[Decimal | None, Ambiguity | None]:
        """The column's own numbers settle the mark; or else the study, the rest of the file, or training's like it."""
        own, setting, known = self.evident_decimal(), self._reading.decimal, self._known
        unclear = np.zeros(0, dtype=bool) if self._plain else self.numbers.ambiguous
        if own and setting and own != setting and unclear.any():
            cause = f'have a number such as 1,234 or 1.234, where other rows show that the decimal mark is "{own}"'
            cure = f'read.decimal says that it is "{setting}". Correct the rows, or that setting.'
            return own, Ambiguity(self._filled.rows_with(unclear), cause, cure)
        if own or setting:
            return own or setting, None
        marks = set(notation.marks)
        if not marks and known and known.decimal and notation.is_as_in_training(known):
            marks = {known.decimal} | (marks_elsewhere() if unclear.any() else set())
        points_may_group = marks == {","} or (known is not None and known.decimal == ",")
        if unclear.any() and notation.points_are_decimal and not points_may_group:
            unclear = unclear & self.numbers.digits.str.contains(",").to_numpy()
        if not marks and unclear.any():
            marks = marks_elsewhere()
        if len(marks) == 1 or not unclear.any():
            return (next(iter(marks)) if len(marks) == 1 else None), None
        cause = "have a number whose mark may be a decimal mark or a thousands separator, as in 1,234 or 1.234"
        return None, Ambiguity(self._filled.rows_with(unclear), cause, 'Set read.decimal to "." or ",".')

    def _as_dates(self, notation: Notation) -> TypedColumn:
        written, text, known = self._dates, self._filled, self._known
        as_in_training = known.day_first if known and known.delimiter == notation.delimiter else None
        choices = (self._reading.day_first, written.evident_day_first(), as_in_training)
        day_first = next((choice for choice in choices if choice is not None), None)
        dates = written.day_first if day_first else written.month_first
        if np.isnat(dates).any():
            dates = np.where(np.isnat(dates), dates_from_numbers(self.numbers.values(".")), dates)
        ambiguity = None
        if written.ambiguous.any() and (day_first is None or written.evident_day_first() == (not day_first)):
            cause = "have a date whose day and month cannot be told apart, as in 03/04/2024"
            cure = "Set read.day_first to true or false."
            if day_first is not None:
                cure = "Other rows belie read.day_first. Correct it."
            ambiguity = Ambiguity(text.rows_with(written.ambiguous), cause, cure)
        kind = ColumnType(kind="date", delimiter=notation.delimiter, day_first=day_first)
        return TypedColumn(
            kind, text.by_row(dates, "NaT"), self._strays(np.isnat(dates)), ambiguity, text.as_categories()
        )

    def _strays(self, unreadable: np.ndarray) -> pd.Series:
        rows = self._filled.rows_with(unreadable)
        return self._filled.values.take(self._filled.codes[rows]).to_pandas().set_axis(rows)


def _is_coded_text(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) and kind.value_type in (pa.string(), pa.large_string())
