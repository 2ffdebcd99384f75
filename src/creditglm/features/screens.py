"""Apply a study's rule for a column to the rows that a model meets, in training and ever after."""

from collections.abc import Sequence

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.data.labels import BLANK, label_of, match_levels, numbers_of
from creditglm.features.faults import Fault
from creditglm.study.options import ValueRule


def screened(name: str, numbers: Floats, screen: ValueRule | None) -> tuple[Floats, list[Fault]]:
    """Special codes become blank. A value that training would have refused or dropped is not scored."""
    if screen is None:
        return numbers, []
    numbers = np.where(np.isin(numbers, screen.special), np.nan, numbers)
    if screen.on_fail == "warn":
        return numbers, []
    outside = _out_of_range(numbers, screen)
    if screen.allowed:
        outside |= ~np.isin(numbers, numbers_of(map(label_of, screen.allowed))) & ~np.isnan(numbers)
    if screen.on_fail == "blank":
        return np.where(outside | np.isinf(numbers), np.nan, numbers), []
    return numbers, [Fault(outside & np.isfinite(numbers), f'"{name}" breaks the rule of the study', shows=name)]


def screened_labels(labels: Sequence[str], screen: ValueRule | None) -> Sequence[str]:
    """Labels that the rule blanks become BLANK. Those that it refuses are unseen levels in any case."""
    if screen is None:
        return labels
    numbers = numbers_of(labels)
    blank = np.isin(numbers, screen.special)
    if screen.on_fail == "blank":
        blank |= _out_of_range(numbers, screen)
        if screen.allowed:
            matches = match_levels(labels, map(label_of, screen.allowed))
            blank |= np.array([level is None for level in matches], dtype=bool)
    return [BLANK if blanked else label for label, blanked in zip(labels, blank, strict=True)]


def _out_of_range(numbers: Floats, screen: ValueRule) -> Mask:
    low, high = -np.inf if screen.min is None else screen.min, np.inf if screen.max is None else screen.max
    return (numbers < low) | (numbers > high)
