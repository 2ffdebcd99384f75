"""What a file shows about how it writes its numbers. No file's notation is ever applied to another's rows."""

from dataclasses import dataclass, field

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.data.tables.numbers import Decimal
from creditglm.study.options import ColumnType

_USUAL_DELIMITERS = {".": ",", ",": ";"}


@dataclass
class Notation:
    """It grows as the file's batches are read."""

    delimiter: str | None
    marks: set[Decimal] = field(default_factory=set)  # the decimal marks that its numbers have shown
    _typical_percentages: dict[str, float] = field(default_factory=dict)
    _smallest_bare: dict[str, float] = field(default_factory=dict)

    @property
    def points_are_decimal(self) -> bool:
        """False where 1.234 might be a thousand and more."""
        return self.delimiter in (None, ",")

    def is_as_in_training(self, known: ColumnType) -> bool:
        if known.delimiter is None and self.delimiter is not None:
            return self.delimiter == _USUAL_DELIMITERS.get(known.decimal or "")
        return self.delimiter == known.delimiter

    def mixed_percentages(self, name: str, numbers: Floats, has_sign: Mask | None) -> Mask | None:
        """Beside 40%, a bare 38 is a percentage too, but a bare 0.4 may be a fraction. These are the rows in doubt."""
        sizes = np.where(np.isfinite(numbers) & (numbers != 0), np.abs(numbers), np.inf)
        bare = sizes if has_sign is None else np.where(has_sign, np.inf, sizes)
        self._smallest_bare[name] = min(self._smallest_bare.get(name, np.inf), bare.min(initial=np.inf))
        if has_sign is not None and len(signed := sizes[has_sign & np.isfinite(sizes)]):
            self._typical_percentages[name] = float(np.median(signed))
        if name not in self._typical_percentages:
            return None
        limit = max(1.0, self._typical_percentages[name] / 20)
        if self._smallest_bare[name] > limit:
            return None
        return bare <= limit if (bare <= limit).any() else has_sign
