"""Choose the simplest shape that a number's effect can keep, as a sign for the slope of each of its stretches.

A sign of zero leaves a stretch free. A shape's cost is the rise in the penalised deviance, were it imposed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from creditglm.arrays import Floats
from creditglm.models.smooth_terms import Shape
from creditglm.solver.quadratic import nearest_keeping, unit_rows

_CLEARLY_ANOTHER_SHAPE = 5.0
_WORTH_ANOTHER_SHAPE = 2e-4  # for each row; among very many, even a ripple at round incomes is beyond chance
_CLEARLY_TURNED_BY_A_PAIR = 10.0  # more, since a pair has more places at which chance can turn it
_TURNED_BEYOND_DOUBT = 25.0  # for a tail, whose few applicants would be rewarded for being extreme
_TAIL = 0.05  # of the rows
_FAR = 1.0  # on the scale of the link, from a column's lower quartile to its upper
_MOSTLY = 0.5  # the correlation of an effect with the rows' ranks


@dataclass(frozen=True)
class FreeEffect:
    """A number's effect in the fit without constraints. A slope is that of the default rate, as a mix of `beta`."""

    beta: Floats
    covariance: Floats
    slopes: Floats  # of each stretch, at the average of every partner
    slopes_by_partner: list[Floats]  # for each pair: by its partner's value, and by stretch
    ranks: Floats  # the share of the rows up to the start of each stretch, and up to the end of the last
    trend: int  # of the column alone
    rows: float

    def signs(self) -> Floats:
        """Monotone, or with one turn, or free. In any case a thin tail does not turn back."""
        rising = np.ones(len(self.slopes))
        if (signs := self._cheapest(rising, -rising)) is not None:
            return signs if self._pairs_allow(signs, _CLEARLY_TURNED_BY_A_PAIR) else self._tails
        if self._opposes_its_column():
            return self.trend * rising
        shapes = (np.where(self._tails, self._tails, one) for one in (rising, -rising, self._turn(1), self._turn(-1)))
        signs = self._cheapest(*shapes, spent=self._cost(self._tails))
        return signs if signs is not None and self._pairs_allow(signs, _CLEARLY_TURNED_BY_A_PAIR) else self._tails

    @cached_property
    def _heights(self) -> Floats:
        return np.append(0, np.cumsum(self.slopes @ self.beta))

    @cached_property
    def _tails(self) -> Floats:
        """An effect that has clearly moved from the median to the start of a tail does not move back within it."""
        starts, signs = self.ranks[:-1], np.zeros(len(self.slopes))
        for outward in (np.flatnonzero(starts < 0.5)[::-1], np.flatnonzero(starts >= 0.5)):
            is_outer = np.isin(np.arange(len(starts)), outward[1:]) & (np.minimum(starts, 1 - starts) <= _TAIL)
            way = self.slopes[outward[~is_outer[outward]]].sum(axis=0)
            if (way @ self.beta) ** 2 > 4 * way @ self.covariance @ way:
                tail = is_outer * np.sign(way @ self.beta)
                if self._cost(tail) <= _TURNED_BEYOND_DOUBT and self._pairs_allow(tail, _TURNED_BEYOND_DOUBT):
                    signs += tail
        return signs

    def _turn(self, last: int) -> Floats:
        """A valley if the last stretch rises, and otherwise a peak. It turns where the free effect does."""
        is_in_a_tail = np.append(self._tails != 0, False) & (self.ranks < 0.5)
        is_in_a_tail |= np.append(False, self._tails != 0) & (self.ranks >= 0.5)
        turn = np.where(is_in_a_tail, np.inf, last * self._heights).argmin()
        return np.where(np.arange(len(self.slopes)) < turn, -last, last).astype(float)

    def _opposes_its_column(self) -> bool:
        """Columns that nearly repeat each other can trade large opposite effects, and so give false reasons."""
        shares = np.diff(self.ranks, prepend=0).clip(0)
        moments = np.cov(self.ranks, self._heights, aweights=shares, ddof=0)
        lower, upper = np.interp([0.25, 0.75], self.ranks, self._heights)  # one jump further out can hide the rest
        does_mostly = self.trend * moments[0, 1] < -_MOSTLY * np.sqrt(moments.diagonal().prod())
        return bool(does_mostly or self.trend * (upper - lower) < -_FAR)

    def _cheapest(self, *candidates: Floats, spent: float = 0.0) -> Floats | None:
        """Of those with the fewest turns, among those that the data does not clearly reject."""
        costs = [self._cost(signs) - spent for signs in candidates]
        most = max(_CLEARLY_ANOTHER_SHAPE, _WORTH_ANOTHER_SHAPE * self.rows)
        allowed = [place for place, cost in enumerate(costs) if cost <= most]
        best = min(
            allowed, key=lambda place: (np.count_nonzero(np.diff(candidates[place])), costs[place]), default=None
        )
        return None if best is None else candidates[best]

    def _pairs_allow(self, signs: Floats, most: float) -> bool:
        """Whether the shape can hold at every value of each partner. What it costs on average is not counted."""
        for slopes in self.slopes_by_partner:
            rows = (signs[:, None] * slopes).reshape(-1, len(self.beta))
            if self._cost_of_rows(rows[rows @ self.beta < 0]) - self._cost(signs) > most:
                return False
        return True

    def _cost(self, signs: Floats) -> float:
        return self._cost_of_rows((signs[:, None] * self.slopes)[signs != 0])

    def _cost_of_rows(self, rows: Floats) -> float:
        if not (rows @ self.beta < 0).any():
            return 0.0
        return nearest_keeping(self.beta, self.covariance, unit_rows(rows))[2]


def shape_of(signs: Floats) -> Shape:
    turns = np.count_nonzero(np.diff(signs))
    if not len(signs) or not signs.all() or turns > 1:
        return "none"
    if turns:
        return "valley" if signs[-1] > 0 else "peak"
    return "+" if signs[-1] > 0 else "-"
