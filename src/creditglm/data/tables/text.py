"""A column of text by its distinct values, which are far fewer than its rows."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from creditglm.arrays import Integers, Mask
from creditglm.study.options import ReadOptions

_BLANKS = {"", "NA", "N/A", "n/a", "N/a", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NaT"}
_BLANKS |= {"NULL", "null", "Null", "\\N", "-", "--", "?", "."}
_BLANKS_AMONG_NUMBERS = ("none", "missing", "unknown", "na", "nil", "\u2013", "\u2014")  # among words these are labels
_FIRST_ROWS = 20_000
MOST_LABELS = 50_000  # more distinct values are ids or free text, which are kept as they are


def blank_spellings(reading: ReadOptions) -> pa.Array:
    return pa.array(sorted({*_BLANKS, *reading.blank} - set(reading.not_blank)), pa.string())


@dataclass(frozen=True)
class TextColumn:
    values: pa.Array  # trimmed, and none of them blank
    codes: Integers  # each row's value, or -1 for a blank

    @classmethod
    def of(cls, column: pa.ChunkedArray, reading: ReadOptions) -> TextColumn:
        encoded = pc.dictionary_encode(column).combine_chunks()
        values = pc.utf8_trim(pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.large_string())), "\0 ")
        whole = cls(values, encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy())
        dropped = pc.is_in(values, blank_spellings(reading).cast(values.type)).to_numpy(zero_copy_only=False)
        # A dictionary that comes with the column may have values that no row has. The first rows mostly rule that out.
        if pa.types.is_dictionary(column.type) and not cls(values, whole.codes[:_FIRST_ROWS]).counts.all():
            dropped = dropped | (whole.counts == 0)
        return whole._without(pa.array(dropped))

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def among_numbers(self) -> TextColumn:
        return self._without(pc.is_in(pc.utf8_lower(self.values), pa.array(_BLANKS_AMONG_NUMBERS, self.values.type)))

    def by_row(self, per_value: np.ndarray, blank: object) -> np.ndarray:
        return np.append(per_value, np.array([blank], dtype=per_value.dtype)).take(self.codes)

    def rows_with(self, values: Mask) -> Integers:
        return np.flatnonzero(self.by_row(values, False)) if values.any() else np.arange(0)

    def as_written(self) -> pd.api.extensions.ExtensionArray:
        return self.values.to_pandas().array.take(self.codes, allow_fill=True)

    def as_categories(self, ordered: bool = False) -> pd.Categorical:
        """As written. Values that differed only in outer spaces are one."""
        codes, categories = pd.factorize(self.values.to_pandas())
        by_row = self.by_row(codes.astype(np.min_scalar_type(-len(codes) - 1)), -1)
        return pd.Categorical.from_codes(by_row, categories, ordered, validate=False)

    def _without(self, dropped: pa.Array) -> TextColumn:
        kept = ~dropped.to_numpy(zero_copy_only=False)
        if kept.all():
            return self
        return TextColumn(self.values.filter(kept), self.by_row(np.where(kept, np.cumsum(kept) - 1, -1), -1))


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any type of column, with nothing lost."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_text(column.cast(kind.value_type))
    if pa.types.is_floating(kind):  # Arrow would write a long whole number with an exponent
        column = column.cast(pa.float32()) if kind == pa.float16() else column
        column = pc.if_else(pc.is_nan(column), None, column)
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**62))
        digits = pc.if_else(whole, column, None).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(whole, digits, column.cast(pa.string()))
    if kind == pa.string():
        return column
    if not (pa.types.is_duration(kind) or isinstance(kind, pa.BaseExtensionType)):  # Arrow would leave out the unit
        with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):
            return column.cast(pa.large_string())
    return pa.chunked_array([list(map(_text_of, column.to_pylist()))], pa.large_string())


def _text_of(value: object) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_text_of)
    if isinstance(value, bytes):
        return value.hex()
    return None if value is None else str(value)
