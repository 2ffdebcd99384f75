"""The slopes of a number's whole effect, in its own smooth term and in every pair, and the shapes that they keep."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from creditglm.arrays import Floats, Integers, Mask
from creditglm.features.terms.axes import NumberAxis, hats
from creditglm.features.terms.smooth import Direction
from creditglm.models.shapes import Choice, Shape, best_shape
from creditglm.models.smooth_terms import PlacedSmooth
from creditglm.solver.quadratic import Inequalities, nearest_keeping, restricted, unit_rows

_ASKED_FOR = {"+": Shape(1), "-": Shape(-1), "none": Shape(0)}
_CLEARLY = 3.0  # standard errors


@dataclass(frozen=True)
class _Share:
    """What one term adds to a number's effect."""

    steps: Floats  # for each stretch of the number, the change in each cell's weight along it
    columns: Integers  # its design columns: a line for each of the number's cells, an entry for each of the partner's
    partner_rows: Floats


@dataclass(frozen=True)
class _Number:
    """A number's stretches, between two neighbours among the knots of all its terms. Every term is straight there."""

    starts: Floats
    widths: Floats  # the scale on which convexity is judged: the knots of its coarsest term are one apart
    shares: list[_Share]
    asked: Direction | None  # by the formula


class Slopes:
    """The slopes of every number that some smooth term has, as linear functions of the coefficients."""

    def __init__(self, terms: list[PlacedSmooth], kept: Mask, toward_default: int) -> None:
        self._kept = kept
        self._toward_default = toward_default
        found: dict[str, list[tuple[PlacedSmooth, int, NumberAxis]]] = {}
        for term in terms:
            for side, (source, axis) in enumerate(zip(term.sources, term.term.axes, strict=True)):
                if isinstance(axis, NumberAxis):
                    found.setdefault(source, []).append((term, side, axis))
        self._numbers = {source: _number(its_terms) for source, its_terms in found.items()}

    def choose_shapes(
        self, beta: Floats, covariance: Floats, given: dict[str, Direction], price: float
    ) -> dict[str, Shape]:
        """Return each number's shape. The fit without constraints decides, unless a direction is given.

        Shapes are chosen from the strongest effect to the weakest. One that costs little is imposed at once, or two
        alike numbers would each leave a turn to the other. One that costs more than a turn removes real ups and downs,
        and is imposed only at the end. If another number's turn then saves over twice as much as before, that turn
        mainly serves to bring those ups and downs back, and the number is made monotone.
        """
        rises = {source: self._average_rises(number) for source, number in self._numbers.items()}

        def best(source: str, beta: Floats) -> Choice:
            rows = rises[source]
            return best_shape(self._numbers[source].starts, rows @ beta, rows @ (rows @ covariance).T, price)

        def constraints(source: str) -> sparse.csr_array:
            return sparse.csr_array(rises[source] * shapes[source].signs(self._numbers[source].starts)[:, None])

        shapes: dict[str, Shape] = {}
        turns: dict[str, Choice] = {}
        costly = []
        for source in sorted(rises, key=lambda source: -np.abs(rises[source] @ beta).sum()):
            if direction := self._numbers[source].asked or given.get(source):
                shapes[source] = _ASKED_FOR[direction]
            elif rises[source].shape[0]:  # or it has one knot, and so no slope
                choice = best(source, beta)
                shapes[source] = choice.shape
                if choice.shape != choice.monotone:
                    turns[source] = choice
            if source in shapes and (constraints(source) @ beta < 0).any():
                shaped, multipliers, cost = nearest_keeping(beta, covariance, constraints(source))
                if cost > price:
                    costly.append(source)
                else:
                    beta, covariance = shaped, restricted(covariance, constraints(source)[multipliers > 0])
        for source, choice in turns.items():
            if others := [constraints(other) for other in costly if other != source]:
                imposed, _, _ = nearest_keeping(beta, covariance, sparse.vstack(others, format="csr"))
                if best(source, imposed).saving > 2 * choice.saving:
                    shapes[source] = choice.monotone
        return shapes

    def allowing_reversals(
        self, shapes: dict[str, Shape], beta: Floats, covariance: Floats, given: dict[str, Direction], price: float
    ) -> dict[str, Shape]:
        """Return the shapes, with a convex or concave one for each number whose direction a pair clearly reverses.

        A sum of convex effects is convex, so such a number still turns at most once for every applicant.
        """
        shapes = dict(shapes)
        for source, shape in shapes.items():
            number = self._numbers[source]
            if not (number.asked or source in given) and self._is_reversed(number, beta, covariance):
                bending = [Shape(1, bends=True), Shape(-1, bends=True)]
                costs = {
                    one: self._cost(source, one, beta, covariance) + price * one.bends for one in (shape, *bending)
                }
                shapes[source] = min(costs, key=costs.__getitem__)
        return shapes

    def broken_rows(self, shapes: dict[str, Shape], beta: Floats) -> sparse.csr_array:
        """For each stretch that goes the wrong way at some values of the partners, give its slope at the worst."""
        whole = np.zeros(len(self._kept))
        whole[self._kept] = beta
        broken = [np.zeros((0, len(beta)))]
        for source, shape in shapes.items():
            shares = self._numbers[source].shares
            conditions = shape.conditions(self._numbers[source].starts, self._numbers[source].widths)
            steps = [self._toward_default * conditions @ share.steps for share in shares]
            slopes = [its_steps @ whole[share.columns] for its_steps, share in zip(steps, shares, strict=True)]
            stretches = np.flatnonzero(sum(one.min(axis=1) for one in slopes) < 0)
            rows = np.zeros((len(stretches), len(whole)))
            for one, its_steps, share in zip(slopes, steps, shares, strict=True):
                worst = share.columns[:, one[stretches].argmin(axis=1)].T
                rows[np.arange(len(stretches))[:, None], worst] += its_steps[stretches]
            broken.append(rows[:, self._kept])
        return unit_rows(np.vstack(broken))

    def _is_reversed(self, number: _Number, beta: Floats, covariance: Floats) -> bool:
        """Return whether its trend is clearly upward at one value of some partner, and clearly downward at another."""
        places = (np.cumsum(number.widths) - number.widths / 2) / number.widths.sum()
        weights = places * (1 - places)  # these give the slope of a straight line through the effect
        average = self._toward_default * weights @ self._average_rises(number)
        for share in number.shares:
            if (partners := len(share.partner_rows)) > 1:
                trends = np.zeros((partners, len(self._kept)))
                against_average = np.eye(partners) - share.partner_rows / share.partner_rows.sum()
                trends[:, share.columns.ravel()] = np.kron(weights @ share.steps, against_average)
                trends = trends[:, self._kept] + average
                margins = _CLEARLY * np.sqrt(np.einsum("ij,ij->i", trends @ covariance, trends))
                if (trends @ beta > margins).any() and (trends @ beta < -margins).any():
                    return True
        return False

    def _cost(self, source: str, shape: Shape, beta: Floats, covariance: Floats) -> float:
        """Return the rise in the penalised deviance if this number kept this shape for every applicant."""
        inequalities = Inequalities(partial(self.broken_rows, {source: shape}), sparse.csr_array((0, len(beta))))
        inequalities.nearest(beta, covariance)
        return nearest_keeping(beta, covariance, inequalities.binding)[2] if inequalities.binding.shape[0] else 0.0

    def _average_rises(self, number: _Number) -> sparse.csr_array:
        """For each stretch, give the rise in risk along it at the average of every partner."""
        rows = np.zeros((len(number.starts), len(self._kept)))
        for share in number.shares:
            rows[:, share.columns.ravel()] += np.kron(share.steps, share.partner_rows / share.partner_rows.sum())
        return sparse.csr_array(self._toward_default * rows[:, self._kept])


def _number(found: list[tuple[PlacedSmooth, int, NumberAxis]]) -> _Number:
    points = np.unique(np.concatenate([axis.values()[: len(axis.knots)] for _, _, axis in found]))
    shares = []
    for term, side, axis in found:
        weights = hats(axis.model_copy(update={"special": []}), points)
        columns = np.arange(term.span.start, term.span.stop).reshape(term.term.shape[0], -1)
        columns, partner_rows = columns.T if side else columns, np.ones(1)
        if term.is_a_pair:
            partner = term.term.axes[1 - side]
            columns, partner_rows = columns[:, partner.reached], np.array(partner.rows)[partner.reached]
        shares.append(_Share(np.diff(weights, axis=0), columns, partner_rows))
    asked = next((term.term.monotone for term, _, _ in found if term.term.monotone), None)
    coarsest = min(shares, key=lambda share: len(share.columns))
    widths = coarsest.steps @ np.arange(len(coarsest.columns))
    return _Number(points[:-1], widths.clip(1e-3), shares, asked)
