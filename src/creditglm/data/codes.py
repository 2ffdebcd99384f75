"""Numbers that are no quantities, as 98 is among counts of late payments."""

import numpy as np

from creditglm.arrays import Floats
from creditglm.sampling import sampled_rows

_FEWEST_ROWS, _FEWEST_ORDINARY_VALUES, _MOST_CODES = 5, 5, 5
_GAP = 3  # in widths of the range of the ordinary values


def standing_apart(numbers: Floats) -> dict[float, int]:
    """The few whole numbers, at either end, that a wide gap parts from the rest, if there is a pile among them.

    Each comes with its count of rows.
    """
    sample = numbers[sampled_rows(len(numbers))]
    values, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    found: dict[float, int] = {}
    for ordered, rows in ((values, counts), (values[::-1], counts[::-1])):
        for apart in range(min(_MOST_CODES, len(values) - _FEWEST_ORDINARY_VALUES), 0, -1):
            codes, first, last = ordered[-apart:], ordered[0], ordered[-apart - 1]
            is_a_pile = rows[-apart:].max() >= _FEWEST_ROWS and (codes == codes.round()).all()
            if is_a_pile and abs(codes[0] - last) > _GAP * abs(last - first):
                found |= dict(zip(codes.tolist(), rows[-apart:].tolist(), strict=True))
                break
    return found


def piles_standing_apart(numbers: Floats) -> list[float]:
    """Only those that are common enough to be no borrower's own figure."""
    return [code for code, rows in standing_apart(numbers).items() if rows >= _FEWEST_ROWS]
