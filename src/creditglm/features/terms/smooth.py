"""s(x) and s(x, z): effects that are straight between knots and flat past the ends, or that go by level.

This file says only where the coefficients stand. `models/smoothing.py` says how they are held together.
"""

from itertools import product
from typing import Literal, Self

import numpy as np

from creditglm.data.codes import piles_standing_apart
from creditglm.data.labels import Factor
from creditglm.errors import FormulaError
from creditglm.features.terms.axes import Axis, level_axis, number_axis
from creditglm.features.terms.base import LearnedTerm, Training
from creditglm.features.terms.bin_search import codes_against_the_trend
from creditglm.features.terms.knots import Fineness
from creditglm.features.values import Hats, Value, column_of_numbers, number_list

Direction = Literal["+", "-", "none"]  # of the default rate
_MOST_KNOTS_IN_A_PAIR = 16


class Smooth(LearnedTerm):
    sees_blanks = follows_blanks = sees_special_codes = takes_infinity = True
    applied_arguments = 2

    axes: list[Axis]
    monotone: Direction | None = None  # as the formula asks; without it, the fit decides

    @classmethod
    def learn(
        cls, training: Training, x: Value, z: Value = None, /, *, monotone: Value = None, special: Value = None
    ) -> Self:
        if monotone not in (None, "+", "-", "none"):
            raise FormulaError('monotone says how the default rate may move: "+", "-" or "none".')
        if (monotone or special is not None) and (z is not None or isinstance(x, Factor)):
            raise FormulaError("monotone and special are for one column of numbers. Give them in its own s().")
        given = [] if special is None else number_list(special, "special")
        knots = round(np.clip(training.defaults.total**0.3, 6, 24))
        fineness = Fineness(knots, most_knots=5 * knots, jumps=6, levels=1_000)
        if z is not None:
            knots = min(knots, _MOST_KNOTS_IN_A_PAIR)
            fineness = Fineness(knots, most_knots=knots, jumps=2, levels=10)
        axes: list[Axis] = []
        for value, declared in zip([x] if z is None else [x, z], training.special_codes, strict=False):
            if isinstance(value, Factor):
                axes.append(level_axis(value, training, fineness.levels))
                continue
            numbers, codes = column_of_numbers(value), [*declared, *given]
            codes = sorted(filter(np.isfinite, {*codes, *piles_standing_apart(numbers)}))
            if monotone is None and z is None:
                codes = codes_against_the_trend(numbers, training, codes)
            axes.append(number_axis(numbers, training, codes, fineness))
        return cls(axes=axes, monotone=monotone)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its coefficients, with the last axis changing fastest."""
        return tuple(len(axis.rows) for axis in self.axes)

    def apply(self, *arguments: Value) -> Hats:
        corners = []
        for axis, value in zip(self.axes, arguments, strict=True):
            cells, shares = axis.locate(value)
            corners.append([(cells, None)] if shares is None else [(cells, 1 - shares), (cells + (shares > 0), shares)])
        if len(corners) == 1:
            return Hats(self.shape[0], corners[0])
        slots = []
        for (row, one), (column, other) in product(*corners):
            weights = other if one is None else one if other is None else one * other
            slots.append((row * self.shape[1] + column, weights))
        return Hats(self.shape[0] * self.shape[1], slots)
