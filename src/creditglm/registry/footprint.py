"""Which rows a model was trained on, kept without the rows: a Bloom filter of their keys.

It never misses a training row. It mistakes about one other row in a hundred for one, which only leaves
that row out of a comparison.
"""

import base64
from collections.abc import Iterator

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.roles import Roles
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
    def of(cls, frame: pd.DataFrame, roles: Roles) -> "Footprint":
        columns = [roles.id] if roles.id else roles.content
        kinds = tuple(frame[column].dtype.kind == "f" for column in columns)
        bits = np.zeros(8 * (_BITS_PER_ROW * max(len(frame), 1000) // 8), dtype=bool)
        for places in _probes(frame[columns], len(bits)):
            bits[places] = True
        return cls(columns=tuple(columns), kinds=kinds, bits=base64.b64encode(np.packbits(bits).tobytes()).decode())

    def holds(self, frame: pd.DataFrame) -> Mask | None:
        """None if the table no longer has the columns that tell."""
        headers = [Headers(frame.columns).find(column) for column in self.columns]
        if None in headers or tuple(frame[header].dtype.kind == "f" for header in headers) != self.kinds:
            return None
        bits = np.unpackbits(np.frombuffer(base64.b64decode(self.bits), np.uint8)).view(bool)
        return np.logical_and.reduce([bits[places] for places in _probes(frame[headers], len(bits))])


def _probes(keys: pd.DataFrame, size: int) -> Iterator[np.ndarray]:
    first = row_hashes(keys)
    stride = pd.util.hash_array(first)
    return ((first + np.uint64(probe) * stride) % np.uint64(size) for probe in range(_PROBES))
