"""A piece of a table as its source gave it, and the limits on a table's size."""

from dataclasses import dataclass

import pyarrow as pa

from creditglm.arrays import Integers
from creditglm.errors import DataError

MOST_ROWS = 2_000_000_000
MOST_COLUMNS = 5_000
MOST_BYTES = 2**40  # of a file for training, and of its contents
MOST_SPREADSHEET_BYTES = 2 * 2**30  # unzipped
ASSUMED_ENCODING = "cp1252"


@dataclass(frozen=True)
class RawRows:
    name: str  # of its file; no other file of the source has the same
    cells: pa.Table
    lines: Integers  # where each row is, as its user would count
    unit: str = "row"
    is_laid_out: bool = False  # by a person or for one, so it may have empty rows and totals
    delimiter: str | None = None
    encoding_is_assumed: bool = False
    percentages: frozenset[str] = frozenset()  # the columns in which a workbook shows 0.485 as 48.5%


def refuse_above(limit: int, found: int, what: str, name: str) -> None:
    if found > limit:
        raise DataError(f"{name} has more than {limit:,} {what}, which is the limit. Use a part of it.")
