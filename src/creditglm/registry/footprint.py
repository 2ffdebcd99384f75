"""Which rows a model was trained on, kept without the rows: a Bloom filter of their keys.

It never misses a training row. It mistakes about one other row in a hundred for one, which only leaves
that row out of a comparison.
"""

import base64
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.splitting import Split
from creditglm.data.tables.table import row_hashes
from creditglm.frozen import Frozen
from creditglm.names import Headers

_BITS_PER_ROW = 10
_PROBES = 7
_MOST_MISTAKES = 0.05  # of new rows that look like training rows; with more, rows cannot be told apart
_FIRST_ROWS = 2_000  # ids that restart do so from the beginning, so the first rows are the ones to compare
_BITS_PER_FIRST_ROW = 64  # about one mistake in ten million, so that a large batch's mistakes cannot outnumber them
_COLUMNS_COMPARED = 3
_LEAST_AGREEMENT = 0.8  # the same loans agree in nearly every row, but for corrections and cleaning
_FEWEST_ROWS_TO_COMPARE = 20


class RowFilter(Frozen):
    """A Bloom filter of rows, by their values in some columns."""

    columns: tuple[str, ...]
    kinds: tuple[bool, ...]  # whether each is numeric
    bits: str

    def contains(self, frame: pd.DataFrame) -> Mask | None:
        """Return whether each row seems to be in the filter, or None if the table lacks the columns that tell."""
        headers = [Headers(frame.columns).find(column) for column in self.columns]
        if None in headers or _kinds(frame, headers) != self.kinds:
            return None
        probes = _probes(row_hashes(frame[headers]), len(self._packed))
        return np.logical_and.reduce([self._packed[places] & bits > 0 for places, bits in probes])

    @cached_property
    def _packed(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.bits), np.uint8)


class Footprint(RowFilter):
    """The filter of a model's training rows. Its key is the id, or else all that a row says about its loan."""

    tells_rows_apart: bool = True  # false if there is no id, and the columns are so coarse that new rows look the same
    # Some systems number each file's rows from 1. These show whether rows with a training id are the same loans.
    first_ids: RowFilter | None = None
    first_values: tuple[RowFilter, ...] = ()  # each has those ids with their values in one column

    @classmethod
    def of(cls, split: Split) -> Footprint:
        """Return the footprint of a split's training rows."""
        roles, training = split.data.roles, split.training
        columns = [roles.id] if roles.id else roles.content
        bits = _bits(
            training.parts.each(attrgetter("keys"), "Taking the footprint"), _BITS_PER_ROW * max(len(training), 1000)
        )
        footprint = cls(columns=tuple(columns), kinds=_kinds(split.train.frame, columns), bits=bits)
        if roles.id is None:
            mistaken = footprint.contains(split.test.frame)
            can_tell = mistaken is None or len(mistaken) < _FEWEST_ROWS_TO_COMPARE or mistaken.mean() <= _MOST_MISTAKES
            return footprint.model_copy(update={"tells_rows_apart": bool(can_tell)})
        first = split.train.frame[:_FIRST_ROWS]
        described = list(dict.fromkeys(filter(None, [roles.date, *roles.predictors])))
        finest = sorted(described, key=lambda name: -first[name].nunique())[:_COLUMNS_COMPARED]
        values = tuple(_filter_of(first, [roles.id, name]) for name in finest)
        return footprint.model_copy(update={"first_ids": _filter_of(first, [roles.id]), "first_values": values})

    def holds(self, frame: pd.DataFrame) -> Mask | None:
        """Return which rows the model was trained on, or None if the table lacks the columns that tell."""
        if (found := self.contains(frame)) is None:
            return None
        return found if self.tells_rows_apart and not self._ids_are_reused(frame) else np.zeros(len(frame), dtype=bool)

    def _ids_are_reused(self, frame: pd.DataFrame) -> bool:
        """Return whether rows with a training id differ from that row in every column that can be compared."""
        has_the_id = self.first_ids.contains(frame) if self.first_ids else None
        if has_the_id is None or has_the_id.sum() < _FEWEST_ROWS_TO_COMPARE:
            return False
        compared = [found for one in self.first_values if (found := one.contains(frame[has_the_id])) is not None]
        return bool(compared) and all(agrees.mean() < _LEAST_AGREEMENT for agrees in compared)


def _filter_of(frame: pd.DataFrame, columns: list[str]) -> RowFilter:
    columns = list(dict.fromkeys(columns))
    return RowFilter(
        columns=tuple(columns),
        kinds=_kinds(frame, columns),
        bits=_bits([row_hashes(frame[columns])], _BITS_PER_FIRST_ROW * len(frame)),
    )


def _kinds(frame: pd.DataFrame, columns: Sequence[str | None]) -> tuple[bool, ...]:
    return tuple(frame[column].dtype.kind == "f" for column in columns)


def _bits(keys_by_part: Iterable[np.ndarray], size: int) -> str:
    packed = np.zeros(size // 8, dtype=np.uint8)
    for keys in keys_by_part:
        for places, bits in _probes(keys, len(packed)):
            while len(places):  # of two bits for one byte, only the last is set at a time
                packed[places] |= bits
                is_unset = packed[places] & bits == 0
                places, bits = places[is_unset], bits[is_unset]
    return base64.b64encode(packed.data).decode()


def _probes(keys: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Among so many bytes, each key's byte and its bit in that."""
    stride = pd.util.hash_array(keys)
    for probe in range(_PROBES):
        places = ((keys + np.uint64(probe) * stride) % np.uint64(8 * size)).view(np.int64)
        yield places >> 3, np.uint8(128) >> (places.astype(np.uint8) & 7)
