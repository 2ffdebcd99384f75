"""bs and ns, with R's numbers."""

from typing import Self

import numpy as np

from creditglm.errors import FormulaError
from creditglm.features.terms.base import LearnedTerm, Training
from creditglm.features.values import Basis, Value, column_of_numbers, number_list, whole_number


class BSpline(LearnedTerm):
    knots: list[float]  # the outer ones, with the inner ones between them
    degree: int

    @classmethod
    def learn(
        cls,
        training: Training,
        x: Value,
        df: Value = None,
        knots: Value = None,
        degree: Value = 3.0,
        *,
        boundary_knots: Value = None,
    ) -> Self:
        degree = whole_number(degree, "degree", 1, 5)
        return cls(knots=_knots(training, df, knots, boundary_knots, least_df=degree), degree=degree)

    def spline(self) -> Value:
        """The B-splines but the first, as one vector-valued SciPy spline."""
        from scipy import interpolate  # slow to import, and few formulas need it

        padded = np.pad(self.knots, self.degree, mode="edge")
        weights = np.eye(len(padded) - self.degree - 1)[:, 1:]
        repeats = self.knots.count(self.knots[0]) - 1  # as many B-splines are zero everywhere
        return interpolate.BSpline(padded[repeats:], weights[repeats:], self.degree)

    def apply(self, x: Value) -> Basis:
        return Basis(self.spline()(column_of_numbers(x)).T)


class NaturalSpline(LearnedTerm):
    """Cubic between the outer knots and straight beyond them."""

    knots: list[float]

    @classmethod
    def learn(
        cls, training: Training, x: Value, df: Value = None, knots: Value = None, *, boundary_knots: Value = None
    ) -> Self:
        return cls(knots=_knots(training, df, knots, boundary_knots, least_df=1))

    def spline(self) -> Value:
        """The mixes of cubic B-splines that have no curvature at either end."""
        spline = BSpline(knots=self.knots, degree=3).spline()
        curvature_at_ends = spline([self.knots[0], self.knots[-1]], nu=2)
        spline.c = spline.c @ np.linalg.qr(curvature_at_ends.T, mode="complete").Q[:, 2:]
        return spline

    def apply(self, x: Value) -> Basis:
        x, spline = column_of_numbers(x), self.spline()
        inside = np.clip(x, self.knots[0], self.knots[-1])
        columns, beyond = spline(inside), np.flatnonzero(x != inside)
        columns[beyond] += spline(inside[beyond], nu=1) * (x - inside)[beyond, None]
        return Basis(columns.T)


def _knots(training: Training, df: Value, knots: Value, boundary: Value, least_df: int) -> list[float]:
    """In a mostly-zero column, inner knots fall on the lowest. As in R, each of those leaves a column aliased."""
    x = column_of_numbers(training.before_dropping)
    ends = [x.min(), x.max()] if boundary is None else sorted(number_list(boundary, "Boundary.knots"))
    within = x[(x >= ends[0]) & (x <= ends[-1])]
    if len(ends) != 2 or not np.isfinite(ends).all() or not len(within):
        raise FormulaError("Boundary.knots must be two finite numbers with rows between them.")
    if knots is not None:
        inner = sorted(number_list(knots, "knots"))
    else:
        count = 0 if df is None else whole_number(df, "df", least_df, 100) - least_df
        inner = list(np.quantile(within, np.linspace(0, 1, count + 2)[1:-1]))
    all_knots = [float(knot) for knot in (ends[0], *inner, ends[1])]
    if not (all_knots[0] <= all_knots[1] and all_knots[-2] < all_knots[-1]):
        raise FormulaError("A knot is not inside the column's range, or is at its top. Lower df, or give other knots.")
    return all_knots
