"""A typed table that knows where each of its rows came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from creditglm.arrays import Integers
from creditglm.data.tables.raw import ASSUMED_ENCODING
from creditglm.data.tables.typed import Ambiguity
from creditglm.errors import listing, plural
from creditglm.study.options import ColumnType


@dataclass(frozen=True)
class Origin:
    files: tuple[str, ...]
    file_of_row: Integers
    lines: Integers
    unit: str  # "line" or "row"
    in_an_assumed_encoding: tuple[str, ...] = ()  # the files that are not Unicode, where no setting says what they are

    @property
    def name(self) -> str:
        return listing(self.files, most=2)

    @property
    def encoding_note(self) -> str | None:
        if not self.in_an_assumed_encoding:
            return None
        return (
            f"The text of {listing(self.in_an_assumed_encoding, most=2)} is not UTF-8, and was read as Windows-1252 "
            f"({ASSUMED_ENCODING}). If that garbles its letters, set read.encoding to its code page, such as cp1250."
        )

    def take(self, rows: Integers) -> Origin:
        return replace(self, file_of_row=self.file_of_row[rows], lines=self.lines[rows])

    @staticmethod
    def joined(origins: Sequence[Origin]) -> Origin:
        """Of rows of the same table."""
        file_of_row = np.concatenate([one.file_of_row for one in origins])
        return replace(origins[0], file_of_row=file_of_row, lines=np.concatenate([one.lines for one in origins]))

    def frame(self, rows: Integers) -> pd.DataFrame:
        return pd.DataFrame({"(file)": np.array(self.files)[self.file_of_row[rows]], "(line)": self.lines[rows]}, rows)

    def places(self, rows: Integers) -> str:
        """Such as "lines 83, 185, 577, ..."."""
        shown = rows[:9]
        if len(self.files) > 1:
            places = (f"{self.files[self.file_of_row[row]]} {self.unit} {self.lines[row]}" for row in shown)
            return listing(places, most=4)
        return f"{plural(self.unit, len(rows))} {listing(self.lines[shown], most=8)}"


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # indexed by position; one of the `strays` is infinite among numbers, and NaT among dates
    origin: Origin
    types: dict[str, ColumnType]
    strays: dict[str, pd.Series]  # the text that could not be read, by column and position
    ambiguities: dict[str, Ambiguity]
    written_dates: dict[str, pd.Categorical]  # by position, for the columns that were text
    start: int = 0  # for a part of a table, the position of its first row in the whole

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: Integers) -> Table:
        return replace(self, frame=self.frame.iloc[rows])

    def with_strays(self) -> pd.DataFrame:
        """The frame with the unreadable text put back, for showing to its owner."""
        frame = self.frame.copy(deep=False)
        for name, strays in self.strays.items():
            frame[name] = frame[name].astype(object).mask(frame.index.isin(strays.index), strays.astype(object))
        return frame

    def renumbered(self) -> Table:
        """With only its own rows, counted from zero, and without any notes on how they were read."""
        origin = self.origin.take(self.frame.index.to_numpy())
        return Table(self.frame.reset_index(drop=True), origin, self.types, {}, {}, {})

    @staticmethod
    def joined(tables: Sequence[Table]) -> Table:
        """One table as it is, or several that are `renumbered`."""
        if len(tables) == 1:
            return tables[0]
        frame = pd.concat([table.frame for table in tables], ignore_index=True)
        return replace(tables[0], frame=frame, origin=Origin.joined([table.origin for table in tables]))


def row_hashes(frame: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(frame, index=False, categorize=False).to_numpy()
