"""s(x) and s(x, z): effects that are straight between knots and flat past the ends, or that go by level.

A term says where its coefficients stand and which penalties hold them together. `models/smoothing.py` fits them.
"""

from itertools import product
from typing import Literal, Self

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.data.labels import Factor
from creditglm.errors import FormulaError
from creditglm.features.terms.axes import Axis, LevelAxis, NumberAxis, level_axis, number_axis
from creditglm.features.terms.base import LearnedTerm, Training
from creditglm.features.values import Hats, Value, column_of_numbers, number_list

Direction = Literal["+", "-", "none"]  # of the default rate
_MOST_KNOTS, _MOST_LEVELS = 24, 1_000
_MOST_JUMPS_IN_A_PAIR = 2
MOST_CELLS_IN_A_PAIR = 10  # knots or levels along each side; the time of a fit grows with the cube of their product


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
        knots = min(round(training.evidence.total**0.3), _MOST_KNOTS)  # 8 for 1,000 borrowers, and 16 for 10,000
        levels, jumps = _MOST_LEVELS, None
        if z is not None:
            knots = min(knots, MOST_CELLS_IN_A_PAIR)
            levels, jumps = MOST_CELLS_IN_A_PAIR, _MOST_JUMPS_IN_A_PAIR
        axes: list[Axis] = []
        for value, declared in zip([x] if z is None else [x, z], training.special_codes, strict=False):
            if isinstance(value, Factor):
                axes.append(level_axis(value, training, levels))
            else:
                codes = sorted(filter(np.isfinite, {*declared, *given}))
                axes.append(number_axis(column_of_numbers(value), training, codes, knots, jumps))
        return cls(axes=axes, monotone=monotone)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its coefficients, with the last axis changing fastest."""
        return tuple(len(axis.rows) for axis in self.axes)

    def named_numbers(self, argument: int) -> list[float]:
        axis = self.axes[argument]
        return axis.special if isinstance(axis, NumberAxis) else []

    def free_cells(self) -> Mask:
        """Mark the cells that need a coefficient. A number's own effect is zero at its middle knot."""
        free = np.ones(self.shape, dtype=bool)
        for side, axis in enumerate(self.axes):
            if isinstance(axis, NumberAxis):
                fixed = [*axis.stand_ins, *([axis.middle] if len(self.axes) == 1 else [])]
                np.moveaxis(free, side, 0)[fixed] = False
        return free.ravel()

    def penalties(self) -> list[Floats]:
        """Return the matrices S of the penalties b'Sb on its coefficients b. Together they can shrink it to nothing.

        A number has four: on its slopes, its bends, its jumps, and its codes and blank. A category has one, on its
        levels. A pair has three: on its cells, and on their differences along each axis.
        """
        if len(self.axes) == 2:
            one, other = (np.eye(len(axis.rows)) for axis in self.axes)
            along_one, along_other = (_square(axis.differences()[0]) for axis in self.axes)
            return [np.kron(*both).astype(float) for both in ((one, other), (along_one, other), (one, along_other))]
        [axis] = self.axes
        cells = np.eye(len(axis.rows))
        if isinstance(axis, LevelAxis):
            return [cells]
        slopes, jumps = axis.differences()
        return list(map(_square, [slopes, np.diff(slopes, axis=0), jumps, cells[len(axis.knots) :]]))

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


def _square(rows: Floats) -> Floats:
    return rows.T @ rows
