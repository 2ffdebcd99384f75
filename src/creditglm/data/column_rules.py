"""What a study's rule for a column asks of a value. Validation, scoring and SQL all read it from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.data.labels import BLANK, label_of, match_levels, numbers_of
from creditglm.errors import listing
from creditglm.study.options import ValueRule


@dataclass(frozen=True)
class Condition:
    operator: Literal[">=", "<=", "IN"]
    labels: tuple[str, ...]  # the bound, or the allowed values
    breach: str  # follows "5 rows"

    @property
    def numbers(self) -> Floats:
        """Without any allowed label that is no number."""
        numbers = numbers_of(self.labels)
        return numbers[np.isfinite(numbers)]

    def broken_by(self, numbers: Floats) -> Mask:
        """Never by a blank."""
        if self.operator == "IN":
            return ~np.isin(numbers, self.numbers) & ~np.isnan(numbers)
        return numbers < self.numbers[0] if self.operator == ">=" else numbers > self.numbers[0]

    def broken_by_labels(self, labels: Sequence[str]) -> Mask:
        if self.operator != "IN":
            return self.broken_by(numbers_of(labels))
        return np.array([level is None for level in match_levels(labels, [*self.labels, BLANK])], dtype=bool)


def conditions(rule: ValueRule | None) -> list[Condition]:
    found = []
    if rule and rule.min is not None:
        found.append(Condition(">=", (repr(rule.min),), f"are below {label_of(rule.min)}"))
    if rule and rule.max is not None:
        found.append(Condition("<=", (repr(rule.max),), f"are above {label_of(rule.max)}"))
    if rule and rule.allowed:
        found.append(Condition("IN", tuple(map(label_of, rule.allowed)), f"are not one of {listing(rule.allowed, 8)}"))
    return found


def enforced_conditions(rule: ValueRule | None) -> list[Condition]:
    """Those that hold at scoring, where a warning has nobody to go to."""
    return conditions(rule) if rule and rule.on_fail != "warn" else []


def under_rule(numbers: Floats, rule: ValueRule | None) -> tuple[Floats, Mask | None]:
    """The numbers with NaN for what the rule makes blank, and the rows that training would have refused or dropped."""
    if rule is None:
        return numbers, None
    numbers, broken = np.where(np.isin(numbers, rule.special), np.nan, numbers), np.zeros(len(numbers), dtype=bool)
    for condition in enforced_conditions(rule):
        broken |= condition.broken_by(numbers)
    if rule.on_fail == "blank":
        return np.where(broken | np.isinf(numbers), np.nan, numbers), None
    return numbers, broken & np.isfinite(numbers)


def labels_under_rule(labels: Sequence[str], rule: ValueRule | None) -> Sequence[str]:
    """Labels that the rule blanks become BLANK. Those that it refuses are unseen levels in any case."""
    if rule is None:
        return labels
    blank = np.isin(numbers_of(labels), rule.special)
    for condition in conditions(rule) if rule.on_fail == "blank" else ():
        blank |= condition.broken_by_labels(labels)
    return [BLANK if blanked else label for label, blanked in zip(labels, blank, strict=True)]
