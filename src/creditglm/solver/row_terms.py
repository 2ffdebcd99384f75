"""What each row adds to the likelihood, read from a table of its link.

Exponentials and logarithms would be most of a pass. So each link's log-likelihood is held as short
polynomial pieces, which agree with the link's own formulas to rounding error; their slope is the score.
The few rows beyond the table are worked from the formulas.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.solver import kernels
from creditglm.solver.links import Link

_RAREST = 1e-9  # the table covers the probabilities from this to one less this
_WIDEST = 32.0


class RowTerms(NamedTuple):
    log_likelihood: Floats
    score: Floats
    information: Floats


def row_terms(link: Link, eta: Floats, event: Mask, with_information: bool = True) -> RowTerms:
    """For rows of weight 1, with derivatives taken by the linear predictor."""
    terms, is_beyond = np.empty((2 + with_information, len(eta))), np.zeros(len(eta), dtype=bool)
    kernels.read_pieces(table_of(link), eta, *kernels.read_only(event, None), terms, is_beyond)
    if len(beyond := np.flatnonzero(is_beyond)):
        terms[:, beyond] = exact_row_terms(link, eta[beyond], event[beyond])[: len(terms)]
    return RowTerms(terms[0], terms[1], terms[2] if with_information else eta[:0])


def exact_row_terms(link: Link, eta: Floats, event: Mask) -> RowTerms:
    # A trial step may overflow; the loop then sees an objective that is not finite, and steps back.
    with np.errstate(all="ignore"):
        log_p, log_q, log_density = link.logs(eta)
        log_likelihood = np.where(event, log_p, log_q)
        score = np.exp(log_density - log_likelihood) * (2.0 * event - 1)
        return RowTerms(log_likelihood, score, np.exp(2 * log_density - log_p - log_q))


@cache
def table_of(link: Link) -> kernels.Table:
    """Coefficients by piece, outcome and power; and where the first piece starts."""
    low, high = np.clip(link.predictor(np.array([_RAREST, 1 - _RAREST])), -_WIDEST, _WIDEST).round()
    middles = low + (np.arange((high - low) * kernels.PIECES_PER_UNIT) + 0.5) / kernels.PIECES_PER_UNIT
    nodes = np.polynomial.chebyshev.chebpts1(kernels.DEGREE) / 2
    sides = []
    for happened in (False, True):
        eta = middles + nodes[:, None] / kernels.PIECES_PER_UNIT
        scores = exact_row_terms(link, eta, np.full(eta.shape, happened)).score
        slope = np.linalg.solve(np.vander(nodes, increasing=True), scores / kernels.PIECES_PER_UNIT)
        piece = np.polynomial.polynomial.polyint(slope)  # fitting the slope keeps the digits of both
        piece[0] = exact_row_terms(link, middles, np.full(len(middles), happened)).log_likelihood
        sides.append(piece.T)
    return np.ascontiguousarray(np.stack(sides, axis=1)), float(low)
