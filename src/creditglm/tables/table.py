"""A typed table that knows where each of its rows came from."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.errors import listing
from creditglm.study.options import ColumnType
from creditglm.tables.typed import Doubt


@dataclass(frozen=True)
class Origin:
    files: tuple[str, ...]
    file_of_row: Integers
    lines: Integers
    unit: str  # "line" or "row"

    @property
    def name(self) -> str:
        return listing(self.files, most=2)

    def frame(self, rows: Integers) -> pd.DataFrame:
        return pd.DataFrame({"(file)": np.array(self.files)[self.file_of_row[rows]], "(line)": self.lines[rows]}, rows)

    def places(self, rows: Integers) -> str:
        """Such as "lines 83, 185, 577, ..."."""
        shown = rows[:9]
        if len(self.files) > 1:
            places = (f"{self.files[self.file_of_row[row]]} {self.unit} {self.lines[row]}" for row in shown)
            return listing(places, most=4)
        return f"{self.unit}{'s' * (len(rows) > 1)} {listing(self.lines[shown], most=8)}"


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # indexed by position; a number that could not be read is infinite, a date NaT
    origin: Origin
    types: dict[str, ColumnType]
    strays: dict[str, pd.Series]  # the text that could not be read, by column and position
    doubts: dict[str, Doubt]

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: Integers) -> "Table":
        return replace(self, frame=self.frame.iloc[rows])

    def with_strays(self) -> pd.DataFrame:
        """The frame with the unreadable text put back, for showing to its owner."""
        frame = self.frame.copy(deep=False)
        for name, strays in self.strays.items():
            frame[name] = frame[name].astype(object).mask(frame.index.isin(strays.index), strays.astype(object))
        return frame

    @cached_property
    def fingerprint(self) -> str:
        """Of the contents, so it is the same however the file was saved."""
        digest = hashlib.sha256("\0".join(self.frame.columns).encode())
        digest.update(row_hashes(self.frame).tobytes())
        return digest.hexdigest()[:16]


def row_hashes(frame: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(frame, index=False, categorize=False).to_numpy()
