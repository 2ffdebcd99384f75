"""Signs that a column is known only after the outcome. `init`, validation and the gate `leaks` all look for these."""

import numpy as np
import pandas as pd

from creditglm.arrays import Mask
from creditglm.data.labels import holds_numbers, to_factor
from creditglm.data.naming import sounds_updated
from creditglm.metrics.screening import strength_alone

LEAKING_AUC = 0.9  # a bureau score, the strongest honest column, seldom passes 0.85 by itself
_LEAKING_AUC_IF_UPDATED = 0.8
_SHARE_OF_BAD_LOANS, _FEWEST_ROWS = 0.1, 20  # a rarer mark that only bad loans have may be a true warning sign
_ONLY_BAD = 0.99

TOO_STRONG = f"almost reproduces the target by itself, with an AUC above {LEAKING_AUC}"
UPDATED = f"is named like a value that was updated later, and has an AUC above {_LEAKING_AUC_IF_UPDATED} by itself"
MARKS_BAD_LOANS = "has a value or a blank that many bad loans have, and hardly any good one"
NAMED_LATER = "is named like something that is known only once the loan has run"
LEAK_SIGNS = (TOO_STRONG, MARKS_BAD_LOANS, NAMED_LATER, UPDATED)


def sign_of_a_leak(column: pd.Series, bad: Mask, named_later: bool) -> str | None:
    """Return the first of `LEAK_SIGNS` that the column shows, if any."""
    if (area := strength_alone(column, bad)) > LEAKING_AUC:
        return TOO_STRONG
    if _marks_bad_loans(column, bad):
        return MARKS_BAD_LOANS
    if named_later:
        return NAMED_LATER
    return UPDATED if area > _LEAKING_AUC_IF_UPDATED and sounds_updated(str(column.name)) else None


def _marks_bad_loans(column: pd.Series, bad: Mask) -> bool:
    """A mark is a level; or among numbers it is a blank, a zero, or having any other value, as recoveries do."""
    if holds_numbers(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
        marks = np.isnan(numbers) + 2 * (numbers == 0)
    else:
        marks = to_factor(column).codes
    rows, defaults = np.bincount(marks), np.bincount(marks, bad)
    is_common = defaults >= max(_FEWEST_ROWS, _SHARE_OF_BAD_LOANS * bad.sum())
    return bool((is_common & (defaults > _ONLY_BAD * rows)).any())
