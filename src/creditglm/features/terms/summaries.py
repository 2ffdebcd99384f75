"""mean, median, sd and scale: figures of the training rows, which are never worked out again on new ones."""

from typing import Any, ClassVar, Self

import numpy as np

from creditglm.arrays import Floats
from creditglm.features.terms.base import LearnedTerm, Training
from creditglm.features.values import Value, column_of_numbers, number_list, truth


class Summary(LearnedTerm):
    statistic: ClassVar[Any]
    value: float

    @classmethod
    def learn(cls, training: Training, x: Value, na_rm: Value = False) -> Self:
        truth(na_rm, "na.rm")  # blanks are filled or left out by now, so it changes nothing
        return cls(value=cls.statistic(column_of_numbers(training.before_dropping)))

    def apply(self, x: Value) -> float:
        return self.value


class Mean(Summary):
    statistic = staticmethod(np.mean)


class Median(Summary):
    statistic = staticmethod(np.median)


class StandardDeviation(Summary):
    statistic = staticmethod(lambda x: np.std(x, ddof=1))


class Scaled(LearnedTerm):
    center: float
    scale: float

    @classmethod
    def learn(cls, training: Training, x: Value, center: Value = True, scale: Value = True) -> Self:
        column = column_of_numbers(training.before_dropping)
        if isinstance(center, bool):
            center = float(column.mean()) if center else 0.0
        shift = number_list(center, "center")[0]
        if isinstance(scale, bool):
            scale = np.sqrt(np.sum((column - shift) ** 2) / max(len(column) - 1, 1)) if scale else 1.0
        return cls(center=shift, scale=number_list(scale, "scale")[0])

    def apply(self, x: Value) -> Floats:
        return (column_of_numbers(x) - self.center) / self.scale
