"""ifelse, whose branches may be numbers, truths or labels."""

from typing import Self

import numpy as np

from creditglm.arrays import Mask
from creditglm.data.labels import Factor, in_level_order, label_of
from creditglm.errors import FormulaError
from creditglm.features.terms.base import LearnedTerm, Training
from creditglm.features.values import Value, column_of_numbers, is_logical, numbers


class Choice(LearnedTerm):
    """What is wrong with the branch that a row does not take is no matter, as in ifelse(x > 0, log(x), 0)."""

    takes_infinity = True
    applied_arguments = 3

    levels: list[str] | None  # if a branch has labels, those that training rows took

    @classmethod
    def learn(cls, training: Training, test: Value, yes: Value, no: Value, /) -> Self:
        if not any(isinstance(one, str) or (isinstance(one, Factor) and not is_logical(one)) for one in (yes, no)):
            return cls(levels=None)
        possible = in_level_order(level for branch in (yes, no) for level in labelled(branch).levels)
        return cls(levels=cls(levels=possible).apply(test, yes, no).occurring_levels())

    def apply(self, test: Value, yes: Value, no: Value) -> Value:
        if self.levels is not None:
            codes = (labelled(branch).with_levels(self.levels).codes for branch in (yes, no))
            return Factor(np.where(takes_the_first(test), *codes), tuple(self.levels))
        chosen = np.where(takes_the_first(test), numbers(yes), numbers(no))
        return chosen != 0 if is_logical(yes) and is_logical(no) else chosen


def takes_the_first(test: Value) -> Mask:
    return column_of_numbers(test) != 0


def labelled(branch: Value) -> Factor:
    """A constant is a factor of one row, which stands for all."""
    if isinstance(branch, str | float | bool):
        return Factor(np.zeros(1, dtype=np.int8), (label_of(branch),))
    if not isinstance(branch, Factor):
        raise FormulaError(
            "One branch has labels and the other a column of numbers. Give both labels, or both numbers."
        )
    return branch
