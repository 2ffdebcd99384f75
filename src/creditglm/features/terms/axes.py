"""Where along a column a smooth term has its coefficients: at knots, special codes and the blank, or at levels."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import Field

from creditglm.arrays import Floats, Integers, Mask
from creditglm.data.labels import BLANK, Factor, label_of
from creditglm.errors import listing
from creditglm.features.terms.base import Training
from creditglm.features.terms.knots import choose_knots
from creditglm.features.values import Value, column_of_numbers
from creditglm.frozen import Frozen
from creditglm.solver.kernels import compiled, place_among, read_only
from creditglm.threads import for_each_block

_SIDE_BY_SIDE = 3  # codes that differ by no more, as 96 and 98 do, mean much the same


class Places(NamedTuple):
    cells: Integers
    shares: Floats | None  # how far each row lies toward the next cell


class NumberAxis(Frozen):
    """Its cells are the knots, the codes and the blank. A knot that stands twice is a step just above that value."""

    knots: list[float]
    jumps_after: list[int]  # the knots after which the effect may change at once
    trend: int | None = Field(default=None, exclude_if=lambda trend: trend is None)  # format 2 has it; nothing reads it
    special: list[float]
    middle: int  # the knot of the median, whose effect is zero
    stand_ins: dict[int, int]  # for a code or the blank that had too few rows to learn from, the cell that it takes
    rows: list[float] = []  # noqa: RUF012  (of training; a row between two knots counts toward both)

    @property
    def labels(self) -> list[str]:
        knots = (
            f"over {label_of(knot)}" if again else label_of(knot)
            for knot, again in zip(self.knots, self.repeats, strict=True)
        )
        return [*knots, *map(label_of, self.special), BLANK]

    @property
    def repeats(self) -> Mask:
        return np.append(False, np.diff(self.knots) == 0)

    @property
    def reached(self) -> list[bool]:
        """For each cell, whether a row can fall in it."""
        return [cell not in self.stand_ins for cell in range(len(self.rows))]

    @property
    def jumps(self) -> np.ndarray:
        """For each step from a knot to the next, whether it is one."""
        return np.isin(np.arange(len(self.knots) - 1), self.jumps_after)

    def values(self) -> Floats:
        """A value in each cell."""
        knots = np.where(self.repeats, np.nextafter(self.knots, np.inf), self.knots)
        return np.array([*knots, *self.special, np.nan])

    def differences(self) -> tuple[Floats, Floats]:
        """Return the matrices that give the change from each knot to the next: where it is no jump, and where it is."""
        changes = np.diff(np.eye(len(self.rows))[: len(self.knots)], axis=0)
        return changes[~self.jumps], changes[self.jumps]

    def locate(self, x: Value) -> Places:
        [numbers] = read_only(column_of_numbers(x))
        cells, shares = np.empty(len(numbers), dtype=np.int16), np.empty(len(numbers))
        for_each_block(lambda block: _locate(*self._lookup, numbers[block], cells[block], shares[block]), len(numbers))
        return Places(cells, shares)

    @cached_property
    def _lookup(self) -> tuple[Floats, Floats, Integers]:
        cells = [
            self.stand_ins.get(cell, cell) for cell in range(len(self.knots), len(self.knots) + len(self.special) + 1)
        ]
        return np.array(self.knots, dtype=float), np.array(self.special, dtype=float), np.array(cells)


@compiled
def _locate(
    knots: Floats, codes: Floats, code_cells: Integers, numbers: Floats, cells: Integers, shares: Floats
) -> None:
    """The last of `code_cells` is the blank's."""
    for row, number in enumerate(numbers):
        below = max(place_among(knots, number) - 1, 0)
        width = knots[min(below + 1, len(knots) - 1)] - knots[below]
        cells[row] = below
        shares[row] = (min(max(number, knots[0]), knots[-1]) - knots[below]) * (1 / width) if width > 0 else 0.0
        for place in range(len(code_cells)):
            if number == codes[place] if place < len(codes) else np.isnan(number):
                cells[row], shares[row] = code_cells[place], 0.0


class LevelAxis(Frozen):
    groups: dict[str, int]  # each level's cell
    rows: list[float] = []  # noqa: RUF012

    @property
    def labels(self) -> list[str]:
        cells = range(max(self.groups.values()) + 1)
        return [listing((level for level, own in self.groups.items() if own == cell), 3) for cell in cells]

    @property
    def reached(self) -> list[bool]:
        return [True] * len(self.rows)

    def values(self) -> Factor:
        """A level of each cell."""
        return Factor(np.unique(list(self.groups.values()), return_index=True)[1], tuple(self.groups))

    def differences(self) -> tuple[Floats, Floats]:
        """Levels have no order, so no two of them are neighbours."""
        return np.zeros((0, len(self.rows))), np.zeros((0, len(self.rows)))

    def locate(self, x: Factor) -> Places:
        return Places(np.array([self.groups[level] for level in x.levels], dtype=np.int16).take(x.codes), None)


Axis = NumberAxis | LevelAxis


def hats(axis: Axis, values: Value) -> Floats:
    """For each value, the weight of each cell."""
    (cells, shares), each = axis.locate(values), np.eye(len(axis.rows) + 1, len(axis.rows))
    return each[cells] if shares is None else each[cells] + shares[:, None] * (each[cells + 1] - each[cells])


def level_axis(x: Factor, training: Training, most_cells: int) -> LevelAxis:
    """Beyond so many, the rarest levels share a cell. So do those with too few rows to be shown."""
    counts = training.evidence.borrowers_by_bin(x.codes, len(x.levels))
    commonest = np.argsort(-counts, kind="stable")[: most_cells if len(counts) <= most_cells else most_cells - 1]
    own = sorted(code for code in commonest if counts[code] >= training.options.smallest_group) or [commonest[0]]
    others = (
        len(own)
        if counts.sum() - counts[own].sum() >= max(training.options.smallest_group, 1)
        else counts[own].argmax()
    )
    cells = {code: cell for cell, code in enumerate(own)}
    axis = LevelAxis(groups={level: cells.get(code, int(others)) for code, level in enumerate(x.levels)})
    rows = np.bincount(axis.locate(x).cells, training.evidence.loans, len(axis.labels))
    return axis.model_copy(update={"rows": rows.astype(float).tolist()})


def number_axis(
    x: Floats, training: Training, codes: list[float], most_knots: int, most_jumps: int | None
) -> NumberAxis:
    knots, jumps_after, middle = choose_knots(x, ~(np.isnan(x) | np.isin(x, codes)), training, most_knots, most_jumps)
    fewest = max(training.options.smallest_group, 1)
    learned = [code for code in codes if training.evidence.borrowers_among(x == code) >= fewest]
    stand_ins = {} if training.evidence.borrowers_among(np.isnan(x)) >= fewest else {len(knots) + len(codes): middle}
    for code in set(codes) - set(learned):
        nearest = min(learned, key=lambda other: abs(other - code), default=np.inf)
        is_beside = abs(nearest - code) <= _SIDE_BY_SIDE
        stand_ins[len(knots) + codes.index(code)] = len(knots) + codes.index(nearest) if is_beside else middle
    axis = NumberAxis(knots=knots, jumps_after=jumps_after, special=codes, middle=middle, stand_ins=stand_ins)
    cells, shares = axis.locate(x)
    assert shares is not None
    loans, count = 1.0 if training.evidence.loans is None else training.evidence.loans, len(axis.labels)
    rows = np.bincount(cells, loans * (1 - shares), count) + np.bincount(cells + 1, loans * shares, count + 1)[:count]
    return axis.model_copy(update={"rows": rows.astype(float).tolist()})
