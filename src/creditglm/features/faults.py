"""Why some rows cannot be scored."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from creditglm.arrays import Mask
from creditglm.errors import DataError, counted


@dataclass(frozen=True)
class Fault:
    rows: Mask
    cause: str  # it holds no borrower's value, so it may be logged
    shows: str | None = None  # the column whose value a row's own status adds


def rows_at_fault(faults: Iterable[Fault], rows: int) -> Mask:
    found = np.zeros(rows, dtype=bool)
    for fault in faults:
        found |= fault.rows
    return found


def refuse_faults(faults: list[Fault]) -> None:
    if faults:
        raise DataError(
            f"{faults[0].cause} in {counted(np.count_nonzero(faults[0].rows), 'training row')}. "
            "Correct those rows, or change the term so that it covers them."
        )
