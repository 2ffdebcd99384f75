"""Rows that are at fault, counted over the batches of a table."""

from dataclasses import dataclass

import numpy as np

from creditglm.arrays import Integers
from creditglm.data.tables.table import Origin

_PLACES_KEPT = 9  # one more than a message shows


@dataclass
class Fault:
    """One thing that may be wrong with a table's rows, with how many have it and where the first of them are."""

    column: str | None
    cause: str  # follows "5 of 100 rows"
    cure: str
    is_fatal: bool = True
    rows: int = 0
    first: Origin | None = None

    def add(self, origin: Origin, rows: Integers) -> None:
        """Count these rows of a part, whose `origin` says where they are."""
        found = origin.take(rows[:_PLACES_KEPT])
        both = Origin.joined([self.first, found]) if self.first else found
        self.first = both.take(np.arange(len(both.lines))[:_PLACES_KEPT])
        self.rows += len(rows)

    def problem(self, table_rows: int) -> str:
        """Return the fault as a sentence. It needs at least one row."""
        assert self.first is not None
        place = self.first.name + (f', column "{self.column}"' if self.column else "")
        places = self.first.places(np.arange(len(self.first.lines)))
        return f"{place}: {self.rows:,} of {table_rows:,} rows {self.cause} ({places})."
