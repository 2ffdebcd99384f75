"""Which rows a model was trained on, kept without the rows: a Bloom filter of their keys.

It never misses a training row. It mistakes about one other row in a hundred for one, which only leaves
that row out of a comparison.
"""

import base64
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.roles import Roles
from creditglm.data.sides import Side
from creditglm.data.tables.table import row_hashes
from creditglm.frozen import Frozen
from creditglm.names import Headers

_BITS_PER_ROW = 10
_PROBES = 7


class Footprint(Frozen):
    columns: tuple[str, ...]  # the key: the id, or else what the row says
    kinds: tuple[bool, ...]  # whether each is numeric
    bits: str

    @classmethod
    def of(cls, training: Side, roles: Roles) -> Footprint:
        columns = [roles.id] if roles.id else roles.content
        kinds = tuple(training.sample.frame[column].dtype.kind == "f" for column in columns)
        packed = np.zeros(_BITS_PER_ROW * max(len(training), 1000) // 8, dtype=np.uint8)
        for keys in training.parts.each(attrgetter("keys"), "Taking the footprint"):
            for places, bits in _probes(keys, len(packed)):
                while len(places):  # of two bits for one byte, only the last is set at a time
                    packed[places] |= bits
                    is_unset = packed[places] & bits == 0
                    places, bits = places[is_unset], bits[is_unset]
        return cls(columns=tuple(columns), kinds=kinds, bits=base64.b64encode(packed.data).decode())

    def holds(self, frame: pd.DataFrame) -> Mask | None:
        """None if the table no longer has the columns that tell."""
        headers = [Headers(frame.columns).find(column) for column in self.columns]
        if None in headers or tuple(frame[header].dtype.kind == "f" for header in headers) != self.kinds:
            return None
        probes = _probes(row_hashes(frame[headers]), len(self._packed))
        return np.logical_and.reduce([self._packed[places] & bits > 0 for places, bits in probes])

    @cached_property
    def _packed(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.bits), np.uint8)


def _probes(keys: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Among so many bytes, each key's byte and its bit in that."""
    stride = pd.util.hash_array(keys)
    for probe in range(_PROBES):
        places = ((keys + np.uint64(probe) * stride) % np.uint64(8 * size)).view(np.int64)
        yield places >> 3, np.uint8(128) >> (places.astype(np.uint8) & 7)
