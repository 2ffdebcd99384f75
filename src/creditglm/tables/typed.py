"""A column once it has been read, with what could not be and what is in doubt."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from creditglm.arrays import Floats, Integers
from creditglm.study.options import ColumnType
from creditglm.tables.numbers import Decimal


@dataclass(frozen=True)
class Doubt:
    """Rows that could be read in more than one way. It matters only if the column is used."""

    rows: Integers
    cause: str  # follows "5 rows"
    cure: str


@dataclass(frozen=True)
class TypedColumn:
    type: ColumnType
    values: np.ndarray | pd.api.extensions.ExtensionArray
    strays: pd.Series = field(default_factory=lambda: pd.Series(dtype="str"))  # unreadable text, by row
    doubt: Doubt | None = None


def number_column(numbers: Floats, known: ColumnType | None, unit: str, decimal: Decimal | None) -> TypedColumn:
    """It is in doubt if its unit or its scale is not that of training."""
    sizes = np.abs(numbers[:: len(numbers) // 1000 + 1])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    below_one = bool(np.median(sizes) < 1) if len(sizes) else None
    doubt = None
    if known and known.below_one is not None and len(sizes) and unit != known.unit:
        rows = np.flatnonzero(np.isfinite(numbers))
        if unit and known.unit:
            doubt = Doubt(rows, f'are in "{unit}", where training had "{known.unit}"', "Convert them.")
        elif "%" in (unit, known.unit) and below_one != known.below_one:
            cure = "Write them as training had them: 12.5% is read as 12.5, not as 0.125."
            doubt = Doubt(rows, "seem to be on another scale than in training", cure)
    return TypedColumn(ColumnType(kind="number", decimal=decimal, unit=unit, below_one=below_one), numbers, doubt=doubt)
