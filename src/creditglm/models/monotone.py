"""The slopes of a number's whole effect, in its own smooth term and in every pair, and the shape they must keep."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from creditglm.arrays import Floats, Mask
from creditglm.features.terms.axes import NumberAxis, hats
from creditglm.features.terms.smooth import Direction
from creditglm.models.shapes import FreeEffect, shape_of
from creditglm.models.smooth_terms import PlacedSmooth, Shape
from creditglm.solver.quadratic import unit_rows

_SIGNS = {"+": 1.0, "-": -1.0, "none": 0.0}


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
        self._signs: dict[str, Floats] = {}

    def choose_shapes(self, beta: Floats, covariance: Floats, given: dict[str, Direction]) -> dict[str, Shape]:
        """By the label of each number's own term. Unless a direction is given, the data decides."""
        shapes = {}
        for source, term in self._own.items():
            stretches = len(self._shares[source][0].steps)
            if (direction := term.term.monotone or given.get(source)) or not stretches:
                signs = np.full(stretches, _SIGNS[direction or "none"])
            else:
                signs = self._free_effect(source, beta, covariance).signs()
            shapes[term.label] = shape_of(signs)
            if signs.any():
                self._signs[source] = signs * self._toward_default
        return shapes

    def broken_rows(self, beta: Floats) -> sparse.csr_array:
        """For each stretch that goes the wrong way at some values of the partners, its slope at the worst of them."""
        whole, broken = np.zeros(len(self._kept)), [np.zeros((0, len(beta)))]
        whole[self._kept] = beta
        for source, signs in self._signs.items():
            shares = self._shares[source]
            steps = [signs[:, None] * share.steps for share in shares]
            slopes = [its_steps @ whole[share.columns] for its_steps, share in zip(steps, shares, strict=True)]
            stretches = np.flatnonzero(sum(one.min(axis=1) for one in slopes) < 0)
            rows = np.zeros((len(stretches), len(whole)))
            for one, its_steps, share in zip(slopes, steps, shares, strict=True):
                worst = share.columns[:, one[stretches].argmin(axis=1)].T
                rows[np.arange(len(stretches))[:, None], worst] += its_steps[stretches]
            broken.append(rows[:, self._kept])
        return unit_rows(np.vstack(broken))

    def _free_effect(self, source: str, beta: Floats, covariance: Floats) -> FreeEffect:
        [axis], shares = self._own[source].term.axes, self._shares[source]
        assert isinstance(axis, NumberAxis)
        averaged = [self._rows(share, share.partner_rows / share.partner_rows.sum()) for share in shares]
        slopes = np.sum(averaged, axis=0)
        by_partner = [
            np.array([slopes - its_average + self._rows(share, one) for one in np.eye(len(share.partner_rows))])
            for share, its_average in zip(shares[1:], averaged[1:], strict=True)
        ]
        rows = np.array(axis.rows[: len(axis.knots)])
        at_knots = np.cumsum(rows) / rows.sum()
        ranks = at_knots[0] + np.append(0, np.cumsum(shares[0].steps[:, : len(rows)] @ at_knots))
        return FreeEffect(beta, covariance, slopes, by_partner, ranks, axis.trend, sum(axis.rows))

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
