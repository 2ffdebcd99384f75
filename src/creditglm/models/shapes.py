"""Choose the shape of a number's effect: it is monotone, unless one turn fits clearly better.

A shape's cost is the rise in the penalised deviance when the fit without constraints is made to keep it.
"""

from typing import NamedTuple

import numpy as np

from creditglm.arrays import Floats
from creditglm.models.smooth_terms import ShapeName
from creditglm.solver.quadratic import cost_of_signs


class Shape(NamedTuple):
    """How the risk may move as a number grows."""

    direction: int  # above the turn it rises (1), falls (-1) or is free (0); below the turn it does the opposite
    turn: float = -np.inf
    bends: bool = False  # if so, it is the slope that rises or falls, and so the turn may differ among applicants

    @property
    def name(self) -> ShapeName:
        """The name under which a model stores it."""
        if not self.direction:
            return "none"
        if self.bends:
            return "convex" if self.direction > 0 else "concave"
        if self.turn > -np.inf:
            return "valley" if self.direction > 0 else "peak"
        return "+" if self.direction > 0 else "-"

    def signs(self, starts: Floats) -> Floats:
        """Return the sign that the slope must have in each stretch, given the value at which the stretch starts."""
        return np.where(starts < self.turn, -1.0, 1.0) * self.direction

    def conditions(self, starts: Floats, widths: Floats) -> Floats:
        """Return the matrix C for which this shape means C @ rises >= 0, with one rise in risk for each stretch."""
        return self.direction * np.diff(np.diag(1 / widths), axis=0) if self.bends else np.diag(self.signs(starts))


def price_of_a_turn(defaults: float) -> float:
    """Return the cost that a turn must save: ln(defaults), as a parameter must in the Bayesian information criterion.

    This keeps an effect from turning down only because a few very late payers happened to repay.
    """
    return float(np.log(max(defaults, 3.0)))


class Choice(NamedTuple):
    """The cheapest shapes for one number."""

    shape: Shape
    monotone: Shape  # the cheaper direction
    saving: float  # of `shape` against `monotone`, before the price of its turn


def best_shape(starts: Floats, rises: Floats, covariance: Floats, price: float) -> Choice:
    """Return the cheapest shape, given the estimated rise in risk along each stretch, and the price of a turn."""
    costs = {shape: cost_of_signs(rises, covariance, shape.signs(starts)) for shape in (Shape(1), Shape(-1))}
    monotone = min(costs, key=costs.__getitem__)
    if costs[monotone] > price:
        for shape in (Shape(direction, float(turn)) for turn in starts[1:] for direction in (1, -1)):
            costs[shape] = cost_of_signs(rises, covariance, shape.signs(starts))
    best = min(costs, key=costs.__getitem__)
    saving = costs[monotone] - costs[best]
    return Choice(best if saving > price else monotone, monotone, saving)
