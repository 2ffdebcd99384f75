"""The slopes of a number's whole effect, in its own smooth term and in every pair, and the direction they must keep."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from creditglm.arrays import Floats, Mask
from creditglm.features.terms.axes import NumberAxis, hats
from creditglm.features.terms.smooth import Direction
from creditglm.models.smooth_terms import PlacedSmooth
from creditglm.solver.quadratic import nearest_keeping

_CLEARLY_NOT_MONOTONE = 5.0  # the rise in the penalised deviance at which an effect may go both ways
_CLEARLY_TURNED_BY_A_PAIR = 10.0  # more, since a pair has more places at which chance can turn it
_DIRECTIONS: dict[Direction, int] = {"+": 1, "-": -1}


@dataclass(frozen=True)
class _Share:
    """What one term adds to a number's effect."""

    steps: Floats  # for each stretch of the number, the change in each cell's weight along it
    columns: np.ndarray  # of the design, by the number's cell and by the partner's; a term of its own has one partner
    partner_rows: Floats


class Slopes:
    def __init__(self, terms: list[PlacedSmooth], kept: Mask, toward_default: int) -> None:
        self._kept, self._toward_default = kept, toward_default
        self._own: dict[str, PlacedSmooth] = {}
        found: dict[str, list[tuple[PlacedSmooth, int, NumberAxis]]] = {}
        for term in sorted(terms, key=lambda term: term.is_a_pair):  # a number's own term comes first
            for side, axis in enumerate(term.term.axes):
                if isinstance(axis, NumberAxis):
                    found.setdefault(source := term.call.arguments[side].source, []).append((term, side, axis))
                    if not term.is_a_pair:
                        self._own[source] = term
        self._shares = {source: _shares(found[source]) for source in self._own}
        self._signs: dict[str, int] = {}

    def choose_directions(self, beta: Floats, covariance: Floats, given: dict[str, Direction]) -> dict[str, Direction]:
        """By the label of each number's own term. Unless one is given, it is that which costs the fit least."""
        directions = {}
        for source, term in self._own.items():
            direction = term.term.monotone or given.get(source) or self._evident(source, beta, covariance)
            directions[term.label] = direction
            if direction != "none":
                self._signs[source] = _DIRECTIONS[direction] * self._toward_default
        return directions

    def broken_rows(self, beta: Floats) -> sparse.csr_array:
        """For each stretch that goes the wrong way at some values of the partners, its slope at the worst of them."""
        whole, broken = np.zeros(len(self._kept)), [np.zeros((0, len(beta)))]
        whole[self._kept] = beta
        for source, sign in self._signs.items():
            shares = self._shares[source]
            slopes = [sign * share.steps @ whole[share.columns] for share in shares]
            stretches = np.flatnonzero(sum(one.min(axis=1) for one in slopes) < 0)
            rows = np.zeros((len(stretches), len(whole)))
            for one, share in zip(slopes, shares, strict=True):
                worst = share.columns[:, one[stretches].argmin(axis=1)].T
                rows[np.arange(len(stretches))[:, None], worst] += sign * share.steps[stretches]
            broken.append(rows[:, self._kept])
        return _normalised(np.vstack(broken))

    def _evident(self, source: str, beta: Floats, covariance: Floats) -> Direction:
        """From the slopes at the average of every partner; and then from those at each value of one partner."""
        shares = self._shares[source]
        if not len(shares[0].steps):
            return "none"

        def cost(rows: Floats) -> float:
            return nearest_keeping(beta, covariance, _normalised(rows))[2] if len(rows) else 0.0

        averaged = [self._rows(share, share.partner_rows / share.partner_rows.sum()) for share in shares]
        rising = np.sum(averaged, axis=0)
        costs = {name: cost(sign * rising) for name, sign in _DIRECTIONS.items()}
        best = min(costs, key=costs.__getitem__)
        if costs[best] > _CLEARLY_NOT_MONOTONE:
            return self._unless_it_opposes_the_column(source, rising @ beta)
        for share, its_average in zip(shares, averaged, strict=True):
            if (partners := len(share.partner_rows)) > 1:
                at_each = np.vstack([rising - its_average + self._rows(share, one) for one in np.eye(partners)])
                at_each *= _DIRECTIONS[best]
                if cost(at_each[at_each @ beta < 0]) > _CLEARLY_TURNED_BY_A_PAIR:
                    return "none"
        return best

    def _unless_it_opposes_the_column(self, source: str, rises: Floats) -> Direction:
        """An effect may go both ways, but not mostly against the strong trend of its own column.

        Columns that nearly repeat each other can trade large opposite effects, and give false reasons for a decline.
        """
        [axis], own = self._own[source].term.axes, self._shares[source][0]
        assert isinstance(axis, NumberAxis)
        rows = np.array(axis.rows[: len(axis.knots)])
        at_knots = np.cumsum(rows) / rows.sum()
        below = at_knots[0] + np.append(0, np.cumsum(own.steps[:-1, : len(rows)] @ at_knots))
        with_the_rank = rises @ (below * (1 - below))  # twice the covariance of the effect and the row's rank
        return "none" if with_the_rank * axis.trend >= 0 else "+" if axis.trend > 0 else "-"

    def _rows(self, share: _Share, partner_weights: Floats) -> Floats:
        """For each stretch, the rise in the default rate's predictor along it, as a mix of the coefficients."""
        rows = np.zeros((len(share.steps), len(self._kept)))
        rows[:, share.columns.ravel()] = np.kron(share.steps, partner_weights)
        return self._toward_default * rows[:, self._kept]


def _shares(found: list[tuple[PlacedSmooth, int, NumberAxis]]) -> list[_Share]:
    """Between two neighbours among all their knots, every term is straight."""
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
    return shares


def _normalised(rows: Floats) -> sparse.csr_array:
    return sparse.csr_array(rows / np.linalg.norm(rows, axis=1, keepdims=True))
