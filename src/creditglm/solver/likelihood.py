"""What the scoring loop minimises. A block of rows gives deviance, score and information; blocks and parts add up."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from creditglm.arrays import Floats, Mask
from creditglm.parts import added
from creditglm.solver import kernels
from creditglm.solver.linear import Factorised, factorised
from creditglm.solver.links import Link
from creditglm.solver.problem import Problem, Rows
from creditglm.solver.row_terms import exact_row_terms, table_of
from creditglm.threads import for_each_block, in_threads

_MANY_PRODUCTS = 30_000_000  # of a row's slots with each other, as in a wide smooth model
_NOT_WANTED = np.empty((0, 0)), np.empty((0, 0))

_Sums = tuple[float, list[float], Floats, Floats | None]  # deviance, least losses of a row, score and information


@dataclass(frozen=True)
class Point:
    """The objective at some coefficients. Aliased columns have no entry here."""

    beta: Floats
    objective: float  # the deviance plus any penalty
    score: Floats  # the gradient of -objective / 2
    information: Floats | None  # expected, not observed, as in R
    rounding: float  # how far the objective may be off
    min_row_loss: float  # the smallest weighted -log-likelihood of any row


@dataclass(frozen=True)
class Likelihood:
    problem: Rows
    link: Link
    kept: Mask  # the columns that are not aliased

    def spread(self, beta: Floats) -> Floats:
        """Coefficients for every column of the design, with zero for the aliased ones."""
        full = np.zeros(len(self.kept))
        full[self.kept] = beta
        return full

    def objective(self, beta: Floats) -> float:
        return self.at(beta, with_information=False).objective

    def at(self, beta: Floats, with_information: bool) -> Point:
        sums = self.problem.total(partial(_sums, self.link, self.spread(beta), with_information))
        deviance, row_losses, score, information = sums
        information = None if information is None else submatrix(information, self.kept)
        rounding = 1e-13 * (deviance + self.problem.total_weight)
        return Point(beta, deviance, score[self.kept], information, rounding, min(row_losses))


def _sums(link: Link, beta: Floats, with_information: bool, problem: Problem) -> _Sums:
    if packed := problem.packed:
        expansion, of_packed = packed.expansion, replace(problem, design=packed.design, packed=None)
        deviance, losses, score, information = _sums(link, expansion @ beta, with_information, of_packed)
        information = None if information is None else expansion.T @ (expansion.T @ information).T
        return deviance, losses, expansion.T @ score, information
    design, is_beyond = problem.design, np.zeros(len(problem), dtype=bool)
    rows, padded = kernels.read_only(problem.event, problem.weights, problem.offset), np.append(beta, 0.0)

    def share(blocks: list[slice]) -> tuple[list[tuple[float, float]], tuple[Floats, ...]]:
        sums = np.zeros(design.width + 1), *(design.empty_products() if with_information else _NOT_WANTED)
        add = partial(kernels.add_likelihood, design.arrays, rows, padded, table_of(link), sums)
        return [add(block.start, is_beyond[block]) for block in blocks], sums

    is_heavy = with_information and len(problem) * len(design.cells) ** 2 > _MANY_PRODUCTS
    by_block, sums = zip(*in_threads(share, len(problem), is_heavy), strict=True)
    log_likelihoods, least_losses = zip(*chain(*by_block), strict=True)
    information = design.gram_of(one[1:] for one in sums) if with_information else None
    found = -2.0 * sum(log_likelihoods), list(least_losses), np.sum([one[0][:-1] for one in sums], axis=0), information
    if not is_beyond.any():
        return found
    return added(found, _exact_sums(link, beta, with_information, problem.take(np.flatnonzero(is_beyond))))


def _exact_sums(link: Link, beta: Floats, with_information: bool, problem: Problem) -> _Sums:
    """For the few rows beyond the link's table. A trial step may overflow, and is then taken back."""
    with np.errstate(all="ignore"):
        logs, score, information = problem.row_weights * exact_row_terms(link, problem.predictor(beta), problem.event)
        gram = problem.design.gram(information) if with_information else None
        return -2 * logs.sum(), [-logs.max()], problem.design.totals(score), gram


@dataclass(frozen=True)
class Ridge(Likelihood):
    """Pulls toward `centre`, which keeps a pilot sample's empty and one-sided levels finite."""

    centre: Floats
    strength: float

    def at(self, beta: Floats, with_information: bool) -> Point:
        point = super().at(beta, with_information)
        pull = self.strength * (beta - self.centre)
        if point.information is not None:
            point.information[np.diag_indices(len(beta))] += self.strength
        return replace(point, objective=point.objective + float(pull @ (beta - self.centre)), score=point.score - pull)


class Firth(Likelihood):
    """The likelihood times Jeffreys' prior, the square root of the information's determinant."""

    def objective(self, beta: Floats) -> float:
        return self._penalised(beta)[0].objective

    def at(self, beta: Floats, with_information: bool) -> Point:
        point, factor = self._penalised(beta)
        if factor is None:
            return point
        covariance = spread_out(factor.inverse(), self.kept)
        slope = self.problem.total(partial(_slope_of_the_prior, self.link, self.spread(beta), covariance))
        score = point.score + slope[self.kept] / 2
        assert point.information is not None
        condition = float(point.information.diagonal() @ covariance.diagonal()[self.kept])
        return replace(point, score=score, rounding=point.rounding + min(1e-15 * condition, 1e-4))

    def _penalised(self, beta: Floats) -> tuple[Point, Factorised | None]:
        point = super().at(beta, with_information=True)
        assert point.information is not None
        factor = factorised(point.information)
        if factor is None or (factor.pivots < 1e-14 * point.information.diagonal() + 1e-100).any():
            return replace(point, objective=np.inf), None
        return replace(point, objective=point.objective - factor.log_determinant()), factor


def _slope_of_the_prior(link: Link, beta: Floats, covariance: Floats, problem: Problem) -> Floats:
    eta, amounts = problem.predictor(beta), problem.design.quadratic_forms(covariance)

    def scale(block: slice) -> None:
        weights = 1 if problem.weights is None else problem.weights[block]
        amounts[block] *= _information_slope(link, eta[block]) * weights

    for_each_block(scale, len(eta))
    return problem.design.totals(amounts)


def _information_slope(link: Link, eta: Floats) -> Floats:
    with np.errstate(all="ignore"):
        log_p, log_q, log_density = link.logs(eta)
        information = np.exp(2 * log_density - log_p - log_q)
        hazards = np.exp(log_density - log_q) - np.exp(log_density - log_p)
        return np.where(information > 0, information * (2 * link.density_slope(eta) + hazards), 0.0)


def spread_out(matrix: Floats, kept: Mask) -> Floats:
    """With zeros for the columns that are not kept."""
    if kept.all():
        return matrix
    whole = np.zeros((len(kept), len(kept)))
    whole[np.ix_(kept, kept)] = matrix
    return whole


def submatrix(matrix: Floats, kept: Mask) -> Floats:
    return matrix if kept.all() else matrix[np.ix_(kept, kept)]
