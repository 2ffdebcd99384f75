"""poly, with R's numbers."""

from typing import Self

import numpy as np

from creditglm.errors import FormulaError
from creditglm.features.terms.base import LearnedTerm, Training
from creditglm.features.values import Basis, Value, column_of_numbers, truth, whole_number


class Polynomial(LearnedTerm):
    """The three-term recurrence of polynomials that are orthonormal on the training rows."""

    centers: list[float]
    norms: list[float] | None  # none for raw powers

    @classmethod
    def learn(cls, training: Training, x: Value, degree: Value = 1.0, *, raw: Value = False) -> Self:
        column, degree = column_of_numbers(training.before_dropping), whole_number(degree, "degree", 1, 20)
        if truth(raw, "raw"):
            return cls(centers=[0.0] * degree, norms=None)
        if len(np.unique(column)) <= degree:
            raise FormulaError("The degree must be less than the number of distinct values. Lower it.")
        centers, norms = [], [np.sqrt(len(column))]
        before, current = np.zeros(len(column)), np.full(len(column), 1 / norms[0])
        for _ in range(degree):
            centers.append(float(column @ current**2))
            following = (column - centers[-1]) * current - norms[-1] * before
            norms.append(np.linalg.norm(following))
            before, current = current, following / norms[-1]
        return cls(centers=centers, norms=norms)

    def apply(self, x: Value) -> Basis:
        x, norms = column_of_numbers(x), self.norms
        if norms is None:
            return Basis(np.array([x ** (power + 1) for power in range(len(self.centers))]))
        columns = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
        for center, norm, next_norm in zip(self.centers, norms, norms[1:], strict=False):
            columns.append(((x - center) * columns[-1] - norm * columns[-2]) / next_norm)
        return Basis(np.array(columns[2:]))
